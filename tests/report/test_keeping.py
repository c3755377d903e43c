"""A history gives what its logs gave, however they came to be stored."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import websed
from tests.conftest import FIXTURES, PROJECT
from tests.report.test_history_properties import SEEDS, random_history
from tests.support.keeping import GREEN, RED, junit, keep, records, verdicts
from websed.errors import SourceError, WrongBlock
from websed.report.store import Store

LOGS = "{run}/{board}.log"
LAB = "record_line=(?P<test>\\w+): (?P<status>\\w+) (?P<duration>\\d+)"


def assert_same(logs, *blocks):
    for steps in blocks or ("", "@runs", "@runs platform", "@history"):
        assert records("h.db", steps) == records(logs, steps)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_it_gives_what_the_logs_gave_in_whatever_order_they_are_stored(wiki, seed):
    dice = random.Random(seed)
    history = random_history(dice, wiki)
    (wiki / str(len(history) + dice.randint(1, 2))).mkdir()
    shares = [f"{{run}}/{{board:{log.stem}}}.log" for log in wiki.path.glob("1/*.log")]
    for source in dice.sample([*shares, LOGS], len(shares) + 1):
        keep(source)
    assert_same(LOGS, "", "@runs", "@runs board", "@history", "@newest 3\n@history", "@expect board = arm, z\n@runs")


def test_every_recorded_format_comes_back_whole(wiki):
    shutil.copytree(FIXTURES / "results", wiki / "1", ignore=shutil.ignore_patterns("*.sh", "*.toml"))
    keep("{run}/{tool}/{file}")
    assert_same("{run}/{tool}/{file}", "@let line = _line\n@let url = _url\n@let time = _time")
    fields = ("test", "message", "details")
    kept, logged = (records(source, block="@view failures") for source in ("h.db", "{run}/{tool}/{file}"))
    assert [[each.get(name) for name in fields] for each in kept] == [
        [each.get(name) for name in fields] for each in logged
    ]


def test_a_searched_folder_is_judged_as_before(wiki):
    report = '<testsuite><testcase name="a"/></testsuite>'
    wiki.write({"1/a.xml": report, "1/out.log": GREEN, "1/README": "hello", "1/b.log": "2 passed in 1s\n"})
    wiki.write({"2/a.xml": report, "2/b.log": "nothing\n"})
    keep("{run:1}/")
    keep("{run:2}/")
    assert_same("{run:\\d}/")
    assert verdicts()[-1][1] == "broken"


def test_coverage_is_kept_and_does_not_replace_tests(wiki):
    wiki.write({"r/a.log": RED, "r/lcov.info": (FIXTURES / "coverage/lcov.info").read_text()})
    coverage = records("r/", "@runs")[0]["coverage"]
    keep("r/", "1")
    keep("r/lcov.info", "1")
    [run] = records("h.db", "@runs")
    assert coverage
    assert (run["verdict"], run["coverage"]) == ("failed", coverage)


def test_the_whole_report_is_the_same(wiki):
    random_history(random.Random(2), wiki)
    keep(LOGS)
    page = "{{{#!WebSed\n%s\n@use report\n}}}\n{{{#!WebSed\n%s\n@view tests\n@history\n}}}\n"
    kept, logged = (websed.process_page(page % (source, source)) for source in ("h.db", LOGS))
    assert (kept.text, kept.errors) == (logged.text, [])


def test_a_labs_own_patterns(wiki):
    wiki.write({"1/arm.log": "a: PASS 3\nb: FAIL 1\n", "2/arm.log": "Killed\n", "3/arm.log": "a: ok 2\n"})
    keep(LOGS, block=LAB)
    assert records("h.db", "@runs") == records(LOGS, "@runs", block=LAB)
    assert verdicts() == [("1", "failed", 2), ("2", "broken", 1), ("3", "passed", 1)]


def test_runs_that_are_named_in_the_text(wiki):
    wiki.write({"all.log": "9 a ok\n10 a FAIL\n"})
    keep("all.log", block=r"record_line=(?P<run>\d+) (?P<test>\w+) (?P<status>\w+)")
    assert verdicts() == [("9", "passed", 1), ("10", "failed", 1)]


def test_a_death_breaks_only_the_last_run_of_a_log_that_names_several(wiki):
    wiki.write({"all.log": "9 a ok\n10 a ok\nSegmentation fault (core dumped)\n"})
    block = r"record_line=(?P<run>\d+) (?P<test>\w+) (?P<status>\w+)"
    keep("all.log", block=block)
    assert records("h.db", "@runs") == records("all.log", "@runs", block=block)
    assert verdicts() == [("9", "passed", 1), ("10", "broken", 2)]


def test_choosing_tests_does_not_hide_a_crash(wiki):
    wiki.write({"a.log": "1..2\nok 1 login\n"})
    keep("a.log", "1", block="@view tests\n@where test == 'login'")
    assert verdicts() == [("1", "broken", 2)]


def test_commits_go_by_time_and_an_old_run_is_stale(wiki):
    for run, day in (("fedcba9", 1), ("abcdef0", 3), ("bcdef01", 2)):
        wiki.write({"a.xml": f'<testsuite timestamp="2020-01-0{day}T00:00:00"><testcase name="a"/></testsuite>'})
        keep("a.xml", run)
    assert verdicts("@newest 2") == [("bcdef01", "passed", 1), ("abcdef0", "stale", 1)]


def test_a_run_is_replaced_only_for_its_platform_and_shard(wiki):
    for name, text in (("arm-1", RED), ("arm-2", GREEN), ("x86-1", GREEN), ("arm-1", GREEN)):
        wiki.write({f"{name}.log": text})
        keep("{board}-{shard}.log", "1")
        (wiki / f"{name}.log").unlink()
    assert verdicts() == [("1", "passed", 3)]


@pytest.mark.parametrize("source", [LOGS, "{run}/*.log", "{run}/"])
@pytest.mark.parametrize("deleted", [["arm"], ["arm", "x86"]])
def test_deleted_logs_replace_nothing(wiki, source, deleted):
    wiki.write({"1/arm.log": RED, "1/x86.log": GREEN, "1/README": "hello", "2/arm.log": GREEN})
    keep(source)
    for board in deleted:
        (wiki / f"1/{board}.log").unlink()
    keep(source)
    assert verdicts()[0] == ("1", "failed", 2)


def test_an_empty_run_is_broken_until_its_results_come(wiki):
    wiki.write({"1/arm.log": GREEN})
    (wiki / "2").mkdir()
    keep(LOGS)
    assert verdicts()[-1][:2] == ("2", "broken")
    wiki.write({"2/arm.log": GREEN})
    keep(LOGS)
    assert verdicts()[-1] == ("2", "passed", 1)


def test_a_named_run_with_no_log_is_broken(wiki):
    wiki.write({"a.log": GREEN})
    keep("a.log", "1")
    for run in "12":
        with pytest.raises(SourceError, match="no page or file"):
            keep("gone.log", run)
    assert verdicts() == [("1", "broken", 2), ("2", "broken", 1)]
    wiki.write({"gone.log": "1..1\nok 1 logout\n"})
    keep("gone.log", "1")
    assert verdicts()[0] == ("1", "passed", 2)


def test_links_that_expire_replace_nothing_and_no_secret_is_stored(wiki, server):
    builds = [
        {"run": str(run), "outcome": "failure" if run == 3 else "success", "key": "hush", "log": f"/{run}?token=hush"}
        for run in range(1, 5)
    ]
    server.routes |= {"/list": json.dumps(builds), "/2?token=hush": RED, "/3?token=hush": GREEN}
    source, block = f"http://me:hush@{server.host}/list", "@view json\n@follow log\n@view tests"
    keep(source, block=block)
    assert records("h.db", "@runs") == records(source, "@runs", block=block)
    del server.routes["/2?token=hush"]
    keep(source, block=block)
    assert verdicts() == [("2", "failed", 1), ("3", "broken", 2), ("4", "broken", 1)]
    assert b"hush" not in (wiki / "h.db").read_bytes()


@pytest.mark.parametrize(
    ("source", "run", "words"),
    [("1/a.log", None, "needs a name"), ("1/a.log", "latest", "passed over"), (LOGS, "7", "no run '7'")],
)
def test_a_run_needs_one_name(wiki, source, run, words):
    wiki.write({"1/a.log": GREEN})
    with pytest.raises(WrongBlock, match=words):
        keep(source, run)
    assert not (wiki / "h.db").exists()


def test_one_history_can_be_stored_in_another(wiki):
    random_history(random.Random(1), wiki)
    keep(LOGS, file="other.db")
    keep("other.db")
    assert_same(LOGS)


def test_each_of_many_report_files_keeps_its_place_and_time(wiki):
    for number, name in enumerate(["a.xml", "b.xml", "below/c.xml"]):
        wiki.write({f"1/arm/{name}": junit(f"t{number}", f"u{number}!")})
        os.utime(wiki / f"1/arm/{name}", (0, 1_767_000_000 - 3600 * number))
    wiki.write({"1/arm/d.xml": junit("v").replace("<testsuite", '<testsuite timestamp="2025-12-01T00:00:00"')})
    wiki.write({"2/arm/a.xml": "", "2/arm/b.xml": junit("t1")})
    keep("{run}/{board}/", file="other.db")
    keep("other.db")
    places = "@let url = _url\n@let time = _time"
    assert records("other.db", places) == records("{run}/{board}/", places)
    assert_same("{run}/{board}/", places, "@runs", "@history")


def test_an_empty_folder_keeps_its_fields_in_another_history(wiki):
    wiki.write({"1/arm/a.log": GREEN})
    (wiki / "1/x86").mkdir()
    keep("{run}/{board}/", file="other.db")
    keep("other.db")
    assert_same("{run}/{board}/", "@runs board")


def test_only_its_owner_can_read_a_new_file_and_an_old_one_keeps_its_mode(wiki):
    wiki.write({"a.log": GREEN})
    keep("a.log", "1")
    assert (wiki / "h.db").stat().st_mode & 0o777 == 0o600
    (wiki / "h.db").chmod(0o664)
    keep("a.log", "2")
    assert (wiki / "h.db").stat().st_mode & 0o777 == 0o664


def test_old_runs_are_not_read(wiki, monkeypatch):
    wiki.write({f"{run}/a.log": GREEN for run in range(1, 101)})
    keep(LOGS)
    read, bundles = set(), Store.bundles
    monkeypatch.setattr(Store, "bundles", lambda store, run: read.add(int(run)) or bundles(store, run))
    assert len(keep("{run:100}/{board}.log").read().runs) == 30
    assert read <= {1, *range(70, 101)}


def test_a_page_sees_each_new_field(wiki):
    page = "{{{#!WebSed\nh.db\n@view tests\n@runs board\n---\n%(board)s %(verdict)s\n}}}\n"
    wiki.write({"1/arm.log": RED})
    keep("{run}/{os}.log")
    assert "no field 'board'" in str(websed.process_page(page).errors[0])
    keep(LOGS)
    assert websed.process_page(page).text.strip() == "arm failed"


def test_a_run_that_is_deleted_by_hand_leaves_nothing_behind(wiki):
    wiki.write({"red.log": RED, "green.log": GREEN})
    keep("red.log", "1")
    with closing(sqlite3.connect("h.db")) as connection, connection:
        connection.execute("DELETE FROM documents")
    keep("green.log", "2")
    assert [(each["run"], each["status"], each.get("kind")) for each in records("h.db")] == [("2", "passed", None)]


def test_names_are_stored_once_and_unnamed_tests_as_counts(wiki):
    named = "1..2000\n" + "".join(f"ok {number} a rather long name {number}\n" for number in range(1, 2001))
    wiki.write({f"{run}/a.log": named for run in range(10)} | {"9/b.log": "100000 passed in 1s\n"})
    keep(LOGS)
    assert (wiki / "h.db").stat().st_size < 250_000
    assert verdicts()[-1] == ("9", "passed", 102_000)


def start_job(code):
    command = [sys.executable, "-c", f"from tests.support.keeping import keep\n{code}"]
    return subprocess.Popen(command, env={"PYTHONPATH": str(PROJECT)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_jobs_create_and_share_the_file_at_once(wiki):
    wiki.write({f"{board}.log": GREEN for board in "abc"})
    code = "print(flush=True); input()\nfor run in '12345': keep('{board:%s}.log', run)"
    jobs = [start_job(code % board) for board in "abc"]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        job.stdin.write(b"\n")
        job.stdin.flush()
    for job in jobs:
        job.communicate()
    assert [job.returncode for job in jobs] == [0, 0, 0]
    assert verdicts() == [(run, "passed", 3) for run in "12345"]


def test_a_job_that_is_killed_as_it_replaces_a_run_loses_nothing(wiki):
    wiki.write({"red.log": RED, "green.log": GREEN})
    keep("red.log", "1")
    pause = "from websed.report.store import Store\nStore.clear_up = lambda self: self.remove([1])\n"
    pause += "Store.replace = lambda *_: (print(flush=True), input())\n"
    job = start_job(pause + "keep('green.log', '1')")
    assert job.stdout.readline()
    job.kill()
    job.communicate()
    assert verdicts() == [("1", "failed", 1)]
    keep("green.log", "2")
    assert verdicts() == [("1", "failed", 1), ("2", "passed", 1)]
