"""Lets a command say what it leaves undone when a signal stops it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from websed.cli.console import interrupt_on_termination, report


@contextmanager
def telling_if_stopped(undone: Callable[[], str]) -> Iterator[None]:
    """The command still ends by the signal."""
    interrupt_on_termination()
    try:
        yield
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            report(f"stopped by a signal: {undone()}")
        raise
