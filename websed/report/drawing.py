"""Draws the parts of the report from templates/parts.jinja: as HTML, or as Markdown whose values an escaper guards."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from html import escape
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from websed.output.escaping.assets import page_assets
from websed.output.escaping.html import HtmlEscaper
from websed.output.filling import Filler, TableListing
from websed.output.findable import findable_html
from websed.records.batch import Batch
from websed.records.charts import Series, chart
from websed.records.drawings import banner, fold, link, look_of, mark, strips
from websed.records.times import duration_text
from websed.records.values import Drawing, RunResult, Value, shown
from websed.records.wording import cut, shortened
from websed.report import parts
from websed.report.causes import Cause, among
from websed.report.histories import has_unnamed_runs
from websed.report.model import Summary, TestHistory
from websed.report.parts import PARTS, Part
from websed.report.records import problem_of, results_in_strips, time_of, verdict_in_strip
from websed.report.report import Report
from websed.report.terminal import terminal_text
from websed.report.tracebacks import essential_details

_LONGEST_LIST = 20_000  # characters
_LONGEST_HEADING = 300
_FROM_COPY = "(stored copy)"
_LIVE_ON_GITHUB = re.compile(r"[@#$]|:(?=//)|(?<=www)\.|(?<=GH)-")
_MARKUP_FOR_EACH_CHARACTER = 4  # the limit on output is one on text, and a part's HTML is mostly tags


def draw_part(
    part: Part, report: Report, items: Sequence[Any], known: Mapping[TestHistory, str], filler: Filler, is_alone: bool
) -> str:
    """One part as a block's output. A host is given it as finished HTML, in one value."""
    escaper = filler.escaper
    if part.name == "terminal":
        return "".join(f"{line}\n" for line in escaper.values(filler.texts(terminal_text(report).splitlines())))
    if part.name == "line":
        return "".join(f"{line}\n" for line in escaper.values(filler.texts([_line(report) for _ in items])))
    style = Html() if isinstance(escaper, HtmlEscaper) else Markdown(filler)
    macros = _macros(report, style, known)
    text = str((macros.caveat() if is_alone else "") + (getattr(macros, part.name)(items) if items else "")).strip()
    if text and isinstance(style, Html):
        filler.count(len(text) // _MARKUP_FOR_EACH_CHARACTER)
        drawing = Drawing.of(part.heading or report.verdict, f'<div class="websed-part">{text}</div>')
        drawing.shared = style.shared
        [text] = escaper.values([drawing])
    return text and text + "\n"


def draw_whole(report: Report, names: Sequence[str], filler: Filler) -> str:
    """The page of those parts, as a block's output in HTML."""
    from websed.report.page_data import names_by_urgency

    page = draw_page(report, names)
    filler.count(len(page.html) // _MARKUP_FOR_EACH_CHARACTER)
    page.html += findable_html(names_by_urgency(report))
    return filler.escaper.values([page])[0] + "\n"


def draw_page(report: Report, names: Collection[str] = PARTS) -> Drawing:
    """The report's page: its top as plain HTML, and the data from which its script draws the rest."""
    from websed.report.page_data import PageData

    data = PageData(report, names)
    values = {"report": report, "data": data, "run": data.runs[-1], "load_parts": partial(_macros, report, Html(), {})}
    page = Drawing.of(report.verdict, _templates().get_template("page.jinja").render(values))
    page.shared = page_assets()
    return page


def _line(report: Report) -> Drawing:
    """The verdict and a strip of the runs, with a word for what is broken or stale, to fit a table's cell."""
    run = report.summary
    pieces: list[Any] = [mark(run.verdict)]
    if run.verdict == "failed" and run.problems:
        pieces.append(_mark_of_problem(run))
    if run.is_from_copy:
        pieces.append(Drawing.of(_FROM_COPY, _FROM_COPY, _FROM_COPY))
    pieces.append(_strip_of_verdicts(report.summaries, report))
    text, html, markdown = map(" ".join, zip(*((each, each.html, each.markdown) for each in pieces)))
    line = Drawing.of(text, html, markdown)
    line.shared = pieces[-1].shared
    return line


def draw_report(report: Report, style: Style, names: Iterable[str]) -> str:
    """Those parts in turn, each below its heading. One with nothing to say is left out."""
    macros = _macros(report, style, {test: parts.known_of(test) for test in report.failures})
    drawn = []
    for part in map(PARTS.__getitem__, names):
        items = part.items(report)
        if part.name == "changes":  # each regression stands under its cause
            items = [test for test in items if test.change != "regressed"]
        if items:
            drawn += [style.heading(2, part.heading) if part.heading else "", getattr(macros, part.name)(items)]
    return "".join(drawn).strip() + "\n"


class Style:
    """Writes the blocks of one kind of markup. Each method escapes the values that it is given."""

    def heading(self, level: int, text: str) -> Markup:
        raise NotImplementedError

    def paragraph(self, *values: Value) -> Markup:
        raise NotImplementedError

    def code(self, text: str, after: str = "") -> Markup:
        """For WebSed's own words."""
        raise NotImplementedError

    def table(self, columns: Mapping[str, Iterable[Value]]) -> Markup:
        """A table of the columns that have anything in them."""
        lists = {heading: list(column) for heading, column in columns.items()}
        return Markup(self._table({heading: column for heading, column in lists.items() if any(column)}))

    def _table(self, columns: dict[str, list[Value]]) -> str:
        raise NotImplementedError


class Html(Style):
    def __init__(self) -> None:
        self._shared: set[str] = set()

    @property
    def shared(self) -> str:
        """The HTML that the page needs once for its drawings."""
        return "".join(sorted(self._shared))

    def heading(self, level: int, text: str) -> Markup:
        anchor = f' id="{text.lower().replace(" ", "-")}"' if level == 2 else ""
        return Markup(f"<h{level}{anchor}>{escape(text)}</h{level}>\n")

    def paragraph(self, *values: Value) -> Markup:
        html = " ".join(map(self._html, values))
        return Markup(f"{html}\n" if html.startswith("<details") else f"<p>{html}</p>\n")

    def code(self, text: str, after: str = "") -> Markup:
        return Markup(f"<code>{text}</code>{after}")

    def _table(self, columns: dict[str, list[Value]]) -> str:
        headings = "".join(f"<th>{heading}</th>" for heading in columns)
        cells = zip(*(map(self._html, column) for column in columns.values()))
        rows = "".join(f"<tr><td>{row}</td></tr>\n" for row in map("</td><td>".join, cells))
        return f"<table class=websed-table>\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>\n"

    def _html(self, value: Value) -> str:
        if isinstance(value, Drawing):
            self._shared.add(value.shared)
            return value.html
        return value if isinstance(value, Markup) else escape(shown(value))


class Markdown(Style):
    def __init__(self, filler: Filler) -> None:
        self._filler = filler

    def heading(self, level: int, text: str) -> Markup:
        return Markup(f"{'#' * level} {self._marked(text)}\n\n")

    def paragraph(self, *values: Value) -> Markup:
        return Markup(" ".join(map(self._marked, values)) + "\n\n")

    def code(self, text: str, after: str = "") -> Markup:
        return Markup(f"`{text}`{after}")

    def _table(self, columns: dict[str, list[Value]]) -> str:
        listing = TableListing(list(columns), self._filler)
        size = len(next(iter(columns.values())))
        columns = {heading: list(map(_as_typed, column)) for heading, column in columns.items()}
        return f"{listing.opening()}{listing.rows(Batch(size, columns))}{listing.closing()}\n"

    def _marked(self, value: Value) -> str:
        if isinstance(value, Markup):
            return value
        return self._filler.escaper.values(self._filler.texts([_as_typed(value)]))[0]


def _as_typed(value: Value) -> Value:
    """Keeps GitHub from finding a link, a mention, an issue or a formula in a value, which no escape would."""
    if not isinstance(value, str) or not _LIVE_ON_GITHUB.search(value):
        return value
    drawn = value if isinstance(value, Drawing) else Drawing.of(value, escape(value))
    # The odd pieces are tags and entities.
    pieces = re.split(r"(<[^>]*>|&#?\w+;)", drawn.markdown or escape(value))
    pieces[::2] = [_LIVE_ON_GITHUB.sub(r"<span>\g<0></span>", text) for text in pieces[::2]]
    return Drawing.of(value, drawn.html, "".join(pieces))


def _macros(report: Report, style: Style, known: Mapping[TestHistory, str]) -> Any:
    variables = {
        "report": report,
        "known_issues": partial(_known_issues, report, known),
        "slowdowns_of": lambda tests: [report.slowdowns[test] for test in tests],
        **{name: getattr(style, name) for name in ("heading", "paragraph", "code", "table")},
    }
    return _templates().get_template("parts.jinja").make_module(variables)


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates"))
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is compiled about as often as it is used
    )
    functions = (
        *(banner, mark, shortened, problem_of, time_of, among, has_unnamed_runs, parts.tally_of, parts.word_of),
        *(parts.plural, parts.news_of, parts.facts_of, parts.later_runs_of, parts.slowest, parts.verdicts_by_platform),
        *(_about, _chart_of, _folded_list, _mark_of_problem, _strips_of),
    )
    templates.globals |= {function.__name__.lstrip("_"): function for function in functions}
    templates.globals |= {"link": link, "look_of": look_of, "essential_details": essential_details}
    templates.globals["thousands"] = parts.thousands
    templates.globals["notes_of"] = parts.notes_of
    templates.filters |= {
        "duration": duration_text,
        "headline": lambda cause: cut(next(iter(cause.messages), "No message"), _LONGEST_HEADING),
        "last_counts": _last_counts,
        "log": _log,
        "mark": mark,
        "platforms": lambda tests: ", ".join(dict.fromkeys(test.platform for test in tests)),
        "plural": parts.plural,
        "run": lambda name: name and f"run {name}",
        "size": parts.size_of,
        "state": lambda test: _marks(parts.word_of_failure(test), bool(test.flakiness)),
        "status": _status,
        "strip_of_verdicts": _strip_of_verdicts,
        "title": parts.title_of,
        "took": lambda test: duration_text(test.duration_in(-1)),
        "verdict": lambda summary: mark(summary.verdict if summary else "none"),
        "with_details": _with_details,
    }
    return templates


@lru_cache(maxsize=32)
def _marks(word: str, is_flaky: bool) -> Value:
    """The mark of a word, and that of a flaky test beside it."""
    first, second = mark(word), mark("flaky")
    if not is_flaky or not isinstance(first, Drawing) or not isinstance(second, Drawing):
        return first
    return Drawing.of(f"{first} {second}", f"{first.html} {second.html}", f"{first.markdown} {second.markdown}")


def _known_issues(
    report: Report, known: Mapping[TestHistory, str], rows: Sequence[Sequence[TestHistory]]
) -> dict[str, list[Value]]:
    """The columns that say what is known of each row's tests: those of @known, or else the one text of a @lookup."""
    found = [next(filter(None, map(report.known_row, tests)), None) for tests in rows]
    if not (first := next(filter(None, found), None)):
        return {"Known issue": [next(filter(None, map(known.get, tests)), None) for tests in rows]}
    columns: dict[str, list[Value]] = {"Known issue": [row and link(row.issue or "listed", row.url) for row in found]}
    for name in first.cells:
        if name != "issue":
            heading = name.replace("_", " ").capitalize()
            heading += " (known)" if heading in ("State", "Test", "On", "Log", "Known issue") else ""
            columns[heading] = [row and row.cells[name] for row in found]
    return columns


def _about(cause: Cause, report: Report) -> list[Value]:
    """What a cause strikes, since when, and what changed then."""
    since = parts.since_of(cause, report, "since run")
    changes = (link(each.text, each.url) for each in cause.differences)
    facts = filter(None, (parts.size_of(cause, report), *parts.remarks_on(cause), since, *changes))
    return [value for fact in facts for value in ("·", fact)]


def _with_details(test: TestHistory, most: int) -> Value:
    """The passages of a broken log are short, and stay whole."""
    details = shown(test.value("details"))
    if test.is_broken_record:
        return fold(test.value("message"), shortened(details, _LONGEST_LIST))
    return fold(parts.name_of(test), essential_details(details, most))


def _status(test: TestHistory) -> Value:
    """An earlier result is never shown as that of the judged run."""
    course = test.course
    status = course.statuses[-1]
    return _marks("gone" if course.is_gone else status, status == "failed" and course.flakiness is not None)


def _mark_of_problem(summary: Summary) -> Value:
    return mark(
        "broken" if summary.broken else "stale" if summary.verdict == "stale" or summary.is_from_copy else "warning"
    )


def _log(test: TestHistory) -> Value:
    results, row = test.last_named()
    path, line, url = (results.table.value(name, row) for name in ("_path", "_line", "_url"))
    return link(f"{path}, line {line}" if line else path, url)


def _folded_list(summary: str, lines: Sequence[str]) -> Value:
    return fold(summary, shortened("\n".join(lines), _LONGEST_LIST))


def _strips_of(tests: Sequence[TestHistory]) -> list[Value]:
    return strips(results_in_strips(tests))


def _strip_of_verdicts(summaries: Sequence[Summary | None], report: Report) -> Value:
    runs = zip(summaries, report.runs)
    return strips([[verdict_in_strip(each) if each else RunResult.of("none", run.name, None) for each, run in runs]])[0]


def _last_counts(summaries: Sequence[Summary | None]) -> str:
    last = next(filter(None, reversed(summaries)))
    counts = parts.counts_of(last) if last.passed or last.failed or last.skipped else "no results"
    return f"{counts} in {parts.title_of_run(last.run)}" if last.run.name else counts


def _chart_of(runs: Sequence[Summary], *names: str) -> Value:
    """A series that is always 0 is left out, unless all are."""
    series = [Series(name, [getattr(run, name) for run in runs]) for name in names]
    return chart([run.run.name for run in runs], [each for each in series if any(each.values)] or series)
