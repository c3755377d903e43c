"""Logs with a line or more for each test, shaped as the real tools write them. 1 test in 1,000 fails, 1 in 50 skips."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from random import Random
from typing import NamedTuple

_NOUNS = ("cart", "order", "invoice", "session", "parser", "index", "user", "stock", "route", "schema", "queue", "file")
_VERBS = ("reads", "rejects", "merges", "keeps", "sorts", "retries", "rounds", "finds", "drops", "reports")
_CASES = ("empty", "utf-8", "int64", "None-True", "nested", "two items", "0.5-left", "large", "error")
_Lines = Iterator[str]


class Case(NamedTuple):
    package: str
    group: str
    words: tuple[str, ...]
    parameter: str  # or empty
    status: str  # pass, fail or skip
    milliseconds: int

    @property
    def snake(self) -> str:
        return "_".join(self.words)

    @property
    def camel(self) -> str:
        return "".join(map(str.title, self.words))

    @property
    def leaf(self) -> str:
        """Its name, for a tool that has no parameters."""
        return "_".join(filter(None, [self.snake, "".join(filter(str.isalnum, self.parameter))]))


def cases(count: int, seed: int = 0, one_failure_in: int = 1000) -> list[Case]:
    """About 60 functions in each package, of which one in three has parameters."""
    random = Random(seed)
    made: list[Case] = []
    package = group = ""
    while len(made) < count:
        if not made or random.random() < 1 / 60:
            package = f"{random.choice(_NOUNS)}{len(made)}"
        if not made or random.random() < 1 / 8:
            group = random.choice(_NOUNS).title()
        words = (random.choice(_VERBS), random.choice(_NOUNS), random.choice(_NOUNS), str(len(made)))
        rows = random.randint(2, 9) if random.random() < 1 / 3 else 0
        for parameter in [f"{random.choice(_CASES)}-{row}" for row in range(rows)] or [""]:
            luck = random.random()
            status = "fail" if luck < 1 / one_failure_in else "skip" if luck > 0.98 else "pass"
            made.append(Case(package, group, words, parameter, status, int(random.expovariate(0.1))))
    return made


def _counts(tests: list[Case]) -> tuple[int, int, int]:
    counts = Counter(test.status for test in tests)
    return counts["pass"], counts["fail"], counts["skip"]


def _failed(tests: list[Case]) -> list[Case]:
    return [test for test in tests if test.status == "fail"]


def _packages(tests: list[Case]) -> Iterator[tuple[str, list[Case]]]:
    return ((package, list(own)) for package, own in groupby(tests, lambda test: test.package))


def _node(test: Case) -> str:
    parameter = test.parameter and f"[{test.parameter}]"
    return f"tests/test_{test.package}.py::Test{test.group}::test_{test.snake}{parameter}"


def _pytest(tests: list[Case], workers: int = 0) -> _Lines:
    yield " test session starts ".center(80, "=")
    yield from ("platform linux -- Python 3.11.6, pytest-8.3.4, pluggy-1.5.0", "rootdir: /home/ci/shop")
    yield from (f"collecting ... collected {len(tests)} items", "")
    for number, test in enumerate(tests, 1):
        word = {"pass": "PASSED", "fail": "FAILED", "skip": "SKIPPED"}[test.status]
        progress = f"[{100 * number // len(tests):3}%]"
        if workers:
            yield from (f"{_node(test)} ", f"[gw{number % workers}] {progress} {word} {_node(test)} ")
        else:
            reason = " (needs a database)" if test.status == "skip" else ""
            yield f"{_node(test)} {word}{reason}".ljust(73) + f" {progress}"
    yield from ("", " FAILURES ".center(80, "="))
    for test in _failed(tests):
        yield f" {_node(test).partition('::')[2].replace('::', '.')} ".center(100, "_")
        yield from ("", f"    def test_{test.snake}(self, shop):", *["        shop.add(Item(price=41))"] * 12)
        yield from (">       assert shop.total() == 42", "E       assert 41 == 42", "")
        yield from (f"tests/test_{test.package}.py:31: AssertionError", " Captured stdout call ".center(80, "-"))
        yield from ["adding an item to the cart"] * 5
    yield " short test summary info ".center(80, "=")
    yield from (f"FAILED {_node(test)} - assert 41 == 42" for test in _failed(tests))
    yield " {1} failed, {0} passed, {2} skipped in 912.34s (0:15:12) ".format(*_counts(tests)).center(80, "=")


def _go_package(package: str, tests: list[Case]) -> Iterator[tuple[str, str]]:
    """Each line, after the name of its test. One function in five is parallel, and one test in ten logs a line."""
    functions = [(f"Test{name}", list(own)) for name, own in groupby(tests, lambda test: test.camel)]
    for name, own in functions:
        yield name, f"=== RUN   {name}"
        if own[0].milliseconds % 5 == 1:
            yield name, f"=== PAUSE {name}"
        else:
            yield from _go_function(name, own)
    for name, own in functions:
        if own[0].milliseconds % 5 == 1:
            yield name, f"=== CONT  {name}"
            yield from _go_function(name, own)
    yield "", "FAIL" if _failed(tests) else "PASS"
    yield "", f"{'FAIL' if _failed(tests) else 'ok  '}\texample.org/shop/{package}\t1.234s"


def _go_function(name: str, tests: list[Case]) -> Iterator[tuple[str, str]]:
    names = [f"{name}/{test.parameter.replace(' ', '_')}".removesuffix("/") for test in tests]
    for own, test in zip(names, tests):
        if test.parameter:
            yield own, f"=== RUN   {own}"
        if test.status != "pass" or test.milliseconds % 10 == 3:
            said = {"pass": "listening on 127.0.0.1:40123", "fail": "got 41, want 42", "skip": "needs a database"}
            yield own, f"    {test.package}_test.go:31: {said[test.status]}"
    if tests[0].parameter:
        yield name, f"--- {'FAIL' if _failed(tests) else 'PASS'}: {name} (0.03s)"
    for own, test in zip(names, tests):
        indent = "    " if test.parameter else ""
        yield own, f"{indent}--- {test.status.upper()}: {own} ({test.milliseconds / 1000:.2f}s)"


def _go(tests: list[Case]) -> _Lines:
    for package, own in _packages(tests):
        yield from (line for _, line in _go_package(package, own))


def _go_json(tests: list[Case]) -> _Lines:
    def event(action: str, test: str = "", **rest: object) -> str:
        start = {"Time": "2026-03-01T02:10:11.123456789Z", "Action": action, "Package": f"example.org/shop/{package}"}
        return json.dumps(start | ({"Test": test} if test else {}) | rest, separators=(",", ":"))

    for package, own in _packages(tests):
        yield event("start")
        for test, line in _go_package(package, own):
            mark, word, *_ = [*line.lower().split(), ""]
            if mark == "===":
                yield event(word, test)
            yield event("output", test, Output=line + "\n")
            if mark == "---":
                yield event(word.rstrip(":"), test, Elapsed=0.01)
        yield event("fail" if _failed(own) else "pass", Elapsed=1.234)


def _unittest(tests: list[Case]) -> _Lines:
    def name(test: Case) -> str:
        return f"test_{test.leaf} (tests.test_{test.package}.{test.group}Test.test_{test.leaf})"

    words = {"pass": "ok", "fail": "FAIL", "skip": "skipped 'needs a database'"}
    yield from (f"{name(test)} ... {words[test.status]}" for test in tests)
    for test in _failed(tests):
        yield from ("", "=" * 70, f"FAIL: {name(test)}", "-" * 70, "Traceback (most recent call last):")
        yield from ('  File "tests/test_shop.py", line 31, in test', "    check(total)", "AssertionError: 41 != 42")
    yield from ("", "-" * 70, f"Ran {len(tests)} tests in 912.345s", "")
    yield "FAILED (failures={1}, skipped={2})".format(*_counts(tests))


def _cargo(tests: list[Case]) -> _Lines:
    words = {"pass": "ok", "fail": "FAILED", "skip": "ignored, needs a database"}
    for package, own in _packages(tests):
        yield f"     Running tests/{package}.rs (target/debug/deps/{package}-ec084cd823696bdf)"
        yield from ("", f"running {len(own)} tests")
        yield from (f"test {test.group.lower()}::tests::{test.leaf} ... {words[test.status]}" for test in own)
        if names := [f"{test.group.lower()}::tests::{test.leaf}" for test in _failed(own)]:
            yield from ("", "failures:", "")
            for name in names:
                yield from (f"---- {name} stdout ----", f"thread '{name}' panicked at src/lib.rs:31:9:", "41 != 42", "")
            yield from ("failures:", *(f"    {name}" for name in names))
        counts = "{} passed; {} failed; {} ignored; 0 measured; 0 filtered out".format(*_counts(own))
        yield from ("", f"test result: {'FAILED' if names else 'ok'}. {counts}; finished in 1.23s", "")


def _nextest(tests: list[Case]) -> _Lines:
    ran = [test for test in tests if test.status != "skip"]
    yield f"    Starting {len(ran)} tests across 40 binaries ({len(tests) - len(ran)} tests skipped)"
    for number, test in enumerate(ran, 1):
        name = f"{test.group.lower()}::tests::{test.leaf}"
        place = f"({number:{len(str(len(ran)))}}/{len(ran)})"
        yield f"{test.status.upper():>12} [{test.milliseconds / 1000:8.3f}s] {place} shop::{test.package} {name}"
        if test.status == "fail":
            yield from ("  stderr ───", f"    thread '{name}' panicked at src/lib.rs:31:9:", "    41 != 42", "")
    yield "─" * 12
    yield f"     Summary [ 912.345s] {len(ran)} tests run: " + "{} passed, {} failed, {} skipped".format(
        *_counts(tests)
    )


def _gtest(tests: list[Case]) -> _Lines:
    words = {"pass": "       OK ", "fail": "  FAILED  ", "skip": "  SKIPPED "}
    yield f"[==========] Running {len(tests)} tests from 40 test suites."
    for (package, group), each in groupby(tests, lambda test: test[:2]):
        own, suite = list(each), f"{package.title()}{group}Test"
        yield f"[----------] {len(own)} tests from {suite}"
        for test in own:
            yield f"[ RUN      ] {suite}.{test.leaf}"
            if test.status == "fail":
                yield from ("shop_test.cc:31: Failure", "Expected equality of these values:", "  41", "  42", "")
            yield f"[{words[test.status]}] {suite}.{test.leaf} ({test.milliseconds} ms)"
        yield from (f"[----------] {len(own)} tests from {suite} (123 ms total)", "")
    passed, failed, skipped = _counts(tests)
    yield f"[==========] {len(tests)} tests from 40 test suites ran. (912345 ms total)"
    yield from (f"[  PASSED  ] {passed} tests.", f"[  SKIPPED ] {skipped} tests, listed below:")
    yield f"[  FAILED  ] {failed} tests, listed below:"


def _ctest(tests: list[Case]) -> _Lines:
    words = {"pass": "   Passed", "fail": "***Failed", "skip": "***Skipped"}
    width = len(str(len(tests)))
    yield "Test project /home/ci/shop/build"
    for number, test in enumerate(tests, 1):
        name = f"{test.package}.{test.leaf}"
        yield f"{'Start':>{2 * width + 6}} {number:{width}}: {name}"
        place = f"{number:{width}}/{len(tests)} Test {f'#{number}':>{width + 1}}"
        yield f"{place}: {f'{name} ':.<60}{words[test.status]} {test.milliseconds / 1000:7.2f} sec"
    yield from ("", f"99% tests passed, {len(_failed(tests))} tests failed out of {len(tests)}")


def _tap(tests: list[Case]) -> _Lines:
    yield from ("TAP version 13", f"1..{len(tests)}")
    for number, test in enumerate(tests, 1):
        line = f"ok {number} - {test.package} {' '.join(test.words)} {test.parameter}".rstrip()
        yield {"pass": line, "fail": f"not {line}", "skip": f"{line} # SKIP needs a database"}[test.status]
        if test.status == "fail":
            yield from ("  ---", "  message: got 41, want 42", "  ...")


# Each with about the bytes that it takes for a test.
TOOLS: dict[str, tuple[Callable[[list[Case]], _Lines], int]] = {
    "pytest -v": (_pytest, 91),
    "pytest -v -n 8": (lambda tests: _pytest(tests, workers=8), 172),
    "go test -v": (_go, 122),
    "go test -json": (_go_json, 870),
    "unittest -v": (_unittest, 113),
    "cargo test": (_cargo, 60),
    "cargo nextest run": (_nextest, 101),
    "GoogleTest": (_gtest, 139),
    "ctest": (_ctest, 166),
    "TAP": (_tap, 57),
}


def verbose_log(tool: str, megabytes: float) -> str:
    write, bytes_for_each = TOOLS[tool]
    return "\n".join(write(cases(int(megabytes * 1e6 / bytes_for_each)))) + "\n"
