"""Warnings that need a look at the text: a likely slip in a statement, and bytes in another encoding."""

from __future__ import annotations

import re
from collections.abc import Iterator

import stringzilla

from websed.errors import quoted
from websed.language.model import Stage
from websed.match.fields import FieldReader
from websed.match.statement import Statement
from websed.text.chunks import Chunk

ENCODING_MEND = "name its encoding, as in @encoding cp1252 or @encoding utf-16-le"


def _is_lone_group(statement: Statement) -> bool:
    """As in `RESULT=(\\w+)`, where `RESULT=` was most likely meant as text to find."""
    is_named = statement.role == "field" and len(statement.fields) == 1 and not statement.fields[0].name.startswith("_")
    return (
        is_named and not statement.inside and bool(re.fullmatch(r"\((?!\?)(?:[^()\\]|\\.)*\)", statement.pattern.text))
    )


class Suspicions:
    def __init__(self, stage: Stage, reader: FieldReader) -> None:
        self._reader = reader
        self._lone_groups = [statement for statement in (*stage.context, *stage.record) if _is_lone_group(statement)]
        self._slips: list[Statement] = []
        # An ASCII pattern can miss over a bad byte only in a line that is decoded anyway.
        patterns = [each.pattern for each in stage.statements] + [*stage.reading.requires, stage.reading.start]
        self._checks_all_bytes = not all(pattern.text.isascii() for pattern in patterns if pattern)
        self._is_first = True

    def watch(self, chunk: Chunk) -> Chunk:
        data = chunk.data
        if self._is_first or self._checks_all_bytes:
            is_utf16 = self._is_first and data.count(0, 0, 1000) > len(data[:1000]) // 4
            self._reader.saw_bad_bytes |= is_utf16 or chunk.has_bad_bytes()
            self._is_first = False
        for statement in self._lone_groups:
            if statement not in self._slips and stringzilla.contains(data, f"{statement.names[0]}=".encode()):
                self._slips.append(statement)
        return chunk

    def slips(self) -> Iterator[str]:
        for statement in self._slips:
            name = statement.names[0]
            yield (
                f"line {statement.line}: {name}= names the field and is not searched for, though the text holds it; "
                f"to find it, write {name.lower()}={name}={statement.pattern.text}"
            )

    def damage(self, missed: list[Statement]) -> Iterator[str]:
        if damaged := sorted(self._reader.damaged_fields):
            yield f"{quoted(damaged[0])} holds bytes that could not be read as text; {ENCODING_MEND}"
        elif missed and self._reader.saw_bad_bytes:
            name = quoted(missed[0].names[0])
            yield f"some bytes could not be read as text, which may be why {name} missed; {ENCODING_MEND}"
