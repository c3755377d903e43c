"""The patterns that the try page proposes for a selection."""

import os
import random

import pytest

import websed
from tests.conftest import FIXTURES
from websed.errors import WrongBlock
from websed.hosts.site.try_page.alignment import SelectedText
from websed.hosts.site.try_page.fields import Draft, offer_field
from websed.hosts.site.try_routes import try_block
from websed.limits import Budget, Limits
from websed.settings import Settings
from websed.sources.wiki import Folder

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "200"))
PIECES = [
    *r"\.^$*+?{}[]|()#@=-:,%<>&'_",
    *[" ", " ", " ", "  ", "\t", "\xa0", "\x1c", "\u2028", "é", "😀", "٣", "7", "42", "0.5", "ok", "FAILED", "a.py::b"],
    *["(?P<x>", "(?i)", r"\d", "%(a)s", ">>>", "}}}", "---", "<<<#!WebSed", "=====", "<b>"],
]
BUILD = (FIXTURES / "wiki/nightly/build-12.log").read_text()


def offer(marked_line, log, draft=None, name=""):
    selection = SelectedText(*marked_line.split("¦"))
    return offer_field(draft or Draft(), selection, name, log.split("\n"), Budget(Limits()))


def test_each_proposal_captures_the_selection_when_its_block_runs():
    chance = random.Random(15)
    for _ in range(ROUNDS):
        before, text, after = ("".join(chance.choices(PIECES, k=chance.randint(least, 6))) for least in (0, 1, 0))
        if not text.strip():
            continue
        line = before + text + after
        log = "\n".join([line] * chance.randint(1, 2))
        proposals = offer(f"{before}¦{text}¦{after}", log, name="v")["proposals"]
        assert proposals, line
        for proposal in proposals:
            [record, *_] = websed.compile(proposal["block"]).run_text(log).records
            assert record["v"] == proposal["matches"][0][2] == SelectedText(before, text, after).trimmed().text


@pytest.mark.parametrize(
    ("marked_line", "others", "values"),
    [
        ("FAILED ¦a.py::b¦ - x", "FAILED c.py::d\nERROR e.py::f", ["a.py::b", "c.py::d", "e.py::f"]),
        ("FAILED a.py::b - ¦Timeout¦", "FAILED c.py::d - assert 1 == 2", ["Timeout", "assert 1 == 2"]),
        ("¦a.py::b¦ FAILED [ 5%]", "c.py::d PASSED [ 9%]\ne.py::f FAILED [10%]", ["a.py::b", "c.py::d", "e.py::f"]),
        ("a.py::¦b¦ FAILED", "c.py::d PASSED\ne.py::f[1] FAILED", ["b", "d", "f[1]"]),
        ("== 2 failed, ¦38¦ passed in 1s ==", "=== 1,040 passed in 2s ===", ["38", "1,040"]),
        ("10:01 GET /a time=¦12¦ms", "10:02 PUT /b time=3.5ms\nsize=9", ["12", "3.5"]),
        ("temp=-¦18.5¦C", "temp=21.5C", ["-18.5", "21.5"]),
        ("eth¦0¦ is up", "eth12 is down", ["0", "12"]),
        ("built app-¦1.2¦.tar", "built lib-core-10.0.tar", ["1.2", "10.0"]),
        ("Total: ¦12¦", "Errors: 3", ["12"]),
        ("=== ¦40¦ passed in 1s ===", "=== 2 failed, 38 passed in 1s ===", ["40", "38"]),
        ("___ ¦test_a¦ ___", "______ test_b[1] ______\nother text", ["test_a", "test_b[1]"]),
        ("10:01:02 ERROR ¦disk is full¦", "10:01:03 INFO fine\n10:01:04 ERROR no", ["disk is full", "no"]),
        ("cost (.*) ¦5¦", "cost 6\ncost (.*) 7", ["5", "7"]),
    ],
)
def test_the_first_proposal_fits_the_line_and_its_like(marked_line, others, values):
    [first, *_] = offer(marked_line, marked_line.replace("¦", "") + "\n" + others)["proposals"]
    assert [value for _, _, value in first["matches"]] == values


def test_fields_add_up_to_a_block():
    draft = Draft()
    for marked_line in [
        "FAILED ¦test_shop.py::test_search_by_prefix¦ - assert 1 == 2",
        "FAILED test_shop.py::test_search_by_prefix - ¦assert 1 == 2¦",
        "== 2 failed, ¦38¦ passed in 0.20s ==",
    ]:
        draft = Draft.of(offer(marked_line, BUILD, draft)["proposals"][0]["block"])
    output = try_block(draft.text(), BUILD, Folder(), Settings())["output"]
    assert all(text in output for text in ("passed: 38", "test_exchange_rate[CHF]", "KeyError", "assert 1 == 2"))


@pytest.mark.parametrize(
    ("marked_line", "name"), [("a¦ ¦b", ""), ("¦a¦" + "b" * 3000, ""), ("¦a¦", "x>y"), ("¦a¦", "record_line")]
)
def test_what_cannot_be_a_field_is_refused(marked_line, name):
    with pytest.raises(WrongBlock):
        offer(marked_line, "a", name=name)
