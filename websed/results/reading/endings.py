"""What the shell, the kernel, a build tool or the CI server says of how things ended, whichever tool ran the tests.

Each pattern is a whole line as that program prints it, since a test's name or output may speak of such things too.
"""

from __future__ import annotations

from websed.results.log_format import Found, Log, LogRules, on
from websed.results.model import Findings, Problem

# As strsignal() words them.
_SIGNALS = (
    "Killed", "Terminated", "Segmentation fault", "Aborted", "Abort trap", "Bus error", "Illegal instruction",
    "Floating point exception", "Trace/breakpoint trap", "Hangup", "Alarm clock", "CPU time limit exceeded",
)  # fmt: skip
_SIGNAL = rf"(?P<signal>{'|'.join(_SIGNALS)})(?:: \d+)?"
_TIMED_OUT = 124  # the status that `timeout` gives
_FIRST_OF_SIGNALS = 129  # a shell gives 128 and the signal's number
_LAST_OF_SIGNALS = 159
_ASKED_TO_STOP = ("Terminated", "Hangup")  # as a server is, once the tests are over

# How many lines may follow, in a log that still ends in what they follow.
_AFTER_SIGNAL = 1
_AFTER_COMMAND = 10  # each tool that had called it says so too
_AFTER_REPORT = 300  # stacks and registers, or a table


class Endings(LogRules):
    """The rules for deaths, for the job's own verdict, and for the failure of a command that ran the tests."""

    def __init__(self, findings: Findings, log: Log) -> None:
        self._findings = findings
        self._log = log

    def _problem(self, message: str) -> Problem:
        return Problem(message, self._log.number, self._log.text)

    # Deaths

    # Alone, or after the dots of a run that it ended; as a script's shell reports it; and as make does.
    @on(rf"(?:\S+\.\w+ )?[.FEsSxXR]*{_SIGNAL}(?: \(core dumped\))?$", *_SIGNALS)
    @on(rf"(?:.*\s)?\S+: (?:line )?\d+: +\d+ {_SIGNAL}(?: |$)", *_SIGNALS)
    @on(rf"(?:\S*make(?:\[\d+\])?): \*\*\* \[.*\] {_SIGNAL}", *_SIGNALS)
    def _signal(self, found: Found) -> None:
        problem = self._problem(f"The run was ended by a signal: {found['signal'].lower()}.")
        self._findings.note_death(problem, None if found["signal"] in _ASKED_TO_STOP else _AFTER_SIGNAL)

    @on(r"[.FEsSxXR]*Fatal Python error: ", "Fatal Python error: ")
    @on(r"# A fatal error has been detected by the Java Runtime", "# A fatal error has been")
    @on(r"FATAL ERROR: .*JavaScript heap out of memory", "heap out of memory")
    def _crash(self, found: Found) -> None:
        self._findings.note_death(self._problem("The process that ran the tests crashed."), _AFTER_REPORT)

    @on(r"Kernel panic - not syncing", "Kernel panic - ")
    @on(r"(?:Internal error: )?Oops[: ].*\[#\d+\]", "Oops")
    @on(
        r"(?:watchdog: )?BUG: (?:soft lockup|kernel NULL pointer|unable to handle)|kernel BUG at ",
        "BUG: ",
        "kernel BUG at ",
    )
    def _panic(self, found: Found) -> None:
        self._findings.note_death(self._problem("The kernel crashed."), _AFTER_REPORT)

    @on(
        r"(?:Error: )?The (?:job|action|task) .*(?:exceeded the maximum|has timed out|ran longer than the maximum)",
        "the maximum",
        "has timed out",
    )
    @on(r"The job exceeded the maximum (?:time limit|log length)", "the maximum")
    @on(r"No output has been received in the last |Too long with no output", "No output has been", "Too long with no")
    @on(r"ERROR: Job failed: execution took longer than", "execution took longer")
    @on(r"Build timed out \(after |Timeout has been exceeded$", "Build timed out", "Timeout has been exceeded")
    def _timeout(self, found: Found) -> None:
        self._findings.note_death(self._problem("The job ran out of time."))

    @on(r"(?:Error: )?The [oO]peration was cancell?ed\.$", "peration was cancel")
    @on(r"(?:Error: )?The runner has received a shutdown signal", "received a shutdown signal")
    @on(r"ERROR: Job failed(?: \(system failure\)|: cancell?ed)", "Job failed")
    @on(r"Finished: ABORTED$|Build was aborted$", "Finished: ", "Build was aborted")
    @on(r"Done: Job Cancelled$|# Received cancellation signal", "Job Cancelled", "Received cancellation")
    def _cancelled(self, found: Found) -> None:
        self._findings.note_death(self._problem("The job was cancelled."))

    # The job's own verdict

    @on(r"(?:Error: )?Process completed with exit code (?P<code>-?\d{1,12})\.$", "with exit code ")
    @on(r"ERROR: Job failed: (?:command terminated with )?exit (?:code|status) (?P<code>\d{1,12})", "Job failed")
    @on(r"(?:Bash|Cmd\.exe|PowerShell) exited with code '(?P<code>-?\d{1,12})'", "exited with ")
    @on(r"Done\. Your build exited with (?P<code>\d{1,12})\.$", "exited with ")
    @on(r"(?:\S+ )?Error: The command exited with status (?P<code>-?\d{1,12})", "exited with ")
    @on(r"ERROR: script returned exit code (?P<code>-?\d{1,12})$", "returned exit code")
    @on(r"Exited with code (?:exit status )?(?P<code>\d{1,12})$", "Exited with code")
    def _job_status(self, found: Found) -> None:
        if found["code"] == "0":
            self._findings.note_job_success()
        else:
            self._findings.note_job_failure(self._exit_of("The job", found))
            self._note_if_killed("The job", found)

    @on(r"Finished: (?:FAILURE|UNSTABLE)$", "Finished: ")
    @on(r"ERROR: Job failed", "Job failed")
    @on(r"Your build has been stopped\.$", "build has been stopped")
    def _job_failed(self, found: Found) -> None:
        self._findings.note_job_failure(self._problem("The job failed."))

    @on(r"Finished: SUCCESS$", "Finished: ")
    @on(r"Job succeeded$", "Job succeeded")
    def _job_succeeded(self, found: Found) -> None:
        self._findings.note_job_success()

    # What ran the tests.

    @on(r"The command \".*\" (?:failed and )?exited with (?P<code>[1-9]\d{0,11})", "exited with ")
    @on(r"\S*make(?:\[\d+\])?: \*\*\* \[.*\] Error (?P<code>\d{1,12})$", ": *** [")
    @on(r" *[\w.-]+: FAIL code (?P<code>-?\d{1,12})", ": FAIL code ")
    @on(r"(?:ERROR: )?.*did not complete successfully: exit code: (?P<code>\d{1,12})$", "successfully: exit code")
    def _command_status(self, found: Found, trailing_lines: int | None = _AFTER_COMMAND) -> None:
        self._findings.note_command_failure(self._exit_of("A command", found), trailing_lines)
        if self._findings.has_runs:
            self._note_if_killed("A command", found)

    # A server's log ends in these too, when it is stopped.
    @on(r"(?:error | ?ELIFECYCLE\s+)Command failed with exit code (?P<code>\d{1,12})", "with exit code ")
    @on(r"[\w.-]+[-_]\d+ exited with code (?P<code>[1-9]\d{0,11})$(?<!137)(?<!143)", "exited with ")
    def _script_status(self, found: Found) -> None:
        self._command_status(found, None)

    @on(r"ERROR: +[\w.-]+: commands failed$", ": commands failed")
    @on(r"nox > Session \S+ failed", "nox > Session")
    @on(r"npm (?:ERR!|error) (?:Test failed|Lifecycle script `test)", "npm ERR!", "npm error")
    @on(r"ninja: build stopped: ", "ninja: build stopped")
    @on(r"rake aborted!$", "rake aborted!")
    def _command_failed(self, found: Found, trailing_lines: int | None = _AFTER_COMMAND) -> None:
        when = " after the tests had started" if self._findings.has_runs else ""
        self._findings.note_command_failure(self._problem(f"A command failed{when}."), trailing_lines)

    @on(r"npm (?:ERR!|error) (?:code ELIFECYCLE|Lifecycle script)", "npm ERR!", "npm error")
    def _script_failed(self, found: Found) -> None:
        self._command_failed(found, None)

    # From nyc, c8 and Vitest; from Jest; and from SimpleCov.
    @on(r"ERROR: (?:Coverage for|Uncovered) .*(?:does not meet|exceed) .*threshold", "threshold")
    @on(r"Jest: (?:.*threshold|Coverage data for .* was not found)", "Jest: ")
    @on(r"(?:\w+ c|C)overage .*(?:is below the expected minimum|has dropped by)", "expected minimum", "has dropped by")
    def _coverage_gate(self, found: Found) -> None:
        self._findings.note_command_failure(self._problem("The coverage is below its threshold."), _AFTER_REPORT)

    @on(r"(?:==[0-9]+==ERROR|SUMMARY): (?P<tool>(?:Leak|Address|Thread|Memory)Sanitizer): ", "Sanitizer: ")
    def _sanitizer(self, found: Found) -> None:
        self._findings.note_command_failure(self._problem(f"{found['tool']} found an error."), _AFTER_REPORT)

    def _exit_of(self, what: str, found: Found) -> Problem:
        return self._problem(f"{what} ended with exit code {int(found['code'])}.")

    def _note_if_killed(self, what: str, found: Found) -> None:
        status = int(found["code"])
        if status == _TIMED_OUT or _FIRST_OF_SIGNALS <= status <= _LAST_OF_SIGNALS:
            self._findings.note_death(self._problem(f"{what} was killed, with exit code {status}."))
