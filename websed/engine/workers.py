"""Reads many documents at once, on any Executor: threads for the web, processes or a Dask cluster for files."""

from __future__ import annotations

import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from websed.engine.reader import Job, Scan, Summary, scan
from websed.engine.session import Run, Workers
from websed.errors import SourceError, WebSedError, out_of_memory
from websed.expressions.evaluator import Evaluator
from websed.plan.needs import Needs
from websed.settings import Settings
from websed.sources.wiki import Folder

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

THREADS = 20
# Below this much work, starting processes costs more than they save. Opening a file counts as some bytes.
SMALLEST_POOL_BYTES = 100_000_000
FILE_COST_BYTES = 200_000
TASK_BYTES = 12_000_000
# A worker hands a document back unread if its records, pickled, are larger than this; the caller then streams it.
MOST_RESULT_BYTES = 4_000_000

# The batches stay pickled until their turn, in which form they take a tenth of the memory.
Result = tuple[list[bytes], Summary] | WebSedError | None


def in_order(
    executor: Executor, work: Callable[[Task], Outcome], tasks: Iterable[Task], ahead: int
) -> Iterator[Outcome]:
    """As `Executor.map`, but with only `ahead` results under way or waiting, so that memory stays flat."""
    tasks = iter(tasks)
    futures: deque[Future[Outcome]] = deque(executor.submit(work, task) for task in islice(tasks, ahead))
    while futures:
        result = futures.popleft().result()
        futures.extend(executor.submit(work, task) for task in islice(tasks, 1))
        yield result


def scans_by_workers(
    jobs: Sequence[Job], needs: Needs, run: Run, evaluator: Evaluator
) -> Generator[Scan | None, None, None]:
    """For each job in turn, the scan that a worker made, or None if the caller is to make it."""
    kinds = {job.place.kind for job in jobs}
    workers = run.tools.workers
    if kinds == {"web"}:
        from websed.threads import thread_pool

        with thread_pool(THREADS) as executor:
            for result in in_order(executor, partial(_scan_whole, needs, run, evaluator), jobs, THREADS):
                yield _replayed(result)
    elif (
        kinds == {"file"}
        and workers
        and (workers.cluster or workers.processes > 1)
        and (tasks := _tasks(jobs, workers))
    ):
        work = partial(_scan_files, needs, run.settings, evaluator.decimal, dict(evaluator.extensions))
        for results in _on_workers(workers, work, tasks):
            evaluator.budget.check()
            yield from map(_replayed, results)
    else:
        yield from (None for _ in jobs)


def _replayed(result: Result) -> Scan | None:
    def replay(batches: list[bytes], summary: Summary) -> Scan:
        yield from map(pickle.loads, batches)
        return summary

    if isinstance(result, WebSedError):
        raise result
    return result and replay(*result)


def _scan_whole(needs: Needs, run: Run, evaluator: Evaluator, job: Job, room: int = MOST_RESULT_BYTES) -> Result:
    """An error is returned, so that it is raised in its document's turn."""
    batches: list[bytes] = []
    reading = scan(job, needs, run, evaluator, lambda: True)
    try:
        while room > 0:
            batches.append(pickle.dumps(next(reading)))
            room -= len(batches[-1])
    except StopIteration as end:
        return batches, end.value
    except WebSedError as error:
        return error
    except MemoryError:
        return out_of_memory()
    reading.close()
    return None


def _scan_files(
    needs: Needs, settings: Settings, decimal: str, extensions: dict[str, str], jobs: list[Job]
) -> list[Result]:
    """Runs in another process, perhaps on another machine."""
    run = Run(settings, Folder())
    evaluator = Evaluator(decimal, run.budget, extensions)
    results: list[Result] = []
    room = 2 * MOST_RESULT_BYTES
    for job in jobs:
        results.append(result := _scan_whole(needs, run, evaluator, job, min(room, MOST_RESULT_BYTES)))
        room -= sum(map(len, result[0])) if isinstance(result, tuple) else 0
    return results


def _tasks(jobs: Sequence[Job], workers: Workers) -> list[list[Job]]:
    """The jobs in groups of about equal work, or none if they are too small to share out."""
    try:
        if not all(os.path.isfile(job.place.target) for job in jobs):  # a pipe belongs to this process
            return []
        costs = [
            os.path.getsize(job.place.target) * (5 if job.place.path.endswith((".gz", ".bz2", ".xz")) else 1)
            for job in jobs
        ]
    except OSError:
        return []
    total = sum(costs) + FILE_COST_BYTES * len(jobs)
    if total < SMALLEST_POOL_BYTES and not workers.cluster:
        return []
    tasks: list[list[Job]] = []
    room = 0.0
    for job, cost in zip(jobs, costs):
        if room <= 0:
            tasks.append([])
            room = min(TASK_BYTES, total / 16)
        tasks[-1].append(job._replace(place=job.place._replace(target=os.path.abspath(job.place.target), wiki=None)))
        room -= cost + FILE_COST_BYTES
    return tasks


def _on_workers(
    workers: Workers, work: Callable[[Any], list[Result]], tasks: list[list[Job]]
) -> Iterator[list[Result]]:
    from websed.engine.executors import cluster, processes

    with cluster(workers.cluster) if workers.cluster else processes(workers.processes) as (executor, count):
        try:
            yield from in_order(executor, work, tasks, 2 * count)
        except Exception as error:
            mend = "check that each worker has WebSed and sees the files" if workers.cluster else "try --jobs 1"
            raise SourceError(f"a worker failed: {type(error).__name__}", mend) from None
