"""`@view text`: HTML as a browser shows it."""

from __future__ import annotations

from collections.abc import Iterator

from websed.limits import Budget
from websed.text.chunks import Chunk
from websed.text.edits import chunks_of, whole_text
from websed.views.base import Selector, View
from websed.views.dom import parse, remove_hidden, selected
from websed.views.shown import shown_lines, without_code


class TextView(View):
    gives_records = False
    is_markup = True

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        text = whole_text(chunks, budget)
        tree = parse(text, budget)
        nodes = selected(tree, *select) if select else [node for node in [tree.root] if node]
        remove_hidden(tree, text)
        yield from chunks_of(shown_lines(without_code("<br>".join([node.html or "" for node in nodes]))))
