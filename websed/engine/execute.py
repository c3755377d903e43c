"""The one way to run a block: for the command, the API, pages and the try page."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from websed.engine.kept import KeptRecords
from websed.engine.pipeline import Pipeline
from websed.engine.planning import Task
from websed.engine.session import Session
from websed.errors import FailedGate, WebSedError, out_of_memory
from websed.escaping.base import Escaper
from websed.output.fill import Filler
from websed.records.clock import stopped_clock
from websed.writers.base import Writer
from websed.writers.text import TextWriter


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
    take_output: Callable[[Iterator[str]], object],
    writer: Writer | None = None,
    kept: KeptRecords | None = None,
) -> Outcome:
    """`take_output` reads the output in pieces, which its escaper has yet to finish. `kept` is given the records."""
    failure = None
    with stopped_clock(), closing(Pipeline(task, session, kept)) as pipeline:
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
