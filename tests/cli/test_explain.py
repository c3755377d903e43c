import html
import os
import pty
import subprocess

import pytest

from tests.conftest import COMMAND, block, spec
from websed.hosts.site.try_routes import try_block
from websed.settings import Settings
from websed.sources.wiki import Folder


def test_a_match_is_shown_with_its_line_and_its_value_marked(wiki):
    done = wiki.run("--explain", "-e", r"n=ran (\d+)", stdin="start\nwe ran 52 tests\n")
    assert done.out == "n=52\n"
    assert done.err.splitlines()[1:] == [
        "  n (block line 1): matched at line 2",
        "    we ran 52 tests",
        "           ^^",
    ]


@pytest.mark.parametrize(
    ("lines", "text", "why"),
    [
        (["a=^A", r"n=n (\d)", "n.precursor=a"], "n 1\n", "its precursor 'a' never matched"),
        (["a=^A", r"n=n (\d)", "n.precursor=a"], "n 1\nA\n", "only before its precursor 'a', at line 1"),
        ([r"n=total (\d)"], "x\nTOTAL 5\n", "ignoring case, at line 2"),
        ([r"n=[FAIL] (\S+)"], "a fan\n[FAIL] fan\n", r"at line 2; write \[FAIL\]"),
        ([r"n=total (\d)$"], "total 5 \n", "trailing space, at line 1"),
        ([r"n=^total (\d)"], "12:00 total 5\n", "text before it"),
        ([r"n=total\n(\d)"], "total\n5\n", "holds \\n"),
        (["record_start=^B", r"n=n (\d)"], "n 1\nB\n", "only outside the records"),
        (["a=(x)", r"n=(\d)", "n.in=a"], "x 1\n", "only in 'a'"),
    ],
)
def test_why_a_field_missed(wiki, lines, text, why):
    assert why in wiki.run("--explain", *spec(*lines), "-t", "%(first(n))s", stdin=text, status=1).err


def hint_for(pattern, text):
    output = try_block(block("-", f"record_line={pattern}", output="@table _line"), text, Folder(), Settings())
    return html.unescape(output["explanation"]).splitlines()[1].partition("no match")[2]


@pytest.mark.parametrize(
    ("pattern", "text", "mend"),
    [
        (r"[FAIL] (?P<test>\S+)", "a fan\n03:00 [FAIL] fan", r"at line 2; write \[FAIL\]"),
        (r"[FAIL] (?P<test>\S+)", "a fan\n03:00 [PASS] fan", r"write \[FAIL\]"),
        (r"^[fail] (?P<test>[a-z]+)$", "03:00 [FAIL] fan", r"write \[fail\]"),
        (r"^[(?P<status>\w+)] fan", "[FAIL] fan", r"write \[(?P<status>\w+)\]"),
        (r"^step [\d+/\d+]: ", "step [1/12]: link", r"write \[\d+/\d+\]"),
        (r"error(s): (?P<n>\d+)", "error(s): 3", r"write \(s\)"),
        (r"ok ((?P<n>\d+) ms)", "ok (3 ms)", r"write \((?P<n>\d+) ms\)"),
        (r"took (?P<n>\d+ ms)", "took (3 ms)", r"write \((?P<n>\d+ ms)\)"),
        (r"g++ (?P<n>\d+)", "g++ 14", r"write \+\+"),
        (r"cost $(?P<n>\d+)", "cost $5", r"write \$"),
        (r"^2^(?P<n>\d+)", "2^10", r"write \^"),
        (r"^a*b = (?P<n>\d+)", "a*b = 6", r"write \*"),
        (r"^ready? (?P<n>\w+)", "ready? no", r"write \?"),
        (r"^(?:fan|speed=(?P<n>\d+))$", "fan|speed=3", r"write \|"),
        (r"^[E1] c++ $(?P<n>\d+)", "[E1] c++ $5", r"write \[E1\] and \+\+ and \$"),
        (r"^[EW]\d+ total (?P<n>\d+)", "E1 TOTAL 5\nE1 total (5)", "start it with (?i)"),
    ],
)
def test_a_mark_that_is_meant_as_text_gets_its_backslash(pattern, text, mend):
    assert hint_for(pattern, text).endswith(mend)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"OK (?P<n>\S+)", "the hook ran"),
        (r"^FAIL (?P<n>\S+)", "XFAIL fan"),
        (r"(?P<name>[A-Z]+) \d+", "build 12"),
        (r"^(?P<n>\d+)", "build (12)"),
    ],
)
def test_no_hint_comes_of_an_accident(pattern, text):
    assert hint_for(pattern, text) == ""


@pytest.mark.parametrize(
    ("pattern", "warning"),
    [
        (r"[FAIL] (\S+)", r"[FAIL] matches one character; to match it as text, write \[FAIL\]"),
        (r"TOTAL | (\S+)", r"| means or; to match it as text, write \|"),
        (r"(?:TOTAL|SUM) (\d+)[KMGT]", None),
    ],
)
def test_a_match_by_accident_is_pointed_out(wiki, pattern, warning):
    lines = wiki.run("--explain", "-e", f"n={pattern}", "-t", "x", stdin="TOTAL 5K\n").err.splitlines()
    assert [line for line in lines if "warning" in line] == [f"  warning (block line 1): {warning}"] * bool(warning)


def test_a_match_in_the_raw_page_is_pointed_out(wiki):
    wiki.write({"Data.md": "State: **green**\n"})
    assert "in the raw page, at line 1" in wiki.run("--explain", stdin=block("Data", r"s=\*\*(\w+)"), status=1).err


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(environment, coloured):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"} | environment
    subprocess.run(
        [*COMMAND, "--explain", "-e", "n=(5)"], input=b"5\n", stdout=subprocess.PIPE, stderr=theirs, env=environment
    )
    assert (b"\x1b[" in os.read(ours, 1000)) == coloured
    os.close(ours), os.close(theirs)


def test_two_slips_are_told_unasked(wiki):
    for options in [], ["--explain"]:
        done = wiki.run("-e", r"RESULT=(\w+)", *options, stdin="boot RESULT=pass\n", status=1)
        assert r"result=RESULT=(\w+)" in done.err
    assert "^#" in wiki.run(*spec(r"#(\d+) built", "n=(x)"), stdin="x\n").err
    assert wiki.run(*spec("# the first word (if any)", r"RESULT=(\w+)"), stdin="boot\n").err == ""
