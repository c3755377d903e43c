"""Messages and progress, on standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TextIO, TypeVar

Item = TypeVar("Item")

PROGRESS_AFTER_SECONDS = 0.5


def say(text: str) -> None:
    """UTF-8 whatever the locale, as the output is."""
    sys.stderr.buffer.write(text.encode(errors="backslashreplace"))
    sys.stderr.buffer.flush()


def report(message: str) -> None:
    say(f"websed: {message}\n")


def warn(warnings: Iterable[str], where: str = "") -> None:
    for warning in warnings:
        report(f"{where}warning: {warning}")


def wants_colour(stream: TextIO | None = None) -> bool:
    return (stream or sys.stderr).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def progress(items: Iterable[Item], total: int | None) -> Iterator[Item]:
    """A bar appears only on a terminal, and only once the work has proved long."""
    items, started = iter(items), monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if monotonic() - started > PROGRESS_AFTER_SECONDS and sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(items, total=total, initial=done, leave=False, unit="doc")
