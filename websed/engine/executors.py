"""Starts and stops the executors that read files. Each comes with its number of workers."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from websed.errors import SourceError, WrongBlock
from websed.forked import can_fork
from websed.masking import masked


@contextmanager
def processes(count: int) -> Iterator[tuple[Executor, int]]:
    method = "fork" if can_fork() else "spawn"
    executor = ProcessPoolExecutor(count, multiprocessing.get_context(method), _start_worker)
    try:
        yield executor, count
    finally:
        executor.shutdown(wait=sys.exception() is None, cancel_futures=True)


def _start_worker() -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent does, however that ends."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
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
