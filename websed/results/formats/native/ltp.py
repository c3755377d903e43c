"""The Linux Test Project: what ltp-pan prints, its table of results, and a test program that is run by itself."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from websed.results.format import Found, LogFormat, on
from websed.results.model import Test, ToolRun, Totals
from websed.results.parsing import number_repeats

_TBROK = 2  # bits of a program's exit status
_TWARN = 4
_TCONF = 32
_WORD = r"(?P<word>TPASS|TFAIL|TBROK|TCONF|TWARN|TINFO)"
_LITERALS = ("TPASS", "TFAIL", "TBROK", "TCONF", "TWARN", "TINFO")
_KERNEL_CRASH = r"Kernel panic - |(?:Internal error: )?Oops|(?:watchdog: )?BUG: |kernel BUG at "
_LIBRARY = ("tst_", "safe_")  # files that report for the program


class Ltp(LogFormat):
    title = "LTP"

    _pan: ToolRun | None = None  # the latest run of ltp-pan, which its table may repeat

    def reset(self) -> None:
        self._tag: str | None = None  # of the program that ltp-pan is running
        self._output: list[str] = []
        self._is_last = False
        self._program: str | None = None  # that runs by itself
        self._counts: dict[str, int] = {}
        self._passed_checks = 0  # of those that its summary will count

    # Under ltp-pan, each program is one test.

    @on(r"<<<test_start>>>$", "<<<test_start>>>")
    def _test_start(self, found: Found) -> None:
        if not self.is_running or self.run is not self._pan:
            self._pan = self.begin()
        elif self._tag is not None:
            self.running().die(self.problem(f"The log has no result for {self._tag}."))
        self._tag = ""
        self._output = []
        self.log.follow(self._take_output)

    def _take_output(self, line: str) -> bool:
        if line.endswith(("<<<execution_status>>>", "<<<test_start>>>")) or re.match(_KERNEL_CRASH, line):
            return False
        if not self._tag and (tag := re.match(r"tag=(\S+) stime=([0-9]{1,10})$", line)):
            self._tag = tag[1]
            self.findings.note_time(datetime.fromtimestamp(int(tag[2]), UTC).isoformat())
        elif line == "<<<test_output>>>":
            self.log.forget(self._output)
        elif line == "incrementing stop":  # as it starts the last program
            self._is_last = True
        else:
            self.log.keep(self._output, line)
        return True

    @on(
        r"duration=(?P<seconds>-?[0-9]{1,12}) termination_type=(?P<how>\w+) termination_id=(?P<code>[0-9]{1,9})",
        "termination_type=",
    )
    def _termination(self, found: Found) -> None:
        run = self.running()
        test = run.add(_by_exit(self._tag or None, found["how"], int(found["code"]), self.log.number))
        test.duration = max(int(found["seconds"]), 0)
        self._tag = None
        if test.status == "failed":
            test.details = "\n".join(self._output)
            reasons = (line for line in self._output if "TFAIL" in line or "TBROK" in line or "TWARN" in line)
            test.message = next(reasons, test.message)
        else:
            self.log.forget(self._output)
        if self._is_last:
            self._end(run)

    @on(r"INFO: (?:ltp-)?pan reported (?P<verdict>all tests PASS|some tests FAIL)", "pan reported ")
    def _verdict(self, found: Found) -> None:
        run = self.run or self.begin()
        if not run.has_ended and self._tag is None:
            self._end(run)
        if found["verdict"].endswith("FAIL"):
            run.fail(self.problem("ltp-pan says that some tests failed."))

    def _end(self, run: ToolRun, totals: Totals | None = None) -> None:
        number_repeats(run.tests)
        run.end(totals)

    # The table of `runltp -p`.

    @on(r"Testcase +Result +Exit Value$", "Exit Value")
    def _table(self, found: Found) -> None:
        run = self.begin()

        def take(line: str) -> bool:
            if row := re.fullmatch(r"(\S+) +(PASS|FAIL|CONF) +([0-9]{1,9})", line):
                code = {"PASS": 0, "CONF": _TCONF, "FAIL": int(row[3]) or 1}[row[2]]
                run.add(_by_exit(row[1], "exited", code, self.log.number))
            elif count := re.fullmatch(r"Total (Tests|Skipped Tests|Failures): ([0-9]{1,9})", line):
                self._counts[count[1]] = int(count[2])
                if count[1] == "Failures":
                    self._end_table(run)
            else:
                return not line.strip("- ") and not run.has_ended
            return True

        self.log.follow(take)

    def _end_table(self, run: ToolRun) -> None:
        failed = self._counts["Failures"]
        named = [test.status for test in run.tests]
        skipped = max(self._counts.get("Skipped Tests", 0), named.count("skipped"))
        # Old versions count a skipped program as a failure.
        failed = max(failed - named.count("skipped") + self._counts.get("Skipped Tests", 0), 0)
        self._end(run, Totals(max(self._counts.get("Tests", 0) - failed - skipped, 0), failed, 0, skipped))
        if self._pan and _outcomes(self._pan) == _outcomes(run):
            self._pan.end()
            run.discard()

    # By itself, a program counts each of its checks. The second form is the shell's, and that of the old library.

    @on(rf"(?:\S*/)?(?P<program>[\w.-]+)\.[ch]:[0-9]+: {_WORD}: (?P<text>.*)", *_LITERALS)
    @on(rf"(?P<program>[\w.-]+) +[0-9]+ +{_WORD} *: +(?P<text>.*)", *_LITERALS)
    def _check(self, found: Found) -> None:
        if self._tag is not None:
            return
        if found["text"].startswith("LTP version: ") and self._program:  # so the last program has no summary
            self.begin()
        run = self.running()
        if not found["program"].startswith(_LIBRARY):
            self._program = self._program or found["program"]
        if found["word"] == "TPASS":
            run.add(Test(None, "passed", self.log.number))
            self._passed_checks += "TPASS: " in self.log.text  # the old library pads the word, and has no summary
        elif found["word"] in ("TFAIL", "TBROK"):
            name = found["program"]
            if name.startswith(_LIBRARY):
                name = self._program or name
            test = run.add(Test(name, "failed", self.log.number, message=found["text"], details=self.log.text))
            if found["word"] == "TBROK":
                test.kind = "error"

    @on(r"Summary:$", "Summary:")
    def _summary(self, found: Found) -> None:
        if not self.is_running or self._tag is not None:
            return
        run = self.running()
        counts: dict[str, int] = {}

        def take(line: str) -> bool:
            count = re.fullmatch(r"(passed|failed|broken|skipped|warnings) +([0-9]{1,9})", line)
            if count is None:
                return False
            counts[count[1]] = int(count[2])
            if count[1] == "warnings":
                self._end(run, Totals(*(counts.get(word, 0) for word in ("passed", "failed", "broken", "skipped"))))
                if self._passed_checks > counts.get("passed", 0):
                    run.die(self.problem("An earlier program stopped before its summary."))
                if counts["warnings"]:
                    run.fail(self.problem("The program gave warnings, which fail it."))
            return True

        self.log.follow(take)


def _by_exit(tag: str | None, how: str, code: int, line: int) -> Test:
    if how != "exited":
        return Test(tag, "failed", line, message=f"It was ended by signal {code}.")
    if code == 0:
        return Test(tag, "passed", line)
    if code == _TCONF:
        return Test(tag, "skipped", line)
    test = Test(tag, "failed", line, message=f"It ended with exit code {code}.")
    if code & ~(_TCONF | _TWARN) == _TBROK:
        test.kind = "error"
    return test


def _outcomes(run: ToolRun) -> list[tuple[str | None, str]]:
    return [(test.test, test.status) for test in run.tests]
