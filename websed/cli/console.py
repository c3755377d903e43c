"""Messages and progress, on standard error."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import NoReturn, TextIO, TypeVar

from websed.records.drawings import LOOKS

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


# How the command ends when it is told to stop.

SIGINT, SIGPIPE = 2, 13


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


# Writes the result to standard output, or to the file of -o.

# Output up to this size is written only once it is whole, so a failure leaves no half of a report.
HELD_BACK_BYTES = 1_000_000
# A pipe that is silent, or still open, after this long is being followed, as with tail -f.
LIVE_SECONDS = 0.5


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def write(pieces: Iterable[bytes], path: str | None, reads_stdin: bool = False) -> None:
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
        pieces = map(coloured, pieces)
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


# Colours the symbols of marks on a terminal. The codes are added last, to text that can no longer hold any.

_CODES = {"good": b"32", "bad": b"1;31", "warn": b"1;33"}
_CODE_OF_SYMBOL = {look.symbol.encode(): _CODES[look.tone] for look in LOOKS.values() if look.tone in _CODES}
_SYMBOLS = re.compile(b"(%s)\\1*(?: ([A-Za-z]+)\\b)?" % b"|".join(_CODE_OF_SYMBOL))


def coloured(text: bytes) -> bytes:
    return _SYMBOLS.sub(_with_colour, text)


def _with_colour(found: re.Match[bytes]) -> bytes:
    look = LOOKS.get((found[2] or b"").decode().lower())
    is_its_word = look is not None and look.symbol.encode() == found[1]
    symbols, space, rest = (found[0], b"", b"") if is_its_word else found[0].partition(b" ")
    return b"\x1b[%sm%s\x1b[0m%s%s" % (_CODE_OF_SYMBOL[found[1]], symbols, space, rest)
