"""The one way to run a block: for the command, the API, pages and the try page."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from websed.engine.pipeline import Pipeline
from websed.engine.planning import Task, with_sequels
from websed.engine.session import Session
from websed.errors import FailedGate, WebSedError, out_of_memory
from websed.escaping.base import Escaper
from websed.output.fill import Filler
from websed.records.clock import stopped_clock
from websed.tuples import NamedTuple
from websed.writers.base import Writer
from websed.writers.text import TextWriter

if TYPE_CHECKING:
    from websed.engine.kept import KeptRecords

TakeOutput = Callable[[Iterator[str]], object]


class Outcome(NamedTuple):
    error: WebSedError | None
    warnings: list[str]  # for the block's author
    notices: list[str]  # for the page's reader
    size: int  # of the output, before its values were escaped
    failed_gates: list[FailedGate]  # none if there is an error, since then there is no news


def execute(
    task: Task,
    session: Session,
    escaper: Escaper,
    take_output: TakeOutput,
    writer: Writer | None = None,
    kept: KeptRecords | None = None,
) -> Outcome:
    """`take_output` reads the output in pieces, which its escaper has yet to finish. `kept` is given the records."""
    with stopped_clock():
        if task.plan.spec.sequels and not (writer and writer.lists_records):
            return _execute_in_turn(task, session, escaper, take_output, kept)
        return _execute_one(task, session, escaper, take_output, writer, kept)


def _execute_in_turn(
    task: Task, session: Session, escaper: Escaper, take_output: TakeOutput, kept: KeptRecords | None
) -> Outcome:
    """The blocks of a page that is used whole. They stand or fall together, and one with no output is left out."""
    session.share_records()
    outcomes: list[Outcome] = []
    texts: list[str] = []
    failure = None
    try:
        for each in with_sequels(task, session):
            pieces: list[str] = []
            outcomes.append(_execute_one(each, session, escaper, pieces.extend, None, None if outcomes else kept))
            if error := outcomes[-1].error:
                raise error
            if text := "".join(pieces).strip("\n"):
                texts.append(text + "\n")
        size = sum(outcome.size for outcome in outcomes)
        session.settings.limits.check("output_bytes", size, "the output is too large")
        take_output(iter(["\n".join(texts)]))
    except WebSedError as error:
        failure = error
    gates = {str(gate): gate for outcome in outcomes for gate in outcome.failed_gates}
    return Outcome(
        error=failure,
        warnings=list(dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings)),
        notices=list(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
        size=sum(outcome.size for outcome in outcomes),
        failed_gates=[] if failure else list(gates.values()),
    )


def _execute_one(
    task: Task,
    session: Session,
    escaper: Escaper,
    take_output: TakeOutput,
    writer: Writer | None,
    kept: KeptRecords | None,
) -> Outcome:
    failure = None
    with closing(Pipeline(task, session, kept)) as pipeline:
        filler = Filler(pipeline.environment, escaper)
        try:
            take_output((writer or TextWriter()).write(pipeline, filler))
        except WebSedError as error:
            failure = error
        except MemoryError:
            failure = out_of_memory()
    findings = pipeline.findings
    gates = [] if failure else sorted(findings.gates, key=lambda gate: gate.line or 0)
    return Outcome(failure, list(findings.warnings), list(findings.notices), filler.size, gates)
