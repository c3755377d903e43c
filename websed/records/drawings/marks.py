"""`mark()` and `banner()`."""

from __future__ import annotations

from html import escape

from websed.records.drawings.labels import html_of, markdown_of
from websed.records.drawings.looks import UNKNOWN, look_of
from websed.records.times import day_and_time_text
from websed.records.values import Drawing, Number, Value, shown


def mark(word: str) -> str:
    look = look_of(word)
    if not look:
        return word
    word = word.strip()
    html = f'<span class="websed-mark websed-{look.tone}">{look.symbol} {word}</span>'
    return Drawing.of(f"{look.symbol} {word}", html, f"{look.emoji}\u00a0{word}")


def banner(verdict: str, text: Value, moment: str | None, fresh_seconds: Number | None) -> Drawing:
    """`moment` is the run's time, in ISO 8601 and UTC. The script shows its age, and when it is no longer fresh."""
    look = look_of(verdict) or UNKNOWN
    word = verdict[:1].upper() + verdict[1:]
    html = f'<b class="websed-verdict">{escape(word)}</b>'
    words, markdown = f"{look.symbol} {word}", f"{look.emoji} <b>{escape(word)}</b>"
    if shown(text):
        html += f" <span>{html_of(text)}</span>"
        words += f": {shown(text)}"
        markdown += f": {markdown_of(text)}"
    if moment:
        date = day_and_time_text(moment)
        fresh = "" if fresh_seconds is None else f' data-fresh="{fresh_seconds:.0f}"'
        html += f' <time datetime="{moment}"{fresh}>{date}</time>'
        words += f" ({date})"
        markdown += f" ({date})"
    symbol = f'<span class="websed-symbol" aria-hidden="true">{look.symbol}</span>'
    html = f'<span class="websed-banner websed-{look.tone}" role="status">{symbol} {html}</span>'
    return Drawing.of(words, html, markdown)
