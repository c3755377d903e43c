"""`websed report` on a month of nights, beside junit2html's matrix of them and Allure's report of one."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from urllib.request import urlopen

from bench.history import junit_text
from bench.logs import write_log
from bench.presets import RUNS
from bench.server import live_wiki
from bench.timing import WEBSED, Bench, Command, heading, row
from websed.hosts.site.views import MOST_SECONDS
from websed.sources.document import SETTLING_SECONDS

_NIGHTS = 30
_TESTS = 5000
_COUNTS = ("passed", "failed", "skipped")


def _report(source: str, file: str = "status.html") -> Command:
    return [WEBSED, "report", source, "-o", file, "--exit-zero"]


def _printed(bench: Bench, command: Command) -> str:
    return subprocess.run(command, cwd=bench.scratch, check=True, capture_output=True, text=True).stdout


def _cold(bench: Bench, command: Command) -> float:
    def run() -> None:
        shutil.rmtree(bench.scratch / "websed", ignore_errors=True)
        _printed(bench, command)

    return bench.best(run)


def _with_a_new_night(bench: Bench, command: Command, newest: Path) -> float:
    def run() -> None:
        newest.touch()
        _printed(bench, command)

    return bench.best(run)


def _check(peer: str, theirs: list[int], runs: list[dict[str, int]]) -> None:
    if theirs != [sum(run[name] for run in runs) for name in _COUNTS]:
        raise SystemExit(f"the counts of {peer} differ from WebSed's")


def _peers(bench: Bench, files: list[Path]) -> None:
    _printed(bench, _report("nightly/{run}.xml", "status.json"))
    runs = json.loads((bench.scratch / "status.json").read_text())["runs"]

    junit2html = Path(WEBSED).with_name("junit2html")
    summary = _printed(bench, [junit2html, "--summary-matrix", *files]).rpartition("Test Results:")[2]
    counts = {word.lower(): int(count) for word, count in re.findall(r"(\w+) *: *(\d+)", summary)}
    _check("junit2html", [counts[name] for name in _COUNTS], runs)
    row("junit2html, 30 nights", bench.time([junit2html, "--report-matrix", "matrix.html", *files]).seconds)

    if not shutil.which("allure"):
        row("Allure", "not on the PATH")
        return
    (bench.scratch / "night").mkdir()
    shutil.copy(files[-1], bench.scratch / "night")
    row("Allure, one night", bench.time(["allure", "generate", "night", "-o", "allure"], runs=1).seconds)
    counts = json.loads((bench.scratch / "allure/summary.json").read_text())["stats"]
    _check("Allure", [counts[name] for name in _COUNTS], runs[-1:])


def _seconds_for_each_view(url: str) -> float:
    """For long enough that the page expires, and is made anew."""
    urlopen(url).read()
    started = time.monotonic()
    views = 0
    while (seconds := time.monotonic() - started) < 1.5 * MOST_SECONDS:
        urlopen(url).read()
        views += 1
    return seconds / views


def _of_reports(bench: Bench) -> None:
    (bench.scratch / "nightly").mkdir()
    files = [bench.scratch / f"nightly/{night}.xml" for night in range(_NIGHTS)]
    for night, file in enumerate(files):
        file.write_text(junit_text(_TESTS, seed=night))
    time.sleep(SETTLING_SECONDS)

    command = _report("nightly/{run}.xml")
    row("WebSed, 30 nights, nothing cached", _cold(bench, command))
    row("WebSed, with one new night", _with_a_new_night(bench, command, files[-1]))
    _peers(bench, files)

    (bench.scratch / "index.md").write_text("{{{#!WebSed nightly/{run}.xml @use report }}}\n")
    time.sleep(SETTLING_SECONDS)
    with live_wiki(bench.scratch) as (url, _):
        row("a view in `serve`, once warm: the mean", f"{_seconds_for_each_view(url):.3f}")
        files[-1].touch()
        row("a view in `serve`, with one new night", bench.best(lambda: urlopen(url).read(), 1))


def _of_logs(bench: Bench) -> None:
    (bench.scratch / "logs").mkdir()
    first = bench.scratch / "logs/0.log"
    write_log(first, "build", "plain", bench.megabytes // 2, (RUNS / "pytest-mixed.log").read_bytes())
    for night in range(1, _NIGHTS):
        shutil.copy(first, first.with_stem(str(night)))
    time.sleep(SETTLING_SECONDS)

    command = _report("logs/{run}.log")
    size = f"{bench.megabytes // 2} MB"
    row(f"one log of {size}", bench.time(_report("logs/0.log")).seconds)
    row(f"30 logs of {size}, nothing cached", _cold(bench, command))
    row(f"30 logs of {size}, with one new night", _with_a_new_night(bench, command, first.with_stem(str(_NIGHTS - 1))))


def run(bench: Bench) -> None:
    heading("Job", "Seconds")
    if bench.wants("junit"):
        _of_reports(bench)
    if bench.wants("logs"):
        _of_logs(bench)
