"""Tells whether a file is still the one that was read, without reading it."""

from __future__ import annotations

import os
import stat
import time

from websed.files import read_at

# A file system's clock is coarse, so a file that has just changed could change again and keep its times.
SETTLING_SECONDS = 2.5
_SAMPLE_BYTES = 2048
# A log that is written through a memory map is made in advance, and filling it need not change its times.
_UNWRITTEN = bytes(_SAMPLE_BYTES)


def fingerprint(file: str, least_bytes: int) -> tuple[object, ...] | None:
    """None if the file is smaller than that, or a change to it might not show.

    The kernel sets the change time at each `write`, and no program can set it back. Some network and FUSE file systems
    have none of their own, so the file's two ends count too.
    """
    try:
        status = os.stat(file)
        if os.name != "posix" or not stat.S_ISREG(status.st_mode) or status.st_size < least_bytes:
            return None
        if time.time() - status.st_ctime < SETTLING_SECONDS:
            return None
        with open(file, "rb", buffering=0) as stream:
            starts = (0, max(status.st_size - _SAMPLE_BYTES, 0))
            ends = [read_at(stream.fileno(), _SAMPLE_BYTES, start) for start in starts]
    except OSError:
        return None
    if ends[-1].endswith(_UNWRITTEN):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, *ends
