"""Reads line coverage from the reports of Cobertura, JaCoCo and lcov, and of the tools that write theirs.

Every document of results is first shown to `coverage_format`, so the XML parser is loaded only where it is used.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Iterator
from typing import ClassVar

from websed.errors import Miss, quoted
from websed.limits import Budget
from websed.records.batch import check_held

# The format is told from this much of a document's start.
HEAD_BYTES = 65536

_BYTES_OF_A_LINE = 8
_BYTES_OF_A_METHOD_LINE = 160

# A group is a module of a larger build. Two of them may each have a file of the same name.
_JACOCO_FOLDERS = ("group", "package")

_LCOV_UNFINISHED = "a file's lines have no end_of_record"


def coverage_format(head: str) -> str | None:
    """The name in `READERS` of the format of a document that starts so, or None if it is not coverage."""
    if re.match(r"(?:\s++|#.*+)*+(?:TN|SF):", head):
        return "lcov"
    if not head.lstrip().startswith("<"):
        return None
    from websed.matching.xml import root_of

    root = root_of(head)
    # Clover's root is <coverage> too, and many tools call theirs <report>.
    if root == "coverage" and re.search(r"\sline-rate\s*=|<packages[\s/>]", head):
        return "cobertura"
    if root == "report" and re.search(r"//JACOCO//|<sessioninfo\s|<sourcefile\s|<counter\s+type=", head):
        return "jacoco"
    return None


class CoverageReader:
    """Reads one report. `feed` it whole lines and `close` it: either raises Miss if the report is not whole."""

    # How the format is called in a sentence.
    title: ClassVar[str]

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        # The numbers of each file's lines, and of those that ran, as often as the report lists them.
        self._files: dict[str, tuple[array[int], array[int]]] = {}
        self._file: tuple[array[int], array[int]] | None = None
        self._size = 0

    def feed(self, data: bytes) -> None:
        """Reads some lines, and checks the limits on what is held."""
        self.read(data)
        check_held(len(self._files), self._budget.limits)
        self.check_size()

    def read(self, data: bytes) -> None:
        """Parses some lines, calling `start_file`, `add_line` and `end_file`."""
        raise NotImplementedError

    def close(self) -> None:
        """Checks that the report has ended as it should."""
        raise NotImplementedError

    def files(self) -> Iterator[tuple[str, int, int]]:
        """Each source file's name, the number of its lines that ran, and the number that could."""
        for name, (lines, covered) in self._files.items():
            yield name, len(set(covered)), len(set(lines))

    def start_file(self, name: str) -> None:
        """Makes this the file that lines belong to. A report may come back to one."""
        if name not in self._files:
            self._files[name] = array("I"), array("I")
            self._size += len(name)
            self.check_size()
        self._file = self._files[name]

    def end_file(self) -> None:
        self._file = None

    def add_line(self, number: str, hits: str) -> None:
        """Notes a line of the current file, and whether it ran."""
        if self._file is None:
            raise self.broken("a line belongs to no file")
        lines, covered = self._file
        try:
            lines.append(int(number))
            if float(hits) > 0:
                covered.append(lines[-1])
        except (ValueError, OverflowError):
            raise self.broken(f"a line has the number {quoted(number)} and the count {quoted(hits)}") from None
        self._size += _BYTES_OF_A_LINE

    def broken(self, problem: str) -> Miss:
        """The error to raise for a report that is not whole."""
        return Miss(f"it is broken or cut short as {self.title}: {problem}", "check that it was written whole")

    def check_size(self, also_held: int = 0) -> None:
        """Raises an error if the lines, with `also_held` bytes more, pass the limit on what is held."""
        self._budget.limits.check("held_bytes", self._size + also_held, "the coverage report is too large")


class XmlCoverageReader(CoverageReader):
    """A reader of XML, which is shown each element's `start` and `end`."""

    def __init__(self, budget: Budget) -> None:
        from websed.matching.xml import XmlStream

        super().__init__(budget)
        self.xml = XmlStream(self.start, self.end, budget)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def read(self, data: bytes) -> None:
        self._parse(self.xml.feed, data)

    def close(self) -> None:
        self._parse(self.xml.close)

    def _parse(self, step: Callable[..., None], *data: bytes) -> None:
        from websed.matching.xml import BadXml

        try:
            step(*data)
        except BadXml as error:
            raise self.broken(error.cause) from None


class Cobertura(XmlCoverageReader):
    """Cobertura's XML, which coverage.py, gcovr, Istanbul and Coverlet write too."""

    title = "Cobertura XML"

    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self._is_in_method = False
        self._has_own_lines = False
        # Istanbul lists here the line that declares a method. So these count only for a class that lists none itself.
        self._method_lines: list[tuple[str, str]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "line":
            line = attributes.get("number", ""), attributes.get("hits", "")
            if self._is_in_method:
                self._method_lines.append(line)
                self.check_size(len(self._method_lines) * _BYTES_OF_A_METHOD_LINE)
            else:
                self._has_own_lines = True
                self.add_line(*line)
        elif tag == "method":
            self._is_in_method = True
        elif tag == "class":
            self._has_own_lines = False
            self.start_file(attributes.get("filename") or attributes.get("name", ""))

    def end(self, tag: str) -> None:
        if tag == "method":
            self._is_in_method = False
        elif tag == "class":
            if not self._has_own_lines:
                for line in self._method_lines:
                    self.add_line(*line)
            self._method_lines = []
            self.end_file()


class Jacoco(XmlCoverageReader):
    """JaCoCo's XML, which Kover writes too."""

    title = "JaCoCo XML"

    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self._folders: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "line":  # `ci` counts the instructions that ran; old versions leave out a zero
            self.add_line(attributes.get("nr", ""), attributes.get("ci", "0"))
        elif tag == "sourcefile":
            parts = [*self._folders, attributes.get("name", "")]
            self.start_file("/".join(filter(None, parts)))
        elif tag in _JACOCO_FOLDERS:
            self._folders.append(attributes.get("name", ""))
            self.xml.check_depth(len(self._folders), "groups")

    def end(self, tag: str) -> None:
        if tag == "sourcefile":
            self.end_file()
        elif tag in _JACOCO_FOLDERS:
            self._folders.pop()


class Lcov(CoverageReader):
    """The tracefiles of lcov, which Istanbul, llvm-cov, Bazel and others write too."""

    title = "lcov"
    _is_in_file = False
    _is_whole = True

    def read(self, data: bytes) -> None:
        for line in data.decode(errors="replace").split("\n"):
            tag, _, value = line.strip().partition(":")
            if tag == "DA":  # DA:12,3 may have a checksum after it
                number, _, rest = value.partition(",")
                self.add_line(number, rest.partition(",")[0])
            elif tag == "SF":
                self._start(value)
            elif tag.startswith("end_of_record"):
                self._end(line.strip().removeprefix("end_of_record"))
            elif tag and not tag.startswith("#"):
                self._is_whole = False

    def close(self) -> None:
        if not self._is_whole:
            raise self.broken(_LCOV_UNFINISHED)

    def _start(self, name: str) -> None:
        if self._is_in_file:
            raise self.broken(_LCOV_UNFINISHED)
        self._is_in_file, self._is_whole = True, False
        self.start_file(name)

    def _end(self, rest: str) -> None:
        """Ends a file. Where reports with no last line feed were joined, `rest` is the next one's first line."""
        self._is_in_file, self._is_whole = False, not rest
        self.end_file()
        if rest.startswith("SF:"):
            self._start(rest.removeprefix("SF:"))


class CoverageTotal:
    """Reads a coverage report that lies among test results, for its total alone. It raises no Miss."""

    def __init__(self, reader: CoverageReader) -> None:
        self.total = 0, 0  # the lines that ran, and all
        self.is_whole = False  # both are known once it is closed
        self._reader = reader
        self._has_failed = False

    def feed(self, data: bytes) -> None:
        try:
            if not self._has_failed:
                self._reader.feed(data)
        except Miss:
            self._has_failed = True

    def close(self) -> None:
        if self._has_failed:
            return
        try:
            self._reader.close()
        except Miss:
            return
        self.is_whole = True
        files = list(self._reader.files())
        self.total = sum(covered for _, covered, _ in files), sum(lines for _, _, lines in files)


READERS: dict[str, type[CoverageReader]] = {"cobertura": Cobertura, "jacoco": Jacoco, "lcov": Lcov}
