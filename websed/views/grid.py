"""What tables and CSV share: headings become the names of fields, and rows become columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

from websed.records.batch import UNLISTED, Batch
from websed.records.values import Column


def field_names(headings: Sequence[str]) -> list[str]:
    """A blank heading leaves its column with just its number."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for number, heading in enumerate(headings, 1):
        name = stem = re.sub(r"[\W_]+", "_", heading.lower()).strip("_") or f"_{number}"
        while name in names:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        names[name] = None
    return list(names)


def batch_of(names: Sequence[str], columns: list[Column], lines: list[int]) -> Batch:
    """Short rows lack their last fields; long ones have numbered fields beyond the headings."""
    columns = columns + [[None] * len(lines)] * (len(names) - len(columns))
    names = [*names, *(f"_{number}" for number in range(len(names) + 1, len(columns) + 1))]
    numbered = {f"{UNLISTED}_{number}": column for number, column in enumerate(columns, 1)}
    return Batch(len(lines), numbered | dict(zip(names, columns)) | {UNLISTED + "_line": lines})
