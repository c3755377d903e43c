import os
import pty
import subprocess

import pytest

from tests.conftest import COMMAND, block, spec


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
        ([r"n=total (\d)$"], "total 5 \n", "trailing space, at line 1"),
        ([r"n=^total (\d)"], "12:00 total 5\n", "text before it"),
        ([r"n=total\n(\d)"], "total\n5\n", "holds \\n"),
        (["record_start=^B", r"n=n (\d)"], "n 1\nB\n", "only outside the records"),
        (["a=(x)", r"n=(\d)", "n.in=a"], "x 1\n", "only in 'a'"),
    ],
)
def test_why_a_field_missed(wiki, lines, text, why):
    assert why in wiki.run("--explain", *spec(*lines), "-t", "%(first(n))s", stdin=text, status=1).err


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
