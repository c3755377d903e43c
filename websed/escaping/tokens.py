"""Tokens: opaque words that stand in for values while something else reads the text."""

from __future__ import annotations

import os
import re

from websed.escaping.marks import interleave

# Lower-case letters only: no wiki syntax, highlighter or slug maker cuts or changes such a word.
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
# Random, so that no page holds it by chance. The same all through a process, so that rendered HTML can be reused.
STEM = "ws" + os.urandom(6).hex().translate(_DIGITS_AS_LETTERS)
TOKEN = re.compile(f"({STEM}[g-p]+z)")
# A host that would read a bare token as the name of a page is given this in front of it.
LINK_PREFIX = f"http://{STEM}.invalid/"


class RichValue(str):
    """A value with HTML to show in its place. Where no element can stand, as in an attribute, it is its text."""

    html = ""


class HiddenText:
    """A text with a token in the place of each value, and the values that the tokens stand for."""

    def __init__(self, literals: list[str], values: list[str], share_tokens: bool = False) -> None:
        """With `share_tokens`, equal values get the same token. Without, the text does not depend on the values."""
        tokens = _tokens_for(values, share_tokens)
        self.text = interleave(literals, tokens)
        self._values = dict(zip(tokens, values))

    def value(self, token: str) -> str:
        return self._values.get(token, token)

    def revealed(self, text: str) -> str:
        """A part of the text with its values put back, not escaped."""
        text = text.replace(LINK_PREFIX, "")
        return TOKEN.sub(lambda token: self.value(token[0]), text)


def _token(number: int) -> str:
    return f"{STEM}{str(number).translate(_DIGITS_AS_LETTERS)}z"


def _tokens_for(values: list[str], share_tokens: bool) -> list[str]:
    if not share_tokens:
        return [_token(position) for position in range(len(values))]

    known: dict[tuple[str, str | None], str] = {}
    tokens = []
    for value in values:
        # Two drawings can have the same text and differ in their pictures.
        key = (value, getattr(value, "html", None))
        if key not in known:
            known[key] = _token(len(known))
        tokens.append(known[key])
    return tokens
