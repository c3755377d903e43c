"""Reads durations and dates as tools print them."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from websed.errors import Miss, quoted
from websed.records.values import number

_UNITS = {
    1e-9: "ns nsec nanosecond",
    1e-6: "us \u00b5s \u03bcs usec microsecond",
    1e-3: "ms msec millisecond",
    1: "s sec second",
    60: "m min minute",
    3600: "h hr hour",
    86400: "d day",
    604800: "w week",
}
_SECONDS_IN = {name + s: length for length, names in _UNITS.items() for name in names.split() for s in ("", "s")}
_SECONDS_IN["ms"] = 1e-3
# Only names with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {
    "UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8,
    "PDT": -7,
}  # fmt: skip


def seconds(text: str, decimal: str = ".") -> float | None:
    """The length of `698ms`, `1m 3s`, `0:01:39`, Maven's `01:02 min` or `PT1M3S`. None if it is none of these."""
    text = text.strip().lower()
    if len(text) > 100 or "%" in text:
        return None
    if (bare := number(text, decimal)) is not None:
        return bare
    if clock := re.fullmatch(r"(?:(\d+) days?, )?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)\s*(min|h|s)?", text):
        days, hours, minutes, rest = (float((part or "0").replace(",", ".")) for part in clock.groups()[:4])
        length = 86400 * days + 3600 * hours + 60 * minutes + rest
        return length * 60 if clock[5] == "h" and not clock[2] else length
    text = text.removeprefix("pt")
    part = r"(\d+(?:[.,]\d+)*+)\s*([^\W\d]++)(?:[,\s]|and)*+"
    if not re.fullmatch(f"(?:{part})+", text):
        return None
    total = 0.0
    for digits, unit in re.findall(part, text):
        if (amount := number(digits, decimal)) is None or unit not in _SECONDS_IN:
            return None
        total += amount * _SECONDS_IN[unit]
    return total


def iso_date(text: str) -> str:
    """ISO 8601: in UTC if the zone is known, and with no time if the text has none."""
    text = text.strip()
    try:
        if re.fullmatch(r"\d{9,10}(?:\.\d+)?|\d{12,13}(?<!^(?:19|20)\d{10})", text):
            return iso_moment(datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC))
        return _written_date(text)
    except (ValueError, OverflowError, ArithmeticError):
        raise Miss(f"{quoted(text)} is not a whole date", "it needs a year, a month and a day") from None


def iso_moment(moment: datetime) -> str:
    if moment.tzinfo is None:
        return moment.isoformat(timespec="seconds")
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def _written_date(text: str) -> str:
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?$", text):
        return iso_moment(datetime.fromisoformat(text))
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if offset is None and name and name not in _ZONE_HOURS:
            raise Miss(f"the time zone in {quoted(text)} is ambiguous", "leave it out of the field, or give an offset")
        return _ZONE_HOURS[name] * 3600 if offset is None and name else offset

    if len(text) > 100:
        raise ValueError
    # A web server's log joins date and time by a colon, and the library reads GMT+2 as two hours behind.
    spaced = re.sub(r"(?<=/\d{4}):|(?:GMT|UTC)(?=[-+]\d)|\s\([\w ]+\)$", " ", text)
    year_first = re.match(r"\d{4}", spaced) is not None
    # Read twice, with each open choice made the other way: what differs was not in the text.
    one = parser.parse(spaced, default=datetime(2000, 1, 1, 0), tzinfos=zone)
    two = parser.parse(spaced, default=datetime(2004, 3, 3, 1), tzinfos=zone)
    if one.date() != two.date():
        raise ValueError
    short_year = str(one.year) not in spaced
    other = parser.parse(spaced, default=one, dayfirst=not year_first, yearfirst=short_year, tzinfos=zone)
    if one.date() != other.date():
        cause = f"the date {quoted(text)} is ambiguous: it may be {one.date()} or {other.date()}"
        raise Miss(cause, "put the year, month and day in that order with @sub")
    return iso_moment(one) if one.hour == two.hour else one.date().isoformat()
