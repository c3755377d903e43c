"""Tokens: opaque words that stand in for values while something else reads the text."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from html import unescape
from itertools import count

from websed.escaping.marks import interleave

# Lower-case letters only: no wiki syntax or slug maker cuts or changes such a word, and few highlighters do.
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
# Random, so that no page holds it by chance. The same all through a process, so that rendered HTML can be reused.
STEM = "ws" + os.urandom(6).hex().translate(_DIGITS_AS_LETTERS)
TOKEN = re.compile(f"({STEM}[g-p]+z)")
# A host that would read a bare token as the name of a page is given this in front of it.
LINK_PREFIX = f"http://{STEM}.invalid/"
_SPAN_TAG = r"</?span\b[^<>]*+>"


class HiddenText:
    """A text with a token in the place of each value, and the values that the tokens stand for."""

    def __init__(self, text: str, values_by_token: dict[str, str]) -> None:
        self.text = text
        self.values_by_token = values_by_token

    def value(self, token: str) -> str:
        return self.values_by_token.get(token, token)

    def with_values(self, change: Callable[[str], str]) -> HiddenText:
        return HiddenText(self.text, {token: change(value) for token, value in self.values_by_token.items()})

    def revealed(self, text: str) -> str:
        """A part of the text with its values put back, not escaped."""
        text = text.replace(LINK_PREFIX, "")
        return TOKEN.sub(lambda token: self.value(token[0]), text)


def with_tokens_whole(html: str) -> str:
    """Undoes what a host has done to tokens.

    A highlighter cuts a word that its language lacks into letters, a mail link is spelt in entities, and a label may
    get a capital or be cut short.
    """
    html = _damaged_token().sub(_mended, html)
    # To a highlighter the token was a mistake, which its value is not.
    return html.replace(f'<span class="err">{STEM}', f"<span>{STEM}")


@cache
def _damaged_token() -> re.Pattern[str]:
    def any_of(letters: str) -> str:
        entities = "|".join(f"&#{ord(letter)};" for letter in letters)
        return f"(?:[{letters}{letters.upper()}]|{entities})"

    tags = f"(?:{_SPAN_TAG})*+"
    stem = tags.join(map(any_of, STEM))
    number = f"(?:{tags}{any_of('ghijklmnop')})*+"
    return re.compile(f"(?=[wW&])(?!{STEM}(?:[g-p]++z|[.-])){stem}{number}(?P<end>{tags}{any_of('z')})?")


def _mended(damaged: re.Match[str]) -> str:
    letters = unescape(re.sub(_SPAN_TAG, "", damaged[0])).lower()
    tags = "".join(re.findall(_SPAN_TAG, damaged[0]))
    tags = re.sub(r"</span><span\b[^<>]*+>", "", tags)  # its letters' own spans would be left empty
    # With no end, there is no telling which value it stood for.
    return (letters if damaged["end"] else "…") + tags


def numbered_tokens(how_many: int) -> list[str]:
    # One `translate` for all the numbers is several times faster than one for each.
    numbers = " ".join(map(str, range(how_many)))
    words = numbers.translate(_DIGITS_AS_LETTERS).split()
    return [f"{STEM}{word}z" for word in words]


def spare_tokens() -> Iterator[str]:
    """None of these is a numbered one, since no number has a zero in front."""
    return (f"{STEM}{f'0{number}'.translate(_DIGITS_AS_LETTERS)}z" for number in count())


def hide_values(literals: list[str], values: list[str]) -> HiddenText:
    """Each value gets a token by its position, so the text is the same whatever the values are."""
    tokens = numbered_tokens(len(values))
    return HiddenText(interleave(literals, tokens), dict(zip(tokens, values)))
