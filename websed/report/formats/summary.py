"""The report in plain Markdown, as for the summary of a CI job."""

from __future__ import annotations

from websed.output.escaping.markdown import MarkdownEscaper
from websed.output.escaping.markdown_text import escape_inline
from websed.records.drawings import LOOKS, UNSURE
from websed.report.blocks import Report
from websed.report.formats.base import NO_REPORT, Format

# GitHub drops the whole of a larger summary.
MOST_BYTES = 1_000_000
_LONGEST_REASON = 10_000


class Summary(Format):
    def of_report(self, report: Report) -> str:
        text = report.text("report-summary", MarkdownEscaper())
        if len(text.encode(errors="replace")) < MOST_BYTES:
            return text
        newest = report.newest
        note = f"{newest.counts}. The rest is too long for a summary: see the HTML report."
        return _short_page(LOOKS[newest.verdict].emoji, newest.title, note)

    def of_failure(self, reason: str) -> str:
        return _short_page(UNSURE.emoji, NO_REPORT, reason[:_LONGEST_REASON])


def _short_page(emoji: str, heading: str, paragraph: str) -> str:
    heading, paragraph = escape_inline([heading, paragraph])
    return f"# {emoji} {heading}\n\n{paragraph}\n"
