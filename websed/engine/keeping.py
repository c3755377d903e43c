"""`--keep`: runs a block whose records are tests, and stores them in a history."""

from __future__ import annotations

from websed.engine.collecting import Collector, unreviewed
from websed.engine.execute import execute
from websed.engine.planning import plan_for, task_for
from websed.engine.runs import is_latest
from websed.engine.session import Session
from websed.errors import LimitExceeded, SourceError, WrongBlock, quoted
from websed.history.model import Heading, KeptDocument
from websed.history.parts import storable
from websed.history.writing import store
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.output.escaping import escaper_for
from websed.records.environment import now

_USE = Use(lists_records=True, also_lists=("_line", "platform"))


def keep_runs(file: str, spec: Spec, session: Session, run: str | None) -> list[str]:
    """`run` names the one run that the sources hold, if they do not name theirs. Returns the warnings, or raises."""
    if run is not None:
        _check_name(run)
    plan = plan_for(unreviewed(spec), session, _USE)
    collector = Collector(run)
    try:
        outcome = execute(task_for(plan, session), session, escaper_for(None), list, collector)
        if outcome.error:
            raise outcome.error
    except SourceError as error:
        # Or else the run before would pass for the newest, with whoever reads the history.
        if run is not None and not isinstance(error, LimitExceeded):
            store(file, [_empty_run(storable(run), error)], (), session.budget)
        raise
    for name in {document.heading.run for document in collector.documents}:
        _check_name(name)
    store(file, collector.documents, collector.names, session.budget)
    return outcome.warnings + outcome.notices


def _check_name(run: str) -> None:
    if not run.strip():
        raise WrongBlock("--keep needs a name for each run", "put {run} in the source's name, or give --run NAME")
    if is_latest(run):
        raise WrongBlock(f"a run named {quoted(run)} is passed over beside others", "name it by a number or a date")


def _empty_run(run: str, error: SourceError) -> KeptDocument:
    heading = Heading(run, "", "", "", {"run": run}, path=run, time=now())
    return KeptDocument(heading._replace(error_kind="unreadable", error=storable(error.cause)), [])
