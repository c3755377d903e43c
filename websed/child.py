"""A process that answers calls over a pipe, and that the system ends if one passes its deadline."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from typing import IO, Any, NoReturn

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
        os._exit(0)  # a forked child must not go on with its parent's work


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
        # Forking spares the child its imports, but is safe only while there is one thread.
        can_fork = sys.platform == "linux" and threading.active_count() == 1
        self._process: Any = _Forked() if can_fork else _spawned()

    def answer(self, call: bytes) -> tuple[Any, Exception | None]:
        """The result or the error. Raises OSError, EOFError or UnpicklingError if the child ends first."""
        self._process.stdin.write(call)
        self._process.stdin.flush()
        result, error = pickle.load(self._process.stdout)
        return result, error

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        with suppress(OSError):  # part of a call may be unsent
            self._process.stdin.close()


def _spawned() -> Any:
    """Not by `multiprocessing`, which would run the host's main script again."""
    import subprocess

    python = sys.executable
    if not os.path.basename(python).lower().startswith(("python", "pypy")):  # it names a web server that embeds us
        python = os.path.join(sys.exec_prefix, "bin", f"python3.{sys.version_info.minor}")
    own_folder = os.path.dirname(os.path.dirname(__file__))
    command = [python, "-P", "-S", "-c", _PROGRAM, *map(str, sys.path), own_folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


class _Forked:
    """As much of `Popen` as `Child` uses."""

    def __init__(self) -> None:
        child_reads, parent_writes = os.pipe()
        parent_reads, child_writes = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            _close_all_but(child_reads, child_writes)
            answer_calls(child_reads, child_writes)
        os.close(child_reads)
        os.close(child_writes)
        self.stdin = open(parent_writes, "wb")
        self.stdout = open(parent_reads, "rb")
        self._has_ended = False

    def poll(self) -> int | None:
        self._reap(os.WNOHANG)
        return 0 if self._has_ended else None

    def wait(self) -> None:
        self._reap(0)

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self._pid, signal.SIGKILL)

    def _reap(self, options: int) -> None:
        try:
            self._has_ended = self._has_ended or os.waitpid(self._pid, options)[0] != 0
        except ChildProcessError:  # the host reaps its children itself
            self._has_ended = True


def _close_all_but(*kept: int) -> None:
    """Or the child would hold its parent's sockets and pipes open."""
    gc.freeze()  # so that no file of the parent's is collected, and flushed, here
    start = 0
    for end in [*sorted(kept), os.sysconf("SC_OPEN_MAX")]:
        if start < end:
            os.closerange(start, end)
        start = end + 1
