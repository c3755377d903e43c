"""The date of a feed's entry. feedparser's own reading takes any zone that it does not know for UTC."""

from __future__ import annotations

import re
from datetime import datetime
from email.utils import parsedate

from websed.errors import Miss
from websed.records.times import iso_date

_RFC_822 = r"(?:\w+\.?, ?|[A-Za-z]+ )?(?P<local>\d\d? [A-Za-z]+ \d{2,4} \d\d?:\d\d(?::\d\d)?) ?(?P<zone>[-+A-Za-z].*)?"


def entry_date(written: str) -> str:
    """In UTC if the zone is certain. Otherwise it keeps its zone as written, which functions of dates refuse."""
    text = _in_iso_order(" ".join(written.split()))
    try:
        return iso_date(text)
    except Miss:
        return text


def _in_iso_order(text: str) -> str:
    """RSS fixes the order of day and year, even where both have two digits."""
    found = re.fullmatch(_RFC_822, text)
    parts = parsedate(found["local"]) if found else None
    if not found or not parts:
        return text
    try:
        local = datetime(*parts[:6]).isoformat()
    except ValueError:
        return text

    zone = (found["zone"] or "").upper()
    # With no space, these commonest forms are read many times faster.
    if zone in ("GMT", "UTC"):
        return local + "Z"
    if not zone or zone.startswith(("+", "-")):
        return local + zone
    return f"{local} {zone}"
