"""Reads the arguments of `banner()`."""

from __future__ import annotations

from websed.errors import Miss, quoted
from websed.records.drawings import marks
from websed.records.times import iso_date, seconds, utc_moment
from websed.records.values import Drawing, Value, shown


def banner(verdict: Value, text: Value = None, time: Value = None, fresh: Value = None) -> Drawing | None:
    if verdict is None:
        return None
    # `iso_date` refuses what is no date: a banner that dropped it would never go stale.
    moment = utc_moment(iso_date(shown(time))) if shown(time) else None
    length = seconds(shown(fresh))
    if shown(fresh) and length is None:
        raise Miss(f"banner() cannot stay fresh for {quoted(shown(fresh))}", 'give a length of time, such as "26h"')
    return marks.banner(shown(verdict), text, moment, length)
