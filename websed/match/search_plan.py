"""Which statements are searched for in a document, and for what."""

from __future__ import annotations

from websed.match.statement import Statement
from websed.tuples import NamedTuple

# `.in` statements: a group for each field that is searched.
Groups = tuple[tuple[Statement, ...], ...]


class SearchPlan(NamedTuple):
    context: tuple[Statement, ...]  # all of it, since any match is evidence that this is the right document
    awaited: tuple[Statement, ...]  # context whose value for the whole document is needed
    filled_down: tuple[Statement, ...]  # context whose latest match each record takes
    constant: tuple[Statement, ...]  # context with a pick, whose one value every record takes
    record: tuple[Statement, ...]
    record_derived: Groups
    document_derived: Groups
    record_fields: frozenset[str]  # all that is needed of each record
    document_fields: frozenset[str]  # all that is needed of the document as a whole
