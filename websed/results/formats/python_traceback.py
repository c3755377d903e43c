"""Python's own tracebacks, as unittest and `pytest --tb=native` print them."""

from __future__ import annotations

from collections.abc import Iterable


def exception_line(lines: Iterable[str]) -> str | None:
    """The first line of the last exception in a chain: the first with no indent after its frames."""
    exception = None
    expects_traceback = True
    is_in_frames = False
    for line in lines:
        line = line.removeprefix("  | ")  # the margin of an exception group
        if line.startswith(("During handling of the above", "The above exception was")):
            expects_traceback = True
        elif expects_traceback and line.startswith('  File "'):
            is_in_frames = True
        elif is_in_frames and line and not line.startswith(" "):
            exception = line
            expects_traceback = is_in_frames = False
    return exception
