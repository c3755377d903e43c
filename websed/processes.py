"""Runs work in child processes and threads, above all to hold a parser to a deadline.

Nothing can interrupt a library's C code or one of its regular expressions, and no input is too small to be slow: a few
hundred backticks will do, or a short CSS selector. So under a deadline, `in_time` sends the call over a pipe to a
child, which the system ends if the deadline passes.

A large file's reader imports this module only to fork, and a child that is not forked imports it as it starts. So keep
the imports at the top cheap.
"""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from math import inf
from time import monotonic
from typing import IO, TYPE_CHECKING, Any, NoReturn, TypeVar

from websed.errors import SourceError, WebSedError
from websed.limits import MB, Budget

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from subprocess import Popen


_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from websed.processes import answer_calls; answer_calls(0, 1)"

_MOST_CHILDREN = 32  # in the pool
_MOST_IDLE = 4
# A busy child is nearly always free sooner than a new one would be ready.
_PATIENCE_SECONDS = 0.25
# After a larger call the child is ended, which gives its memory back.
_LARGEST_CALL = 10 * MB

_M_ARENA_MAX = -8  # from glibc's malloc.h

Result = TypeVar("Result")


def in_time(budget: Budget, function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls the function, and raises the budget's error if it takes too long.

    The function, its arguments and its result must pickle.
    """
    if budget.left() == inf:
        return function(*arguments)
    result: Result = POOL.call(budget, function, arguments)
    return result


def each_in_time(budget: Budget, generator: Callable[..., Iterator[Result]], *arguments: Any) -> Iterator[Result]:
    """As `in_time`, for a generator. Its error still comes after what it gave first."""
    if budget.left() == inf:
        yield from generator(*arguments)
        return
    results, error = in_time(budget, _until_error, generator, arguments)
    yield from results
    if error:
        raise error


def _until_error(
    generator: Callable[..., Iterator[Result]], arguments: tuple[Any, ...]
) -> tuple[list[Result], WebSedError | None]:
    """What a generator gives, and the error that ended it, if any."""
    results: list[Result] = []
    try:
        for result in generator(*arguments):
            results.append(result)
    except WebSedError as error:
        return results, error
    return results, None


class Pool:
    """Keeps child processes between calls, since starting one costs far more than parsing an ordinary page."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Starts again with no children, as a forked process must: it cannot share its parent's."""
        self._changed = threading.Condition()
        self._changed_at = 0.0
        self._idle: list[Child] = []
        self._busy = 0

    def stop(self) -> None:
        """Ends the idle children."""
        with self._changed:
            while self._idle:
                self._idle.pop().stop()

    def call(self, budget: Budget, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Runs the function in a child, and returns its result or raises its error."""
        import pickle

        call = pickle.dumps((budget, function, arguments))
        child = self._take(budget)
        is_reusable = False
        try:
            child = child or Child()
            result, error = child.answer(call)
            is_reusable = len(call) <= _LARGEST_CALL
        except (OSError, EOFError, pickle.UnpicklingError):
            budget.check()
            mend = "check the machine's memory, and that WebSed may start Python"
            raise SourceError("the parser's process ended without an answer", mend) from None
        finally:
            self._give_back(child, is_reusable)
        if error:
            raise error
        return result

    def _take(self, budget: Budget) -> Child | None:
        """Waits for an idle child. Returns None if the caller is to start a new one."""
        with self._changed:
            budget.check()
            while not self._idle and not self._may_grow():
                self._changed.wait(min(_PATIENCE_SECONDS, budget.left()))
                budget.check()
            self._busy += 1
            self._changed_at = monotonic()
            child = self._idle.pop() if self._idle else None
        if child and not child.is_alive():
            child.stop()
            return None
        return child

    def _may_grow(self) -> bool:
        is_stalled = monotonic() - self._changed_at >= _PATIENCE_SECONDS
        return not self._busy or (is_stalled and self._busy < _MOST_CHILDREN)

    def _give_back(self, child: Child | None, is_reusable: bool) -> None:
        with self._changed:
            self._busy -= 1
            self._changed.notify()
            if child and is_reusable and len(self._idle) < _MOST_IDLE:
                self._idle.append(child)
                return
        if child:
            child.stop()


POOL = Pool()
atexit.register(POOL.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.forget)


class Child:
    """The parent's handle on a process that answers calls."""

    def __init__(self) -> None:
        self._process: Any = Forked(answer_calls) if can_fork() else _spawned()

    def answer(self, call: bytes) -> tuple[Any, Exception | None]:
        """Sends a pickled call, and returns its result and its error.

        Raises OSError, EOFError or UnpicklingError if the child ends first.
        """
        import pickle

        self._process.stdin.write(call)
        self._process.stdin.flush()
        result, error = pickle.load(self._process.stdout)
        return result, error

    def is_alive(self) -> bool:
        """Whether the process still runs."""
        return self._process.poll() is None

    def stop(self) -> None:
        """Ends the process."""
        stop(self._process)


def _spawned() -> Any:
    """Starts a new Python that answers calls. `multiprocessing` would run the host's main script again."""
    import subprocess

    python = sys.executable
    if not os.path.basename(python).lower().startswith(("python", "pypy")):  # it names a web server that embeds us
        python = os.path.join(sys.exec_prefix, "bin", f"python3.{sys.version_info.minor}")
    own_folder = os.path.dirname(os.path.dirname(__file__))
    command = [python, "-P", "-S", "-c", _PROGRAM, *map(str, sys.path), own_folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def answer_calls(calls_descriptor: int, answers_descriptor: int) -> NoReturn:
    """Answers calls in the child until the parent closes the pipe, however the parent ends."""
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
    import pickle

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
    """Sets a timer that ends this process, or with 0 stops it. It needs no interpreter's lock or living parent."""
    seconds = min(seconds, 1e6)  # more would overflow a timer
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    else:
        import faulthandler

        faulthandler.cancel_dump_traceback_later()
        if seconds:
            faulthandler.dump_traceback_later(seconds, exit=True)


def can_fork() -> bool:
    """Whether it is safe to fork: on Linux, with no other thread, whose locks would stay held in the copy."""
    return sys.platform == "linux" and threading.active_count() == 1


class Forked:
    """A copy of this process, which is spared the imports of a new one and starts with all that is known here.

    It has as much of the interface of `Popen` as WebSed uses.
    """

    def __init__(self, work: Callable[[int, int], object], *kept: int) -> None:
        """Starts `work` in the child, with descriptors for reading and writing. Of all others it keeps only `kept`."""
        child_reads, parent_writes = os.pipe()
        parent_reads, child_writes = os.pipe()
        self._pid = _fork()
        if not self._pid:
            try:
                _close_all_but(child_reads, child_writes, *kept)
                work(child_reads, child_writes)
            finally:
                os._exit(0)  # it must not go on with its parent's work
        os.close(child_reads)
        os.close(child_writes)
        self.stdin = open(parent_writes, "wb")
        self.stdout = open(parent_reads, "rb")
        self._has_ended = False

    def poll(self) -> int | None:
        """0 if the child has ended, else None."""
        if sys.platform != "win32":
            self._reap(os.WNOHANG)
        return 0 if self._has_ended else None

    def wait(self) -> None:
        """Waits for the child to end."""
        self._reap(0)

    def kill(self) -> None:
        """Ends the child, if it still runs."""
        if sys.platform != "win32" and self.poll() is None:
            os.kill(self._pid, signal.SIGKILL)

    def _reap(self, options: int) -> None:
        try:
            self._has_ended = self._has_ended or os.waitpid(self._pid, options)[0] != 0
        except ChildProcessError:  # the host reaps its children itself
            self._has_ended = True


def _fork() -> int:
    if sys.platform == "win32":
        raise OSError("Windows cannot fork")
    return os.fork()


def _close_all_but(*kept: int) -> None:
    """Closes every other descriptor, or the child would hold its parent's sockets and pipes open."""
    gc.freeze()  # so that no file of the parent's is collected, and flushed, here
    start = 0
    ends = sorted(kept)
    if sys.platform != "win32":
        ends.append(os.sysconf("SC_OPEN_MAX"))
    for end in ends:
        if start < end:
            os.closerange(start, end)
        start = end + 1


def stop(process: Forked | Popen[bytes]) -> None:
    """Ends a child, waits for it, and closes its pipes."""
    assert process.stdin and process.stdout
    process.kill()
    process.wait()
    process.stdout.close()
    with suppress(OSError):  # part of a message may be unsent
        process.stdin.close()


@cache
def fit_address_limit() -> None:
    """Makes threads reserve fewer addresses, if the process runs under `ulimit -v`.

    Each would reserve 72 MB that it hardly uses, so a dozen would use them up.
    """
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes

            threading.stack_size(2 << 20)
            with suppress(AttributeError):
                ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def thread_pool(size: int) -> Iterator[Executor]:
    """A pool of threads, for work that mostly waits. Leaving it does not wait for results that are not wanted."""
    from websed.threads import DaemonThreads

    fit_address_limit()
    executor = DaemonThreads(size)
    try:
        yield executor
    finally:
        executor.close()
