"""Reads durations and dates as tools print them, and writes them for a reader."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from itertools import dropwhile

from websed.errors import Miss, quoted
from websed.records.values import number

_LONGEST = 100  # characters; the parsers need not see more
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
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
_SECONDS_IN["ms"] = 1e-3  # and not the plural of m
_CLOCK = r"(?:(\d+) days?, )?(?:(?P<hours>\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)\s*(?P<unit>min|h|s)?"
_AMOUNT = r"(\d+(?:[.,]\d+)*+)\s*([^\W\d]++)(?:[,\s]|and)*+"

# Seconds or milliseconds since 1970. Twelve digits that start like a year are a date.
_UNIX_TIME = r"\d{9,10}(?:\.\d+)?|\d{12,13}(?<!^(?:19|20)\d{10})"
_ISO_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?"
# Only names with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {
    "UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8,
    "PDT": -7,
}  # fmt: skip


def seconds(text: str, decimal: str = ".") -> float | None:
    """The length of `698ms`, `1m 3s`, `0:01:39`, Maven's `01:02 min` or `PT1M3S`. None if it is none of these."""
    text = text.strip().lower()
    if len(text) > _LONGEST or "%" in text:
        return None
    bare = number(text, decimal)
    if bare is not None:
        return bare
    if clock := re.fullmatch(_CLOCK, text):
        return _on_a_clock(clock)
    return _in_units(text.removeprefix("pt"), decimal)


def _on_a_clock(clock: re.Match[str]) -> float:
    days, hours, minutes, rest = (float(part.replace(",", ".")) for part in clock.groups("0")[:4])
    length = 86400 * days + 3600 * hours + 60 * minutes + rest
    if clock["unit"] == "h" and not clock["hours"]:  # Maven's `01:02 h` is hours and minutes
        return length * 60
    return length


def _in_units(text: str, decimal: str) -> float | None:
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    total = 0.0
    for digits, unit in re.findall(_AMOUNT, text):
        amount = number(digits, decimal)
        if amount is None or unit not in _SECONDS_IN:
            return None
        total += amount * _SECONDS_IN[unit]
    return total


def iso_date(text: str) -> str:
    """A date in ISO 8601: in UTC if the zone is known, and with no time if the text has none.

    Raises Miss if the text is no whole date, or could be read in two ways.
    """
    text = text.strip()
    try:
        if re.fullmatch(_UNIX_TIME, text):
            return iso_moment(_unix_moment(float(text)))
        if re.fullmatch(_ISO_MOMENT, text):
            return iso_moment(datetime.fromisoformat(text))
        return _written_date(text)
    except (ValueError, OverflowError, ArithmeticError):
        raise Miss(f"{quoted(text)} is not a whole date", "it needs a year, a month and a day") from None


def utc_moment(text: str) -> str | None:
    """As `iso_date`, but always a moment in UTC, which a time with no zone is taken to be. None if it is no date."""
    try:
        return _in_utc(iso_date(text))
    except Miss:
        return None


def unix_time(text: str) -> int:
    """The seconds from 1970 to a date, which is in UTC if it names no zone."""
    return int(datetime.fromisoformat(_in_utc(iso_date(text))).timestamp())


def _in_utc(moment: str) -> str:
    """Completes an ISO date to a moment in UTC, at midnight if it has no time."""
    if "T" not in moment:
        moment += "T00:00:00"
    return moment.removesuffix("Z") + "Z"


def _unix_moment(amount: float) -> datetime:
    if amount > 1e11:  # as seconds, that would be past the year 5000
        amount /= 1000
    return datetime.fromtimestamp(amount, UTC)


def iso_moment(moment: datetime) -> str:
    """A moment in ISO 8601, to the second, and in UTC if its zone is known."""
    if moment.tzinfo is None:
        return moment.isoformat(timespec="seconds")
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def _written_date(text: str) -> str:
    """Reads a date in any other form, such as `Jan 2 2026`. Raises ValueError if a part is missing."""
    from dateutil.parser import parse

    def zone(name: str | None, offset: int | None) -> int | None:
        if offset is not None or not name:
            return offset
        if name not in _ZONE_HOURS:
            raise Miss(f"the time zone in {quoted(text)} is ambiguous", "leave it out of the field, or give an offset")
        return _ZONE_HOURS[name] * 3600

    if len(text) > _LONGEST:
        raise ValueError
    # A web server's log joins date and time by a colon, and the library reads GMT+2 as two hours behind.
    spaced = re.sub(r"(?<=/\d{4}):|(?:GMT|UTC)(?=[-+]\d)|\s\([\w ]+\)$", " ", text)

    # Read twice, with other defaults: what differs was not in the text.
    moment = parse(spaced, default=datetime(2000, 1, 1, 0), tzinfos=zone)
    again = parse(spaced, default=datetime(2004, 3, 3, 1), tzinfos=zone)
    if moment.date() != again.date():
        raise ValueError

    # And once more, with the numbers taken in the other order.
    starts_with_year = re.match(r"\d{4}", spaced) is not None
    has_short_year = str(moment.year) not in spaced
    other = parse(spaced, default=moment, dayfirst=not starts_with_year, yearfirst=has_short_year, tzinfos=zone)
    if moment.date() != other.date():
        cause = f"the date {quoted(text)} is ambiguous: it may be {moment.date()} or {other.date()}"
        raise Miss(cause, "put the year, month and day in that order with @sub")

    has_time = moment.hour == again.hour
    return iso_moment(moment) if has_time else moment.date().isoformat()


def duration_text(length: float) -> str:
    """Seconds in their two largest units, such as `1 min 12 s` or `3 days`."""
    if length < 0:
        return "-" + duration_text(-length)
    if 0 < length < 0.9995:
        return f"{length * 1000:.3g} ms" if length >= 1e-6 else "0 ms"
    if length < 9.95:
        return f"{round(length, 1):g} s"
    days, rest = divmod(round(length), 86400)
    hours, rest = divmod(rest, 3600)
    minutes, rest = divmod(rest, 60)
    amounts = [(days, "day" if days == 1 else "days"), (hours, "h"), (minutes, "min"), (rest, "s")]
    largest = list(dropwhile(lambda amount: not amount[0], amounts))[:2]
    return " ".join(f"{count} {unit}" for count, unit in largest if count)


def day_text(text: str) -> str:
    """A date such as `2 Jan 2026`, whatever the locale."""
    moment = datetime.fromisoformat(iso_date(text))
    return f"{moment.day} {_MONTHS[moment.month - 1]} {moment.year}"


def day_and_time_text(text: str) -> str:
    """A moment such as `2 Jan 2026, 03:04 UTC`, with the time and the zone only if they are known."""
    iso = iso_date(text)
    if "T" not in iso:
        return day_text(iso)
    zone = " UTC" if iso.endswith("Z") else ""
    return f"{day_text(iso)}, {datetime.fromisoformat(iso):%H:%M}{zone}"
