"""Builds the runs of the model from a block's records: those of `@view tests`, or any with `test` and `status`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, groupby
from posixpath import basename

from websed.errors import Miss, SourceError, quoted
from websed.language.steps.base import StepContext
from websed.masking import without_credentials
from websed.records.batch import Batch, check_held, merged
from websed.records.documents import DocumentFacts
from websed.records.environment import Environment
from websed.records.order import by_name, up_to_last
from websed.records.values import Column, Value, shown, texts
from websed.report.columns import PACKED_DETAILS, Table, unpacked_texts
from websed.report.model import FAILED, NO_NAMES, TEARDOWN, Results, Run
from websed.results.reading.records import HEADLINE

_WORDS = {
    "passed": ("passed", "pass", "ok", "success", "successful", "succeeded", "xpass", "xpassed"),
    "failed": ("failed", "fail", "not ok", "failure", "error", "errored", "broken", "timeout", "crash", "crashed"),
    "skipped": ("skipped", "skip", "ignored", "disabled", "pending", "todo", "xfail", "xfailed"),
}
_STATUS_OF = {word: status for status, words in _WORDS.items() for word in words}
STATUSES = tuple(_WORDS)
_RESULTS_IN_A_RECORD = 20  # that take as much room as one record does, towards limits.records
_MOST_COMPARED = 5  # broken logs of one platform, which are then read twice

Place = tuple[str, str]  # a run and a platform


def build_runs(batches: Iterable[Batch], context: StepContext, line: int) -> tuple[list[Run], bool]:
    """The runs, oldest first, and whether later ones were left out. `line` is blamed for a status that is not known."""
    tables = _tables(batches, context.environment, line)
    context.finish_documents()
    in_run: dict[str, list[DocumentFacts]] = {}
    for document in context.documents:
        in_run.setdefault(document.run, []).append(document)
    platforms: dict[str, dict[str, Results]] = {}
    for (run, platform), (table, numbers) in tables.items():
        documents = [context.documents[number] for number in sorted(numbers)]
        platforms.setdefault(run, {})[platform] = Results(run, platform, table, documents)

    # The documents are read in order, but a block may also find `run` in their text.
    if platforms.keys() <= in_run.keys():
        order = [name for name in in_run if name in platforms]
        chosen: Sequence[str] = order
    else:
        order = by_name(platforms) or list(platforms)
        chosen = up_to_last(order, context.run_options)
    runs = []
    for name in chosen:
        own = platforms[name]
        label = next(iter(own.values())).table.value("run", 0)
        documents = in_run.get(name) or [each for results in own.values() for each in results.documents.values()]
        runs.append(Run(name, "" if label is None else label, own, documents))
    return runs, len(chosen) < len(order)


def compare_with_good_logs(runs: Sequence[Run], context: StepContext) -> None:
    """Says again why each log of the last run is broken, now that the platform's last passing log can be read too."""
    for results in runs[-1].platforms.values() if runs else ():
        for row in results.broken_rows[:_MOST_COMPARED]:
            documents = results.documents_of(row)
            if results.table.value(HEADLINE, row) and (good := _good_twin(documents[0], runs)):
                with suppress(SourceError):  # then the first answer stands
                    for name, value in _why_broken(documents[0], good, context).items():
                        results.table.put(name, row, value)


def _good_twin(bad: DocumentFacts, runs: Sequence[Run]) -> DocumentFacts | None:
    """The same job's log in the last run in which its platform passed."""
    for run in reversed(runs):
        if (results := run.platforms.get(bad.platform)) and FAILED not in results.codes:
            own = [each for each in run.documents if (each.platform, each.shard) == (bad.platform, bad.shard)]
            namesakes = [each for each in own if basename(each.path) == basename(bad.path)]
            return next(iter(namesakes or own), None)
    return None


def _why_broken(bad: DocumentFacts, good: DocumentFacts, context: StepContext) -> dict[str, Value]:
    from websed.results.reading.document import ResultsDocument
    from websed.results.reading.why import usual_shapes

    budget = context.environment.budget
    if not (usual := usual_shapes(context.read_again(good.number), budget)):
        return {}
    document = ResultsDocument(None, budget, False, bad.path, bad.within is not None)
    for chunk in context.read_again(bad.number):
        deque(document.feed(chunk), maxlen=0)
    records = (batch.row(0) for batch in document.close(usual) if any(batch.column(HEADLINE)))
    return {name: without_credentials(record[name]) for record in records for name in (HEADLINE, "details")}


def _tables(batches: Iterable[Batch], environment: Environment, line: int) -> dict[Place, tuple[Table, set[int]]]:
    """The results of each run on each platform, with the numbers of their documents."""
    pieces: dict[Place, list[Table]] = {}
    numbers: dict[Place, set[int]] = {}
    names: dict[str, str] = {}
    latest: dict[str, Table] = {}
    size = 0
    parts = (part for batch in batches for part in split_by(as_tests(batch, environment, line), ("run", "platform")))
    for place, own in groupby(parts, key=_place_of):
        records = _with_teardowns_merged(merged(map(_with_details, own), environment.limits))
        table = latest[place[1]] = latest[""] = Table(records, latest.get(place[1], latest.get("")), names)
        pieces.setdefault(place, []).append(table)
        numbers.setdefault(place, set()).update(records.document_numbers())
        size += records.size
        check_held(len(pieces) + len(names) // 2 + size // _RESULTS_IN_A_RECORD, environment.limits)

    tables = {}
    for place, (table, *others) in pieces.items():
        if others:  # as after a @sort
            whole = merged((each.batch(unpacks=False) for each in (table, *others)), environment.limits)
            table = Table(_with_teardowns_merged(whole), None, names)
        tables[place] = table, numbers[place]
    return tables


def _place_of(records: Batch) -> Place:
    return shown(records.column("run")[0]), shown(records.column("platform")[0])


def _with_details(batch: Batch) -> Batch:
    packed = batch.columns.get(PACKED_DETAILS)
    if packed is None:
        return batch
    batch = batch.without(frozenset({PACKED_DETAILS}))
    return batch if "details" in batch.columns else batch.plus({"details": packed})


def _with_teardowns_merged(records: Batch) -> Batch:
    """A test that fails and then errs in its teardown is one test, with the body's message and both details."""
    kinds = records.column("kind")
    if not {"error", "failure"}.issubset(texts(list(filter(None, kinds)))):
        return records
    tests, paths = texts(records.column("test")), records.column("_path")
    rows = [row for row in compress(range(records.size), kinds) if tests[row] not in NO_NAMES]
    bodies = {(tests[row], paths[row]): row for row in rows if kinds[row] == "failure"}
    details, messages = records.column("details").copy(), records.column("message")
    is_kept = [True] * records.size
    teardowns = records.column(TEARDOWN).copy()
    for row in rows:
        if kinds[row] == "error" and (body := bodies.pop((tests[row], paths[row]), None)) is not None:
            both = unpacked_texts([details[body] or messages[body], details[row] or messages[row]])
            details[body] = "\n\n".join(filter(None, texts(both))) or None
            teardowns[body] = shown(messages[row])
            is_kept[row] = False
    return records.plus({"details": details, TEARDOWN: teardowns}).keep(is_kept)


def as_tests(batch: Batch, environment: Environment, line: int) -> Batch:
    """The records with one of the three statuses, and with their durations as numbers."""
    if durations := batch.find("duration"):
        batch = batch.plus({"duration": environment.numbers(durations, "duration")})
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


def status_of(word: Value) -> str | None:
    """Which of the three statuses a lab's own word stands for."""
    return _STATUS_OF.get(" ".join(shown(word).lower().split()))


def split_by(batch: Batch, names: Sequence[str], also: Sequence[Column] = ()) -> Iterator[Batch]:
    """The parts in which each of these fields, and columns, has one value. As a rule, a batch is just one."""
    if not batch.size:
        return
    columns = [*map(batch.column, names), *also]
    if all(column.count(column[0]) == batch.size for column in columns):
        yield batch
        return
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*map(texts, columns))):
        rows.setdefault(key, []).append(row)
    for own in rows.values():
        yield batch.slice(own[0], own[-1] + 1) if own[-1] - own[0] < len(own) else batch.take(own)
