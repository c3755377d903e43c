"""Replaces what XML forbids, since tools copy it from a test's output all the same."""

from __future__ import annotations

import re

from websed.text.clean import ESCAPE, with_line_feeds, without_bytes

_REPLACEMENT = "\ufffd".encode()
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
# These pad a file or mark its end, where not even a replacement may stand.
_PADDING = b"\x00\x1a"
_SURROGATES = range(0xD800, 0xE000)
# Fewer than a terminal knows: a stray escape must not take with it the `<`, `"` or `]` that follows.
_TERMINAL_SEQUENCE = rb"""\x1b(?:\[[0-9;:?]*+[A-Za-z]|\(B|\][^\x07\x1b\n<>"']*+(?:\x07|\x1b\\))"""
# It passes over the common references, such as `&#10;`, so that no Python runs for them.
_SUSPECT_REFERENCES = rb"""(?x)
    &\# (?: (?P<colour> (?: 0*+27 | x0*+1[bB] ) ; \[ [0-9;]*+ m )
          | (?P<high> 0*+5[56][0-9]{3} | x0*+[dD][89abAB][0-9a-fA-F]{2} ) ;
            &\# (?P<low> 0*+5[67][0-9]{3} | x0*+[dD][c-fC-F][0-9a-fA-F]{2} ) ;
          | (?P<single> 0*(?: [0-8] | 1[124-9] | 2[0-9] | 3[01] ) | [0-9]{5,20}
                      | x0*(?: [0-8bcefBCEF] | 1[0-9a-fA-F] ) | x[0-9a-fA-F]{4,20} ) ;
        )
"""


def repaired(data: bytes) -> bytes:
    """`data` is whole lines. What comes back is sound UTF-8, with as many, and with no colour."""
    data = with_line_feeds(data)
    if ESCAPE in data:
        data = re.sub(_TERMINAL_SEQUENCE, b"", data)
    if not data.isascii():
        text = data.decode(errors="replace")
        data = text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd").encode()
    if len(without_bytes(data, _CONTROLS)) < len(data):
        as_one_byte = bytes.maketrans(_CONTROLS, bytes(len(_CONTROLS)))
        data = data.translate(as_one_byte, _PADDING).replace(b"\0", _REPLACEMENT)
    if b"#" in data:
        data = re.sub(_SUSPECT_REFERENCES, _repaired_reference, data)
    return data


def _repaired_reference(found: re.Match[bytes]) -> bytes:
    if found["colour"]:
        return b""
    if found["high"]:  # Java and .NET write each half of a UTF-16 pair as a reference
        halves = chr(_code(found["high"])) + chr(_code(found["low"]))
        return halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()
    if _is_allowed(_code(found["single"])):
        return found[0]
    return _REPLACEMENT


def _code(digits: bytes) -> int:
    if digits.startswith(b"x"):
        return int(digits[1:], 16)
    return int(digits.lstrip(b"0") or b"0")


def _is_allowed(code: int) -> bool:
    if code < 32:
        return code not in _CONTROLS
    return code <= 0x10FFFF and code not in _SURROGATES and code not in (0xFFFE, 0xFFFF)
