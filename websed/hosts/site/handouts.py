"""The files of a wiki that readers are given: which may be, and their content with no secret in it."""

from __future__ import annotations

import codecs
import hashlib
import mimetypes
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from websed.credentials import log_without_credentials
from websed.errors import LimitExceeded, SourceError
from websed.limits import Budget
from websed.settings import Settings
from websed.sources.screening import screened
from websed.sources.wiki import Folder, is_markdown
from websed.text.unpack import PIECE_BYTES, peek, unpacked

UNKNOWN_TYPE = "application/octet-stream"
_PART_OF_A_PAGE = r"^(?:image|font|audio|video)/|/(?:css|javascript|pdf)$"
_WIDE_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}  # as PowerShell writes a log
_IMAGES_OF_BROWSERS = [
    "apng",
    "avif",
    "bmp",
    "gif",
    "jpeg",
    "jxl",
    "png",
    "svg+xml",
    "tiff",
    "vnd.microsoft.icon",
    "webp",
    "x-icon",
    "x-ms-bmp",
]


def media_type(name: str) -> str:
    guess = mimetypes.guess_type(name)[0] or UNKNOWN_TYPE
    # A system's table has many more, and takes a .tap log for one.
    if guess.startswith("image/") and guess.removeprefix("image/") not in _IMAGES_OF_BROWSERS:
        return UNKNOWN_TYPE
    return guess


def is_image(name: str) -> bool:
    return media_type(name).startswith("image/")


def may_run_script(name: str) -> bool:
    return media_type(name).endswith(("html", "xml"))


def published_file(wiki: Folder, name: str) -> str | None:
    """The real path of a file that may be handed out. Pages, blocks and settings may hold passwords."""
    path = wiki.path(name)
    # Both are judged, since a symbolic link can give a private file a harmless name.
    if not path or _is_private(name) or _is_private(path):
        return None
    return path


def _is_private(name: str) -> bool:
    return is_markdown(name) or name.endswith((".websed", "websed.toml"))


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, PIECE_BYTES), b"")


def open_handout(path: str, settings: Settings) -> IO[bytes]:
    """The file, or a masked copy if it holds a secret. Raises SourceError if it cannot be masked."""
    budget = Budget(settings.limits).within("block_seconds", "the search for passwords")
    with open(path, "rb") as file:
        if _packs_secret(file, path, budget):
            raise SourceError("a password, token or header is packed in it", "unpack the file, and it is masked")
        file.seek(0)
        if not _holds_secret(pieces_of(file), path):
            return open(path, "rb")
        file.seek(0)
        copy = TemporaryFile()
        copy.writelines(_masked(pieces_of(file), path))
    copy.seek(0)
    return copy


def _masked(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Without the secrets of blocks and, unless it is a part of a page, without the credentials that a job printed."""
    head, pieces = peek(screened(pieces, name), lambda head: len(head) >= len(codecs.BOM_UTF16))
    if re.search(_PART_OF_A_PAGE, media_type(name)):
        return pieces
    codec = _WIDE_CODECS.get(head[: len(codecs.BOM_UTF16)])
    if not codec:
        return log_without_credentials(pieces)
    narrow = codecs.iterencode(codecs.iterdecode(pieces, codec, "replace"), "utf-8")
    return codecs.iterencode(codecs.iterdecode(log_without_credentials(narrow), "utf-8", "replace"), codec)


def _holds_secret(pieces: Iterator[bytes], name: str) -> bool:
    """Whether masking changes it, as far as it can be read."""
    before = hashlib.sha1(usedforsecurity=False)
    after = before.copy()

    def readable_part() -> Iterator[bytes]:
        try:
            for piece in pieces:
                before.update(piece)
                yield piece
        except LimitExceeded:
            raise
        except SourceError:
            return

    for piece in _masked(readable_part(), name):
        after.update(piece)
    return before.digest() != after.digest()


def _packs_secret(file: IO[bytes], name: str, budget: Budget) -> bool:
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    if start.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")) or start.startswith(b"ustar", 257):
        return _holds_secret(unpacked(pieces_of(file), budget), name)
    if not start.startswith(b"PK\3\4"):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            budget.limits.check("document_bytes", sum(each.file_size for each in archive.filelist), "it is too large")
            return any(_member_holds_secret(archive, member, budget) for member in archive.filelist)
    except SourceError:
        raise
    except Exception as error:  # each way of packing a member has errors of its own
        raise SourceError(f"it cannot be searched for passwords: {error}", "pack it again") from None


def _member_holds_secret(archive: zipfile.ZipFile, member: zipfile.ZipInfo, budget: Budget) -> bool:
    with archive.open(member) as file:
        return _holds_secret(unpacked(pieces_of(file), budget), member.filename)
