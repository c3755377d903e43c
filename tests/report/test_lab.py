"""The verdicts hold over the nights of a simulated lab, from its logs and through a kept history alike.

For a whole year, with its counts: WEBSED_LAB_NIGHTS=365 WEBSED_LAB_SEEDS=101,102 pytest -s tests/report/test_lab.py
"""

import os
import re
from collections import Counter

import pytest

import websed
from tests.support.lab import SOURCE, Lab
from tests.support.verdicts import kept_report, with_lines_of

NIGHTS = int(os.environ.get("WEBSED_LAB_NIGHTS", 30))
# Between them, these two have each kind of accident on a night of its own, and each change that is meant.
SEEDS = [int(seed) for seed in os.environ.get("WEBSED_LAB_SEEDS", "28,40").split(",")]


def findings(report):
    tests = {(test.platform, test.test): (test.change, test.flakiness) for test in report.tests}
    slower = {(test.platform, test.test): rise.since.name for test, rise in report.slowdowns.items()}
    return report.summary.run.name, report.verdict, tests, slower


def score(report, lab, nights, counts):
    """Counts, for each test on each board tonight, where `flaky` and `slower_since` agree with the truth."""
    first = nights[report.runs[0].name]
    for test in report.tests:
        case = lab.boards.get(test.platform, {}).get(test.test)
        if not case or test.status == "none":
            continue
        flaked = [night for night in case.flaked if night >= first]
        if not case.flaked or case.flaked[-1] < first - 5:  # a copied run may repeat a flake
            counts["steady"] += 1
            counts["steady, called flaky"] += bool(test.flakiness)
        elif lab.night in case.flaky and len(flaked) >= 3:
            counts["flaky"] += 1
            counts["flaky, missed"] += not test.flakiness

        rise = report.slowdowns.get(test)
        before, now = case.seconds_in(first + 2), case.seconds_in(lab.night - 2)
        if min(lab.loads[test.platform][-3:]) > 1:  # three slow nights in a row are a rise, though of no test's making
            counts["on a busy board"] += 1
        elif case.seconds_in(first) == case.seconds_in(lab.night):
            counts["level"] += 1
            counts["level, called slower"] += bool(rise)
        elif case.rising.start > first + 2 and now >= 1.45 * before and now >= before + 0.75:
            shape = "step" if len(case.rising) == 1 else "creep"
            counts[shape] += 1
            counts[f"{shape}, missed"] += not rise
            counts[f"{shape}, start within 2"] += bool(rise) and abs(nights[rise.since.name] - case.rising.start) <= 2


@pytest.mark.parametrize("seed", SEEDS)
def test_no_bad_night_is_green_and_no_healthy_night_stays_red(wiki, monkeypatch, seed):
    lab = Lab(seed, wiki / "lab", pace=1 if NIGHTS > 100 else 3)
    lines = ["@fresh 26h"]
    nights, counts = {}, Counter()
    for _ in range(NIGHTS):
        night = lab.next_night()
        nights.setdefault(night.run, night.number)
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(night.clock)))
        report = websed.read_report(SOURCE, lines=lines)
        if report.verdict == "broken" and not night.faults:
            assert counts["lines added"] < len(lab.meant), (night, report.summary.problems)
            lines = with_lines_of(report, lines)
            report = websed.read_report(SOURCE, lines=lines)
            counts["lines added"] += 1
        assert report.summary.run.name == night.run
        assert (report.verdict == "passed") == (not night.faults), (night, lines, report.summary.problems)

        # The job that keeps the history sees only the newest run's files.
        kept = kept_report(SOURCE.replace("{run}", f"{{run:{re.escape(night.run)}}}"), lines)
        assert findings(kept) == findings(report), night
        counts.update([f"nights {report.verdict}"])
        score(report, lab, nights, counts)

    print(f"\nseed {seed}: {sorted(counts.items())}\n{Counter(lab.events)}\n{lines}")
    assert min(counts["nights passed"], counts["nights failed"], counts["nights broken"]) > 0
    assert counts["steady, called flaky"] <= counts["steady"] / 500
    assert counts["level, called slower"] <= counts["level"] / 500
    assert counts["step, missed"] <= counts["step"] / 4
