"""An executor for `processes.thread_pool`, apart from it since a plain block must not load concurrent.futures."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class DaemonThreads(Executor):
    """A pool of threads that cannot keep the process alive. Python's exit waits for those of a ThreadPoolExecutor."""

    def __init__(self, size: int) -> None:
        self._unstarted = threading.Semaphore(size)
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Future[Result]:
        future: Future[Result] = Future()
        self._calls.put((future, partial(function, *arguments, **keywords)))
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def close(self) -> None:
        """Cancels the calls that have not begun. Each thread ends when its own call does."""
        with suppress(Empty):
            while call := self._calls.get_nowait():
                call[0].cancel()
        self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            _settle(*call)
            del call  # or an idle thread would hold on to its last result
        self._calls.put(None)  # for the next thread


def _settle(future: Future[Result], function: Callable[[], Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
