"""What the readers of coverage share."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import ClassVar

from websed.errors import Miss, quoted
from websed.limits import Budget
from websed.records.batch import check_held
from websed.text.xml_stream import BadXml, XmlStream

_BYTES_OF_A_LINE = 8


class CoverageReader:
    """`feed` it whole lines and `close` it. Either raises Miss if the report is not whole."""

    # How the format is called in a sentence.
    title: ClassVar[str]

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        # The numbers of each file's lines, and of those that ran, as often as the report lists them.
        self._files: dict[str, tuple[array[int], array[int]]] = {}
        self._file: tuple[array[int], array[int]] | None = None
        self._size = 0

    def feed(self, data: bytes) -> None:
        self.read(data)
        check_held(len(self._files), self._budget.limits)
        self.check_size()

    def read(self, data: bytes) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def files(self) -> Iterator[tuple[str, int, int]]:
        """Each one's name, the number of its lines that ran, and the number that could."""
        for name, (lines, covered) in self._files.items():
            yield name, len(set(covered)), len(set(lines))

    def start_file(self, name: str) -> None:
        if name not in self._files:
            self._files[name] = array("I"), array("I")
            self._size += len(name)
            self.check_size()
        self._file = self._files[name]

    def end_file(self) -> None:
        self._file = None

    def add_line(self, number: str, hits: str) -> None:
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
        return Miss(f"it is broken or cut short as {self.title}: {problem}", "check that it was written whole")

    def check_size(self, also_held: int = 0) -> None:
        self._budget.limits.check("held_bytes", self._size + also_held, "the coverage report is too large")


class XmlCoverageReader(CoverageReader):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.xml = XmlStream(self.start, self.end, budget)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def read(self, data: bytes) -> None:
        try:
            self.xml.feed(data)
        except BadXml as error:
            raise self.broken(error.cause) from None

    def close(self) -> None:
        try:
            self.xml.close()
        except BadXml as error:
            raise self.broken(error.cause) from None
