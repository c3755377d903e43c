"""Which tests are flaky or have become slower, and since when."""

import random

import pytest

import websed
from tests.support.histories import junit_of
from tests.support.plain_history import Result
from websed.report.slow import start_of_rise

STATUSES = {"p": "passed", "r": "passed", "f": "failed", "s": "skipped"}


def write_runs(wiki, letters, durations=None, others=lambda run: []):
    for run, letter in enumerate(letters, 1):
        own = Result("a", STATUSES[letter], durations[run - 1] if durations else 1, letter == "r")
        wiki.write({f"{run}.xml": junit_of([own, Result("b", "passed", 0), *others(run)])})


def history_of_a():
    return next(test for test in websed.read_report("{run}.xml").tests if test.test == "a")


@pytest.mark.parametrize(
    ("letters", "flakiness"),
    [
        ("pfp", None),
        ("pfpf", None),
        ("pfpfp", (2, 5)),
        ("psfspsfsp", (2, 5)),
        ("r", (1, 5)),
        ("rpppp", (1, 1)),
        ("rppppp", None),
        ("pppr" + "p" * 11, (1, 1)),
        ("pppr" + "p" * 12, None),
        ("rff", (3, 5)),
        ("rfff", None),
        ("rfffp", (4, 4)),
        ("pfffpppffffp", None),  # two regressions, and their fixes
        ("pfpf" + "p" * 6 + "f", None),  # it was mended, so this is a regression
        ("rpppppr", (2, 11)),
    ],
)
def test_the_flakes_and_the_passes_that_mend_them(wiki, letters, flakiness):
    write_runs(wiki, letters)
    assert history_of_a().flakiness == flakiness


@pytest.mark.parametrize(("failed", "passed", "is_outage"), [(20, 19, True), (20, 20, False), (19, 1, False)])
def test_an_outage_counts_for_nothing(wiki, failed, passed, is_outage):
    def others(run):
        statuses = ["passed" if run % 2 else "failed"] * (failed - 1) + ["passed"] * (passed - 1)
        return [Result(f"t{number}", status, 0) for number, status in enumerate(statuses)]

    write_runs(wiki, "pfpfp", others=others)
    assert (history_of_a().flakiness is None) == is_outage


@pytest.mark.parametrize(
    ("durations", "start"),
    [
        ([4, 40, 40, 40], 1),
        ([4] * 5 + [40] * 2, None),
        ([4] * 5 + [5.1] * 5, None),
        ([4] * 5 + [5.3] * 5, 5),
        ([0.1] * 5 + [0.55] * 5, None),
        ([0.1] * 5 + [0.65] * 5, 5),
        ([4, 4, 40, 4, 4, 4, 4], None),
        ([4, 4, 4, 40, 40, 40, 4, 4, 4], None),
        ([4, 4, 4, 4, 40, 4, 8, 8, 8], 6),
        ([40, 4, 4, 4, 4, 8, 8, 8], 5),
        ([4] * 5 + [8, 8, 80, 8, 8], 5),
        ([2, 9, 3, 8, 2, 7, 3, 9, 8, 9], None),
        ([4] * 8 + [8] * 8 + [30] * 8, 8),
        ([4] * 8 + [4.2] * 8 + [30] * 8, 16),
        ([4] * 12 + [4 * 1.04**night for night in range(1, 19)], 12),
        ([4] * 6 + [4 * 1.07**night for night in range(1, 11)] + [8] * 14, 6),
        ([4 * 1.02**night for night in range(30)], 1),
    ],
)
def test_where_a_rise_began(durations, start):
    assert start_of_rise(durations) == start


def test_noise_and_slow_nights_are_seldom_a_rise_and_a_step_is_seldom_missed():
    dice = random.Random(0)

    def nights(count, seconds):
        return [seconds * dice.lognormvariate(0, 0.1) * dice.choices([1, 3], [25, 1])[0] for _ in range(count)]

    assert sum(start_of_rise(nights(30, 10)) is not None for _ in range(1000)) <= 2
    assert sum(start_of_rise(nights(20, 10) + nights(10, 16)) == 20 for _ in range(100)) >= 85


@pytest.mark.parametrize(
    ("letters", "durations", "since"),
    [
        ("ppppppp", [1, 1, 1, 1, 3, 3, 3], "5"),
        ("ppppfff", [1, 1, 1, 1, 60, 60, 60], None),
        ("ppfpspps", [1, 1, 60, 3, 0, 3, 3, 0], "4"),
    ],
)
def test_slower_since_names_a_run_and_goes_by_passes_alone(wiki, letters, durations, since):
    write_runs(wiki, letters, durations)
    record = websed.compile("{run}.xml\n@view tests\n@history").run().records[0]
    assert (record["test"], record.get("slower_since")) == ("a", since)
