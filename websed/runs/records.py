"""Test records as @runs and @history take them: with a known status, and sorted into runs and platforms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from websed.engine.runs import by_name
from websed.errors import Miss, quoted
from websed.limits import Limits
from websed.records.batch import Batch, merged
from websed.records.documents import DocumentFacts
from websed.records.values import Column, Value, shown, texts

_WORDS = {
    "passed": ("passed", "pass", "ok", "success", "successful", "succeeded", "xpass", "xpassed"),
    "failed": ("failed", "fail", "not ok", "failure", "error", "errored", "broken", "timeout", "crash", "crashed"),
    "skipped": ("skipped", "skip", "ignored", "disabled", "pending", "todo", "xfail", "xfailed"),
}
_STATUS_OF = {word: status for status, words in _WORDS.items() for word in words}
STATUSES = tuple(_WORDS)


def status_of(word: Value) -> str | None:
    return _STATUS_OF.get(" ".join(shown(word).lower().split()))


def with_known_status(batch: Batch, line: int) -> Batch:
    with suppress(TypeError):  # a list cannot be looked up
        if _WORDS.keys() >= set(batch.column("status")):
            return batch
    words = texts(batch.column("status"))
    statuses = {word: status_of(word) for word in dict.fromkeys(words)}
    for word, status in statuses.items():
        if status is None:
            test = quoted(shown(batch.column("test")[words.index(word)]))
            what = f"the status {quoted(word)}, which is not known" if word else "no status"
            raise Miss(f"the test {test} has {what}", "turn it into passed, failed or skipped with @let", line)
    return batch.plus({"status": list(map(statuses.__getitem__, words))})


def split_by(batch: Batch, columns: Sequence[Column]) -> Iterator[Batch]:
    """The parts in which each of these columns has one value. A batch is of one document as a rule, and so is one."""
    if not batch.size:
        return
    if all(column.count(column[0]) == batch.size for column in columns):
        yield batch
        return
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*map(texts, columns))):
        rows.setdefault(key, []).append(row)
    yield from map(batch.take, rows.values())


def first_text(batch: Batch, name: str) -> str:
    return shown(batch.column(name)[0])


class RunOrder:
    """The place of each run. The documents are read in that order, but a block may also find `run` in their text."""

    def __init__(self, documents: Sequence[DocumentFacts]) -> None:
        self._documents = documents  # which grows as they are read
        self._documents_seen = 0
        self._places: dict[str, int] = {}

    def parts(self, batches: Iterable[Batch], names: Sequence[str], limits: Limits) -> Iterator[tuple[int, Batch]]:
        """The records, in parts that agree in these fields, each with the place of its run."""
        for batch in self._with_places_known(batches, limits):
            self._take_in_documents()
            for part in split_by(batch, [batch.column(name) for name in ("run", *names)]):
                yield self._place(first_text(part, "run")), part

    def _with_places_known(self, batches: Iterable[Batch], limits: Limits) -> Iterator[Batch]:
        rest = (batch for batch in batches if batch.size)
        first = next(rest, None)
        if first is None:
            return
        self._take_in_documents()
        if first_text(first, "run") in self._places:
            yield from chain([first], rest)
            return
        records = merged(chain([first], rest), limits)
        names = list(dict.fromkeys(texts(records.column("run"))))
        for name in by_name(names) or names:
            self._place(name)
        yield records

    def _take_in_documents(self) -> None:
        for document in self._documents[self._documents_seen :]:
            self._place(document.run)
        self._documents_seen = len(self._documents)

    def _place(self, name: str) -> int:
        return self._places.setdefault(name, len(self._places))
