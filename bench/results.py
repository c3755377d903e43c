"""`@view tests`, which tells the format, beside the directive that is told it."""

from pathlib import Path

from bench.logs import write_log
from bench.presets import BEFORE, RUNS
from bench.timing import Bench, heading, row, websed
from bench.views import junit_report

_CASE_BYTES = 70


def _write_verbose(path: Path, megabytes: float) -> Path:
    lines = [
        f"tests/test_cart.py::test_total[{n}] PASSED".ljust(73) + "[ 50%]\n" for n in range(int(megabytes * 12_500))
    ]
    banner = "=== test session starts ===\n"
    path.write_text("".join([banner, *lines, f"=== {len(lines)} passed in 1.00s ===\n"]))
    return path


def _measure(bench: Bench, name: str, path: Path, directives: list[str]) -> None:
    for directive in directives:
        output = "%(name)s %(status)s" if directive.startswith("@view") else None
        command = websed([directive], output, path)
        usage = min(bench.usage(command) for _ in range(bench.runs))
        row(name, f"`{directive}`", bench.time(command).seconds, usage.processor_seconds, round(usage.megabytes))


def run(bench: Bench) -> None:
    heading("Input", "Directive", "Seconds", "Processor seconds", "MB")
    path = bench.scratch / "document"
    ending = (RUNS / "pytest-mixed.log").read_bytes()
    for kind in filter(bench.wants, BEFORE):
        write_log(path, kind, "plain", bench.megabytes, ending)
        _measure(bench, f"a {kind}'s log, then a short run", path, ["@use pytest", "@view tests"])
    if bench.wants("verbose"):
        _write_verbose(path, bench.megabytes / 20)
        _measure(bench, "`pytest -v`", path, ["@use pytest", "@view tests"])
    if bench.wants("junit"):
        path.write_text(junit_report(range(bench.megabytes * 500_000 // _CASE_BYTES)))
        _measure(bench, "JUnit", path, ["@view junit", "@view tests"])
