"""A statement: one pattern, and the fields that it gives."""

from __future__ import annotations

from websed.patterns.pattern import Pattern
from websed.tuples import NamedTuple


class Field(NamedTuple):
    name: str
    group: int = 0  # 0 is the whole match
    default: str | None = None
    form: str = "text"  # the setting `as`
    end_pattern: Pattern | None = None


class Statement(NamedTuple):
    role: str  # "field", "record_line", "record_start" or "record_end"
    pattern: Pattern
    fields: tuple[Field, ...]
    line: int
    pick: str | None = None
    precursors: tuple[str, ...] = ()
    inside: str | None = None  # the setting `in`
    as_precursor: tuple[str, ...] = ()  # its names that other statements have as precursors
    is_twin: bool = False  # not the author's, but a check on one that is: see slips.py

    @property
    def names(self) -> list[str]:
        """Its fields, and what else a precursor can call it."""
        names = [field.name for field in self.fields]
        if self.role != "field":
            names.append(self.role)
        return names

    @property
    def has_several_groups(self) -> bool:
        return sum(field.group > 0 for field in self.fields) > 1

    @property
    def is_multi_line(self) -> bool:
        return any(field.end_pattern for field in self.fields)
