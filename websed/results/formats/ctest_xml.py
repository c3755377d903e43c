"""The Test.xml that `ctest -T Test` writes for CDash."""

from __future__ import annotations

import binascii
import zlib

from websed.results.formats.telling_line import telling_line
from websed.results.model import Test
from websed.results.xml_format import Element, ElementFormat, Result
from websed.results.xml_values import seconds
from websed.text.clean import cleaned

_RESULTS: dict[str, Result] = {"passed": "passed", "failed": "failure"}
_MEASURE = "NamedMeasurement/Value"
_OUTPUT = "Measurement/Value"
_START = "Testing/StartTestTime"
# Packed output can be a thousand times its own size.
_LONGEST_OUTPUT = 1_000_000


class CtestXml(ElementFormat):
    title = "CTest XML"
    roots = ("Site",)
    texts = ("Test/Name", "Test/Path", "Test/FullName", _MEASURE, _OUTPUT, _START)
    holders = ("Test",)

    def open(self, root: str) -> None:
        super().open(root)
        self._is_report = False  # Build.xml and Configure.xml have the same root
        self._unpacked = 0

    def opened(self, element: Element) -> None:
        if element.tag == "Testing":
            self._is_report = True

    def closed(self, element: Element) -> None:
        path = element.path
        if path == "Testing/Test":
            self._add_test(element)
        elif path == _MEASURE:
            element.holder.texts[element.parent.get("name")] = element.text(_MEASURE)
        elif path == _OUTPUT and element.get("compression") and element.holder.get("Status") != "passed":
            element.holder.texts[_OUTPUT] = self._unpack(element.text(_OUTPUT))
        elif path == _START:
            self.findings.note_time(element.text(_START))

    def close(self) -> None:
        super().close()
        if not self._is_report:
            self.run.discard()

    def _add_test(self, element: Element) -> None:
        full_name = element.text("Test/FullName").removeprefix("./") or element.text("Test/Name")
        test = self.add(element, _result(element), full_name or None)
        test.suite = element.text("Test/Path").removeprefix("./") or None
        test.name = element.text("Test/Name")
        test.duration = seconds(element.text("Execution Time"))
        if test.status != "passed":
            _explain(test, element)

    def _unpack(self, text: str) -> str:
        try:
            # CTest calls it gzip, and writes zlib. This reads both.
            output = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(binascii.a2b_base64(text), _LONGEST_OUTPUT)
        except (ValueError, zlib.error):
            return ""
        self._unpacked += len(output)
        self.budget.limits.check("held_bytes", self._unpacked, "the details of the tests are too long")
        return cleaned(output).decode(errors="replace")


def _result(element: Element) -> Result:
    if element.get("Status") in _RESULTS:
        return _RESULTS[element.get("Status")]
    # CTest fails a test that did not run, unless it was meant not to.
    if element.text("Completion Status", _OUTPUT).startswith(("Disabled", "SKIP_")):
        return "skipped"
    return "error"


def _explain(test: Test, element: Element) -> None:
    test.details = element.text(_OUTPUT)
    ending = element.text("Exit Code")  # a word, such as "Timeout" or "SEGFAULT"
    if ending == "Failed":
        ending = telling_line(test.details.splitlines()) or f"Failed with exit code {element.text('Exit Value') or '?'}"
    if element.get("Status") == "failed":
        test.message = element.text("Fail Reason") or ending
    else:
        test.message = element.text("Completion Status")
