"""Makes reports in process, and does what their messages say."""

import re

from websed.config import load_settings
from websed.engine.nested import WikiSession
from websed.language.pages import Line
from websed.report.reading import ReportBlock
from websed.sources.wiki import Folder


def kept_report(source, lines=(), run=None):
    """The report of `websed report --keep h.db`."""
    session = WikiSession(load_settings(trusted=True), Folder("."))
    numbered = [Line(number, text) for number, text in enumerate(lines, 1)]
    return ReportBlock(session, [source], numbered, run).kept_in("h.db").read()


def with_lines_of(report, lines=()):
    """The block's lines after doing as the report's messages say: "add" one, or "write" it in the place of another."""
    offers = re.findall(r"(add|write) `(@[^`]*)`", " ".join(report.summary.problems))
    assert offers, report.summary.problems
    for verb, line in dict.fromkeys(offers):
        lines = [each for each in lines if verb == "add" or each.split("=")[0] != line.split("=")[0]] + [line]
    return lines
