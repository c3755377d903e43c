"""The time, as a block sees it."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_stopped_at: ContextVar[float | None] = ContextVar("stopped_at", default=None)


def now() -> float:
    """Seconds since 1970. In a thread or process that only reads documents, use `Environment.now`."""
    stopped_at = _stopped_at.get()
    if stopped_at is not None:
        return stopped_at
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    if re.fullmatch(r"[0-9]{1,11}", epoch):
        return float(epoch)
    return time.time()


@contextmanager
def stopped_clock() -> Iterator[None]:
    """Within it, `now` gives one time."""
    token = _stopped_at.set(now())
    try:
        yield
    finally:
        _stopped_at.reset(token)
