"""`websed report` at a large lab's size, beside a floor: a bare ElementTree loop over the same files."""

import random
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.history import junit_case, junit_text
from bench.timing import WEBSED, Bench, Usage, heading, row
from bench.verbose import TOOLS, cases
from websed.sources.document import SETTLING_SECONDS

_NIGHTS = 30
_FLOOR = """import pathlib, sys, xml.etree.ElementTree as tree
for file in pathlib.Path(sys.argv[1]).rglob("*.xml"):
    for case in tree.parse(file).iter("testcase"):
        case.get("classname"), case.get("name"), case.get("time"), len(case)"""
# Surefire copies the JVM's properties into each file.
_PROPERTIES = "".join(f'    <property name="java.vm.setting.{n}" value="/usr/lib/jvm/{n}"/>\n' for n in range(55))

Files = Iterator[tuple[str, str]]  # the name and the text of each file of a night


def _platforms(count: int, tests: int, night: int) -> Files:
    for platform in range(count):
        yield f"board{platform}.xml", junit_text(tests, seed=night * count + platform)


def _classes(count: int, properties: str, night: int) -> Files:
    chance = random.Random(night)
    for number in range(count):
        cases = "".join(junit_case(number * 10 + each, chance, in_class=10) for each in range(10))
        name = f"tests.module_{number}.TestCase"
        suite = f'<testsuite name="{name}" time="5.1" tests="10">\n  <properties>\n{properties}  </properties>\n'
        yield f"TEST-{name}.xml", f'<?xml version="1.0" encoding="UTF-8"?>\n{suite}{cases}</testsuite>\n'


def _logs(tool: str, night: int) -> Files:
    chance = random.Random(night)
    write, tests = TOOLS[tool][0], cases(5000, one_failure_in=10**9)
    for platform in range(10):
        own = [test._replace(status="fail") if chance.random() < 0.004 else test for test in tests]
        yield f"board{platform}.log", "\n".join(write(own)) + "\n"


JOBS: dict[str, tuple[str, Callable[[int], Files]]] = {
    "5,000 tests on 10 platforms": ("{board}.xml", partial(_platforms, 10, 5000)),
    "5,000 tests on 40 platforms": ("{board}.xml", partial(_platforms, 40, 5000)),
    "100,000 tests": ("{board}.xml", partial(_platforms, 1, 100_000)),
    "500 files a night, as Surefire writes them": ("", partial(_classes, 500, _PROPERTIES)),
    "500 files a night, with no properties": ("", partial(_classes, 500, "")),
    "`pytest -v` on 10 platforms": ("{board}.log", partial(_logs, "pytest -v")),
    "`go test -v` on 10 platforms": ("{board}.log", partial(_logs, "go test -v")),
}


def write_night(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True)
    for name, text in files:
        (folder / name).write_text(text)


def _beside_floor(bench: Bench, job: str, usage: Usage, seconds: float, folder: str) -> None:
    used, files = usage.processor_seconds, list((bench.scratch / folder).rglob("*.*"))
    floor = files[0].suffix == ".xml" and bench.usage([sys.executable, "-c", _FLOOR, folder]).processor_seconds
    speed = round(sum(file.stat().st_size for file in files) / 1e6 / used)
    row(job, seconds, used, used / floor if floor else "", speed, round(usage.megabytes))


def _report(bench: Bench, *arguments: str) -> tuple[Usage, float]:
    started = time.perf_counter()
    usage = bench.usage([WEBSED, "report", *arguments, "-o", "status.html", "--exit-zero"])
    return usage, time.perf_counter() - started


def _month(bench: Bench, job: str, file: str, files: Callable[[int], Files]) -> None:
    nightly = bench.scratch / "nightly"
    for night in range(_NIGHTS):
        write_night(nightly / str(night), files(night))
    time.sleep(SETTLING_SECONDS)
    shutil.rmtree(bench.scratch / "websed", ignore_errors=True)
    _beside_floor(bench, job, *_report(bench, f"nightly/{{run}}/{file}"), "nightly")
    for path in (nightly / str(_NIGHTS - 1)).iterdir():
        path.touch()
    _beside_floor(bench, "the same, with one new night", *_report(bench, f"nightly/{{run}}/{file}"), "nightly")
    shutil.rmtree(nightly)


def _kept(bench: Bench) -> None:
    for night in range(1, _NIGHTS + 1):
        write_night(bench.scratch / "results", _classes(5000, _PROPERTIES, night))
        measured = _report(bench, "results/", "--keep", "history.db", "--run", str(night))
        if night in (1, _NIGHTS):
            _beside_floor(bench, f"5,000 Surefire files into `--keep`, night {night}", *measured, "results")
        shutil.rmtree(bench.scratch / "results")


def run(bench: Bench) -> None:
    heading("30 nights, to HTML", "Seconds", "Processor seconds", "Times the floor", "MB a processor second", "MB held")
    for job, (file, files) in JOBS.items():
        if bench.wants(job):
            _month(bench, job, file, files)
    if bench.wants("--keep"):
        _kept(bench)
