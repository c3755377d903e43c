"""The report as a badge: the verdict in a symbol and a word, the counts, and the run's date."""

from __future__ import annotations

import time
from html import escape

from websed.records.drawings import LOOKS, UNSURE
from websed.records.environment import now
from websed.report.blocks import Report
from websed.report.formats.base import NO_REPORT, Format

# White text on each has a contrast of 4.5 or more.
_COLOURS = {"good": "#1a7f37", "bad": "#cf222e", "warn": "#9a6700"}
_GREY = "#4b535d"
# Rough widths will do, since textLength fits the text to them, whatever font the reader has.
_WIDTHS = dict.fromkeys(" ,·-filrt", 3.9) | dict.fromkeys("✓✗⚠", 9.5)
_USUAL_WIDTH = 6.8
_PADDING = 7
_HEIGHT = 20


class Badge(Format):
    def of_report(self, report: Report) -> str:
        newest = report.newest
        look = LOOKS[newest.verdict]
        detail = f"{newest.counts} · {newest.date or 'no date'}"
        return _badge(f"{look.symbol} {newest.verdict}", look.tone, detail, f"Tests {newest.verdict}: {detail}")

    def of_failure(self, reason: str) -> str:
        """Without the reason, since a badge is often public where the logs are not."""
        today = time.strftime("%Y-%m-%d", time.gmtime(now()))
        return _badge(f"{UNSURE.symbol} no report", UNSURE.tone, today, f"{NO_REPORT} on {today}")


def _badge(verdict: str, tone: str, detail: str, description: str) -> str:
    parts = []
    left = 0
    for text, colour in (("tests", _GREY), (verdict, _COLOURS[tone]), (detail, _GREY)):
        length = round(sum(_WIDTHS.get(letter, _USUAL_WIDTH) for letter in text))
        width = length + 2 * _PADDING
        parts.append(f'<rect x="{left}" width="{width}" height="{_HEIGHT}" fill="{colour}"/>')
        parts.append(f'<text x="{left + _PADDING}" y="14" textLength="{length}">{escape(text)}</text>')
        left += width
    size = f'width="{left}" height="{_HEIGHT}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" aria-label="{escape(description)}">',
        f"<title>{escape(description)}</title>",
        f'<clipPath id="corners"><rect {size} rx="3"/></clipPath>',
        '<g clip-path="url(#corners)" fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">',
        *parts,
        "</g>",
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
