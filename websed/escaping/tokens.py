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


class HiddenText:
    """A text with a token in the place of each value, and the values that the tokens stand for."""

    def __init__(self, text: str, values_by_token: dict[str, str]) -> None:
        self.text = text
        self._values = values_by_token

    def value(self, token: str) -> str:
        return self._values.get(token, token)

    def revealed(self, text: str) -> str:
        """A part of the text with its values put back, not escaped."""
        text = text.replace(LINK_PREFIX, "")
        return TOKEN.sub(lambda token: self.value(token[0]), text)


def numbered_tokens(count: int) -> list[str]:
    # One `translate` for all the numbers is several times faster than one for each.
    numbers = " ".join(map(str, range(count)))
    words = numbers.translate(_DIGITS_AS_LETTERS).split()
    return [f"{STEM}{word}z" for word in words]


def hide_values(literals: list[str], values: list[str]) -> HiddenText:
    """Each value gets a token by its position, so the text is the same whatever the values are."""
    tokens = numbered_tokens(len(values))
    return HiddenText(interleave(literals, tokens), dict(zip(tokens, values)))
