"""A format that is one XML file, which is read as it streams past."""

from __future__ import annotations

from typing import ClassVar

from websed.results.base import Format
from websed.results.model import Problem, Run
from websed.text.xml_stream import XmlStream


class XmlFormat(Format):
    # The names that its root element may have.
    roots: ClassVar[tuple[str, ...]] = ()
    # Whether a test is final once it is added. If so, a large file is never held whole.
    streams: ClassVar[bool] = True

    run: Run
    xml: XmlStream

    def open(self, root: str) -> None:
        self.run = self.findings.begin(
            self.name, 1, f"the root element <{root}>", f"The {self.title} file is cut short."
        )
        self.xml = XmlStream(self.start, self.end, self.budget.limits)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Is called once the file has proved whole."""
        self.run.end()

    def problem(self, message: str) -> Problem:
        return Problem(message, self.xml.line)
