"""`cargo nextest run`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from textwrap import dedent

from websed.results.format import Found, LogFormat, Stretch, match, on
from websed.results.formats.native.cargo import panic_message
from websed.results.model import Status, Test, Totals

# Nextest ends its first word at this column, and indents whatever a test prints beyond it.
_WORD_WIDTH = 12
_START = r"(?P<word> *Starting) [0-9]+ tests? across [0-9]+ binar"
#   TRY 2 FAIL [   0.003s] (2/3) shop::api cart::adds
_STATUS = (
    r"(?P<word> *[A-Z0-9][A-Z0-9 /+-]{1,24}) \[ *(?:(?P<seconds>[0-9]{1,9}\.[0-9]{1,9})s|>[ 0-9.]+s)?\] +"
    r"(?:\[[ 0-9/]+\] )?(?:\([ 0-9/─-]+\) +)?(?P<binary>\S+) +(?P<name>\S.*)"
)
_PLAIN_PASSES = Stretch(r" {8}PASS \[ *+([0-9]{1,9}\.[0-9]{1,9})s\] (?:\([ 0-9/]++\) )?(\w\S*+) (\S++)")
#      Summary [   0.021s] 2/3 tests run: 1 passed (1 flaky), 1 failed, 0 skipped
_SUMMARY = (
    r"(?P<word> *Summary) \[ *[0-9.]+s\] (?P<ran>[0-9]+)(?:/(?P<planned>[0-9]+))? "
    r"(?:(?P<tests>tests? run)|stress run iterations?): (?P<counts>.*)"
)
_CANCELLED = r"(?P<word> *Cancell?ing) due to (?P<cause>signal|interrupt|global timeout)"
_OUTPUT_HEADING = (
    r"(?i)  (?:stdout|stderr|output|execfail) [-─]{3}$|[-─]{2,4} (?:TRY [0-9]+ )?(?:stdout|stderr|output)\b"
)
_ERROR = r"error: (?:test run failed|no tests to run|setup script failed)"

_PASSES = {"PASS", "LEAK", "FLAKY", "TMPASS", "TIMEOUT-PASS", "SLOW+TMPASS"}
_NO_RESULTS = {"START", "SLOW", "TERMINATING", "TRMNTG", "RETRY", "DELAY", "SETUP", "RUNNING"}
_CAUSES = {
    "TIMEOUT": "It ran out of time.",
    "TMT": "It ran out of time.",
    "LEAK-FAIL": "It left a process running.",
    "LKFAIL": "It left a process running.",
    "XFAIL": "It could not be started.",
}


class Nextest(LogFormat):
    title = "nextest"

    def reset(self) -> None:
        self._tests: dict[str, Test] = {}
        self._output: defaultdict[str, list[str]] = defaultdict(list)
        self._width = _WORD_WIDTH
        self._has_started = False  # a run is announced first, and started on the next line
        self._latest = ""  # the test of the last status line
        self._is_in_output = False
        self._is_in_libtest = False  # between its "running 1 test" and its summary

    @on(r" *Nextest run ID \S+ with nextest profile", "Nextest run ID")
    def _announce(self, found: Found) -> None:
        self._restart()

    @on(_START, " across ")
    def _start(self, found: Found) -> None:
        if not self.is_running or self._has_started:
            self._restart()
        self._has_started = True
        self._width = max(len(found["word"]), _WORD_WIDTH)
        self.log.follow(self._read)

    # The start of the log is missing.
    @on(_SUMMARY, " Summary [")
    @on(rf"(?=.{{{_WORD_WIDTH}}} \[ *[0-9]+\.[0-9]{{3}}s){_STATUS}", " FAIL [ ")
    def _midway(self, found: Found) -> None:
        if not self.is_running:
            self._restart()
        self._has_started = True
        self._read(self.log.text)
        self.log.follow(self._read)

    @on(_ERROR, "test run failed", "no tests to run", "setup script failed")
    @on(r"error: command `.* --no-run --message-format json", "--no-run --message-format")
    def _error(self, found: Found) -> None:
        if self.run:
            self.run.fail(self.problem("Nextest says that the run failed."))

    def close(self) -> None:
        self._keep_output()

    def _restart(self) -> None:
        self._keep_output()
        self.begin()

    def _keep_output(self) -> None:
        for name, test in self._tests.items():
            if test.status == "failed":
                output = self._output[name]
                test.details = dedent("\n".join(output))
                test.message = test.message or _message(output)

    def _own(self, pattern: str, text: str) -> Found | None:
        found = match(pattern, text)
        if found and len(found["word"]) > self._width and text.startswith(" "):
            return None
        return found

    def _read(self, text: str) -> bool:
        """Each line of the run, and of the failures that are repeated below its summary."""
        if status := self._own(_STATUS, text):
            self._status(status)
            self.log.expect(_PLAIN_PASSES, self._take_passes, self._read)
        elif self.is_running and (summary := self._own(_SUMMARY, text)):
            self._summary(summary)
        elif self._own(_START, text) or re.match(_ERROR, text):
            return False
        elif cancelled := self._own(_CANCELLED, text):
            if self.run:
                self.run.die(self.problem(f"The run was cancelled: {cancelled['cause']}."))
        elif re.match(_OUTPUT_HEADING, text):
            self._begin_output()
        elif not self.is_running and text and not self._is_final_output(text):
            return False
        elif re.match(r"[-─]{12}$| +Cancell?ing due to ", text):
            self._is_in_output = False
        elif self._is_in_output and not self._has_passed(self._latest):
            self.log.keep(self._output[self._latest], text)
        return True

    def _has_passed(self, name: str) -> bool:
        return name in self._tests and self._tests[name].status == "passed"

    def _begin_output(self) -> None:
        """It replaces that of an earlier try."""
        if not self._is_in_output:
            self.log.forget(self._output.pop(self._latest, []))
        self._is_in_output = True

    def _is_final_output(self, text: str) -> bool:
        """Older versions do not indent it. After a failure it goes on up to nextest's last line, which is an error."""
        if not self._is_in_output:
            return False
        was_in_libtest = self._is_in_libtest
        self._is_in_libtest = text == "running 1 test" or (was_in_libtest and not text.startswith("test result: "))
        has_failed = bool(self.run and self.run.failure)
        return has_failed or was_in_libtest or self._is_in_libtest or text.startswith("    ")

    def _status(self, found: Found) -> None:
        words = found["word"].split()
        is_retry = words[0] in ("TRY", "FLAKY")
        word = next((each for each in words if each != "TRY" and not each[0].isdigit()), "")
        self._note(word, self.log.number, found["seconds"], found["binary"], found["name"], is_retry)

    def _take_passes(self, lines: range, *columns: list[str]) -> None:
        for line, time, binary, name in zip(lines, *columns):
            self._note("PASS", line, time, binary, name)

    def _note(self, word: str, line: int, time: str | None, binary: str, own_name: str, is_retry: bool = False) -> None:
        name = f"{binary} {own_name}"
        self._is_in_output = False
        self._latest = name
        if word == "START":  # with --no-capture, what the test prints comes next
            self._begin_output()
        if word in _NO_RESULTS or not self.run:
            return
        status = _status_of(word)
        if name not in self._tests:
            self._tests[name] = self.run.add(Test(name, status, line, binary, own_name))
        test = self._tests[name]
        if status == "failed" or is_retry:
            test.status = status
            test.kind = "flaky" if status == "passed" else None
            test.message = _cause(word) if status == "failed" else None
        if test.status == "passed" and name in self._output:
            self.log.forget(self._output.pop(name))
        if time:
            test.duration = float(time)

    def _summary(self, found: Found) -> None:
        counts: Counter[str] = Counter()
        # What stands in brackets is a part of the count before it.
        for count, word in re.findall(
            r"(?:^|, )([0-9]{1,9}) ([a-z ]*[a-z])", re.sub(r" \([^()]*\)", "", found["counts"])
        ):
            counts[word] += int(count)
        passed, skipped = counts.pop("passed", 0), counts.pop("skipped", 0)
        failed = counts.total()  # failed, exec failed, and timed out
        run = self.running()
        run.end(Totals(passed, failed, skipped=skipped) if found["tests"] else None)
        self._is_in_output = False
        if failed:
            run.fail(self.problem("Nextest says that the run failed."))
        elif found["planned"] not in (None, found["ran"]):
            run.die(self.problem(f"Nextest ran only {found['ran']} of its {found['planned']} tests."))


def _status_of(word: str) -> Status:
    if word == "SKIP":
        return "skipped"
    return "passed" if word in _PASSES else "failed"


def _cause(word: str) -> str | None:
    """For a plain failure, the test's output says more."""
    if word in ("FAIL", "FL+LK"):
        return None
    return _CAUSES.get(word, f"It ended with {word}.")


def _message(output: list[str]) -> str:
    """Without what the test harness prints around each test."""
    own = [
        text for text in output if not re.match(r" *(?:running 1 test$|test .* \.\.\. |test result: |failures:$)", text)
    ]
    return panic_message(own) or "It failed, and its output is not shown."
