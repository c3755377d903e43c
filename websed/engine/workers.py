"""Reads many documents at once, on any Executor: threads for the web, processes or a Dask cluster for files."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, compress, islice
from typing import TYPE_CHECKING, TypeVar

from websed.engine.jobs import Job, Packed, Reading, packing_for, start_reading
from websed.engine.reader import DocumentSummary, Stamp
from websed.engine.session import Session, Workers
from websed.errors import SourceError, WebSedError, WrongBlock, out_of_memory
from websed.language.planner import StagePlan
from websed.language.views.base import Packing
from websed.masking import masked
from websed.processes import can_fork, thread_pool
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.settings import Settings
from websed.sources.base import Missing
from websed.sources.wiki import Folder

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Work = TypeVar("Work")
Result = TypeVar("Result")

THREADS = 20
# Below this much work, starting processes costs more than they save. Opening a file counts as some bytes.
SMALLEST_POOL_BYTES = 100_000_000
FILE_COST_BYTES = 200_000
SHARE_BYTES = 12_000_000
LEAST_SHARES = 16  # so that no worker is left with a long one at the end
# A worker hands a document back unread if its records, pickled, are larger than this.
MOST_RESULT_BYTES = 4_000_000
_MOST_WAITING = 250_000  # records


def read_by_workers(
    jobs: Sequence[Job], plan: StagePlan, session: Session, environment: Environment
) -> Iterator[RecordedReading | list[Job] | Packed | None]:
    """For each job in turn, its reading, or None if the caller is to read it. Nothing, if no worker would help."""
    workers = session.tools.workers
    if any(job.source.request for job in jobs) and all(map(_is_remote, jobs)):
        yield from _read_by_threads(jobs, plan, session, environment)
    elif workers and _shares(jobs, workers):
        packings = (packing_for(job, plan, session) for job in jobs)
        is_unread = [not (packing and packing.is_filled()) for packing in packings]
        if sum(is_unread) > 1 and (shares := _shares(list(compress(jobs, is_unread)), workers)):
            extensions = dict(environment.extensions)
            read = partial(_read_share, plan, session.settings, environment.decimal, environment.now, extensions)
            with closing(_on_workers(workers, read, shares)) as results:
                readings = chain.from_iterable(results)
                for needs_reading in is_unread:
                    environment.budget.check()
                    yield next(readings) if needs_reading else None


class RecordedReading:
    """A reading that was made ahead of its turn, and can be sent from one process to another.

    Each error is raised just where a live reading would raise it, so a record that nobody takes fails nothing.
    """

    def __init__(
        self, batches: list[bytes], failure: WebSedError | None, ending: DocumentSummary | WebSedError, stamp: Stamp
    ) -> None:
        self._stamp = stamp
        self._batches = batches  # pickled until their turn, in which form they take a tenth of the memory
        self._failure = failure  # that came after those batches
        self._ending = ending

    @property
    def size(self) -> int:
        return sum(map(len, self._batches))

    def batches(self) -> Iterator[Batch]:
        yield from map(pickle.loads, self._batches)
        if self._failure:
            raise self._failure

    def finish(self) -> DocumentSummary:
        if isinstance(self._ending, WebSedError):
            raise self._ending
        return self._ending

    def stamp(self) -> Stamp:
        return self._stamp

    def close(self) -> None:
        pass


def record(reading: Reading, most_bytes: int, packing: Packing | None = None) -> RecordedReading | Packed | None:
    """Reads a whole document. None if its records are too many to hold, so that they must be streamed."""
    batches: list[bytes] = []
    waiting: list[Batch] = []  # they need no pickling if the view turns out to have packed them
    failure = None

    def pickle_waiting() -> bool:
        nonlocal most_bytes
        while waiting and most_bytes > 0:
            batches.append(pickle.dumps(waiting.pop(0)))
            most_bytes -= len(batches[-1])
        return most_bytes > 0

    ending: DocumentSummary | WebSedError
    try:
        with closing(reading):
            try:
                for batch in reading.batches():
                    waiting.append(batch)
                    may_wait = packing and sum(each.size for each in waiting) <= _MOST_WAITING
                    if not may_wait and not pickle_waiting():
                        return None
            except WebSedError as error:
                failure = error
            ending = reading.finish()
    except WebSedError as error:
        ending = error
    except MemoryError:
        return RecordedReading([], None, out_of_memory(), Stamp())
    if packing and packing.packed:
        return Packed(packing.packed)
    return RecordedReading(batches, failure, ending, reading.stamp()) if pickle_waiting() else None


def _is_remote(job: Job) -> bool:
    """Whether a job suits a thread. A missing document needs no reading, so it does not keep the others from theirs."""
    return job.source.request is not None or isinstance(job.source, Missing)


def _in_order(executor: Executor, do: Callable[[Work], Result], work: Iterable[Work], ahead: int) -> Iterator[Result]:
    """As `Executor.map`, but with only `ahead` results under way or waiting, so that memory stays flat."""
    work = iter(work)
    futures: deque[Future[Result]] = deque(executor.submit(do, each) for each in islice(work, ahead))
    while futures:
        result = futures.popleft().result()
        futures.extend(executor.submit(do, each) for each in islice(work, 1))
        yield result


def _read_by_threads(
    jobs: Sequence[Job], plan: StagePlan, session: Session, environment: Environment
) -> Iterator[RecordedReading | list[Job] | Packed | None]:
    def read(job: Job) -> RecordedReading | list[Job] | Packed | None:
        started = start_reading(job, plan, session, environment, None)
        return started if isinstance(started, list) else record(started, MOST_RESULT_BYTES)

    with thread_pool(THREADS) as executor:
        yield from _in_order(executor, read, jobs, THREADS)


def _shares(jobs: Sequence[Job], workers: Workers) -> list[list[Job]]:
    """The jobs in groups of about equal work, or none if they cannot be shared out, or are too small."""
    if workers.processes == 1 and not workers.cluster:
        return []
    costed: list[tuple[Job, int]] = []
    for job in jobs:
        portable = job.source.for_worker()
        if portable is None:
            return []
        source, size = portable
        costed.append((job._replace(source=source), size + FILE_COST_BYTES))
    total = sum(cost for _, cost in costed)
    if total < SMALLEST_POOL_BYTES and not workers.cluster:
        return []

    shares: list[list[Job]] = []
    room = 0
    for job, cost in costed:
        if room <= 0:
            shares.append([])
            room = min(SHARE_BYTES, total // LEAST_SHARES)
        shares[-1].append(job)
        room -= cost
    return shares


def _read_share(
    plan: StagePlan, settings: Settings, decimal: str, now: float, extensions: dict[str, str], jobs: list[Job]
) -> list[RecordedReading | Packed | None]:
    """Reads a group of jobs in another process, perhaps on another machine."""
    session = Session(settings, Folder())
    environment = Environment(decimal, session.budget, extensions, now)
    readings: list[RecordedReading | Packed | None] = []
    room = 2 * MOST_RESULT_BYTES
    for job in jobs:
        reading: RecordedReading | Packed | None = None
        if room > 0:
            packing = packing_for(job, plan, session)
            started = start_reading(job, plan, session, environment, packing)
            if not isinstance(started, list):
                reading = record(started, min(room, MOST_RESULT_BYTES), packing)
            elif packing and packing.packed:  # else they are an archive's members, which cannot leave this process
                reading = Packed(packing.packed)
        if isinstance(reading, RecordedReading):
            room -= reading.size
        readings.append(reading)
    return readings


def _on_workers(workers: Workers, do: Callable[[Work], Result], shares: list[Work]) -> Generator[Result, None, None]:
    if workers.cluster:
        pool, mend = _cluster_pool(workers.cluster), "check that each worker has WebSed and sees the files"
    else:
        pool, mend = _process_pool(workers.processes), "try --jobs 1"
    with pool as (executor, count):
        try:
            yield from _in_order(executor, do, shares, 2 * count)
        except Exception as error:
            raise SourceError(f"a worker failed: {type(error).__name__}", mend) from None


@contextmanager
def _process_pool(count: int) -> Iterator[tuple[Executor, int]]:
    """An executor of local processes, and its number of workers."""
    import multiprocessing  # here, since most jobs are too small for it
    from concurrent.futures import ProcessPoolExecutor

    method = "fork" if can_fork() else "spawn"
    executor = ProcessPoolExecutor(count, multiprocessing.get_context(method), _start_worker)
    try:
        yield executor, count
    finally:
        # Python waits for the workers at its exit anyway, and may print a traceback if the pool is closing just then.
        executor.shutdown(wait=not _is_interrupted(sys.exception()), cancel_futures=True)


def _is_interrupted(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interrupted(error.__context__))


def _start_worker() -> None:
    """Makes a worker leave Ctrl-C to its parent, and end when the parent does, however that ends."""

    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _cluster_pool(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor on a Dask cluster, and its number of workers."""
    try:
        from distributed import Client
    except ImportError:
        raise WrongBlock("--cluster needs Dask", "install WebSed with its dask extra") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise SourceError(f"cannot reach the cluster at {masked(address)}", "give the scheduler's address") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError:
            raise SourceError("the cluster has no workers", "start some with dask worker") from None
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 2)
