"""How the command ends when it is told to stop."""

from __future__ import annotations

import os
from typing import NoReturn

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
