"""@runs and @history equal a plain model, over random histories."""

import random

import pytest

import websed
from tests.support import plain_history
from tests.support.histories import SEEDS, random_history, random_sharded_history

HISTORY_FIELDS = ("status", "change", "since", "results", "flaky", "flakes", "usual_duration")


def check(start, history, floor=None):
    runs = websed.compile(start + "@runs").run().records
    expected = plain_history.runs(history, floor)
    assert [{name: record[name] for name in expected[0]} for record in runs] == expected

    tests = websed.compile(start + "@history").run().records
    found = {(each["platform"], each["test"]): tuple(each.get(name) for name in HISTORY_FIELDS) for each in tests}
    assert (found, len(tests)) == (plain_history.history_of(history, floor), len(found))


@pytest.mark.parametrize("seed", SEEDS)
def test_they_equal_the_plain_model(wiki, seed):
    dice = random.Random(seed)
    history = random_history(dice, wiki)
    check("{run}/{board}.log\n@view tests\n" + dice.choice(["", "@sort -run\n", "@sort test\n"]), history)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_they_equal_it_with_shards_outages_and_flakes(wiki, seed):
    dice = random.Random(seed)
    history = random_sharded_history(dice, wiki)
    floor = dice.choice([None, None, 12, 41])
    check("{run}/{board}/{shard}.xml\n@view tests\n" + (f"@expect tests = {floor}\n" if floor else ""), history, floor)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_a_verdict_is_the_same_however_few_runs_are_shown(wiki, seed):
    history = random_sharded_history(random.Random(seed), wiki)
    for end in range(len(history), 0, -7):
        report = websed.read_report("{run}/{board}/{shard}.xml", lines=["@newest 1"], run=str(end))
        expected = plain_history.runs(history[:end][-30:])[-1]
        assert report.summary.failed + report.summary.broken == expected["failed"]
