"""Cobertura's XML, which coverage.py, gcovr, Istanbul and Coverlet write too."""

from __future__ import annotations

from websed.limits import Budget
from websed.results.coverage.base import XmlCoverageReader

_BYTES_OF_A_HELD_LINE = 160


class Cobertura(XmlCoverageReader):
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
                self.check_size(len(self._method_lines) * _BYTES_OF_A_HELD_LINE)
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
