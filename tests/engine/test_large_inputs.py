"""A long JSON list, and a `@compare` of many records, give what short ones do in little memory."""

import gc
import json
import os
import tracemalloc
from random import Random

import pytest

import websed
from websed.language.views import json as json_lists
from websed.language.views import json as json_view
from websed.records import batch as spool
from websed.sources import document

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "150"))
QUERIES = ["", "", "", "[]", "[*].a", "[?a].{b: b}", "[].a[]", "[].abs(a)", "[1:3]", "[] | [0]", "[-1]", "a"]


def random_value(random, depth=0):
    kind = random.randrange(4 if depth < 3 else 1)
    if kind == 0:
        return random.choice([1, 2.5, None, True, "é", '},{"a": ', "],[", "\\", "\ud83d", "\U0001f600"])
    if kind == 1:
        return [random_value(random, depth + 1) for _ in range(random.randrange(3))]
    return {key: random_value(random, depth + 1) for key in random.sample("abc", random.randrange(4))}


def random_list(random):
    text = json.dumps([random_value(random) for _ in range(random.randrange(12))], indent=random.choice([None, 1]))
    at = random.randrange(len(text))
    damaged = [text[:at], text[:at] + text[at + 1 :], text[:at] + "," + text[at:], text[:-1] + ",]", f"{text}\n{text}"]
    return random.choice([text, random.choice(damaged)])


def outcome(block, text):
    try:
        return block.run_text(text).records
    except websed.WebSedError as error:
        return str(error)


def test_a_list_in_slices_gives_what_it_does_whole(monkeypatch):
    random = Random(16)
    monkeypatch.setattr(json_view, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 100)
    for _ in range(3 * ROUNDS):
        block = websed.compile(f"@view json {random.choice(QUERIES)}\n{random.choice(['', '@first 1'])}")
        text = random_list(random)
        monkeypatch.setattr(document, "PIECE_BYTES", random.choice([20, 10_000]))
        monkeypatch.setattr(json_lists, "SLICE_BYTES", random.randrange(1, 60))
        monkeypatch.setattr(json_lists, "LONG_LIST_BYTES", 1e9)
        whole = outcome(block, text)
        monkeypatch.setattr(json_lists, "LONG_LIST_BYTES", 0)
        assert outcome(block, text) == whole, text


@pytest.mark.parametrize("indent", [None, 0])
def test_a_long_list_that_is_cut_gives_not_even_its_first_record(wiki, indent):
    wiki.write({"list.json": json.dumps([{"name": "x" * 100}] * 50_000, indent=indent)[:-1]})
    done = wiki.run("-e", "@view json", "-e", "@first 1", "-t", "%(name)s", "list.json", status=1)
    assert "cut short" in done.err
    assert not done.out


@pytest.mark.parametrize("item", [1, "a, b", [1, [2]], {"a": [{"a": 1}, {"a": 2}]}, {"a": "{"}, {"a": "}, {"}], ids=str)
def test_slices_are_short_whatever_the_items(item):
    items = [item] * 100_000
    found = list(json_lists.slices(json.dumps(items).encode(), json.loads))
    assert [each for part in found for each in part] == items
    assert max(map(len, found)) < len(items) / 2


def test_slices_do_not_get_round_the_limit_on_columns():
    text = json.dumps([{f"key{n}": "x" * 1000} for n in range(5000)])
    with pytest.raises(websed.WebSedError, match="too many fields"):
        websed.compile("@view json\n---\n%(count())d").run_text(text)


def test_compare_from_disk_agrees_with_a_plain_one(wiki, monkeypatch):
    random = Random(16)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 300)
    monkeypatch.setattr(document, "PIECE_BYTES", 30)
    block = websed.compile("@view json\n@compare k\n---\n%(k)s %(_change)s %(v)s %(old(v) or 0)s")
    for _ in range(ROUNDS // 3):
        sides = []
        for name in "123":
            values = [random.randrange(1, 4) for _ in range(12)]
            pairs = [(key, values[key]) for key in random.choices(range(12), k=random.randrange(1, 9))]
            wiki.write({f"{name}.json": "".join(json.dumps({"k": k, "v": v}) + "\n" for k, v in pairs)})
            sides.append(dict(pairs))
        _, old, new = sides
        expected = [f"{k} {'same' if k in old else 'new'} {v} {old.get(k, 0)}" for k, v in new.items()]
        expected += [f"{k} gone {v} {v}" for k, v in old.items() if k not in new]
        assert block.run("*.json").output.splitlines() == expected


@pytest.mark.parametrize(
    ("directive", "text"),
    [
        ("@use pytest", "a line\n" * 40_000 + "=== 1 passed in 0.1s ===\n"),
        ("@view tests", "a line\n" * 40_000 + "1..1\nok 1\n"),
        ("@view failures", "=== RUN   TestA\n" + "    a line of output\n" * 10_000 + "--- FAIL: TestA (0.00s)\nFAIL\n"),
        ("@view tests", f'<testsuite><testcase name="a"/><system-out>{"x" * 280_000}</system-out></testsuite>'),
        ("@view tests", f'<test-run><test-case name="a" result="Passed"/><output>{"x" * 280_000}</output></test-run>'),
        ("@view junit", f'<testsuite><testcase name="a"/><system-out>{"x" * 280_000}</system-out></testsuite>'),
    ],
    ids=["totals", "log", "its tests", "junit", "nunit", "view junit"],
)
def test_a_document_is_freed_without_the_collector_of_cycles(wiki, directive, text):
    """The command seldom runs it."""
    wiki.write({f"{number}.out": text for number in range(20)})
    block = websed.compile(directive + "\n---\n%(count())d")
    block.run("0.out*")
    gc.disable()
    tracemalloc.start()
    try:
        assert block.run("*.out").output == "20\n"
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 20 * len(text) / 4
