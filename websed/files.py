"""Replaces a file in one step."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from contextlib import suppress


def spare_name_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".websed-{os.urandom(6).hex()}")


def replace_file(path: str, pieces: Iterable[bytes]) -> None:
    """Readers see the old file or the new, never a part. The file keeps its mode, and a link to it stays a link."""
    real = os.path.realpath(path)
    draft = spare_name_beside(real)
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(real).st_mode))
            file.writelines(pieces)
        os.replace(draft, real)
    except BaseException as error:
        with suppress(OSError):
            os.remove(draft)
        if isinstance(error, OSError):
            error.filename = path
        raise
