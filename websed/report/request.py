"""From what the caller asks for to the report's sources and lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from websed.engine.session import Session
from websed.errors import WrongBlock, quoted
from websed.language.pages import Line
from websed.language.spec import Spec
from websed.report.blocks import NO_LINE, Report

# These judge the results. Any other line says how to read them, which a history has behind it.
_OF_JUDGING = ("@newest", "@fresh", "@expect", "@lookup", "@gate")


class Request(NamedTuple):
    sources: Sequence[str]
    lines: Sequence[Line]
    run: str | None  # the name of the one run that the sources hold
    history: str | None  # the file of --keep


def report_on(request: Request, session: Session) -> Report:
    """With a history, the runs are stored first, and the report is made from that file alone."""
    sources, lines, run, history = request
    if run is not None and not (run.strip() and run.isprintable()):
        raise WrongBlock(f"--run cannot be {quoted(run)}", "give the run a name, such as its build's number")
    if history is not None:
        from websed.engine.keeping import keep_runs

        warnings = keep_runs(history, _to_keep(request, session), session, run)
        report = Report(session, [history], [line for line in lines if _word(line) in _OF_JUDGING])
        report.warnings |= dict.fromkeys(warnings)
        return report
    if run is None:
        return Report(session, sources, lines)

    name = run.replace("\\", "\\\\").replace('"', '\\"')
    report = Report(session, sources, [*lines, Line(NO_LINE, f'@let run = "{name}"')])
    if any(report.names_of_runs_read()):
        raise WrongBlock("the source names its runs, and --run does too", "leave out --run")
    return report


def _to_keep(request: Request, session: Session) -> Spec:
    lines = [line for line in request.lines if _word(line) != "@lookup"]
    spec = Report(session, request.sources, lines).spec("report:results")
    # The report's own @newest must not hold: a run that it leaves out would be lost with its logs.
    is_asked_for = "@newest" in map(_word, lines)
    if spec.runs.newest and spec.runs.newest.line == NO_LINE and not is_asked_for:
        return spec._replace(runs=spec.runs._replace(newest=None))
    return spec


def _word(line: Line) -> str:
    return line.text.split()[0]
