"""Replaces a file in one step, never over its own source, and reads one at a position."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from websed.errors import WrongBlock, quoted

_OWN_FILES = "/proc/self/fd"


def replace_file(path: str, pieces: Iterable[bytes]) -> None:
    """Writes a file so that readers see the old one or the new, never a part.

    The file keeps its mode, and a link to it stays a link.
    """
    real = os.path.realpath(path)
    draft = spare_name_beside(real)
    try:
        # The draft gets a name only once it is whole, so a run that is killed leaves nothing behind.
        if file := _nameless_file_in(os.path.dirname(real)):
            with file:
                _write(file, pieces, like=real)
                _give_name(file, draft)
        else:
            _write_through_spool(draft, pieces, like=real)
        os.replace(draft, real)
    except BaseException as error:
        with suppress(OSError):
            os.remove(draft)
        if isinstance(error, OSError):
            error.filename = path
        raise


def refuse_to_replace(path: str, sources: Iterable[str | int]) -> None:
    """Raises WrongBlock if the output's path is one of the files that it is made from."""
    if os.path.exists(path) and any(_is_same_file(source, path) for source in sources):
        raise WrongBlock(f"the output would replace {quoted(path, 300)}, which it is made from", "give -o another name")


def read_at(descriptor: int, size: int, position: int) -> bytes:
    """Reads up to `size` bytes at a position. The descriptor's own position stays where it is."""
    if sys.platform != "win32":
        return os.pread(descriptor, size, position)
    before = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        os.lseek(descriptor, position, os.SEEK_SET)
        return os.read(descriptor, size)
    finally:
        os.lseek(descriptor, before, os.SEEK_SET)


def spare_name_beside(path: str) -> str:
    """A random hidden name in the same folder as `path`."""
    return os.path.join(os.path.dirname(path), f".websed-{os.urandom(6).hex()}")


def _nameless_file_in(folder: str) -> BinaryIO | None:
    """Opens a new file that has no name yet. None unless this is Linux, and the file system can make one."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir(_OWN_FILES):
        return None
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    except OSError:
        return None


def _give_name(file: BinaryIO, name: str) -> None:
    file.flush()
    own_files = os.open(_OWN_FILES, os.O_RDONLY)
    try:
        os.link(str(file.fileno()), name, src_dir_fd=own_files, follow_symlinks=True)
    finally:
        os.close(own_files)


def _write_through_spool(draft: str, pieces: Iterable[bytes], like: str) -> None:
    """Writes the draft only once all its pieces have come, for a system with no nameless files."""
    from websed.records.batch import Spool

    whole: Spool[bytes] = Spool()
    for piece in pieces:
        whole.append(piece, len(piece))
    with open(draft, "xb") as file:
        _write(file, whole, like)


def _write(file: BinaryIO, pieces: Iterable[bytes], like: str) -> None:
    """Writes the pieces, and gives the file the owner and mode of the file `like`."""
    if sys.platform != "win32":
        with suppress(FileNotFoundError):
            old = os.stat(like)
            with suppress(OSError):  # only root may give a file away
                os.fchown(file.fileno(), -1, old.st_gid)
                os.fchown(file.fileno(), old.st_uid, -1)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
    file.writelines(pieces)


def _is_same_file(one: str | int, other: str | int) -> bool:
    """Whether both are one file, by whatever names, links or descriptors. False if either is not a file."""
    try:
        status = os.stat(one)
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(other))
    except OSError:
        return False
