"""A process that answers calls over a pipe, and that the system ends if one passes its deadline."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from typing import IO, Any, NoReturn

from websed.forked import Forked, can_fork, stop

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from websed.child import answer_calls; answer_calls(0, 1)"


def answer_calls(calls_descriptor: int, answers_descriptor: int) -> NoReturn:
    """The life of the child. It ends when the parent closes the pipe, however the parent ends."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        calls = open(calls_descriptor, "rb")
        answers = open(answers_descriptor, "wb")
        while True:
            _answer_one(calls, answers)
    finally:
        os._exit(0)


def _answer_one(calls: IO[bytes], answers: IO[bytes]) -> None:
    budget, function, arguments = pickle.load(calls)
    _end_after(max(budget.left(), 0.001))
    answer: tuple[Any, Exception | None]
    try:
        answer = function(*arguments), None
    except Exception as error:
        answer = None, error
    pickle.dump(answer, answers)
    answers.flush()
    _end_after(0)


def _end_after(seconds: float) -> None:
    """Neither timer needs the interpreter's lock, or a living parent. 0 stops it."""
    seconds = min(seconds, 1e6)  # more would overflow a timer
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    else:
        import faulthandler

        faulthandler.cancel_dump_traceback_later()
        if seconds:
            faulthandler.dump_traceback_later(seconds, exit=True)


class Child:
    """The parent's side."""

    def __init__(self) -> None:
        self._process: Any = Forked(answer_calls) if can_fork() else _spawned()

    def answer(self, call: bytes) -> tuple[Any, Exception | None]:
        """The result or the error. Raises OSError, EOFError or UnpicklingError if the child ends first."""
        self._process.stdin.write(call)
        self._process.stdin.flush()
        result, error = pickle.load(self._process.stdout)
        return result, error

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        stop(self._process)


def _spawned() -> Any:
    """Not by `multiprocessing`, which would run the host's main script again."""
    import subprocess

    python = sys.executable
    if not os.path.basename(python).lower().startswith(("python", "pypy")):  # it names a web server that embeds us
        python = os.path.join(sys.exec_prefix, "bin", f"python3.{sys.version_info.minor}")
    own_folder = os.path.dirname(os.path.dirname(__file__))
    command = [python, "-P", "-S", "-c", _PROGRAM, *map(str, sys.path), own_folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
