"""Masks the secrets in the text of blocks, and leaves the text around them as it is.

A block counts wherever it opens, since one that cannot run, or is only shown, holds the same password.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from websed.masking import masked

# Wider than what runs: Trac lets the name stand on the next line, and a mistyped opener hides nothing.
# One that a backtick follows is only mentioned.
_OPENER = r"(?:<<<|\{\{\{|(?P<comment>!--)|&lt;|\A)[\s>]{0,40}#!(?i:websed)(?::[\w.-]++)?+(?![\w`])"
_CLOSER = r">>>|\}\}\}"
_COMMENT_CLOSER = "-->"
_LINE = r"[^\r\n]+"
# What a quote, a list or a patch puts before a line.
_MARGIN = r"[\s>|*+\ufeff-]*+"
_BLANK_LINE = r"(?:\r*+\n|\r)[ \t>]*+[\r\n]"

_SECRET_DIRECTIVE = r"@(?:header|post|source|lookup)[ \t]"
_LOGIN = r"[^\s:@]++:(?!//).*@(?i:https?)://\S*\Z"
_URL = r"!?(?i:https?)://\S*\Z"
_SPEC_LINE = r"@[a-z]+[ \t]|[\w.]+=|---\Z"


def without_secrets(text: str, is_kept: Callable[[int], bool] | None = None) -> str:
    """`is_kept` is given the position of each opener, and says whether that block stays as it is."""
    text = _with_blocks_masked(text, is_kept)
    if "\0" in text and not is_kept:
        # UTF-16 with no byte-order mark is read with NULs between its letters, and a browser drops those.
        narrow = text.replace("\0", "")
        if (safe := _with_blocks_masked(narrow, None)) != narrow:
            return safe
    return text


def _with_blocks_masked(text: str, is_kept: Callable[[int], bool] | None) -> str:
    if "#!" not in text:
        return text
    openers = list(re.finditer(_OPENER, text))
    starts = [opener.start() for opener in openers] + [len(text)]
    parts = [text[: starts[0]]]
    for opener, end in zip(openers, starts[1:]):
        rest = text[opener.end() : end]
        if not is_kept or not is_kept(opener.start()):
            rest = _after_opener(rest, _COMMENT_CLOSER if opener["comment"] else _CLOSER)
        parts += [opener[0], rest]
    return "".join(parts)


def masked_block(text: str) -> str:
    """For a text that is all a block's."""
    return re.sub(_LINE, lambda line: _masked_line(line[0]), text)


def is_bare_block(head: str) -> bool:
    """Whether a text that starts so reads as a block with no opener, and may have a secret."""
    stripped = (line.strip() for line in head.splitlines())
    lines = [line for line in stripped if line and not line.startswith("#")]
    first, second = [*lines, "", ""][:2]
    if re.match(_LOGIN, first):
        return True
    goes_on_as_spec = re.match(_SPEC_LINE, second) is not None
    if re.match(_URL, first) and goes_on_as_spec:
        return True
    starts_as_block = re.match(rf"{_SPEC_LINE}|{_URL}", first) or (goes_on_as_spec and " " not in first)
    return bool(starts_as_block) and any(re.match(_SECRET_DIRECTIVE, line) for line in lines)


def _after_opener(text: str, closer: str) -> str:
    """`text` runs up to the next opener."""
    first_line = re.split(r"[\r\n]", text, maxsplit=1)[0]
    if closers := list(re.finditer(closer, first_line)):
        end = closers[-1].start()
    elif closing_line := re.search(rf"[\r\n][ \t\xa0>]*(?:{closer})[ \t\xa0]*+(?![^\r\n])", text):
        end = closing_line.start()
    else:
        return _never_closed(text)
    return masked_block(text[:end]) + text[end:]


def _never_closed(text: str) -> str:
    """Its first paragraph is taken for the block's, and after that each line that only a block would have."""
    margin = _margin_of(text)
    blank = re.compile(_BLANK_LINE).search(text, len(margin))
    end = blank.start() if blank else len(text)

    def masked_if_of_a_block(line: re.Match[str]) -> str:
        if re.match(rf"{_MARGIN}(?:{_SECRET_DIRECTIVE}|{_LOGIN})", line[0].rstrip()):
            return _masked_line(line[0])
        return line[0]

    return masked_block(text[:end]) + re.sub(_LINE, masked_if_of_a_block, text[end:])


def _masked_line(line: str) -> str:
    # A password with a space in it is known only at the start of a line.
    margin = _margin_of(line)
    return margin + masked(line[len(margin) :])


def _margin_of(text: str) -> str:
    found = re.match(_MARGIN, text)
    assert found  # it may be empty
    return found[0]
