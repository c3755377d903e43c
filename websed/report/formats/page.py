"""The report as one HTML file that needs nothing else."""

from __future__ import annotations

from functools import partial
from html import escape

from websed.hosts.site.layout import document, policy_for
from websed.hosts.site.sanitising import authors_html
from websed.output.escaping.hosts import HostEscaper
from websed.records.drawings import UNSURE
from websed.report.blocks import Report
from websed.report.formats.base import NO_REPORT, Format
from websed.settings import Settings


class Page(Format):
    def of_report(self, report: Report) -> str:
        settings = report.session.settings
        escaper = HostEscaper()
        marked = report.marked("report", escaper)
        to_html = partial(authors_html, settings=settings, budget=report.session.budget.with_grace())
        body = escaper.rendered(marked, to_html, share_tokens=False)
        return _document(report.newest.title, body, settings)

    def of_failure(self, reason: str) -> str:
        body = f"<h1>{UNSURE.symbol} {NO_REPORT}</h1>\n<p>{escape(reason)}</p>"
        return _document(NO_REPORT, body, Settings())


def _document(title: str, body: str, settings: Settings) -> str:
    return document(title, body, policy_for(body, settings)).decode()
