"""Tells how a document is packed, by its first bytes."""

from __future__ import annotations

HEAD_BYTES = 265  # up to the end of tar's signature

_SIGNATURES = {
    "gzip": (b"\x1f\x8b",),
    "xz": (b"\xfd7zXZ\0",),
    "zip": (b"PK\3\4", b"PK\5\6", b"PK\7\x08"),
    "7z": (b"7z\xbc\xaf\x27\x1c",),
    "zstd": (b"\x28\xb5\x2f\xfd", b"P*M\x18"),
    "rar": (b"Rar!\x1a\7",),
    "lz4": (b"\4\x22M\x18", b"\2!L\x18"),
    "lzip": (b"LZIP\1",),
    "lzma": (b"]\0\0",),
    "lzop": (b"\x89LZO\0",),
    "snappy": (b"\xff\6\0\0sNaPpY",),
    "zlib": (b"x\1", b"x\x9c", b"x\xda"),
    "compress": (b"\x1f\x9d",),
    "cab": (b"MSCF\0",),
    "ar": (b"!<arch>\n",),
    "rpm": (b"\xed\xab\xee\xdb",),
}
_EVERY_SIGNATURE = sum(_SIGNATURES.values(), ())
# Text may start with BZh too, so what follows is checked: the mark of a first block, or of the stream's end.
_BZIP2_MARKS = (b"1AY&SY", b"\x17rE8P\x90")
_TAR_MARKS = (b"ustar\x0000", b"ustar  \0")


def packing_of(head: bytes) -> str | None:
    """The name of the archive or compression that starts so. None for anything else."""
    # The oldest tar has no mark: a name padded with NUL is followed by a mode in digits.
    is_old_tar = head[98:100] == b"\0\0" and head[100:106].strip().isdigit()
    if head[257:265] in _TAR_MARKS or is_old_tar:
        return "tar"
    if head.startswith(b"BZh") and head[4:10] in _BZIP2_MARKS:
        return "bzip2"
    if head.startswith(b"07070") and head[:76].isalnum() and b"\0" in head:
        return "cpio"
    if not head.startswith(_EVERY_SIGNATURE):
        return None
    return next(name for name, signatures in _SIGNATURES.items() if head.startswith(signatures))
