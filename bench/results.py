"""`@view tests`, which tells the format, beside the directive that is told it, and on the logs of verbose runs."""

import shutil
from pathlib import Path

from bench.logs import write_log
from bench.presets import BEFORE, RUNS
from bench.timing import WEBSED, Bench, Command, heading, row, websed
from bench.verbose import TOOLS, verbose_log
from bench.views import junit_report

_CASE_BYTES = 70
_WRAPPINGS = {
    "": "{}\n",
    "with timestamps": "2026-03-01T02:10:11.1234567Z {}\n",
    "in colour, CRLF": "\x1b[32m{}\x1b[0m\r\n",
}


def _measure(bench: Bench, name: str, path: Path, directives: list[str]) -> None:
    for directive in directives:
        output = "%(name)s %(status)s" if directive.startswith("@view") else None
        command = websed([directive], output, path)
        usage = min(bench.usage(command) for _ in range(bench.runs))
        row(name, f"`{directive}`", bench.time(command).seconds, usage.processor_seconds, round(usage.megabytes))


def _speed(bench: Bench, command: Command, path: Path) -> str:
    usages = []
    for _ in range(bench.runs):
        shutil.rmtree(bench.scratch / "websed", ignore_errors=True)  # the cache
        usages.append(bench.usage(command))
    usage = min(usages)
    return f"{path.stat().st_size / 1e6 / usage.processor_seconds:.0f} ({usage.megabytes:.0f} MB)"


def _verbose(bench: Bench, path: Path) -> None:
    heading("Log", "MB", "`@view tests`: MB a processor second", "`@view failures`", "`websed report`")
    commands: list[Command] = [
        *(websed([f"@view {view}"], "%(name)s %(status)s", path) for view in ("tests", "failures")),
        [WEBSED, "report", path, "-o", "report.html", "--exit-zero"],
    ]
    for tool in TOOLS:
        for wrapping, form in _WRAPPINGS.items():
            if bench.wants("verbose", tool, wrapping) and (not wrapping or tool in ("pytest -v", "go test -v")):
                lines = verbose_log(tool, bench.megabytes * 0.15).splitlines()
                path.write_text("".join(map(form.format, lines)), "utf-8", newline="")
                speeds = [_speed(bench, command, path) for command in commands]
                row(f"`{tool}` {wrapping}".strip(), round(path.stat().st_size / 1e6), *speeds)


def run(bench: Bench) -> None:
    heading("Input", "Directive", "Seconds", "Processor seconds", "MB")
    path = bench.scratch / "document"
    ending = (RUNS / "pytest-mixed.log").read_bytes()
    for kind in filter(bench.wants, BEFORE):
        write_log(path, kind, "plain", bench.megabytes, ending)
        _measure(bench, f"a {kind}'s log, then a short run", path, ["@use pytest", "@view tests"])
    if bench.wants("junit"):
        path.write_text(junit_report(range(bench.megabytes * 500_000 // _CASE_BYTES)))
        _measure(bench, "JUnit", path, ["@view junit", "@view tests"])
    print()
    _verbose(bench, path)
