"""Pools of threads, for work that mostly waits."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache

_M_ARENA_MAX = -8  # from glibc's malloc.h


@cache
def fit_address_limit() -> None:
    """Each thread reserves 72 MB of addresses that it hardly uses, so under `ulimit -v` a dozen would use them up."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes

            threading.stack_size(2 << 20)
            with suppress(AttributeError):
                ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def thread_pool(size: int) -> Iterator[Executor]:
    """Leaving it does not wait for work whose result is no longer wanted."""
    fit_address_limit()
    executor = ThreadPoolExecutor(size)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
