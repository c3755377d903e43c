"""What the planner hands to the matcher: statements, their fields, and the plan of which to search for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from websed.matching.chunks import Excerpt
from websed.matching.pattern import Pattern
from websed.records.values import Column

if TYPE_CHECKING:
    from websed.matching.pattern import Match


class Field(NamedTuple):
    """A named value that a statement gives, with its settings."""

    name: str
    group: int = 0  # 0 is the whole match
    default: str | None = None
    form: str = "text"  # the setting `as`
    end_pattern: Pattern | None = None


class Statement(NamedTuple):
    """One pattern of a block, the fields that it gives, and its settings."""

    role: str  # "field", "record_line", "record_start" or "record_end"
    pattern: Pattern
    fields: tuple[Field, ...]
    line: int
    pick: str | None = None
    precursors: tuple[str, ...] = ()
    inside: str | None = None  # the setting `in`
    as_precursor: tuple[str, ...] = ()  # its names that other statements have as precursors
    is_twin: bool = False  # not the author's, but a check on one that is: see `Slips` in fields.py

    @property
    def names(self) -> list[str]:
        """The names by which another statement can have it as a precursor: its fields, and its role."""
        names = [field.name for field in self.fields]
        if self.role != "field":
            names.append(self.role)
        return names

    @property
    def has_several_groups(self) -> bool:
        """Whether more than one of its fields is a group of the pattern."""
        return sum(field.group > 0 for field in self.fields) > 1

    @property
    def is_multi_line(self) -> bool:
        """Whether a value may span lines, since its field has an end pattern."""
        return any(field.end_pattern for field in self.fields)


# `.in` statements: a group for each field that is searched.
Groups = tuple[tuple[Statement, ...], ...]


class SearchPlan(NamedTuple):
    """Which statements are searched for in a document, and for what."""

    context: tuple[Statement, ...]  # all of it, since any match is evidence that this is the right document
    awaited: tuple[Statement, ...]  # context whose value for the whole document is needed
    filled_down: tuple[Statement, ...]  # context whose latest match each record takes
    constant: tuple[Statement, ...]  # context with a pick, whose one value every record takes
    record: tuple[Statement, ...]
    record_derived: Groups
    document_derived: Groups
    record_fields: frozenset[str]  # all that is needed of each record
    document_fields: frozenset[str]  # all that is needed of the document as a whole


class Suspect(str):
    """Text from a line with a bad byte. The mark lasts until it is known whether the text is a field's value."""


def group_column(excerpt: Excerpt, matches: Sequence[Match | None], group: int) -> Column:
    """The text of one group in each match, marked as `Suspect` where a bad byte may have cut it short."""
    column: Column = [match[group] if match else None for match in matches]
    if excerpt.has_bad_bytes:
        for row, match in enumerate(matches):
            if match and column[row] is not None and excerpt.is_in_damaged_line(match.start()):
                column[row] = Suspect(column[row])
    return column
