"""@runs and @history equal a plain model, over random histories."""

import random

import pytest

import websed
from tests.support import plain_history
from tests.support.histories import SEEDS, random_history

HISTORY_FIELDS = ("status", "change", "since", "results", "flaky", "usual_duration")


@pytest.mark.parametrize("seed", SEEDS)
def test_they_equal_the_plain_model(wiki, seed):
    dice = random.Random(seed)
    history = random_history(dice, wiki)
    start = "{run}/{board}.log\n@view tests\n" + dice.choice(["", "@sort -run\n", "@sort test\n"])

    runs = websed.compile(start + "@runs").run().records
    expected = plain_history.runs(history)
    assert [{name: record[name] for name in expected[0]} for record in runs] == expected

    tests = websed.compile(start + "@history").run().records
    found = {(each["platform"], each["test"]): tuple(each.get(name) for name in HISTORY_FIELDS) for each in tests}
    assert (found, len(tests)) == (plain_history.history_of(history), len(found))
