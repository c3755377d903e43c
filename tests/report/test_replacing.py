"""What a run that is stored again replaces: never another job's failure, and nothing that is merely gone."""

import json
import re
import shlex
import shutil
from contextlib import suppress

import pytest

from tests.conftest import PROJECT
from tests.support.keeping import GREEN, RED, junit, keep, records, verdicts
from websed.errors import SourceError

CUT = "1..2\nok 1 login\n"
QUIET_RED = "FAILED t.py::a - no\n=== 1 failed, 9 passed in 1s ===\n"
FOLLOW = "@view json\n@follow log\n@view tests"


def quiet(passed):
    return f"=== {passed} passed in 1s ===\n"


def job(wiki, source, files, file="h.db"):
    """Stores run 1 from a workspace that has only these files, and returns the warnings."""
    shutil.rmtree(wiki / "w", ignore_errors=True)
    wiki.write({f"w/{name}": text for name, text in files.items()})
    with suppress(SourceError):
        return list(keep(f"w/{source}", "1", file=file).warnings)


# The source and the files of each job in turn, and then the run's verdict and its number of records.
JOBS = {
    "a retry passes": ([("a.log", {"a.log": RED}), ("a.log", {"a.log": GREEN})], "passed", 1),
    "a retry crashes": ([("a.log", {"a.log": GREEN}), ("a.log", {"a.log": "Killed\n"})], "broken", 1),
    "a crash is retried": ([("", {"a.log": CUT}), ("", {"a.log": GREEN})], "passed", 1),
    "a path is spelled otherwise": ([("a.log", {"a.log": "Killed\n"}), ("./a.log", {"a.log": quiet(3)})], "passed", 3),
    "a retry has a new path": ([("", {"1.log": CUT}), ("", {"2.log": "1..2\nok 1 login\nok 2 b\n"})], "passed", 2),
    "a quiet retry": ([("", {"a.log": QUIET_RED}), ("", {"a.log": quiet(10)})], "passed", 10),
    "a quiet retry has a new path": ([("", {"1.log": QUIET_RED}), ("", {"2.log": quiet(10)})], "passed", 10),
    "two quiet jobs": ([("", {"1.log": QUIET_RED}), ("", {"2.log": quiet(7)})], "failed", 17),
    "a quiet job after a crash": ([("a.log", {"a.log": "Killed\n"}), ("b.log", {"b.log": quiet(7)})], "broken", 8),
    "one folder name": ([("", {"a.xml": junit("a!")}), ("", {"b.xml": junit("b")})], "failed", 2),
    "a quiet log beside its report is no retry": (
        [("", {"a.xml": junit("a!", "b")}), ("", {"c.xml": junit("c", "d"), "c.log": quiet(2)})],
        "failed",
        None,
    ),
    "two jobs share one name": ([("", {"a.xml": junit("set", "a!")}), ("", {"b.xml": junit("set", "b")})], "failed", 3),
    "one failure is run again": ([("", {"a.xml": junit("a!", "b!", "c")}), ("", {"2.xml": junit("a")})], "failed", 3),
    "each failure is run again": ([("", {"a.xml": junit("a!", "b")}), ("", {"2.xml": junit("a")})], "passed", 2),
    "a quiet log's failure is run again": (
        [("", {"a.log": QUIET_RED}), ("", {"2.xml": junit("t.py::a")})],
        "passed",
        10,
    ),
    "names differ in a secret": (
        [("", {"a.xml": junit("A_KEY=1a!")}), ("", {"b.xml": junit("A_KEY=2b")})],
        "failed",
        2,
    ),
    "a retry leaves nothing": ([("", {"a.log": GREEN}), ("", {})], "broken", 2),
    "a retry leaves only side files": ([("", {"a.log": GREEN}), ("", {"README": "hello"})], "broken", 2),
    "a retry with attempts leaves nothing": ([("{attempt}.log", {"1.log": GREEN}), ("{attempt}.log", {})], "broken", 2),
    "a retry leaves nothing, and the next passes": (
        [("", {"a.log": RED}), ("", {}), ("", {"a.log": GREEN})],
        "passed",
        1,
    ),
    "side files, and then results": ([("", {"README": "hello"}), ("", {"a.log": GREEN})], "passed", 1),
    "a pattern finds nothing, and then does": ([("{os}.log", {}), ("{os}.log", {"arm.log": GREEN})], "passed", 1),
    "another job left nothing": ([("unit/", {}), ("system/", {"system/a.log": GREEN})], "broken", 2),
    "another job left side files": ([("a/", {"a/README": "hello"}), ("b/", {"b/a.log": GREEN})], "broken", 2),
    "another board left nothing": ([("{os:arm}.log", {}), ("{os:x86}.log", {"x86.log": GREEN})], "broken", 2),
    "two jobs left nothing, and one is retried": ([("a/", {}), ("b/", {}), ("b/", {"b/a.log": GREEN})], "broken", 2),
}


@pytest.mark.parametrize("case", JOBS)
def test_jobs_of_one_run(wiki, case):
    jobs, verdict, total = JOBS[case]
    for source, files in jobs:
        job(wiki, source, files)
    [(_, found, size)] = verdicts()
    assert (found, size) == (verdict, total or size)


@pytest.mark.parametrize("order", [["a.db", "b.db"], ["b.db", "a.db"]])
@pytest.mark.parametrize(("unit", "verdict"), [({}, "broken"), ({"unit/a.xml": junit("a!")}, "failed")])
def test_the_histories_of_two_jobs_merge_in_any_order(wiki, order, unit, verdict):
    job(wiki, "unit/", unit, file="a.db")
    job(wiki, "system/", {"system/a.xml": junit("b")}, file="b.db")
    for other in order * 2:
        keep(other)
    assert verdicts() == [("1", verdict, 2)]


@pytest.mark.parametrize(
    ("first", "second", "is_in_doubt"),
    [
        ({"a.xml": junit("a!")}, {"a.xml": junit("b")}, True),
        ({"1.log": QUIET_RED}, {"2.log": quiet(10)}, True),
        ({"a.xml": junit("a!")}, {"a.xml": junit("a")}, False),
        ({"1.log": QUIET_RED}, {"1.log": quiet(10)}, False),
    ],
)
def test_it_warns_if_what_replaces_a_failure_may_be_another_job(wiki, first, second, is_in_doubt):
    job(wiki, "", first)
    assert ["put {shard} in the source" in each for each in job(wiki, "", second)] == [True] * is_in_doubt


@pytest.mark.parametrize("links", [["gone.log"], ["a.log"], ["a.log", "b.log"]], ids=str)
def test_a_failed_rerun_with_no_artifact_breaks_its_run_until_it_passes(wiki, links):
    def listed(outcome, logs):
        wiki.write({"list.json": json.dumps([{"run": "1", "outcome": outcome, "log": log} for log in logs])})
        keep("list.json", block=FOLLOW)
        return verdicts()[0][1]

    wiki.write({"a.log": GREEN, "b.log": "1..1\nok 1 b\n"})
    assert listed("success", ["a.log", "b.log"]) == "passed"
    (wiki / "a.log").unlink()
    assert [listed("success", links), listed("failure", links), listed("failure", links)] == ["passed", *["broken"] * 2]
    assert {"login", "b"} < {each["test"] for each in records("h.db")}
    wiki.write({"a.log": GREEN})
    assert listed("success", ["a.log", "b.log"]) == "passed"


def test_the_recipe_for_gitlab_with_pipelines_that_end_out_of_order(wiki):
    [script] = re.findall(r"script: websed (.*)", (PROJECT / "docs/guides/ci-job.md").read_text())

    def pipeline(number, log, status):
        wiki.write({"results/a.log": log})
        wiki.run(*shlex.split(script.replace("$CI_PIPELINE_IID", str(number))), status=status)
        written = {name: (wiki / name).read_text() for name in ("junit.xml", "badge.svg", "status.html")}
        return "<failure" in written["junit.xml"], "failed" in written["badge.svg"], written["status.html"]

    assert pipeline(42, GREEN, 0)[:2] == (False, False)
    *red_before_green, page = pipeline(41, RED, 4)
    assert pipeline(44, RED, 4)[:2] == (True, True)
    *green_before_red, later_page = pipeline(43, GREEN, 0)
    assert (red_before_green, green_before_red) == ([True, False], [False, True])
    assert re.search(r"newest.{0,80}42.{0,80}passed", page, re.I | re.S)
    assert re.search(r"newest.{0,80}44.{0,80}failed", later_page, re.I | re.S)
    assert [verdict for _, verdict, _ in verdicts(source="history.db")] == ["failed", "passed", "passed", "failed"]


@pytest.mark.parametrize("expected", ["os=linux,mac", "platform=linux,mac", "tests=2"])
def test_a_history_remembers_what_was_expected(wiki, expected):
    def keep(status):
        wiki.run("report", "{os}.log", "--expect", expected, "--keep", "h.db", "--run", "1", status=status)

    wiki.write({"linux.log": "1..1\nok 1 a\n"})
    keep(status=4)
    assert wiki.run("report", "h.db", status=4).out.startswith("⚠ Broken")
    assert wiki.run("report", "h.db", "--expect", "os=linux").out.startswith("✓ Passed")
    wiki.write({f"{name}.log": "1..2\nok 1 a\nok 2 b\n" for name in ("linux", "mac")})
    keep(status=0)
    assert "_expected" not in wiki.run("report", "h.db", "--format", "json").out
