"""Marked text: output in which each value stands between two marks, not yet escaped.

What is safe depends on the author's text around a value, and that is known only once the output is whole. So values are
marked first and escaped last. Marked text is an ordinary string, which can be joined, indented and spooled. A column is
handled as one joined string wherever it can be, so that no Python runs for each value.

Where something else must read the text first, such as a host, tokens take the values' places. A token is an opaque
word.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from html import unescape
from itertools import count

# The marks are lone high surrogates. Text that is decoded from bytes never holds one, whereas a page may hold any
# real character. (Bytes that are not UTF-8 are kept as low surrogates, so those will not do.)
MARK = "\udbd0"  # before and after a value
BREAK = "\udbd1"  # a line feed in a value, which must not get the block's indent or the page's line ends
NEXT = "\udbd2"  # between the values of a joined column
RICH = "\udbd3"  # in a value that brings HTML of its own; see RichMarks
# Seams: where a terminal starts a new line, and a wiki would not. They stand in the author's text.
LINE = "\udbd4"  # before each record of a listing, and after the last
TABLE = "\udbd5"  # before @table

MARKED_VALUE = f"{MARK}[^{MARK}]*{MARK}"
_ANY_MARK = re.compile(f"[{MARK}{BREAK}{NEXT}{RICH}{LINE}{TABLE}]")

# Lower-case letters only: no wiki syntax or slug maker cuts or changes such a word, and few highlighters do.
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
# Random, so that no page holds it by chance. The same all through a process, so that rendered HTML can be reused.
STEM = "ws" + os.urandom(6).hex().translate(_DIGITS_AS_LETTERS)
TOKEN = re.compile(f"({STEM}[g-p]+z)")
# A host that would read a bare token as the name of a page is given this in front of it.
LINK_PREFIX = f"http://{STEM}.invalid/"
_SPAN_TAG = r"</?span\b[^<>]*+>"


def without_marks(text: str) -> str:
    """Replaces any mark in the text.

    A value that a program or a parser made can hold one, and must not end itself early that way.
    """
    return _ANY_MARK.sub("\ufffd", text)


def without_seams(text: str) -> str:
    """Removes the marks `LINE` and `TABLE`."""
    return text.replace(LINE, "").replace(TABLE, "")


def join_column(texts: list[str], keep_returns: bool = False) -> str:
    """The values with NEXT between them, and BREAK for their line breaks."""
    column = NEXT.join(texts)
    holds_next = column.count(NEXT) >= len(texts)
    if holds_next or any(mark in column for mark in (MARK, BREAK, RICH, LINE, TABLE)):
        column = NEXT.join(map(without_marks, texts))
    if not keep_returns and "\r" in column:
        column = column.replace("\r\n", "\n").replace("\r", "\n")
    return column.replace("\n", BREAK)


def mark_column(texts: list[str], keep_returns: bool = False) -> list[str]:
    """Each value between two marks."""
    if not texts:
        return []
    column = join_column(texts, keep_returns)
    marked = MARK + column.replace(NEXT, MARK + NEXT + MARK) + MARK
    return marked.split(NEXT)


def with_line_feeds(value: str) -> str:
    """Gives a value from marked text its line feeds back."""
    return value.replace(BREAK, "\n")


def split_marked(text: str) -> tuple[list[str], list[str]]:
    """The literals, which are the author's own text, and the values between them. There is one more literal."""
    parts = text.split(MARK)
    if len(parts) % 2 == 0:
        # A mark with no partner. Only a page that a program built can hold one.
        return [text], []
    return parts[::2], parts[1::2]


def interleave(literals: list[str], values: list[str]) -> str:
    """Puts together what `split_marked` took apart."""
    parts = [""] * (len(literals) + len(values))
    parts[::2] = literals
    parts[1::2] = values
    return "".join(parts)


def template_of(literals: list[str]) -> str:
    """The author's text with one MARK in the place of each value. Markup is looked for here, where no value is."""
    return MARK.join(literals)


def fill_template(template: str, values: list[str]) -> str:
    """Puts the values in the places of the marks that `template_of` left."""
    return interleave(template.split(MARK), values)


class RichValue(str):
    """A value with HTML to show in its place. Where no element can stand, as in an attribute, it is its text."""

    html = ""

    @classmethod
    def of(cls, text: str, html: str) -> RichValue:
        value = cls(text)
        value.html = html
        return value


class RichMarks:
    """Marks the values that bring HTML of their own: drawings, sanitised HTML and messages.

    Between its marks, one reads `RICH key text RICH html`. That HTML is written as it is, so the key is a secret of one
    escaper, and neither a page nor a source can forge it.
    """

    def __init__(self) -> None:
        self._prefix = RICH + os.urandom(8).hex()

    def marked(self, text: str, html: str, keep_returns: bool = True) -> str:
        both = join_column([text, html], keep_returns).replace(NEXT, RICH)
        return f"{MARK}{self._prefix}{both}{MARK}"

    def read(self, value: str) -> str:
        """Reads what stood between two marks: a `RichValue` if `marked` made it, or else the value as it is."""
        if not value.startswith(self._prefix):
            return value
        text, _, html = value.removeprefix(self._prefix).partition(RICH)
        return RichValue.of(text, html)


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
    """The tokens for the numbers from zero."""
    # One `translate` for all the numbers is several times faster than one for each.
    numbers = " ".join(map(str, range(how_many)))
    words = numbers.translate(_DIGITS_AS_LETTERS).split()
    return [f"{STEM}{word}z" for word in words]


def spare_tokens() -> Iterator[str]:
    """Endless tokens that are none of the numbered ones, since no number has a zero in front."""
    return (f"{STEM}{f'0{number}'.translate(_DIGITS_AS_LETTERS)}z" for number in count())


def hide_values(literals: list[str], values: list[str]) -> HiddenText:
    """Gives each value a token by its position, so that the text is the same whatever the values are."""
    tokens = numbered_tokens(len(values))
    return HiddenText(interleave(literals, tokens), dict(zip(tokens, values)))
