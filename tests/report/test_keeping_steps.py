"""A block's steps under `--keep`: those that make tests are stored, and those that choose only change what is shown."""

import json

import pytest

from tests.support.keeping import GREEN, RED, junit, keep, records, verdicts

LAB = r"record_line=(?P<test>\w+) (?P<status>\w+) (?P<area>\w+)"
CODES = r"record_line=(?P<test>\w+) (?P<code>\w+) (?P<area>\w+)"
FILES = {
    "a.xml": junit("a", "b!"),
    "lab.txt": "a PASS net\nb FAIL disk\n",
    "busy.txt": "a running net\na PASS net\nb FAIL disk\n",
    "Owners.md": "| test | owner |\n|---|---|\n| a | net |\n| b | disk |\n",
    "Codes.md": "| code | status |\n|---|---|\n| PASS | passed |\n| FAIL | failed |\n",
}


def shown(block):
    report = block.read()
    return report.verdict, [each.test for each in report.runs[-1].results]


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("a.xml", ['@where test == "a"']),
        ("a.xml", ['@where status == "passed"']),
        ("a.xml", ["@let big = upper(test)", '@let is_a = big == "A"', "@where is_a"]),
        ("a.xml", ["@lookup test, Owners", '@where owner == "net"']),
        ("a.xml", ["@lookup test, Owners", "@let team = upper(owner)", '@where team == "NET"']),
        ("a.xml", ['@where test == "a"', '@gate test == "a", "a stranger"']),
        ("a.xml", ["@sort test", "@first 1"]),
        ("lab.txt", [LAB, '@where test == "a"']),
        ("lab.txt", [LAB, '@where area == "net"']),
        ("lab.txt", [LAB, "@let big = upper(area)", '@where big == "NET"']),
        ("lab.txt", [CODES, "@lookup code, Codes", "@let status = lower(status)", '@where area == "net"']),
        ("busy.txt", [LAB, '@where status != "running"', '@where test == "a"']),
        ("busy.txt", [LAB, '@where status == "PASS" or status == "FAIL"', '@where test == "a"']),
        ("busy.txt", [CODES, '@where code != "running"', "@let status = code", '@where test == "a"']),
    ],
    ids=lambda value: " ".join(value)[-60:] if isinstance(value, list) else value,
)
def test_a_choice_is_shown_and_everything_is_stored(wiki, source, lines):
    wiki.write(FILES)
    assert shown(keep(source, "1", block="\n".join(lines))) == ("passed", ["a"])
    assert verdicts() == [("1", "failed", 2)]
    assert [each["platform"] for each in records("h.db", "@runs platform")] in ([None], [""])


def test_a_choice_by_a_field_that_a_link_brings(wiki):
    jobs = [{"run": "1", "platform": name, "tier": tier, "log": f"{name}.log"} for name, tier in (("a", 1), ("b", 2))]
    wiki.write({"list.json": json.dumps(jobs), "a.log": GREEN, "b.log": RED})
    block = keep("list.json", block="@view json\n@follow log\n@view tests\n@where tier == 1")
    assert (shown(block), verdicts()) == (("passed", ["login"]), [("1", "failed", 2)])


def test_a_name_that_a_step_makes_is_stored(wiki):
    wiki.write(FILES)
    assert shown(keep("a.xml", "1", block="@let test = upper(test)")) == ("failed", ["A", "B"])
    assert [each["test"] for each in records("h.db")] == ["A", "B"]


@pytest.mark.parametrize("first", ["@view tests", r"record_line=(?P<status>ok) 1 (?P<test>\w+)"])
def test_a_failed_gate_is_stored_and_merged_until_its_run_is_replaced(wiki, first):
    wiki.write({"a.log": GREEN})
    keep("a.log", "1", block=f'{first}\n@gate test != "login", "no login"', file="other.db")
    keep("other.db")
    [run] = records("h.db", "@runs")
    assert (run["verdict"], "no login" in run["problem"]) == ("failed", True)
    keep("a.log", "1")
    assert verdicts() == [("1", "passed", 1)]
