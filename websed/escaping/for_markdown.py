"""`--escape markdown`: writes each value so that it reads as typed where it stands.

The place matters: a backslash protects in a sentence, shows in a fence, and does nothing in a tag.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from websed.errors import WebSedError
from websed.escaping.for_readers import as_plain_text
from websed.escaping.markdown_fence import FencedBlock
from websed.escaping.markdown_layout import HTML_BLOCK_START
from websed.escaping.markdown_line import write_line
from websed.escaping.markdown_text import escape_marked_inline, on_one_line, with_own_html
from websed.escaping.marking import WikiTextEscaper
from websed.escaping.marks import MARK, RICH, interleave, split_marked, template_of
from websed.escaping.rich import RichMarks
from websed.escaping.targets import is_web_url
from websed.records.values import Drawing
from websed.text.markup import FENCE

# Every place other than running text starts with one of these.
_SIGNS_OF_SPECIAL_PLACES = ("`", "~~~", "<", "](", "]:")

# These are compiled on first use, by `re`'s own cache, since most output never needs them.
_LINE = r"[^\n]*\n|[^\n]+"
_PRE_END = r"(?i)</pre>"


class MarkdownEscaper(WikiTextEscaper):
    def __init__(self) -> None:
        self._rich = RichMarks()

    def values(self, texts: list[str]) -> list[str]:
        marked = super().values(texts)
        if Drawing in set(map(type, texts)):
            for index, text in enumerate(texts):
                if isinstance(text, Drawing) and text.markdown:
                    marked[index] = self._rich.marked(text, on_one_line(text.markdown), keep_returns=False)
        return marked

    def failure(self, error: WebSedError) -> str:
        message = self.remark(as_plain_text(error))
        if not is_web_url(error.url):
            return message
        [target] = self.values([error.url])
        return f"{message} [See the log]({target})"

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        writer = _Writer(self._rich)
        for piece in self.with_lines_apart(pieces):
            yield writer.write(piece)
        yield writer.flush()


class _Writer:
    """Follows fences and blocks of HTML from line to line, and from piece to piece."""

    def __init__(self, rich: RichMarks) -> None:
        self._rich = rich
        self._fenced: FencedBlock | None = None
        self._in_html = False
        self._in_pre = False

    def write(self, piece: str) -> str:
        literals, values = self._split(piece)
        if self._is_all_running_text(literals):
            # The usual case, and the fast one: all the values are escaped at once.
            return interleave(literals, with_own_html(values, escape_marked_inline(values)))
        lines = re.findall(_LINE, piece)
        return "".join(map(self._write_line, lines))

    def flush(self) -> str:
        """The fenced block that is held back, if there is one."""
        if not self._fenced:
            return ""
        text = self._fenced.written()
        self._fenced = None
        return text

    def _split(self, marked: str) -> tuple[list[str], list[str]]:
        literals, values = split_marked(marked)
        return literals, list(map(self._rich.read, values)) if RICH in marked else values

    def _is_all_running_text(self, literals: list[str]) -> bool:
        if self._fenced or self._in_html:
            return False
        authors_text = "".join(literals)
        return not any(sign in authors_text for sign in _SIGNS_OF_SPECIAL_PLACES)

    def _write_line(self, line: str) -> str:
        literals, values = self._split(line)
        template = template_of(literals)
        if RICH in line:  # in a fence, a drawing is its text
            line = interleave(literals, [f"{MARK}{value}{MARK}" for value in values])

        if self._fenced:
            self._fenced.add(line, template)
            if self._fenced.is_closed:
                return self.flush()
            return ""
        if opener := re.match(FENCE, template):
            self._fenced = FencedBlock(line, opener["fence"])
            return ""

        if not self._in_html and re.match(HTML_BLOCK_START, line):
            self._in_html = True
            self._in_pre = "<pre" in line.lower()
        if values:
            line = write_line(template, values, self._in_html, self._in_pre)
        if self._in_html and self._ends_html(template):
            self._in_html = self._in_pre = False
        return line

    def _ends_html(self, template: str) -> bool:
        """A <pre> runs to its end tag, and any other block of HTML to a blank line."""
        if self._in_pre:
            return re.search(_PRE_END, template) is not None
        return not template.replace(">", "").strip()  # in a quote too
