"""What works on test results, through every interface, with no cache: milliseconds for a few tests, then for many.

Unlike those of `report`, these nights run their tests in a new order each time, and a twentieth of them fail.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from bench.features import COUNT, Feature, each_interface, print_row
from bench.server import live_wiki
from bench.timing import WEBSED, Bench, block, heading

SIZES = {"small": (3, 50), "large": (20, 2000)}  # nights, and tests on each platform
_PLATFORMS = ("x86", "arm")
_REPORTS = "{run}/{platform}.xml"
_ENDINGS = ("html", "md", "svg", "xml", "json")
_TESTS = "@view tests"
_HISTORY = [_TESTS, "@history"]

FEATURES = {
    "`@view tests`, JUnit": (_REPORTS, Feature([_TESTS], COUNT)),
    "`@view tests`, `pytest -v`": ("{run}/{platform}.log", Feature([_TESTS], COUNT)),
    "`@view failures`": ("{run}/{platform}.log", Feature(["@view failures"], "* %(test)s: %(message)s")),
    "`@view coverage`": ("{run}/lcov.info", Feature(["@view coverage"], COUNT)),
    "a zip": (f"all.zip/{_REPORTS}", Feature([_TESTS], COUNT)),
    "`@runs`, `chart()`": (_REPORTS, Feature([_TESTS, "@runs"], "%(chart(run, passed, failed))s")),
    "`@history`, `strip()`": (_REPORTS, Feature(_HISTORY, "@table test, Runs=strip(results)")),
    "`@lookup`": (_REPORTS, Feature([_TESTS, "@lookup test, known.csv"], "%(count(ticket))d")),
    "`@gate`": (_REPORTS, Feature([_TESTS, "@gate duration < 2"], COUNT)),
    "`@each by`": (_REPORTS, Feature(_HISTORY, "@each by suite\n%(suite)s: %(count())d\n@end")),
    "`@table`, every record": (_REPORTS, Feature([_TESTS], "@table test, status, duration")),
    "`@use report`": (_REPORTS, Feature(["@use report"])),
}

Result = tuple[str, str, str | None]  # a suite, a name, and any message of failure


def _results(tests: int, random: Random) -> Iterator[Result]:
    for number in random.sample(range(tests), tests):
        message = f"assert {random.randrange(40)} == 0" if random.random() < 0.05 else None
        yield f"test_part_{number % 97}", f"test_case[{number}]", message


def _junit(results: list[Result]) -> str:
    cases: list[str] = []
    for suite, name, message in results:
        failure = f'<failure message="{message}">{"a line of the traceback&#10;" * 12}</failure>' if message else ""
        cases.append(f'<testcase classname="{suite}" name="{name}" time="0.{len(cases)}">{failure}</testcase>')
    return f"<testsuite>{''.join(cases)}</testsuite>"


def _log(results: list[Result]) -> str:
    lines = [f"{suite}.py::{name} {'FAILED' if message else 'PASSED'} [ 50%]" for suite, name, message in results]
    failures = [f"FAILED {suite}.py::{name} - {message}" for suite, name, message in results if message]
    summary = f"=== {len(failures)} failed, {len(lines) - len(failures)} passed in 1.00s ==="
    return "\n".join(["=== test session starts ===", *lines, "=== short test summary info ===", *failures, summary, ""])


def _write_nights(folder: Path, nights: int, tests: int) -> None:
    random = Random(2)
    for night in range(nights):
        (folder / str(night)).mkdir(parents=True)
        for platform in _PLATFORMS:
            results = list(_results(tests, random))
            (folder / f"{night}/{platform}.xml").write_text(_junit(results))
            (folder / f"{night}/{platform}.log").write_text(_log(results))
        lines = "".join(f"DA:{line},{line % 7}\n" for line in range(1, 100))
        files = (f"SF:src/{number}.py\n{lines}end_of_record\n" for number in range(tests // 10))
        (folder / f"{night}/lcov.info").write_text("".join(files))
    shutil.move(shutil.make_archive(str(folder), "zip", folder), folder / "all.zip")


def _commands(bench: Bench, source: str) -> dict[str, Callable[[], float]]:
    """Those that only the command has."""
    page = block(source, ["@use report"])

    def seconds(*arguments: str, text: str = page) -> float:
        (bench.scratch / "Page.md").write_text(text)
        return bench.time([WEBSED, *arguments]).seconds

    report = ("report", source, "--exit-zero")
    in_comment = f"<!--#!WebSed\n{source}\n@use report\n-->\n"
    return {
        "`websed report`, in every format": lambda: seconds(*report, *(f"-oout.{end}" for end in _ENDINGS)),
        "`websed report --keep`": lambda: seconds(*report, "--keep", f"{source[:5]}.db"),
        "`websed render`": lambda: seconds("render", "Page.md", "-o", "out.html"),
        "`websed update`": lambda: seconds("update", "Page.md", text=in_comment),
    }


def run(bench: Bench) -> None:
    heading("Feature", "Command", "API", "Extension", "serve")
    for size, (nights, tests) in SIZES.items():
        _write_nights(bench.scratch / size, nights, tests)
    rows = "".join(f"test_part_{number}.test_case[{number}*,BUG-{number}\n" for number in range(90))
    (bench.scratch / "known.csv").write_text("test,ticket\n" + rows)
    (bench.scratch / "websed.toml").write_text("[cache]\nbytes = 0\n")
    os.environ["WEBSED_CONFIG"] = str(bench.scratch / "websed.toml")
    try:
        with live_wiki(bench.scratch) as (url, _):
            for name, (source, feature) in FEATURES.items():
                if bench.wants(name):
                    print_row(name, *(each_interface(bench, feature, f"{size}/{source}", url) for size in SIZES))
        small, large = (_commands(bench, f"{size}/{_REPORTS}") for size in SIZES)
        for name in filter(bench.wants, small):
            print_row(name, [small[name](), None, None, None], [large[name](), None, None, None])
    finally:
        del os.environ["WEBSED_CONFIG"]
