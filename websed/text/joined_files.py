"""Several JSON files as one document: for each file a heading, which is an object with its name, and then its text."""

from __future__ import annotations

SEPARATOR = b"\x1e"  # between any two texts, as in RFC 7464
NAME_KEY = "joined file"
ERROR_KEY = "error"  # in the heading of a file that could not be read, which has no text


def file_part(name: str, data: bytes | bytearray) -> bytes:
    return b"%s%s%s\n" % (_heading({NAME_KEY: name}), SEPARATOR, data.replace(SEPARATOR, b" "))


def unread_part(name: str, cause: str) -> bytes:
    return _heading({NAME_KEY: name, ERROR_KEY: cause})


def _heading(fields: dict[str, str]) -> bytes:
    import json

    return json.dumps(fields).encode()
