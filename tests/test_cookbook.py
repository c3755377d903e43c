"""The cookbook's recipes, on a night that went wrong."""

import shutil

import pytest

from tests.conftest import FIXTURES, PROJECT
from tests.support.manual import fences

RECIPES = [text for kind, _, text in fences(PROJECT / "docs/guides/cookbook.md") if kind == "websed"]


@pytest.mark.parametrize("mark", ['@each where status == "failed"', '"regressed"', "@pivot"])
def test_a_cut_log_is_told_in_words_and_not_as_a_test(wiki, mark):
    for folder in ("nightly", "boards"):
        shutil.copytree(FIXTURES / "wiki" / folder, wiki / folder)
    wiki.write({"nightly/build-12.log": "=== test session starts ===\n", "boards/x86.tap": "1..4\nok 1 boot\n"})
    [recipe] = [each for each in RECIPES if mark in each]
    output = wiki.run(stdin=recipe).out
    assert "(run)" not in output
    assert "The log ends before" in output or "The plan is for 4 tests" in output
