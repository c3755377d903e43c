"""Cases of one JUnit file that have the same name: attempts at one test, or different tests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from websed.results.formats.junit_reader import Cases, Outcome, Suite
from websed.results.xml_values import LONGEST_SCOPE, count
from websed.tuples import NamedTuple

# Playwright names a suite for its file, and gives the project, such as a browser, as `hostname`.
_PLAYWRIGHT_SUITE = r"\.[cm]?[jt]sx?$"
# Such as fv-az12-345, runner-x1-project-7, ip-10-0-0-1 and 3f2a9c1b7d4e. Tomorrow's machine will have another.
_GENERATED_HOST = r"^(?:runner|fv-az|pkrvm|ip-[0-9])|[0-9]{3}|[0-9][a-z]+[0-9]|-(?=[a-z]*[0-9])[a-z0-9]{5}$"
_TIME_IN_NAME = r"-[0-9]{14}$"  # unittest-xml-reporting adds it to a suite's
_LONGEST_HOST = 255


def without_reruns(cases: Cases, tests: list[str | None]) -> Cases:
    """pytest-rerunfailures leaves an empty case for each attempt but the last. No case with a result is dropped."""
    sizes = Counter(map(id, cases.suites))
    rerunning = {id(suite) for suite in _distinct(cases.suites) if _may_hold_reruns(suite, sizes[id(suite)])}
    if not rerunning:
        return cases
    outcomes = dict(cases.outcomes)
    latest: dict[tuple[int, str | None], int] = {}
    attempts = set()
    for row, key in enumerate(zip(map(id, cases.suites), tests)):
        if key in latest and key[0] in rerunning and latest[key] not in cases.outcomes:
            attempts.add(latest[key])
            outcomes.setdefault(row, Outcome()).retry = ""
        latest[key] = row
    rows = [row for row in range(len(tests)) if row not in attempts]
    return Cases(
        suites=[cases.suites[row] for row in rows],
        classes=[cases.classes[row] for row in rows],
        names=[cases.names[row] for row in rows],
        times=[cases.times[row] for row in rows],
        lines=[cases.lines[row] for row in rows],
        outcomes={new: outcomes[row] for new, row in enumerate(rows) if row in outcomes},
    )


def _may_hold_reruns(suite: Suite, size: int) -> bool:
    """pytest's header leaves out the reruns, but counts a test that was simply run twice, as by `--dist each`."""
    is_pytest = suite.name == "pytest" or (suite.path or "").startswith("pytest tests.")
    return is_pytest and count(suite.attributes, "tests") not in (0, size)


def told_apart(tests: list[str | None], suites: list[Suite]) -> list[str | None]:
    """A name that several suites have gains what differs between them: `pays [webkit]`."""
    repeated = {test for test, times in Counter(tests).items() if times > 1 and test}
    places = {id(suite): _place(suite) for suite in _distinct(suites)}
    rows_of: dict[str, list[int]] = {}
    for row, test in enumerate(tests):
        if test in repeated:
            rows_of.setdefault(test, []).append(row)
    tests = list(tests)
    known: dict[tuple[_Place, ...], list[str]] = {}  # most tests of a suite are in the same places
    for test, rows in rows_of.items():
        group = tuple(places[id(suites[row])] for row in rows)
        if group not in known:
            known[group] = _endings(group)
        for row, ending in zip(rows, known[group]):
            tests[row] = test + ending
    return tests


class _Place(NamedTuple):
    name: str
    path: str
    host: str
    is_host_lasting: bool


def _place(suite: Suite) -> _Place:
    name, path = (re.sub(_TIME_IN_NAME, "", text or "")[-LONGEST_SCOPE:] for text in (suite.name, suite.path))
    host = suite.attributes.get("hostname", "")[:_LONGEST_HOST]
    is_lasting = bool(re.search(_PLAYWRIGHT_SUITE, name)) or not re.search(_GENERATED_HOST, host.lower())
    return _Place(name, path, host, is_lasting)


def _endings(places: tuple[_Place, ...]) -> list[str]:
    """The least that tells them apart. Machines whose names will not last are numbered."""
    nothing = [""] * len(places)
    names, paths, hosts, lasting = map(list, zip(*places))
    choices = [(suites, machines) for machines in (nothing, hosts) for suites in (nothing, names, paths)]
    suites, machines = max(choices, key=lambda choice: len(set(zip(*choice))))  # the first of the best
    if machines is nothing or all(lasting):
        return list(map(_label, suites, machines))
    numbers: dict[str, dict[str, int]] = {}
    endings = []
    for suite, machine in zip(suites, machines):
        seen = numbers.setdefault(suite, {})
        number = seen.setdefault(machine, len(seen) + 1)
        endings.append(_label(suite) + (f" ({number})" if number > 1 else ""))
    return endings


def _label(*words: str) -> str:
    return f" [{', '.join(filter(None, words))}]" if any(words) else ""


def _distinct(suites: list[Suite]) -> Iterable[Suite]:
    return dict(zip(map(id, suites), suites)).values()
