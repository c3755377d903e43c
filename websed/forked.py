"""A copy of this process, which is spared the imports of a new one and starts with all that is known here."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen


def can_fork() -> bool:
    """A lock that another thread holds would stay held in the copy."""
    return sys.platform == "linux" and threading.active_count() == 1


class Forked:
    """It has as much of the interface of `Popen` as WebSed uses."""

    def __init__(self, work: Callable[[int, int], object], *kept: int) -> None:
        """`work` is given the child's descriptors for reading and writing. Of all others it keeps only `kept`."""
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
        if sys.platform != "win32":
            self._reap(os.WNOHANG)
        return 0 if self._has_ended else None

    def wait(self) -> None:
        self._reap(0)

    def kill(self) -> None:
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
    """Or the child would hold its parent's sockets and pipes open."""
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
    assert process.stdin and process.stdout
    process.kill()
    process.wait()
    process.stdout.close()
    with suppress(OSError):  # part of a message may be unsent
        process.stdin.close()
