"""The tracefiles of lcov, which Istanbul, llvm-cov, Bazel and others write too."""

from __future__ import annotations

from websed.results.coverage.base import CoverageReader

_UNFINISHED = "a file's lines have no end_of_record"


class Lcov(CoverageReader):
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
            raise self.broken(_UNFINISHED)

    def _start(self, name: str) -> None:
        if self._is_in_file:
            raise self.broken(_UNFINISHED)
        self._is_in_file, self._is_whole = True, False
        self.start_file(name)

    def _end(self, rest: str) -> None:
        """Where files with no last line feed were joined, the next one's first line follows at once."""
        self._is_in_file, self._is_whole = False, not rest
        self.end_file()
        if rest.startswith("SF:"):
            self._start(rest.removeprefix("SF:"))
