"""The XML of xUnit.net: `<assembly>` in version 1, and `<assemblies>` since."""

from __future__ import annotations

from websed.results.model import Test, Totals
from websed.results.xml_format import Element, ElementFormat, Result
from websed.results.xml_values import count, qualified, seconds

_RESULTS: dict[str, Result] = {"Pass": "passed", "Fail": "failure", "Skip": "skipped", "NotRun": "skipped"}
_MESSAGE = "failure/message"
_DETAILS = (_MESSAGE, "failure/stack-trace", "test/output")
# Version 1 has an element more.
_REASONS = ("test/reason", "reason/message")


class XunitNet(ElementFormat):
    title = "xUnit.net"
    roots = ("assemblies", "assembly")
    texts = (*_DETAILS, *_REASONS)
    holders = ("test", "error", "class")

    def open(self, root: str) -> None:
        super().open(root)
        # Maven's descriptors and Windows' manifests have the root <assembly> too.
        self._is_report = root == "assemblies"

    def opened(self, element: Element) -> None:
        if element.tag == "test" and "result" in element.attributes:
            self._add_test(element)
        elif element.path == "errors/error":  # <error type="test-class-cleanup" name="Shop.CartTests">
            self.add(element, "error", element.get("name") or element.get("type"))
        elif element.path == "class/failure":  # version 1's fixture that failed
            self.add(element.parent, "error", element.parent.get("name"))
        elif element.tag == "assembly":
            self._start_assembly(element)

    def closed(self, element: Element) -> None:
        if element.test:
            _explain(element.test, element)

    def close(self) -> None:
        super().close()
        if not self._is_report and not self.run.tests:
            self.run.discard()

    def _start_assembly(self, assembly: Element) -> None:
        header = assembly.attributes
        if "total" in header:
            self._is_report = True
            own = [count(header, "passed"), count(header, "failed"), count(header, "errors"), count(header, "skipped")]
            self.stated = Totals(*map(sum, zip(self.stated, own)))
        elif "test-framework" in header:  # that is set when its tests start, and the totals when they have ended
            self.run.die(self.problem("The tests of an assembly did not finish.", assembly.get("name")))
        self.findings.note_time(assembly.get("start-rtf"))
        if "run-date" in header and "start-rtf" not in header:
            self.findings.note_time(f"{header['run-date']} {assembly.get('run-time')}")

    def _add_test(self, element: Element) -> None:
        suite = element.get("type")
        name = element.get("name").removeprefix(suite + ".") or element.get("method")
        test = self.add(element, _RESULTS.get(element.get("result"), "error"), qualified(suite, name) or None)
        test.suite, test.name = suite or None, name
        test.duration = seconds(element.get("time"))


def _explain(test: Test, element: Element) -> None:
    if test.status == "failed":
        test.details = element.text(*_DETAILS)
        # Version 2 writes the line ends of a message as `\r\n`, in four characters.
        test.message = element.text(_MESSAGE).replace("\\r\\n", "\n")
    elif test.status == "skipped":
        test.message = element.text(*_REASONS)
