"""Documents that a real parser reads. Each view is imported on first use."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from websed.language.model import Reading, Stage
    from websed.limits import Budget
    from websed.match.fields import FieldReader
    from websed.records.batch import Batch
    from websed.text.chunks import Chunk

# The fields of the views whose fields do not come from the document, and the words that a field can only be.
VIEW_FIELDS = {
    "feed": ("title", "link", "summary", "published", "author", "id"),
    "junit": ("suite", "classname", "name", "time", "status", "message", "details"),
}
VIEW_WORDS: dict[str, dict[str, tuple[str, ...]]] = {"junit": {"status": ("passed", "failed", "error", "skipped")}}


class ViewInput(NamedTuple):
    chunks: Iterator[Chunk]
    stage: Stage
    path: str
    content_type: str | None
    reader: FieldReader

    def form(self, name: str) -> str:
        """The setting `as` of one of the view's fields."""
        return next((cell.form for cell in self.stage.cells if cell.name == name), "text")


def as_lines(chunks: Iterator[Chunk], reading: Reading, budget: Budget) -> Iterator[Chunk]:
    """The text after @select and `@view text`. The view of a table does its own selecting."""
    kind = reading.view.kind if reading.view else None
    if kind == "text" or (reading.select and kind != "table"):
        from websed.views.dom import selected_lines

        return selected_lines(chunks, reading, budget)
    return chunks


def as_records(given: ViewInput) -> Iterator[Batch]:
    from websed.errors import WebSedError
    from websed.match.fields import with_default

    view, reader = given.stage.reading.view, given.reader
    assert view
    reader.markup_fields.update(cell.name for cell in given.stage.cells if cell.form != "text")
    batches: Iterator[Batch] = import_module(f"websed.views.{view.kind}").records(
        given._replace(chunks=_watched(given))
    )
    try:
        for batch in batches:
            for name in batch.listed() if reader.saw_bad_bytes else ():
                reader.note_damage(name, batch.columns[name])
            defaults = [cell for cell in given.stage.cells if cell.default is not None]
            yield batch.plus({c.name: with_default(c, batch.column(c.name), [True] * batch.size) for c in defaults})
    except WebSedError as error:
        raise error.at(view.line) from None


def _watched(given: ViewInput) -> Iterator[Chunk]:
    for chunk in given.chunks:
        given.reader.saw_bad_bytes |= chunk.has_bad_bytes()
        yield chunk
