"""The text of a group, marked where a bad byte may have cut it short."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from websed.records.values import Column
from websed.text.chunks import Excerpt

if TYPE_CHECKING:
    from websed.patterns.pattern import Match


class Suspect(str):
    """Text from a line with a bad byte. The mark lasts until it is known whether the text is a field's value."""


def group_column(excerpt: Excerpt, matches: Sequence[Match | None], group: int) -> Column:
    column: Column = [match[group] if match else None for match in matches]
    if excerpt.has_bad_bytes:
        for row, match in enumerate(matches):
            if match and column[row] is not None and excerpt.is_in_damaged_line(match.start()):
                column[row] = Suspect(column[row])
    return column
