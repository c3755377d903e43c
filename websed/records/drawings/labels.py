"""The parts of a drawing that are values."""

from __future__ import annotations

import re
from html import escape

from websed.records.values import Drawing, Number, Value, shown


def html_of(value: Value) -> str:
    return value.html if isinstance(value, Drawing) else escape(shown(value))


def markdown_of(value: Value) -> str:
    if isinstance(value, Drawing) and value.markdown:
        return value.markdown
    return escape(shown(value))


def web_url(url: Value) -> str | None:
    """No other link is sure to work wherever the page ends up."""
    if isinstance(url, str) and re.fullmatch(r"(?i)https?://[^\x00-\x1f]+", url):
        return url
    return None


def short_number(number: Number) -> str:
    """As a person would say it: 2,500, 88.46 or 0.00123. A fraction never reads as whole, so 99.999 is not 100."""
    if number == int(number):
        return f"{int(number):,}" if abs(number) < 1e15 else f"{number:.3g}"
    if abs(number) < 1:
        text = f"{number:.3g}"
    else:
        text = f"{number:,.2f}".rstrip("0")
    return f"{number:,.10g}" if text.endswith(".") or text in ("1", "-1") else text
