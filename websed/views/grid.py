"""What tables and CSV share: headings become the names of fields, and rows become columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

from websed.records.batch import UNLISTED, Batch
from websed.records.values import Column


def field_names(headings: Sequence[str]) -> list[str]:
    """A blank heading leaves its column with just its number, and a repeated one gets `_2`, `_3` and so on."""
    names = []
    taken = set()
    last_suffix: dict[str, int] = {}  # so that many equal headings do not each count up from 2
    for number, heading in enumerate(headings, 1):
        stem = re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
        if not stem:
            stem = f"_{number}"

        name = stem
        while name in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            name = f"{stem}_{last_suffix[stem]}"
        names.append(name)
        taken.add(name)
    return names


def batch_of(names: Sequence[str], columns: list[Column], lines: list[int]) -> Batch:
    """Short rows lack their last fields; long ones have numbered fields beyond the headings."""
    absent: Column = [None] * len(lines)
    columns = columns + [absent] * (len(names) - len(columns))
    extra_names = [f"_{number}" for number in range(len(names) + 1, len(columns) + 1)]

    # Any column can be asked for by its number, but is listed only by its name.
    by_number = {f"{UNLISTED}_{number}": column for number, column in enumerate(columns, 1)}
    by_name = dict(zip([*names, *extra_names], columns))
    return Batch(len(lines), by_number | by_name | {UNLISTED + "_line": lines})
