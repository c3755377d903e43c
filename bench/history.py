"""`@history` over JUnit reports: its memory, and what ten times the runs or the tests costs."""

import random
import shutil
from pathlib import Path

from bench.timing import Bench, Usage, heading, row, websed

_PLATFORMS = ("x86", "arm", "mac", "windows")
_FAILURE = '<failure message="assert 1 == 2">Traceback\n  test_cart.py\nAssertionError</failure>'
_OUTPUT = "%(test)s %(platform)s %(change)s %(since)s %(flaky)s %(usual_duration)s %(strip(results))s"


def junit_case(number: int, chance: random.Random, in_class: int = 50) -> str:
    result = ""
    if chance.random() < 0.004:
        result = _FAILURE
    elif number % 97 == 0:
        result = "<skipped/>"
    names = f'classname="tests.module_{number // in_class}.TestCase" name="test_something_{number}"'
    return f'<testcase {names} time="{chance.random():.3f}">{result}</testcase>\n'


def junit_text(tests: int, seed: int) -> str:
    chance = random.Random(seed)
    cases = "".join(junit_case(number, chance) for number in range(tests))
    return f'<testsuite name="pytest">\n{cases}</testsuite>\n'


def _write_runs(folder: Path, runs: int, tests: int) -> None:
    for run in range(runs):
        (folder / str(run)).mkdir(parents=True)
        for number, platform in enumerate(_PLATFORMS):
            (folder / str(run) / f"{platform}.xml").write_text(junit_text(tests, run * len(_PLATFORMS) + number))


def _usage(bench: Bench, runs: int, tests: int) -> Usage:
    folder = bench.scratch / "nightly"
    _write_runs(folder, runs, tests)
    settings = bench.scratch / "no-cache.toml"
    settings.write_text("[cache]\nbytes = 0\n")
    command = websed(
        ["@view tests", "@history"], _OUTPUT, "--jobs", "1", "--config", settings, "nightly/{run}/{board}.xml"
    )
    usage = min(bench.usage(command) for _ in range(bench.runs))
    shutil.rmtree(folder)
    return usage


def run(bench: Bench) -> None:
    heading("Runs", "Tests", "Processor seconds", "Times as long", "MB")
    first = None
    for runs, tests in ((30, 5_000), (300, 5_000), (30, 50_000)):
        usage = _usage(bench, runs, tests)
        first = first or usage
        times = usage.processor_seconds / first.processor_seconds
        row(runs, f"{tests:,}", usage.processor_seconds, times, round(usage.megabytes))
