"""Reads a failure's details: the exception, the frames of the project's own code, and what is worth keeping.

Nothing here knows which runner wrote the text, since a JUnit file may hold any language's traceback. A night may have
thousands of long ones, so the text is searched for literals, and patterns see only the lines that those lead to.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

_LONGEST_READ = 400  # characters of one frame, or of the lines that go on with a message
_MOST_FRAMES = 200  # that are looked through

_EXTENSIONS = (
    "py|[cm]?[jt]sx?|vue|svelte|java|kts?|scala|groovy|clj|go|rs|rb|php|cs|fs|vb|dart|swift|exs?|erl"
    "|[ch](?:c|pp|xx)?|cu|mm?|zig|lua|pl|pm|t|sh|bats|feature|robot"
)
SOURCE_FILE = re.compile(rf"\.(?:{_EXTENSIONS})$")
# cart.rb:12, Cart.cs:line 12, cart.cpp(12), cart.t line 12, cart.dart 12:3
FILE_AND_LINE = re.compile(rf"\.(?:{_EXTENSIONS})(?=(?::(?:line )?|\(| line | (?=\d+:\d))(\d{{1,9}})\b)")
_PATH_BACKWARDS = re.compile(r"[^\s()<>'\"`=,]*")
_FUNCTION = re.compile(r"\s*(?:at (?:async )?|❯ )([^\s(]+)[( ]|.*:in [`']([^']+)'")
_LIBRARY = re.compile(
    r"/(?:node_modules|(?:site|dist)-packages|lib/python[\d.]*|python[\d./]*(?:x64/)?lib|gems|lib/ruby|vendor|rustc"
    r"|\.cargo|pkg/mod|go[\d./]*(?:x64/)?src/(?![\w-]+\.)\w+|usr/include|_pytest|pluggy)/"
    r"|/(?:node:|dart:|internal/[\w/]+\.js|testing/testing\.go|runtime/\w+\.go|reflect/value\.go"
    r"|package:(?:test|test_api|matcher|flutter_test|stack_trace)/)"
)

_PYTHON_FRAME = re.compile(r'[ |]*File "([^"]+)", line (\d{1,9})(?:, in (\S+))?')
_PYTEST_FRAME = re.compile(r"(?!E )((?:\w:)?[^\s:>][^:]*\.py):(\d{1,9}):(?: in (\S+)| [\w.]*)?\s*$")
_PYTEST_ERROR = re.compile(r"^E +(.*)", re.MULTILINE)
_UNINDENTED = re.compile(r"\n(?=\S)")

_JVM_LIBRARIES = (
    r"(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|groovy|org\.codehaus\.groovy|android|junit|io\.kotest"
    r"|org\.(?:junit|testng|opentest4j|hamcrest|assertj|mockito|easymock|spockframework|scalatest|gradle)"
    r"|org\.apache\.(?:maven\.surefire|tools\.ant)|com\.google\.common\.truth)\."
)
_JVM_SOURCE = re.compile(r"\((?:[\w$]+\.(?:java|kt|scala|groovy)[:)]|Native Method|Unknown Source)")
_JVM_FRAME = re.compile(
    rf"at (?:[\w.@-]{{1,80}}//?)?(?!{_JVM_LIBRARIES})([\w$.]{{1,300}})\.([^.(\n]{{1,200}})"
    r"\(([\w$]+\.\w+)?(?::(\d{1,9}))?"
)

_EXCEPTION = re.compile(
    r"(?:[\w$]+(?:\.|::|\\))*"
    r"((?:[A-Z][\w$]*)?(?:Error|Exception|Failure|Warning|Exit|Timeout|Interrupt)|Failed(?=:)|panic(?=:))"
    r"(?: \[\w+\])?(?: ?:\s*|$| (?=at \S+$))"
    r"|(?:[a-z_][\w$]*\.)+([A-Z][\w$]*)(?::\s+|:?$)"
)
_AFTER_MESSAGE = re.compile(
    r"\n *\t?(?:at |❯ |# |#\d|>? *\d+ ?\||Stack Trace:|stack:|note: |goroutine |\S+\.\w+[: ]\d)"
)
_CAPTURED = re.compile(r"\n(?:-+ Captured |Std(?:out|err):\n| *Standard (?:Output|Error) Messages:)")
_CRASH = re.compile(r"^(?:panic: |fatal error: |thread '.{0,300} panicked at )", re.MULTILINE)
_STACK_LINE = re.compile(r"^[ \t]*(?:at \S.{0,300}[\d)]|❯ .{0,300}\d|# \S+:\d+:in .*|#0 .*)$", re.MULTILINE)
_EXCEPTION_LINE = re.compile(r"^[ \t]*[\w$.:\\]{0,200}(?:Error|Exception|Failure)\b", re.MULTILINE)
_ALARM = re.compile(r"\b(?:FAIL(?:ED|URE)?|TFAIL|Failure|[Ee]rror:|ERROR|FATAL|Assertion|not ok)")
_ROOM_FOR_A_GAP = len("[… 999,999,999 lines left out …]\n")


class Frame(NamedTuple):
    """A place in the code."""

    file: str  # the JVM gives no folder, so there it is under that of its package
    line: int | None
    function: str  # empty if it is not given


def split_exception(message: str) -> tuple[str, str]:
    """The class that a message begins with, without its package, and the rest. The class may be empty."""
    found = _EXCEPTION.match(message, 0, _LONGEST_READ)
    return (found[1] or found[2], message[found.end() :]) if found else ("", message)


class Traceback:
    """A failure's details, up to any output that the runner captured."""

    def __init__(self, details: str) -> None:
        captured = _CAPTURED.search(details)
        self.text = details[: captured.start()] if captured else details
        self._is_pytest = "\nE   " in self.text or self.text.startswith("E   ")

    def own_frames(self, suite: str = "") -> Iterator[Frame]:
        """The frames that are not a library's or the runner's, from the one that raised the exception outwards."""
        if self._is_pytest:
            return self._python_frames(".py:", _PYTEST_FRAME)
        if '.py", line ' in self.text:
            return self._python_frames('", line ', _PYTHON_FRAME)
        if first := _JVM_SOURCE.search(self.text):
            return self._jvm_frames(self._line_at(first.start())[0], suite)
        return self._other_frames()

    def exception(self) -> str:
        """The class that the details begin with, which JUnit's messages leave out."""
        lines = self.text[:_LONGEST_READ].split("\n", 2)[:2]
        return next(filter(None, (split_exception(line)[0] for line in lines)), "")

    def lines_after(self, message: str) -> str:
        """The start of what goes on with a message, whose first line is given, up to the frames."""
        if self._is_pytest:
            start = self._pytest_error()
            lines = _PYTEST_ERROR.findall(self.text[start : start + _LONGEST_READ])
            is_repeated = bool(lines and message) and message[:80] in lines[0]  # "collection failure" is not
            return "\n".join(lines[is_repeated:])
        position = self.text.find(message[:80]) if message else -1
        if position < 0 and len(self.text) > _LONGEST_READ:
            return ""  # its start may be a banner that every test prints
        start = self._line_at(position)[1] if position >= 0 else 0
        rest = self.text[start : start + _LONGEST_READ]
        found = _AFTER_MESSAGE.search(rest)
        return rest[: found.start()] if found else rest

    def line_with(self, message: str) -> str:
        position = self.text.find(message[:80]) if message else -1
        return self.text[slice(*self._line_at(position))] if position >= 0 else ""

    def landmarks(self) -> list[int]:
        """The positions of the exception and of the frames nearest to it, the most telling first."""
        text = self.text
        if self._is_pytest:
            return [self._pytest_error(), len(text), 0]
        if (frame := text.rfind('.py", line ')) >= 0:
            raised = _UNINDENTED.search(text, frame)
            return [raised.end(), frame] if raised else [frame]
        if crash := _CRASH.search(text):
            return [crash.start()]
        if stack := _STACK_LINE.search(text):
            before = [found.start() for found in _EXCEPTION_LINE.finditer(text, 0, stack.start())]
            cause = text.rfind("Caused by: ")
            return [before[-1] if before else 0, stack.start(), *([cause] if cause >= 0 else [])]
        alarm = _EXCEPTION_LINE.search(text) or _ALARM.search(text)
        return [alarm.start() if alarm else 0, len(text)]

    def _line_at(self, position: int) -> tuple[int, int]:
        end = self.text.find("\n", position)
        return self.text.rfind("\n", 0, position) + 1, len(self.text) if end < 0 else end

    def _pytest_error(self) -> int:
        """Where the last block of lines marked `E` begins."""
        text = self.text
        start = text.rfind("\nE   ") + 1
        while start and text.startswith(("E ", "E\n"), before := text.rfind("\n", 0, start - 1) + 1):
            start = before
        return start

    def _python_frames(self, literal: str, pattern: re.Pattern[str]) -> Iterator[Frame]:
        """Python prints the innermost frame last."""
        start = len(self.text)
        for _ in range(_MOST_FRAMES):
            if (position := self.text.rfind(literal, 0, start)) < 0:
                return
            start = self.text.rfind("\n", 0, position) + 1
            if _is_library(self.text[max(start, position - _LONGEST_READ) : position]):
                continue
            found = pattern.match(self.text[start : start + _LONGEST_READ].partition("\n")[0])
            if found and not found[1].startswith("<"):
                yield Frame(found[1], int(found[2]), found[3] or "")

    def _jvm_frames(self, start: int, suite: str) -> Iterator[Frame]:
        """Those of the root cause come first. The project's classes are those under the suite's top package."""
        packages = suite.split(".")[:-1]
        is_domain = bool(packages) and len(packages[0]) <= 3  # org.example
        top = ".".join(packages[: 1 + is_domain])
        if top and f"{top}." not in self.text:
            top = ""  # the suite is a title
        cause = max(self.text.rfind("Caused by: "), start)
        for begin, end in ((cause, len(self.text)), (start, cause)):
            first = self.text.find(top, begin, end)
            frames = _JVM_FRAME.finditer(self.text, self._line_at(first)[0], end) if first >= 0 else ()
            for found in islice(frames, _MOST_FRAMES):
                owner, function, file, line = found.groups()
                if owner.startswith(top):
                    package, _, name = owner.rpartition(".")
                    path = f"{package.replace('.', '/')}/{file or name}".lstrip("/")
                    yield Frame(path, int(line) if line else None, function)

    def _other_frames(self) -> Iterator[Frame]:
        """JavaScript, Go, Rust, Ruby, PHP, .NET and the rest print the innermost first, one to a line."""
        count = 0
        for line in self.text.split("\n"):
            if "." not in line or "node_modules" in line or "/gems/" in line:
                continue
            if not (found := FILE_AND_LINE.search(line, 0, _LONGEST_READ)):
                continue
            backwards = _PATH_BACKWARDS.match(line[found.end() - 1 :: -1])
            assert backwards
            path = backwards[0][::-1].removeprefix("file://").removeprefix("[")
            if "://" not in path and not _is_library(path):
                named = _FUNCTION.match(line, 0, _LONGEST_READ)
                yield Frame(path, int(found[1]), (named[1] or named[2]) if named else "")
            if (count := count + 1) == _MOST_FRAMES:
                return


@lru_cache(maxsize=4096)
def _is_library(path: str) -> bool:
    return _LIBRARY.search("/" + path.rpartition('"')[2].replace("\\", "/").lower()) is not None


def essential_details(details: str, most: int) -> str:
    """The details in at most `most` characters: whole, or else the exception and the lines nearest to it."""
    if len(details) <= most:
        return details
    traceback = Traceback(details)
    lines = details.split("\n")
    marks = [details.count("\n", 0, position) for position in traceback.landmarks()]
    while len(marks) > 1 and most < 4 * _ROOM_FOR_A_GAP * len(marks):
        marks.pop()
    room = most - _ROOM_FOR_A_GAP * (len(marks) + 1)
    if room < 2 * _ROOM_FOR_A_GAP:
        return (lines[marks[0]][: max(most - 1, 0)] + "…")[: max(most, 0)]
    captured = traceback.text.count("\n") + 1
    longest = max(room // min(len(lines), 2 * len(marks)), 2 * _ROOM_FOR_A_GAP) - 1

    def remoteness(index: int) -> tuple[bool, int, int]:
        return index >= captured, *min((abs(index - mark), rank) for rank, mark in enumerate(marks))

    kept: dict[int, str] = {}
    for index in sorted(range(len(lines)), key=remoteness):
        line = _shortened(lines[index], min(longest, max(room - 1, 2 * _ROOM_FOR_A_GAP - 1)))
        if len(line) >= room:
            break
        kept[index] = line
        room -= len(line) + 1
    pieces: list[str] = []
    for is_kept, indexes in groupby(range(len(lines)), kept.__contains__):
        stretch = list(indexes)
        gap = f"[… {len(stretch):,} line{'s' * (len(stretch) > 1)} left out …]"
        pieces += map(kept.__getitem__, stretch) if is_kept else [gap]
    return "\n".join(pieces)


def _shortened(line: str, most: int) -> str:
    if len(line) <= most:
        return line
    length = most - len(f"[… {len(line):,} characters left out]")
    return f"{line[:length]}[… {len(line) - length:,} characters left out]"
