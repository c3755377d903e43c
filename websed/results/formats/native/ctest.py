"""CTest's log, and its XML report."""

from __future__ import annotations

import binascii
import re
import zlib
from collections import defaultdict

from websed.matching.chunks import cleaned
from websed.results.format import LONGEST_MATCHED, Element, ElementFormat, Found, LogFormat, Result, Stretch, on
from websed.results.model import Status, Test, Totals
from websed.results.parsing import last_word, number_repeats, seconds, telling_line

_PROJECT = r"Test project \S"
_START = r" *Start +(?P<number>[0-9]{1,9}): (?P<name>.+)"
# A repeated test has no place such as `3/6`.
_RESULT = (
    r" *(?:[0-9]+/[0-9]+ +)?(?:Test|MemCheck) +#(?P<number>[0-9]{1,9}): (?P<name>.+?) \.{2,}+ *"
    r"(?P<outcome>(?:Passed|[\w ]{0,40}\*\*\*).*)"
)
_OLD_RESULT = r" *(?P<number>[0-9]{1,9})/ *[0-9]+ Testing (?P<name>\S+?) *\.*+ *(?P<outcome>Passed|\*\*\*.*)$"
# A test's number and name, and its seconds if this is not its start.
_PASSES = Stretch(
    r" *+(?|Start ++([0-9]{1,9}): (\w\S*+)"
    r"|[0-9]++/[0-9]++ Test ++#([0-9]{1,9}): (\w\S*+) \.{4,}+ ++Passed ++([0-9]{1,9}\.[0-9]{1,9}) sec)",
    ("Start ", "Test #", "Test  ", " ...", "  Passed ", "Passed   "),
)
_SUMMARY = r"[0-9]+% tests passed(?:, (?P<failed>[0-9]{1,9}) tests? failed)? out of (?P<ran>[0-9]{1,9})"
_NO_TESTS = r"No tests were found!!!"

# Test.xml
_RESULTS: dict[str, Result] = {"passed": "passed", "failed": "failure"}
_MEASURE = "NamedMeasurement/Value"
_OUTPUT = "Measurement/Value"
_XML_START = "Testing/StartTestTime"
# Compressed output can be a thousand times its own size.
_LONGEST_OUTPUT = 1_000_000


class Ctest(LogFormat):
    """CTest's log. What its tests print, under -V or --output-on-failure, is their details."""

    title = "CTest"

    def reset(self) -> None:
        self._tests: dict[str, Test] = {}  # by number
        self._started: dict[str, str] = {}  # the names of those that have no result yet
        self._output: defaultdict[str, list[str]] = defaultdict(list)
        self._disabled: set[str] = set()
        self._unexplained: tuple[Test, list[str]] | None = None

    def close(self) -> None:
        self._explain()

    @on(_PROJECT, "Test project ")
    def _project(self, found: Found) -> None:
        self.begin()

    @on(r"Total Tests: [0-9]+$", "Total Tests: ")
    def _listing(self, found: Found) -> None:
        if self.is_running and not self._tests and not self._started:
            self.running().discard()

    @on(_NO_TESTS, "No tests were found")
    def _no_tests(self, found: Found) -> None:
        if self.is_running:
            self.running().end()

    @on(_START, "Start ")
    def _start(self, found: Found) -> None:
        if self.is_running:
            self._note_start(found["number"], found["name"])
            self.log.follow(self._take_verbose)

    def _note_start(self, number: str, name: str) -> None:
        self._started[number] = name
        if number in self._output:
            self.log.forget(self._output.pop(number))

    @on(_RESULT, "Test #", "Test  ", "MemCheck ")
    @on(_OLD_RESULT, " Testing ")
    def _result(self, found: Found) -> None:
        outcome, duration = found["outcome"], None
        if time := re.search(r" ([0-9]{1,9}\.[0-9]{1,9}) sec$", outcome):
            outcome, duration = outcome[: time.start()], seconds(time[1])
        if self._note_result(found["number"], found["name"], outcome, duration, self.log.number) != "failed":
            self.log.follow(self._take_verbose)
            self.log.expect(_PASSES, self._take_passes, self._take_verbose)

    def _take_passes(self, lines: range, *columns: list[str]) -> None:
        for line, number, name, time in zip(lines, *columns):
            if time:
                self._note_result(number, name, "Passed", float(time), line)
            else:
                self._note_start(number, name)

    def _note_result(self, number: str, name: str, outcome: str, duration: float | None, line: int) -> Status:
        run = self.running()
        self._started.pop(number, None)
        output = self._output.pop(number, [])
        test = self._tests.get(number)
        has_failed = test is not None and (test.status == "failed" or test.kind == "flaky")
        if test is None or test.name != name:
            test = self._tests[number] = run.add(Test(name, "passed", line, name=name))
            has_failed = False

        if duration is not None:
            test.duration = duration
        test.status = _status(outcome)
        test.kind = "flaky" if has_failed and test.status == "passed" else None
        if "(Disabled)" in outcome:
            self._disabled.add(number)
        if test.status == "failed":
            test.message = " ".join(outcome.replace("***", " ").split()).removesuffix(" Exception:")
            self._follow_failure(test, output)
        else:
            test.message = None
            self.log.forget(output)
        return test.status

    def _take_verbose(self, line: str) -> bool:
        """With -V, each line that a test prints has the test's number before it."""
        number, colon, text = line.partition(":")
        if colon and number in self._started:
            self.log.keep(self._output[number], text.removeprefix(" "))
            return True
        return not line or re.fullmatch(r"test [0-9]+", line) is not None

    def _follow_failure(self, test: Test, output: list[str]) -> None:
        self._unexplained = (test, output)
        inner_runs = 0  # a test may run CTest itself

        def take(line: str) -> bool:
            nonlocal inner_runs
            head = line[:LONGEST_MATCHED]
            if re.match(_PROJECT, head):
                inner_runs += 1
            elif inner_runs and re.match(f"{_SUMMARY}|{_NO_TESTS}", head):
                inner_runs -= 1
            elif not inner_runs and any(re.match(own, head) for own in (_START, _RESULT, _OLD_RESULT, _SUMMARY)):
                self._explain()
                return False
            elif line and self._take_verbose(line):
                return True
            self.log.keep(output, line)
            return True

        self.log.follow(take)

    def _explain(self) -> None:
        if self._unexplained is None:
            return
        (test, output), self._unexplained = self._unexplained, None
        preamble = ("Test command: ", "Working Directory: ", "Test timeout computed")
        lines = [line for line in output if not line.startswith(preamble)]
        test.details = "\n".join(lines)
        if test.message == "Failed":  # which says nothing
            test.message = last_word(lines) or test.message

    @on(_SUMMARY, "% tests passed")
    def _summary(self, found: Found) -> None:
        run = self.running()
        failed = int(found["failed"] or 0)
        # The total holds the tests that were skipped, but not those that are disabled.
        skipped = sum(test.status == "skipped" for test in run.tests)
        passed = int(found["ran"]) - failed - skipped + len(self._disabled)
        number_repeats(run.tests)
        run.end(Totals(max(passed, 0), failed, 0, skipped))

    # The list names them even where the start of the log is lost.
    @on(r"The following tests FAILED:$", "The following tests FAILED:")
    def _failures(self, found: Found) -> None:
        run = self.run or self.begin()

        def take(line: str) -> bool:
            listed = re.match(r"\s*([0-9]{1,9}) - (.+) \(([^()]+)\)[^()]*$", line[:LONGEST_MATCHED])
            if listed and listed[1] not in self._tests:
                self._tests[listed[1]] = run.add(Test(listed[2], "failed", self.log.number, message=listed[3]))
            return listed is not None

        self.log.follow(take)

    @on(r"Errors while running CTest$", "Errors while running CTest")
    def _errors(self, found: Found) -> None:
        if self.run:
            self.run.fail(self.problem("CTest says that the run failed."))


def _status(outcome: str) -> Status:
    if outcome.startswith("Passed"):
        return "passed"
    if outcome.startswith(("***Skipped", "***Not Run (Disabled)")):
        return "skipped"
    return "failed"


class CtestXml(ElementFormat):
    """The Test.xml that `ctest -T Test` writes for CDash."""

    title = "CTest XML"
    roots = ("Site",)
    texts = ("Test/Name", "Test/Path", "Test/FullName", _MEASURE, _OUTPUT, _XML_START)
    holders = ("Test",)

    def open(self, root: str) -> None:
        super().open(root)
        self._is_report = False  # Build.xml and Configure.xml have the same root
        self._decompressed = 0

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
            element.holder.texts[_OUTPUT] = self._decompress(element.text(_OUTPUT))
        elif path == _XML_START:
            self.findings.note_time(element.text(_XML_START))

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

    def _decompress(self, text: str) -> str:
        try:
            # CTest calls it gzip, and writes zlib. This reads both.
            output = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(binascii.a2b_base64(text), _LONGEST_OUTPUT)
        except (ValueError, zlib.error):
            return ""
        self._decompressed += len(output)
        self.budget.limits.check("held_bytes", self._decompressed, "the details of the tests are too long")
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
