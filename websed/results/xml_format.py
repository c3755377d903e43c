"""A format that is one XML file, which is read as it streams past."""

from __future__ import annotations

from typing import ClassVar, Literal

from websed.matching.xml import XmlStream
from websed.results.format import Format
from websed.results.model import Problem, Run, Test, Totals

Result = Literal["passed", "failure", "error", "skipped"]


class XmlFormat(Format):
    """Derive from `ElementFormat`, unless files are so large that each element's cost matters."""

    # The names that its root element may have.
    roots: ClassVar[tuple[str, ...]] = ()
    # Whether a test is final once it is added. If so, a large file is never held whole.
    streams: ClassVar[bool] = True

    run: Run
    xml: XmlStream

    def open(self, root: str) -> None:
        """Calls `begin_run`, and sets `xml`."""
        raise NotImplementedError

    def close(self) -> None:
        """Is called once the file has proved whole."""
        raise NotImplementedError

    def begin_run(self, root: str) -> None:
        cut_short = f"The {self.title} file is cut short."
        self.run = self.findings.begin(self.name, 1, f"the root element <{root}>", cut_short)

    def problem(self, message: str, evidence: str | None = None) -> Problem:
        return Problem(message, self.xml.line, evidence)


class Element:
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
        return f"{self.parent.tag}/{self.tag}"

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def text(self, *paths: str) -> str:
        """Those of these texts that it has, one below the other."""
        return "\n".join(filter(None, map(self.texts.get, paths)))


class ElementFormat(XmlFormat):
    """Is shown each element as it opens and as it closes. Only the open ones are held."""

    # The elements whose text is read, as "parent/tag".
    texts: ClassVar[tuple[str, ...]] = ()
    # The tags of the elements that keep the texts within them.
    holders: ClassVar[tuple[str, ...]] = ()
    # A test is added as soon as its result is known, so that it shows even if the file is cut before its details.
    streams = False

    def open(self, root: str) -> None:
        self.begin_run(root)
        self.xml = XmlStream(self._start, self._end, self.budget)
        self.stated = Totals()  # by the file's own summary
        self._element = Element("", {}, 1, 0)
        self._depth = 0
        self._reds = 0

    def opened(self, element: Element) -> None:
        raise NotImplementedError

    def closed(self, element: Element) -> None:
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
        element.test = self.run.add(Test(test, "passed", element.line))
        self.set_result(element.test, result)
        return element.test

    def set_result(self, test: Test, result: Result) -> None:
        if result == "passed" or result == "skipped":
            test.status, test.kind = result, None
        else:
            test.status, test.kind = "failed", result
            self._reds += 1

    def holds_failure(self, element: Element) -> bool:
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
