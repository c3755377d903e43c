"""Cobertura's XML, which coverage.py, gcovr, Istanbul and Coverlet write too."""

from __future__ import annotations

from websed.results.coverage.base import XmlCoverageReader


class Cobertura(XmlCoverageReader):
    title = "Cobertura XML"

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "line":  # it may be listed in its class, and again in its method
            self.add_line(attributes.get("number", ""), attributes.get("hits", ""))
        elif tag == "class":
            self.start_file(attributes.get("filename") or attributes.get("name", ""))

    def end(self, tag: str) -> None:
        if tag == "class":
            self.end_file()
