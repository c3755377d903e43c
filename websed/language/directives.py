"""Parses the directives that say how a document is fetched and read."""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.expressions.nodes import Name
from websed.language.pages import Line
from websed.language.steps.base import parse_roles
from websed.language.views import VIEWS
from websed.language.views.base import Selector, View
from websed.limits import Limits
from websed.matching.pattern import Pattern
from websed.records.documents import Expected, Fresh, Newest
from websed.sources.http.request import Header

_TYPES = ("html", "xml", "text")
# Python has these codecs, but they decode no document.
_NOT_CHARSETS = ("punycode", "unicode-escape", "raw-unicode-escape")
# These belong to the connection, or would let an author steer a request past the operator's rules.
_OWN_HEADERS = r"(?i)host|connection|content-length|transfer-encoding|te|upgrade|expect|accept-encoding|proxy-.*"


def _choice(text: str, choices: Collection[str], what: str, line: int) -> str:
    if text.lower() not in choices:
        raise WrongBlock(f"no {what} {quoted(text)}", suggestion(text, choices, what + "s"), line)
    return text.lower()


def _encoding(text: str, line: int, limits: Limits) -> str:
    try:
        name = codecs.lookup(text).name
        b"x".decode(name, "replace")  # refuses those that do not give text, such as base64
        if name in _NOT_CHARSETS:
            raise LookupError
    except (LookupError, ValueError):
        raise WrongBlock(f"no encoding {quoted(text)}", "use a name such as cp1252 or utf-16", line) from None
    return name


def _type(text: str, line: int, limits: Limits) -> str:
    return _choice(text, _TYPES, "type", line)


def parse_sub(text: str, line: int | None, limits: Limits) -> tuple[Pattern, str]:
    delimiter = text[:1]
    is_delimiter = delimiter not in ("", "\\") and not delimiter.isalnum()
    part = rf"((?:\\.|(?!{re.escape(delimiter)}).)*+){re.escape(delimiter)}"
    found = re.fullmatch(rf".{part}{part}g?", text)
    if not is_delimiter or not found or not found[1]:
        mend = (
            r"write /PATTERN/REPLACEMENT/, with \/ for a slash or another delimiter; flags go in the pattern, as (?i)"
        )
        raise WrongBlock(f"cannot read the substitution {quoted(text)}", mend, line)
    pattern = Pattern(found[1], line, limits)
    replacement = re.sub(r"\\(.)", lambda escape: delimiter if escape[1] == delimiter else escape[0], found[2])
    pattern.check_replacement(replacement)
    return pattern, replacement


def _select(text: str, line: int, limits: Limits) -> Selector:
    from websed.language.views.dom import check_selector

    check_selector(text, line)
    return Selector(text, line)


def _view(text: str, line: int, limits: Limits) -> View:
    word, *argument = text.split(None, 1)
    name = _choice(word, VIEWS, "view", line)
    return VIEWS[name](name, "".join(argument), line)


def _totals(text: str, line: int, limits: Limits) -> Line:
    from websed.results.reading.document import parse_format

    return Line(line, parse_format(text, line))


def _version_field(text: str, line: int, limits: Limits) -> Name:
    [name] = parse_roles(text, "@immutable", line, ("version",))
    return Name(name, line)


def _header(text: str, line: int, limits: Limits) -> Header:
    # No message quotes the line: it may hold a secret.
    found = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~\t]*)", text, re.ASCII)
    if not found:
        raise WrongBlock("cannot read this @header", "write @header Name: value, in ASCII", line)
    name, value = found.groups()
    if re.fullmatch(_OWN_HEADERS, name):
        raise WrongBlock(f"a block cannot set the header {name}", "remove this line", line)
    return Header(name, value)


def _body(text: str, line: int, limits: Limits) -> str:
    return text


def _duration(text: str, line: int, limits: Limits) -> float:
    from websed.records.times import seconds

    length = seconds(text)
    if length is None or length < 0:
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 30s, 10m or 1h", line)
    return length


def _newest(text: str, line: int, limits: Limits) -> Newest:
    found = re.fullmatch(r"([1-9][0-9]{0,17})(\s+runs?)?", text)
    if not found:
        raise WrongBlock(f"@newest needs a whole number above 0, not {quoted(text)}", "write @newest 10", line)
    return Newest(int(found[1]), bool(found[2]), line)


def _order(text: str, line: int, limits: Limits) -> str:
    return _choice(text, ("name", "time"), "order", line)


def _fresh(text: str, line: int, limits: Limits) -> Fresh:
    from websed.records.times import seconds

    if text.lower() == "never":
        return Fresh(math.inf, line)
    length = seconds(text)
    if not length or length < 0 or text.isdecimal():  # a bare 26 is surely not meant as seconds
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 26h or 8d, or write never", line)
    return Fresh(length, line)


def _expected(text: str, line: int, limits: Limits) -> Expected:
    field, _, listed = (part.strip() for part in text.partition("="))
    # A value in double quotes may hold a comma, as the name of a job in GitHub's matrix does.
    values = tuple(value.strip().strip("\"'") for value in re.findall(r'(?:\A|,)(\s*"[^"]*"\s*|[^,]*)', listed))
    if not re.fullmatch(r"\w+", field) or not all(values):
        raise WrongBlock(f"cannot read {quoted('@expect ' + text)}", "write @expect platform = linux, mac", line)
    return Expected(field, values, line)


class Directive(NamedTuple):
    attribute: str  # that it sets
    parse: Callable[[str, int, Limits], Any]
    may_repeat: bool = False  # if so, the attribute is a tuple of them all


# These set the `Directives` of their stage.
READING = {
    "encoding": Directive("encoding", _encoding),
    "type": Directive("type", _type),
    "sub": Directive("subs", parse_sub, may_repeat=True),
    "require": Directive("requires", Pattern, may_repeat=True),
    "select": Directive("select", _select),
    "view": Directive("view", _view),
    "totals": Directive("totals", _totals),
    "immutable": Directive("immutable", _version_field),
    "from": Directive("start", Pattern),
    "to": Directive("stop", Pattern),
}
# These set the `Fetching` of the block.
FETCHING = {
    "address": Directive("addresses", parse_sub, may_repeat=True),
    "header": Directive("headers", _header, may_repeat=True),
    "post": Directive("post", _body),
    "cache": Directive("cache_seconds", _duration),
    "timeout": Directive("timeout_seconds", _duration),
}
# These set the `RunOptions` of the block. Those of a block that it uses are only defaults.
OF_RUNS = {
    "newest": Directive("newest", _newest),
    "order": Directive("order", _order),
    "fresh": Directive("fresh", _fresh),
    "expect": Directive("expected", _expected, may_repeat=True),
}
