"""A history as a source: the file that `--keep` writes stands for the documents that it holds."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator

from websed.errors import EmptyRun, SourceError
from websed.language.views.base import Stored, ViewInput
from websed.limits import Budget
from websed.records.batch import UNLISTED, Batch
from websed.records.documents import Dated, Fields, RunOptions, text_of, with_platform
from websed.records.order import worth_listing
from websed.records.values import Value, natural_key
from websed.report.bundles import OpenBundle
from websed.report.store import APPLICATION_ID, VERSION, Store, naming, not_a_history, transaction, version_of
from websed.sources.base import Missing, Opener, Source
from websed.sources.document import Document


def stored_in(history: Source, header: bytes, runs: RunOptions | None, budget: Budget) -> Stored:
    """The documents of the runs that are asked for. `header` is the start of a SQLite file.

    They are read in one short transaction, so a job that stores a run meanwhile does no harm.
    """
    file = history.file
    assert file
    with naming(history.label):
        if int.from_bytes(header[68:72]) != APPLICATION_ID:
            raise not_a_history()
        if header[19] == 2:  # then even a reader makes files beside it
            raise SourceError("the history is in WAL mode", "set PRAGMA journal_mode = DELETE on it")
        with transaction(file, budget, writes=False) as tables:
            changed = os.path.getmtime(file)
            if version_of(tables) == VERSION:
                store: Store | Version1 = Store(tables)
            else:
                from websed.report.version1 import Version1

                store = Version1(tables)
            times = store.runs()
            if not times:
                raise EmptyRun("the history holds no runs", "store one with websed report --keep")
            roles = dict.fromkeys([("run", "field"), *store.roles()])
            budget.limits.check("columns", len(roles), "the history has too many fields")
            field_names, label_names, naming_runs = (
                tuple(name for name, role in roles if role == wanted) for wanted in ("field", "label", "run")
            )
            if runs and naming_runs:
                runs = runs._replace(order=runs.order or "time")
            wanted = worth_listing(list(times), runs, looks_back=True, times=times) if runs else ()
            bundles = [bundle for run in wanted for bundle in store.bundles(run).values()]
            # Another thread that closes the file takes this process's lock on it away.
            if os.path.getmtime(file) != changed:
                raise SourceError("the history changed while it was read", "try again")
        budget.limits.check("documents", len(bundles), "the history has too many documents")
        labels = runs.label_names if runs else ()
        bundles = [each._replace(heading=each.heading.with_labels(labels)) for each in bundles]
        opened = sorted(
            (OpenBundle(each, budget.limits) for each in bundles), key=lambda each: natural_key(each.file.path)
        )
    documents = [(_source(each, file, times[each.heading.run]), _fields(each, history, labels)) for each in opened]
    return Stored(documents, field_names, label_names, commit_names_run=bool(naming_runs))


class StoredSource(Source):
    """One bundle of a history. It has no text, and gives `@view tests` the records that its logs once gave."""

    may_be_archive = False

    def __init__(self, bundle: OpenBundle) -> None:
        super().__init__(bundle.file.path)
        self._bundle = bundle

    def open(self, opener: Opener, budget: Budget) -> Document:
        return Document(self.path, self._bundle.file.url or "", iter(()), parsed=self)

    def records(self, given: ViewInput) -> Iterator[Batch]:
        given.notes.dated = self.dated
        yield from self._bundle.batches(given.wanted)
        if error := self._bundle.file.exception:
            raise error
        given.notes.explanation.append(f"kept in a history, as run {self._bundle.heading.run}")
        given.notes.evidence = self._bundle.evidence


def _source(bundle: OpenBundle, history: str, of_run: Dated | None) -> Source:
    file = bundle.file
    error = file.exception
    was_never_opened = error and file.url is None
    source = Missing(file.path, error) if error and was_never_opened else StoredSource(bundle)
    source.file = history
    source.is_stored = True
    source.claims = bundle.heading.claims
    source.within = file.within
    source.was_followed = file.is_followed
    source.dated = file.dated and file.dated._replace(position=of_run.position if of_run else None)
    return source


def _fields(bundle: OpenBundle, history: Source, labels: Container[str]) -> Fields:
    heading = bundle.heading
    fields: dict[str, Value] = {**history.fields, "run": heading.run, **dict(heading.fields)}
    # The history's own name may have path fields, as `{board}.db` has.
    own = text_of(with_platform(history.fields, labels), "platform")
    if platform := "/".join(filter(None, [own, heading.platform])):
        fields["platform" if "platform" in fields else UNLISTED + "platform"] = platform
    return fields
