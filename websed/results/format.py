"""The base classes of the formats: `Format` for all, and those for a report file of XML or JSON.

A console log's base is in `log_format.py`. A format's file may hold both kinds, so nothing here loads a parser until a
report is read.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from websed.limits import Budget
from websed.results.model import Findings, Problem, Run, Test, Totals

if TYPE_CHECKING:
    from websed.matching.xml import XmlStream


Result = Literal["passed", "failure", "error", "skipped"]


class Format:
    """Reads one document. Derive from `LogFormat`, `XmlFormat` or `JsonFormat`."""

    # How the tool is called in a sentence.
    title: ClassVar[str]
    # Whether a pass with no name may stand for a whole package or task.
    counts_groups: ClassVar[bool] = False

    def __init__(self, name: str, findings: Findings, budget: Budget) -> None:
        self.name = name
        self.findings = findings
        self.budget = budget


class XmlFormat(Format):
    """A format that is one XML file, which is read as it streams past.

    Derive from `ElementFormat`, unless files are so large that each element's cost matters.
    """

    # The names that its root element may have.
    roots: ClassVar[tuple[str, ...]] = ()
    # Whether a test is final once it is added. If so, a large file is never held whole.
    streams: ClassVar[bool] = True

    run: Run
    xml: XmlStream

    def open(self, root: str) -> None:
        """Prepares to read a file with this root element. It must call `begin_run`, and set `xml`."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends the run. It is called only once the file has proved whole."""
        raise NotImplementedError

    def begin_run(self, root: str) -> None:
        """Starts the file's one run."""
        cut_short = f"The {self.title} file is cut short."
        self.run = self.findings.begin(self.name, 1, f"the root element <{root}>", cut_short)

    def problem(self, message: str, evidence: str | None = None) -> Problem:
        """A problem at the line that is being parsed."""
        return Problem(message, self.xml.line, evidence)


class ElementFormat(XmlFormat):
    """An XML format that is shown each element as it opens and as it closes. Only the open ones are held."""

    # The elements whose text is read, as "parent/tag".
    texts: ClassVar[tuple[str, ...]] = ()
    # The tags of the elements that keep the texts within them.
    holders: ClassVar[tuple[str, ...]] = ()
    # A test is added as soon as its result is known, so that it shows even if the file is cut before its details.
    streams = False

    def open(self, root: str) -> None:
        from websed.matching.xml import XmlStream

        self.begin_run(root)
        self.xml = XmlStream(self._start, self._end, self.budget)
        self.stated = Totals()  # by the file's own summary
        self._element = Element("", {}, 1, 0)
        self._depth = 0
        self._reds = 0

    def opened(self, element: Element) -> None:
        """Reads an element's start, when its attributes are known."""
        raise NotImplementedError

    def closed(self, element: Element) -> None:
        """Reads an element's end, when its texts are known."""
        raise NotImplementedError

    def close(self) -> None:
        # Summaries also count attempts, or a test beside its rows. So one matters only for what no test shows.
        if not self.run.tests:
            self.run.end(self.stated)
        elif any(test.status == "failed" for test in self.run.tests):
            self.run.end()
        else:
            self.run.end(self.stated._replace(passed=0, skipped=0))

    def add(self, element: Element, result: Result, test: str | None) -> Test:
        """Adds the test that an element stands for, and keeps it as `element.test`."""
        element.test = self.run.add(Test(test, "passed", element.line))
        self.set_result(element.test, result)
        return element.test

    def set_result(self, test: Test, result: Result) -> None:
        """Sets a test's status and kind."""
        if result == "passed" or result == "skipped":
            test.status, test.kind = result, None
        else:
            test.status, test.kind = "failed", result
            self._reds += 1

    def holds_failure(self, element: Element) -> bool:
        """Whether a test has failed since the element began."""
        return self._reds > element.reds_before

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self.xml.check_depth(self._depth)
        parent = self._element
        element = self._element = Element(tag, attributes, self.xml.line, self._reds)
        element.parent = parent
        element.holder = parent if parent.tag in self.holders else parent.holder
        if element.path in self.texts:
            self.xml.collect_text()
        self.opened(element)

    def _end(self, tag: str) -> None:
        element = self._element
        path = element.path
        if path in self.texts:
            element.texts[path] = self.xml.take_text().strip()
            element.holder.texts.setdefault(path, element.texts[path])
        self.closed(element)
        self._element = element.parent
        self._depth -= 1


class Element:
    """An open element of XML, with the texts that its format has asked for."""

    __slots__ = ("attributes", "holder", "line", "parent", "reds_before", "tag", "test", "texts")

    def __init__(self, tag: str, attributes: dict[str, str], line: int, reds_before: int) -> None:
        self.tag = tag
        self.attributes = attributes
        self.line = line
        self.reds_before = reds_before  # the tests that had failed when it began
        # Above the root stands an element with no tag, which is its own parent and holder.
        self.parent = self
        self.holder = self  # the nearest element around it that is one of the format's `holders`
        self.texts: dict[str, str] = {}  # by path: its own text, or the first of each that it holds
        self.test: Test | None = None

    @property
    def path(self) -> str:
        """Its parent's tag and its own, as in `failure/message`."""
        return f"{self.parent.tag}/{self.tag}"

    def get(self, attribute: str) -> str:
        """An attribute's value, or an empty text."""
        return self.attributes.get(attribute, "")

    def text(self, *paths: str) -> str:
        """The texts that it has at these paths, one below the other."""
        return "\n".join(filter(None, map(self.texts.get, paths)))


class JsonFormat(Format):
    """A format that is one JSON object or list, which is parsed whole."""

    # A regex that the start of such a file holds, and that of no other.
    signature: ClassVar[str]
    # Its first character: "[" if the report is a list.
    opener: ClassVar[str] = "{"
    # If set, the document may be several reports with this between them. Each is read, and freed, in turn.
    separator: ClassVar[bytes | None] = None
    # Of the report that is being read, if it is one of several.
    file_name = ""

    @classmethod
    def evidence_in(cls, head: str) -> str | None:
        """The words that show a document with this start to be of this format."""
        found = re.search(cls.signature, head) if head.startswith(cls.opener) else None
        return " ".join(found[0].split()) if found else None

    def read(self, report: Any, run: Run) -> None:
        """Adds the tests, numbered from 1 as their lines, and ends the run.

        Where the report is not of the shape that is expected, any lookup or type error means that it is broken.
        """
        raise NotImplementedError

    def close(self, run: Run) -> None:
        """Finishes after the last report. A format with a `separator` ends its run here."""
