"""JaCoCo's XML, which Kover writes too."""

from __future__ import annotations

from websed.limits import Budget
from websed.results.coverage.base import XmlCoverageReader

# A group is a module of a larger build. Two of them may each have a file of the same name.
_FOLDERS = ("group", "package")


class Jacoco(XmlCoverageReader):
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
        elif tag in _FOLDERS:
            self._folders.append(attributes.get("name", ""))
            self.xml.check_depth(len(self._folders), "groups")

    def end(self, tag: str) -> None:
        if tag == "sourcefile":
            self.end_file()
        elif tag in _FOLDERS:
            self._folders.pop()
