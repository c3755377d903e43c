"""Parses the directives that say how a document is fetched and read."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from typing import Any

from websed.errors import WrongBlock, quoted, suggestion
from websed.http.request import Header
from websed.limits import Limits
from websed.patterns.pattern import Pattern
from websed.views import VIEWS
from websed.views.base import Selector, View

TYPES = ("html", "xml", "text")
# These belong to the connection, or would let an author steer a request past the operator's rules.
_OWN_HEADERS = r"(?i)host|connection|content-length|transfer-encoding|te|upgrade|expect|accept-encoding|proxy-.*"


def _choice(text: str, choices: tuple[str, ...], what: str, line: int) -> str:
    if text.lower() not in choices:
        raise WrongBlock(f"no {what} {quoted(text)}", suggestion(text, choices, what + "s"), line)
    return text.lower()


def _encoding(text: str, line: int, limits: Limits) -> str:
    try:
        name = codecs.lookup(text).name
        b"x".decode(name, "replace")
        if name in ("punycode", "unicode-escape", "raw-unicode-escape"):
            raise LookupError
    except (LookupError, ValueError):
        raise WrongBlock(f"no encoding {quoted(text)}", "use a name such as cp1252 or utf-16", line) from None
    return name


def parse_sub(text: str, line: int | None, limits: Limits) -> tuple[Pattern, str]:
    mark = text[:1]
    part = rf"((?:\\.|(?!{re.escape(mark)}).)*+){re.escape(mark)}"
    found = re.fullmatch(rf".{part}{part}g?", text) if mark and not mark.isalnum() and mark != "\\" else None
    if not found or not found[1]:
        mend = (
            r"write /PATTERN/REPLACEMENT/, with \/ for a slash or another delimiter; flags go in the pattern, as (?i)"
        )
        raise WrongBlock(f"cannot read the substitution {quoted(text)}", mend, line)
    pattern = Pattern(found[1], line, limits)
    replacement = re.sub(r"\\(.)", lambda escape: mark if escape[1] == mark else escape[0], found[2])
    pattern.check_replacement(replacement)
    return pattern, replacement


def _select(text: str, line: int, limits: Limits) -> Selector:
    from websed.views.dom import check_selector

    check_selector(text, line)
    return Selector(text, line)


def _view(text: str, line: int, limits: Limits) -> View:
    word, *rest = text.split(None, 1)
    name = _choice(word, tuple(VIEWS), "view", line)
    return VIEWS[name](name, "".join(rest), line)


def _header(text: str, line: int, limits: Limits) -> Header:
    # No message quotes the line: it may hold a secret.
    found = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~\t]*)", text, re.ASCII)
    if not found:
        raise WrongBlock("cannot read this @header", "write @header Name: value, in ASCII", line)
    if re.fullmatch(_OWN_HEADERS, found[1]):
        raise WrongBlock(f"a block cannot set the header {found[1]}", "remove this line", line)
    return Header(found[1], found[2])


def _duration(text: str, line: int, limits: Limits) -> float:
    from websed.records.times import seconds

    if (length := seconds(text)) is None or length < 0:
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 30s, 10m or 1h", line)
    return length


Parser = Callable[[str, int, Limits], Any]

# Each directive: the attribute that it sets, and its parser. Attributes in the plural collect several.
READING: dict[str, tuple[str, Parser]] = {
    "encoding": ("encoding", _encoding),
    "type": ("type", lambda text, line, _: _choice(text, TYPES, "type", line)),
    "sub": ("subs", parse_sub),
    "require": ("requires", Pattern),
    "select": ("select", _select),
    "view": ("view", _view),
    "from": ("start", Pattern),
    "to": ("stop", Pattern),
}
FETCHING: dict[str, tuple[str, Parser]] = {
    "header": ("headers", _header),
    "post": ("post", lambda text, *_: text),
    "cache": ("cache_seconds", _duration),
    "timeout": ("timeout_seconds", _duration),
}
