"""The command's dealings with its terminal: messages and progress, the result, and the signals that stop it.

Messages go to standard error. The result goes to standard output, or to the file of -o.
"""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import NoReturn, TextIO, TypeVar

Item = TypeVar("Item")

PROGRESS_AFTER_SECONDS = 0.5

SIGINT, SIGPIPE = 2, 13

# Output up to this size is written only once it is whole, so a failure leaves no half of a report.
HELD_BACK_BYTES = 1_000_000
# A pipe that is silent, or still open, after this long is being followed, as with tail -f.
LIVE_SECONDS = 0.5

_COLOURS = {"good": b"32", "bad": b"1;31", "warn": b"1;33"}  # by a mark's tone


def say(text: str) -> None:
    """Writes to standard error, in UTF-8 whatever the locale, as the output is."""
    sys.stderr.buffer.write(text.encode(errors="backslashreplace"))
    sys.stderr.buffer.flush()


def report(message: str) -> None:
    """Prints a message on a line of its own, after the command's name."""
    say(f"websed: {message}\n")


def warn(warnings: Iterable[str], where: str = "") -> None:
    """Reports each warning. `where` stands before it, as in "Status.md: "."""
    for warning in warnings:
        report(f"{where}warning: {warning}")


def wants_colour(stream: TextIO | None = None) -> bool:
    """Whether the stream, by default standard error, is a terminal whose user has not turned colour off."""
    return (stream or sys.stderr).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def progress(items: Iterable[Item], total: int | None) -> Iterator[Item]:
    """Passes the items on, with a progress bar.

    It appears only on a terminal, and only once the work has proved long.
    """
    items, started = iter(items), monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if monotonic() - started > PROGRESS_AFTER_SECONDS and sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(items, total=total, initial=done, leave=False, unit="doc")


def encoded(text: str) -> bytes:
    """The text as UTF-8. A source's bytes that were not UTF-8 come out as they went in."""
    return text.encode(errors="surrogateescape")


def write(pieces: Iterable[bytes], path: str | None, reads_stdin: bool = False) -> None:
    """Writes the result to a file, which is replaced only once it is whole, or with no path to standard output."""
    if path is None or path == "-":
        _to_standard_output(pieces, reads_stdin and os.name == "posix" and stat.S_ISFIFO(os.fstat(0).st_mode))
    elif os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        with open(path, "wb") as file:
            file.writelines(list(pieces))
    else:
        from websed.files import replace_file

        replace_file(path, pieces)


def _to_standard_output(pieces: Iterable[bytes], reads_pipe: bool) -> None:
    out = open(sys.stdout.fileno(), "wb", closefd=False)  # buffered, whatever PYTHONUNBUFFERED says
    if out.isatty():  # a value must not be able to drive the terminal
        pieces = (re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xc2[\x80-\x9f]", "\ufffd".encode(), p) for p in pieces)
    if wants_colour(sys.stdout):
        pieces = _coloured(pieces)
    held, size, deadline = [], 0, monotonic() + LIVE_SECONDS
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size > HELD_BACK_BYTES or (reads_pipe and not _has_input_by(deadline)):
            out.writelines(held)
            out.flush()
            held.clear()
    out.writelines(held)
    out.flush()


def _has_input_by(deadline: float) -> bool:
    from select import select

    left = deadline - monotonic()
    return left > 0 and bool(select([0], [], [], left)[0])


def _coloured(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Colours the symbols of marks. The codes are added last, to text that can no longer hold any."""
    from websed.records.drawings import LOOKS  # here, since a plain block draws nothing

    colours = {look.symbol.encode(): _COLOURS[look.tone] for look in LOOKS.values() if look.tone in _COLOURS}
    symbols_and_word = re.compile(b"(%s)\\1*(?: ([A-Za-z]+)\\b)?" % b"|".join(colours))

    def with_colour(found: re.Match[bytes]) -> bytes:
        look = LOOKS.get((found[2] or b"").decode().lower())
        is_its_word = look is not None and look.symbol.encode() == found[1]
        symbols, space, rest = (found[0], b"", b"") if is_its_word else found[0].partition(b" ")
        return b"\x1b[%sm%s\x1b[0m%s%s" % (colours[found[1]], symbols, space, rest)

    return (symbols_and_word.sub(with_colour, piece) for piece in pieces)


@contextmanager
def telling_if_stopped(undone: Callable[[], str]) -> Iterator[None]:
    """Says what is left undone if a signal stops the command, which still ends by that signal."""
    interrupt_on_termination()
    try:
        yield
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            report(f"stopped by a signal: {undone()}")
        raise


def interrupt_on_termination() -> None:
    """Makes SIGTERM and SIGHUP raise KeyboardInterrupt, with the signal's number, so that the command can clean up."""
    import signal

    own_process = os.getpid()

    def interrupt(number: int, frame: object) -> None:
        if os.getpid() != own_process:  # a forked worker has nothing to clean up
            die_of(number)
        raise KeyboardInterrupt(number)

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), interrupt)


def die_of(number: int) -> NoReturn:
    """Ends by the signal itself, quietly, so that a shell loop around the command stops too."""
    import signal

    if os.name == "posix":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    os._exit(128 + number)
