"""What holds for every format, on every file in fixtures/results.

Each folder there is a format. Its expected.toml has a table for each file, whose keys are:

    counts    the records that passed, failed (of kind failure), are errors, and were skipped; required
    failing   the `test` of each failed record, in order; required if any failed
    messages  for each of those, a text that its message holds
    flaky     the `test` of each record that passed on a retry
    passing   some `test` that passed
    broken    a text that the broken record's message holds; left out if there is none
    formats   the formats of its records, if they are not just the folder's
    green_at  for a red file, the numbers of lines after which it may be cut and look green, as [first, last]: there a
              whole passing run has ended, and nothing shows that more is to come
"""

import os
from collections import Counter
from random import Random

import pytest

import websed
from bench.verbose import TOOLS, cases
from tests.conftest import FIXTURES
from tests.support.results import EXPECTED, LOGS, WRAPPINGS, content, failed, records
from websed.limits import Limits
from websed.results.formats import FORMAT_NAMES
from websed.results.reading import log_reader
from websed.sources import document

ROUNDS = int(os.environ.get("WEBSED_FUZZ", "3000")) // 300
RED = [name for name, expected in EXPECTED.items() if any(expected["counts"][1:3]) or "broken" in expected]
MINITEST = b"Run options: --seed 1\n\n# Running:\n\n.\n\n1 runs, 1 assertions, 0 failures, 0 errors, 0 skips\n"


def test_every_format_has_a_red_and_a_green_file_and_every_file_its_result():
    files = {str(file.relative_to(FIXTURES / "results")) for file in FIXTURES.glob("results/*/*") if file.is_file()}
    assert {name for name in files if not name.endswith(("/expected.toml", "/record.sh"))} == set(EXPECTED)
    assert {name.split("/")[0] for name in RED} == set(FORMAT_NAMES)
    assert {name.split("/")[0] for name in EXPECTED if name not in RED} == set(FORMAT_NAMES)


@pytest.mark.parametrize("name", EXPECTED)
def test_its_records(name):
    expected, found = EXPECTED[name], records(content(name))
    broken = [record for record in found if record["kind"] == "broken"]
    tests = found[: len(found) - len(broken)]
    kinds = Counter(record["kind"] if record["status"] == "failed" else record["status"] for record in tests)
    assert [kinds[kind] for kind in ("passed", "failure", "error", "skipped")] == expected["counts"]
    assert [record["test"] for record in failed(tests)] == expected.get("failing", [])
    assert [record["test"] for record in tests if record["kind"] == "flaky"] == expected.get("flaky", [])
    assert set(expected.get("passing", [])) <= {record["test"] for record in tests if record["status"] == "passed"}
    for record, text in zip(failed(tests), expected.get("messages", [])):
        assert text in (record["message"] or "")
    assert [expected.get("broken", "?") in record["message"] for record in broken] == [True] * ("broken" in expected)
    assert {record["format"] for record in tests} <= set(expected.get("formats", [name.split("/")[0]]))


@pytest.mark.parametrize("name", EXPECTED)
def test_every_way_to_read_it_agrees(name, monkeypatch):
    data = content(name)
    found = records(data)
    assert records(data, "failures") == failed(found)
    if "formats" not in EXPECTED[name] and found[-1]["format"]:
        assert records(data, "tests " + name.split("/")[0]) == found
    monkeypatch.setattr(log_reader, "_BYTES_WORTH_AN_IMPORT", 0)
    monkeypatch.setattr("websed.results.reading.document._HEAD_BYTES", 4096)
    monkeypatch.setattr(document, "PIECE_BYTES", 97)
    assert records(data) == found


@pytest.mark.parametrize("tool", TOOLS)
def test_a_verbose_logs_tests_keep_their_places_when_they_fail(tool):
    def names(one_failure_in):
        lines = TOOLS[tool][0](cases(1500, one_failure_in=one_failure_in))
        return [record["test"] for record in records("".join(f"{line}\n" for line in lines).encode())]

    assert names(10) == names(100)


@pytest.mark.parametrize("name", LOGS)
def test_no_wrapping_changes_its_records(name):
    lines, plain = content(name).splitlines(), records(content(name))
    for wrapping, form in WRAPPINGS.items():
        assert records(b"".join(form % line for line in lines)) == plain, wrapping


@pytest.mark.parametrize("name", RED)
def test_cut_at_any_line_it_is_never_green(name):
    lines = content(name).splitlines(keepends=True)
    green = [count for count in range(len(lines)) if not failed(records(b"".join(lines[:count])))]
    first, last = EXPECTED[name].get("green_at", [1, 0])
    assert green == list(range(first, last + 1))


@pytest.mark.parametrize("name", LOGS)
def test_another_tools_run_before_it_and_after_it_changes_nothing(name):
    other = MINITEST
    if "broken" in EXPECTED[name] or name.startswith("minitest/"):
        other = b""
    found = records(other + content(name) + b"\n" + other + b"the end\n")
    own = [record for record in found if not other or record["format"] != "minitest"]
    outcomes = [
        [(each["test"], each["status"], each["kind"]) for each in side] for side in (own, records(content(name)))
    ]
    assert (outcomes[0], len(found) - len(own)) == (outcomes[1], 2 if other else 0)


@pytest.mark.parametrize(
    ("dead", "green"),
    [(("ltp/program-green.log", 2), "ltp/program-green.log"), (("rspec/crash.log", 3), "rspec/green.log")],
)
def test_a_green_run_does_not_hide_one_that_died_before_it(dead, green):
    name, count = dead
    log = b"\n".join([*content(name).splitlines()[:count], content(green)])
    assert [record["kind"] for record in failed(records(log))] == ["broken"]


# The start of a log; one test, with its number, its result and its output; the end; and the words for the results.
TALKATIVE = {
    "go": ("", "=== RUN   Test{0}\n{2}--- {1}: Test{0} (0.00s)\n", "PASS\nok  \tshop\t0.1s\n", "PASS", "FAIL"),
    "cargo": (
        "running 50 tests\n",
        "test t{0} ... {2}{1}\n",
        "test result: ok. 50 passed; 0 failed; 0 ignored\n",
        "ok",
        "FAILED",
    ),
    "nextest": (
        "    Starting 50 tests across 1 binary\n",
        "        {1} [   0.003s] shop t{0}\n  stdout ---\n{2}",
        "     Summary [   0.021s] 50 tests run: 50 passed, 0 skipped\n",
        "PASS",
        "FAIL",
    ),
    "gtest": (
        "[==========] Running 50 tests from 1 test suite.\n",
        "[ RUN      ] Cart.t{0}\n{2}[{1}] Cart.t{0} (0 ms)\n",
        "[==========] 50 tests from 1 test suite ran.\n[  PASSED  ] 50 tests.\n",
        "       OK ",
        "  FAILED  ",
    ),
}


@pytest.mark.parametrize("format", TALKATIVE)
def test_only_the_output_that_is_kept_counts_towards_the_limit(format):
    start, test, end, passing, failing = TALKATIVE[format]
    block = websed.compile("@view tests", settings=websed.Settings(limits=Limits(held_bytes=10_000)))

    def log(word):
        return start + "".join(test.format(number, word, "    some output\n" * 100) for number in range(50)) + end

    assert [record["status"] for record in block.run_text(log(passing)).records] == ["passed"] * 50
    with pytest.raises(websed.LimitExceeded, match="own output"):
        block.run_text(log(failing))


@pytest.mark.parametrize("name", EXPECTED)
def test_mangled_it_gives_records_or_passes_a_limit(name):
    random = Random(name)
    scraps = [
        b"",
        b"0",
        b"-1",
        b"9" * 5000,
        b"1e999",
        b"null",
        b"[]",
        b"{}",
        b'"',
        b"<",
        b" ",
        b"\n",
        b"\xff",
        "\u0663".encode(),
    ]
    for _ in range(ROUNDS):
        lines = content(name).splitlines(keepends=True) or [b""]
        for _ in range(random.choice([1, 2, 8])):
            at = random.randrange(len(lines))
            start = random.randrange(len(lines[at]) + 1)
            spliced = lines[at][:start] + random.choice(scraps) + lines[at][start + random.choice([0, 1, 4]) :]
            foreign = random.choice(content(random.choice(list(EXPECTED))).splitlines(keepends=True) or [b""])
            lines[at] = random.choice([b"", spliced, spliced, random.choice(lines), foreign + lines[at]])
        try:
            found = records(b"".join(lines))
        except websed.LimitExceeded:
            continue
        assert found
        assert all(record["test"] and record["kind"] in ("failure", "error", "broken") for record in failed(found))
        assert all(isinstance(record["duration"], int | float | None) for record in found)
