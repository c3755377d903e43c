"""Colours the symbols of marks on a terminal. The codes are added last, to text that can no longer hold any."""

from __future__ import annotations

import re

from websed.records.drawings.looks import LOOKS

_CODES = {"good": b"32", "bad": b"1;31", "warn": b"1;33"}
_CODE_OF_SYMBOL = {look.symbol.encode(): _CODES[look.tone] for look in LOOKS.values() if look.tone in _CODES}
_SYMBOLS = re.compile(b"(%s)\\1*(?: ([A-Za-z]+)\\b)?" % b"|".join(_CODE_OF_SYMBOL))


def coloured(text: bytes) -> bytes:
    return _SYMBOLS.sub(_with_colour, text)


def _with_colour(found: re.Match[bytes]) -> bytes:
    look = LOOKS.get((found[2] or b"").decode().lower())
    is_its_word = look is not None and look.symbol.encode() == found[1]
    symbols, space, rest = (found[0], b"", b"") if is_its_word else found[0].partition(b" ")
    return b"\x1b[%sm%s\x1b[0m%s%s" % (_CODE_OF_SYMBOL[found[1]], symbols, space, rest)
