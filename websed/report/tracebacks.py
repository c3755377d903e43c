"""Reads a failure's details: the frames of the project's own code, the exception, and what is worth keeping.

Nothing here knows which runner wrote the text, since a JUnit file may hold any language's traceback.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_LONGEST_LINE = 400  # that is read as a frame
_MOST_FRAMES = 200  # that are looked through

_EXTENSIONS = (
    "py|[cm]?[jt]sx?|vue|svelte|java|kts?|scala|groovy|clj|go|rs|rb|php|cs|fs|vb|dart|swift|exs?|erl"
    "|[ch](?:c|pp|xx)?|cu|mm?|zig|lua|pl|pm|t|sh|bats|feature|robot"
)
# cart.rb:12, Cart.cs:line 12, cart.cpp(12), cart.dart 12:3, cart.t line 12
_FILE_END = re.compile(rf"\.(?:{_EXTENSIONS})(?=(?::(?:line )?|\(| line | (?=\d+:\d))(\d{{1,9}})\b)")
_PATH_BACKWARDS = re.compile(r"[^\s()\[\]<>'\"`=,]*")
_PYTHON_FRAME = re.compile(r' *File "([^"]+)", line (\d{1,9})(?:, in (\S+))?')
_PYTEST_FRAME = re.compile(r"((?:\w:)?[^\s:>][^:]*\.py):(\d{1,9}):(?: in (\S+)| [\w.]*)?\s*$")
_PYTEST_ERROR = re.compile(r"\nE   ")
_JVM_LIBRARIES = (
    r"javax?\.|jakarta\.|jdk\.|sun\.|com\.sun\.|kotlinx?\.|scala\.|groovy\.|org\.codehaus\.groovy\.|android\."
    r"|junit\.|org\.(?:junit|testng|opentest4j|hamcrest|assertj|mockito|easymock|spockframework|scalatest|gradle)\."
    r"|org\.apache\.(?:maven\.surefire|tools\.ant)\.|com\.google\.common\.truth\.|io\.kotest\."
)
_JVM_LINE = re.compile(r"at [\w$./@<>-]+\((?:\w+\.(?:java|kt|scala|groovy)\b|Native Method|Unknown Source)")
_JVM_FRAME = re.compile(
    rf"at (?:[\w.@-]{{1,80}}//?)?(?!{_JVM_LIBRARIES})([\w$.]+)\.([^.(\n]{{1,200}})\(([\w$]+\.\w+)?(?::(\d{{1,9}}))?"
)
_LIBRARY = re.compile(
    r"/(?:node_modules|(?:site|dist)-packages|lib/python[\d.]*|python[\d.]*/(?:x64/)?lib|gems|lib/ruby|vendor|rustc"
    r"|\.cargo|pkg/mod|go[\d.]*/src/(?![\w-]+\.)\w+|usr/include|_pytest|pluggy)/"
    r"|^/(?:node:|internal/|dart:|(?:testing/testing|runtime/panic|reflect/value)\.go"
    r"|package:(?:test|test_api|matcher|flutter_test|stack_trace)/)",
    re.IGNORECASE,
)
_FUNCTION = re.compile(r"\s*(?:at (?:async )?|❯ )([^\s(]+) ?[( ]|.*:in [`']([^']+)'")
_CAPTURED = re.compile(r"\n(?:-+ Captured |Std(?:out|err):\n| *Standard (?:Output|Error) Messages:)")
_EXCEPTION = re.compile(
    r"(?:[\w$]+(?:\.|::|\\))*((?:[A-Z][\w$]*)?(?:Error|Exception|Failure|Failed|Warning|Exit|Timeout|Interrupt))\b"
    r"(?: \[\w+\])?(?: ?:\s*|$| (?=at \S+$))"
    r"|(?:[a-z_][\w$]*\.)+([A-Z][\w$]*)(?::\s+|:?$)"
)


class Frame(NamedTuple):
    """A place in the code."""

    file: str  # for the JVM, which gives no folder, under that of its package
    line: int | None
    function: str  # may be empty


def own_frames(details: str, suite: str = "") -> Iterator[Frame]:
    """The frames that are not a library's or the runner's, from the one that raised the exception outwards."""
    if "Captured " in details or "Std" in details or " Messages:" in details:
        details = details[: _end_of_traceback(details)]
    if _is_pytest(details):
        return _python_frames(details, ".py:", _PYTEST_FRAME)
    if '.py", line ' in details:
        return _python_frames(details, '", line ', _PYTHON_FRAME)
    if first := _JVM_LINE.search(details):
        return _jvm_frames(details, first.start(), suite)
    return _other_frames(details)


def split_exception(message: str) -> tuple[str, str]:
    """The class that a message begins with, without its package, and the rest. The class may be empty."""
    found = _EXCEPTION.match(message, 0, _LONGEST_LINE)
    return (found[1] or found[2], message[found.end() :]) if found else ("", message)


def _is_pytest(details: str) -> bool:
    return "\nE   " in details or details.startswith("E   ")


def _end_of_traceback(details: str) -> int:
    """Where the captured output begins."""
    found = _CAPTURED.search(details)
    return found.start() if found else len(details)


def _is_library(path: str) -> bool:
    return path.startswith("<") or _LIBRARY.search("/" + path.replace("\\", "/")) is not None


def _line_at(text: str, position: int) -> tuple[int, int]:
    end = text.find("\n", position)
    return text.rfind("\n", 0, position) + 1, len(text) if end < 0 else end


def _python_frames(details: str, sign: str, pattern: re.Pattern[str]) -> Iterator[Frame]:
    """Python prints the innermost frame last."""
    start = len(details)
    for _ in range(_MOST_FRAMES):
        if (position := details.rfind(sign, 0, start)) < 0:
            return
        start, end = _line_at(details, position)
        found = pattern.match(details, start, min(end, start + _LONGEST_LINE))
        if found and not found[1].startswith("E ") and not _is_library(found[1]):
            yield Frame(found[1], int(found[2]), found[3] or "")


def _jvm_frames(details: str, start: int, suite: str) -> Iterator[Frame]:
    """Those of the root cause come first. The project's code is that of the suite's organisation, if it has one."""
    parts = suite.split(".")
    organisation = ".".join(parts[:2]) + "." if len(parts) > 3 and suite[:1].islower() else ""
    cause = max(details.rfind("Caused by: "), start)
    for begin, end in ((cause, len(details)), (start, cause)):
        for found in islice(_JVM_FRAME.finditer(details, begin, end), _MOST_FRAMES):
            owner, function, file, line = found.groups()
            if owner.startswith(organisation):
                package, _, name = owner.rpartition(".")
                path = f"{package.replace('.', '/')}/{file or name}".lstrip("/")
                yield Frame(path, int(line) if line else None, function)


def _other_frames(details: str) -> Iterator[Frame]:
    """JavaScript, Go, Rust, Ruby, PHP, .NET and the rest print the innermost first, one to a line."""
    end = 0
    for _ in range(_MOST_FRAMES):
        if not (found := _FILE_END.search(details, end)):
            return
        start, end = _line_at(details, found.start())
        before = details[max(start, found.end() - _LONGEST_LINE) : found.end()]
        if "node_modules" in before:
            continue
        backwards = _PATH_BACKWARDS.match(before[::-1])
        assert backwards
        path = backwards[0][::-1].removeprefix("file://")
        if "://" not in path and not _is_library(path):
            named = _FUNCTION.match(details, start, min(end, start + _LONGEST_LINE))
            yield Frame(path, int(found[1]), (named[1] or named[2]) if named else "")


def essential_details(details: str, most: int) -> str:
    """The details, in at most `most` characters."""
    if len(details) <= most:
        return details
    return details[:most]
