"""Writes a report in each format of `websed report`, and what takes its place when none can be made."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import printable
from websed.limits import COMMAND_LIMITS, Budget
from websed.output.filling import Filler
from websed.records.batch import Batch
from websed.records.drawings import LOOKS, UNSURE, nowhere, with_file_links
from websed.records.environment import Environment, now
from websed.records.values import plain, shown
from websed.report import parts
from websed.report.model import Summary
from websed.report.parts import project_of
from websed.report.records import RUN_FIELDS, history_records, labels_in, problem_of, run_records, time_of
from websed.report.report import Report
from websed.report.terminal import terminal_text
from websed.settings import Settings

if TYPE_CHECKING:
    from websed.report.causes import Cause

NO_REPORT = "No report could be made"
SUMMARY_PARTS = ("verdict", "failures", "changes", "platforms", "trend", "flaky", "slow")

_MOST_SUMMARY_BYTES = 1_000_000  # GitHub drops the whole of a larger one
_LONGEST_REASON = 10_000
_MOST_ANNOTATIONS = 10  # errors that GitHub shows of one step
_MOST_LISTED = 10
_OF_MESSAGE, _OF_PROPERTY = "[%\r\n]", "[%\r\n:,]"
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
# A CI server obeys such text in a job's log: GitHub's ::error:: and ##[error], Azure's ##vso[, TeamCity's ##teamcity[.
_CI_COMMAND = r"(?m)^([^\S\n]*:)(?=:)|(#)(?=#\w*\[)"

# White text on each has a contrast of 4.5 or more.
_COLOURS = {"good": "#1a7f37", "bad": "#cf222e", "warn": "#9a6700"}
_GREY = "#4b535d"
# Rough widths will do, since textLength fits the text to them, whatever font the reader has.
_WIDTHS = dict.fromkeys(" ,·-filrt", 3.9) | dict.fromkeys("✓✗⚠", 9.5)
_USUAL_WIDTH = 6.8
_PADDING = 7
_HEIGHT = 20


class Writer(NamedTuple):
    of_report: Callable[[Report], str]
    of_failure: Callable[[str], str]  # given the reason


def terminal(report: Report) -> str:
    return _inert(terminal_text(report))


def _inert(text: str) -> str:
    """Text that no terminal obeys. That holds through a pipe too, since a CI's log viewer acts as one."""
    return re.sub(_CI_COMMAND, r"\1\2 ", re.sub(_CONTROLS, "\ufffd", text))


def page(report: Report) -> str:
    """One HTML file that needs nothing else. It links only to logs that have a URL."""
    from websed.report.drawing import draw_page

    drawing = draw_page(report)
    return page_of(report, with_file_links(drawing.html, nowhere) + drawing.shared, Settings())


def page_of(report: Report, body: str, settings: Settings) -> str:
    """The document around a report's HTML, under the project's name unless that starts with a title of its own."""
    heading = f'<h1 class="websed-project">{escape(project_of(report) or "Test report")}</h1>\n'
    return page_around(body if body.startswith("<h1") else heading + body, page_title(report), settings)


def page_title(report: Report) -> str:
    """The verdict first, since a browser's tab shows little more. The page's script turns it stale with the banner."""
    return " · ".join(filter(None, (f"{LOOKS[report.verdict].symbol} {title_of(report.summary)}", project_of(report))))


def page_around(body: str, title: str, settings: Settings) -> str:
    from websed.hosts.site.layout import document, policy_for

    return document(title, body, policy_for(body, settings), language="en").decode()


def _page_of_failure(reason: str) -> str:
    return page_around(f"<h1>{UNSURE.symbol} {NO_REPORT}</h1>\n<p>{escape(reason)}</p>", NO_REPORT, Settings())


def summary(report: Report) -> str:
    """Plain Markdown, as for the summary of a CI job."""
    from websed.output.escaping.markdown import MarkdownEscaper
    from websed.report.drawing import Markdown, draw_report

    escaper = MarkdownEscaper()
    style = Markdown(Filler(Environment(".", Budget(COMMAND_LIMITS), {}), escaper))
    return summary_that_fits("".join(escaper.finished([draw_report(report, style, SUMMARY_PARTS)])), report.summary)


def summary_that_fits(text: str, run: Summary) -> str:
    if len(text.encode(errors="replace")) < _MOST_SUMMARY_BYTES:
        return text
    note = f"{_counts(run)}. The rest is too long for a summary: see the HTML report."
    return _short_summary(LOOKS[run.verdict].emoji, title_of(run), note)


def _short_summary(emoji: str, heading: str, paragraph: str) -> str:
    from websed.output.escaping.markdown_text import escape_inline

    heading, paragraph = escape_inline([heading, paragraph[:_LONGEST_REASON]])
    return f"# {emoji} {heading}\n\n{paragraph}\n"


def badge(report: Report) -> str:
    """The verdict in a symbol and a word, the counts and the date. It is about the newest run, whichever is judged."""
    run = (report.newest or report).summary
    look = LOOKS[run.verdict]
    detail = f"{_counts(run)} · {(time_of(run) or 'no date').partition('T')[0]}"
    verdict = ", ".join(filter(None, (run.verdict, run.accepted, "stored copy" if run.is_from_copy else "")))
    return _badge(
        f"{look.symbol} {verdict}", "warn" if run.accepted else look.tone, detail, f"Tests {verdict}: {detail}"
    )


def _badge_of_failure(reason: str) -> str:
    """Without the reason, since a badge is often public where the logs are not."""
    today = time.strftime("%Y-%m-%d", time.gmtime(now()))
    return _badge(f"{UNSURE.symbol} no report", UNSURE.tone, today, f"{NO_REPORT} on {today}")


def _badge(verdict: str, tone: str, detail: str, description: str) -> str:
    shapes = []
    left = 0
    for text, colour in (("tests", _GREY), (verdict, _COLOURS[tone]), (detail, _GREY)):
        length = round(sum(_WIDTHS.get(letter, _USUAL_WIDTH) for letter in text))
        width = length + 2 * _PADDING
        shapes.append(f'<rect x="{left}" width="{width}" height="{_HEIGHT}" fill="{colour}"/>')
        shapes.append(f'<text x="{left + _PADDING}" y="14" textLength="{length}">{escape(text)}</text>')
        left += width
    size = f'width="{left}" height="{_HEIGHT}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" aria-label="{escape(description)}">',
        f"<title>{escape(description)}</title>",
        f'<clipPath id="corners"><rect {size} rx="3"/></clipPath>',
        '<g clip-path="url(#corners)" fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">',
        *shapes,
        "</g>",
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def as_json(report: Report) -> str:
    """The verdict, the causes, and the records of @runs and @history, each on a line."""
    runs = _json_list(run_records(report.summaries), ("run", *RUN_FIELDS, *labels_in(report.summaries)))
    tests = _json_list(history_records(report, report.tests), report.fields)
    causes = _json_lines(map(_cause_record, report.causes))
    return f'{{"verdict": "{report.verdict}",\n"causes": {causes},\n"runs": {runs},\n"tests": {tests}}}\n'


def _cause_record(cause: Cause) -> dict[str, object]:
    return {
        "cause": cause.number,
        "state": cause.state,
        "messages": cause.messages,
        "tests": list(cause.by_name),
        "platforms": cause.platforms,
        "since": cause.since.label,
        "last_good": cause.last_good and cause.last_good.label,
        "changes": [difference._asdict() for difference in cause.differences],
    }


def _json_list(batches: Iterable[Batch], names: Sequence[str]) -> str:
    rows = (row for batch in batches for row in zip(*(map(plain, batch.column(name)) for name in names)))
    return _json_lines(dict(zip(names, row)) for row in rows)


def _json_lines(records: Iterable[dict[str, object]]) -> str:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return "[" + ",".join(f"\n  {encode(record)}" for record in records) + "\n]"


def _json_of_failure(reason: str) -> str:
    failure = {"verdict": "broken", "causes": [], "runs": [], "tests": [], "error": f"{NO_REPORT}: {reason}"}
    return json.dumps(failure, ensure_ascii=False) + "\n"


def workflow_commands(report: Report) -> str:
    """GitHub's annotations: an error for what is wrong with the run, and one for each cause that is not accepted."""
    from websed.report.causes import among, place_of

    accepted = report.acceptance.reasons if report.accept else {}
    run = report.summary
    errors = [_error(problem, title=title_of(run))] if (problem := problem_of(run)) else []
    causes = among(report.causes, (test for test in report.cause_of if test not in accepted))
    # The run's problems have said all that there is of a broken record with no headline.
    causes = [each for each in causes if not each.tests[0].is_broken_record or each.tests[0].value("headline")]
    room = _MOST_ANNOTATIONS - len(errors)
    for cause in causes[:room]:
        test, names = cause.tests[0], list(cause.by_name)
        file, line = place_of(test)
        about = ", ".join([parts.size_of(cause, report), *parts.remarks_on(cause)])
        lines = [*(cause.messages[:_MOST_LISTED] or ["No message"]), "", f"{about}:", *names[:_MOST_LISTED]]
        if test.is_broken_record:
            lines = [cause.messages[0], "", shown(test.value("details"))]
        title = about if test.is_broken_record else parts.title_of(test)
        errors.append(_error("\n".join(lines), title=title, file=_in_workspace(file), line=file and line))
    more = [f"And {parts.plural(len(causes) - room, 'more cause')}."] if causes[room:] else []
    words = [f"{run.verdict.capitalize()}: {parts.news_of(run)}.", *parts.notes_of(report), *more]
    return "".join(errors) + _inert("".join(" ".join(line.split()) + "\n" for line in words))


def _error(message: str, **properties: object) -> str:
    """One workflow command, escaped as GitHub's toolkit does it."""

    def escaped(text: object, special: str) -> str:
        text = re.sub(_CONTROLS.replace("\x0b-\x1f", "\x0b\x0c\x0e-\x1f"), "\ufffd", str(text)[:_LONGEST_REASON])
        return re.sub(special, lambda found: f"%{ord(found[0]):02X}", text)

    pairs = ",".join(f"{name}={escaped(value, _OF_PROPERTY)}" for name, value in properties.items() if value)
    return f"::error {pairs}::{escaped(message, _OF_MESSAGE)}\n"


def _in_workspace(file: str | None) -> str | None:
    """GitHub finds a file only by its path in the repository."""
    workspace = os.environ.get("GITHUB_WORKSPACE", os.getcwd()).replace("\\", "/").rstrip("/")
    return file and file.replace("\\", "/").removeprefix(workspace + "/")


def _as_junit(report: Report) -> str:
    from websed.report.junit import junit

    return junit(report)


def _junit_of_failure(reason: str) -> str:
    from websed.report.junit import junit_of_failure

    return junit_of_failure(f"{NO_REPORT}: {reason}")


def title_of(run: Summary) -> str:
    return f"{run.verdict.capitalize()}: {f'run {printable(run.run.name)}' if run.run.name else 'test report'}"


def _counts(run: Summary) -> str:
    counts = {word: getattr(run, word) for word in ("failed", "broken", "passed", "skipped")}
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


# A name is for --format, and but for the last is a file's ending too.
WRITERS = {
    "text": Writer(terminal, lambda reason: _inert(f"{NO_REPORT}: {reason}\n")),
    "html": Writer(page, _page_of_failure),
    "md": Writer(summary, lambda reason: _short_summary(UNSURE.emoji, NO_REPORT, reason)),
    "svg": Writer(badge, _badge_of_failure),
    "xml": Writer(_as_junit, _junit_of_failure),
    "json": Writer(as_json, _json_of_failure),
    "github": Writer(workflow_commands, lambda reason: _error(reason, title=NO_REPORT)),
}
