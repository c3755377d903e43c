"""Which documents make a run, the order of runs, and what is missing from them."""

import io
import json
import os
import time
import zipfile

import pytest

import websed
from websed.records.order import by_name

GREEN = "1..1\nok 1 a\n"
RED = "1..1\nnot ok 1 a\n"
VERDICTS = "@view tests\n@runs\n---\n%(run)s %(verdict)s\n"


def output(block):
    return websed.compile(block).run().output


def junit(count, attributes=""):
    cases = "".join(f'<testcase classname="A" name="t{number}"/>' for number in range(count))
    return f"<testsuite {attributes}>{cases}</testsuite>"


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def make_old(path, hours):
    then = time.time() - 3600 * hours
    os.utime(path, (then, then))


@pytest.mark.parametrize(
    "names",
    [
        "9 10 100",
        "build-9 build-10",
        "v6.1 v6.1.2 v6.2 v6.10",
        "2026-12-31 2027-01-01",
        "20261231 20270101",
        "20110110 20120101",
        "2026-01-02_03-04-2026 2026-01-03_01-01-2026",
        "31.12.2026 1.1.2027",
        "12-31-2026 01-01-2027",
        "31122026 01012027",
        "n-28-Feb-2026 n-1-Mar-2026 n-1-April-2026",
        "Sat_Dec_5_2026 Fri_Jan_1_2027",
        "31.12.2026-9 31.12.2026-10 01.01.2027-1",
    ],
)
def test_names_that_tell_their_order(names):
    assert by_name(names.split()[::-1]) == names.split()


@pytest.mark.parametrize("names", ["f3a9 0b7c", "a123456 a654321", "1234567 abc1234", "01-02-2026 02-01-2026", "rc1 1"])
def test_names_that_do_not(names):
    assert by_name(names.split()) is None


def test_commits_go_by_what_their_results_say_before_file_times(wiki):
    wiki.write({"f3a9.xml": junit(1, 'timestamp="2026-03-02T02:00:00"')})
    wiki.write(
        {"0b7c.xml": junit(1, 'timestamp="2026-03-01T02:00:00"'), "77aa.xml": junit(1, 'timestamp="2026-02-01"')}
    )
    assert output("{run}.xml\n@newest 2\n@fresh never\n" + VERDICTS) == "0b7c passed\nf3a9 passed\n"


def test_an_empty_folder_among_commits_goes_by_its_own_time(wiki):
    wiki.write({"f3a9/a.log": GREEN})
    (wiki / "0b7c").mkdir()
    make_old(wiki / "0b7c", 5)
    assert output("{run}/*.log\n" + VERDICTS) == "0b7c broken\nf3a9 passed\n"


def test_a_copied_old_report_is_still_stale(wiki):
    wiki.write({"1.xml": junit(1, 'timestamp="2024-03-02T02:00:00"')})
    assert output("{run}.xml\n" + VERDICTS) == "1 stale\n"
    assert output("1.xml\n@view tests\n---\n@each\n%(_time)s\n@end") == "2024-03-02T02:00:00Z\n"


def test_a_clock_that_was_never_set_says_nothing(wiki):
    wiki.write({"1.xml": junit(1, 'timestamp="1970-01-01T00:01:00"')})
    assert output("{run}.xml\n" + VERDICTS) == "1 passed\n"


def test_fresh_fails_any_block_but_one_with_runs(wiki):
    wiki.write({"1.log": GREEN})
    make_old(wiki / "1.log", 30)
    assert output("{run}.log\n@fresh 26h\n" + VERDICTS) == "1 stale\n"
    done = wiki.run("-e", "@fresh 26h", "-e", "@view tests", "-e", "@history", "-t", "%(test)s", "{run}.log", status=1)
    assert (done.out, "1 day 6 h old" in done.err) == ("", True)


def test_fresh_is_not_met_by_a_document_with_no_time(wiki):
    assert "has no time" in wiki.run("-e", "@fresh 1d", "-e", "@view tests", stdin=GREEN, status=1).err


def test_a_used_blocks_newest_is_a_default_and_may_count_only_runs(wiki):
    wiki.write({"Base.md": "{{{#!WebSed\n@newest 1 runs\n@view tests\n}}}\n", "1.log": RED, "2.log": GREEN})
    end = "@use Base\n---\n%(count())d"
    assert [output(start + end) for start in ("{run}.log\n", "{run}.log\n@newest 5\n", "*.log\n")] == [
        "1\n",
        "2\n",
        "2\n",
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("@newest 0\n@view tests", "above 0"),
        ("@fresh 26\n@view tests", "write it like 26h"),
        ("@expect board\n@view tests", "write @expect platform"),
        ("@expect bord = a\n@view tests", "did you mean 'board'"),
        ("@expect board = a\nn=(\\d)", "@expect needs test results"),
        ("@view tests\n@history board", "takes nothing"),
        ("record_line=(?P<test>\\d)\n@runs", "no field 'status'"),
        ('@view tests\n@runs\n@where verdict == "green"', "green"),
        ('@view tests\n@history\n@where change == "new"', "new"),
    ],
)
def test_a_wrong_block_is_told_so(wiki, lines, message):
    with pytest.raises(websed.WrongBlock, match=message):
        websed.compile("{run}/{board}.log\n" + lines)


def test_a_board_that_is_expected_and_never_came(wiki):
    wiki.write({"1/x86.log": GREEN})
    block = (
        "{run}/{board}.log\n@expect board = x86, arm\n@view tests\n@runs board\n---\n%(board)s %(verdict)s %(problem)s"
    )
    problem = "arm: It left no results. If that is meant, write `@expect board = x86`."
    assert output(block) == f"arm broken {problem}\nx86 passed \n"


def test_choosing_tests_by_name_hides_neither_a_crash_nor_their_absence(wiki):
    wiki.write({"1.log": GREEN, "2.log": "1..2\nok 1 a\n", "3.log": "1..1\nok 1 b\n"})
    block = '{run}.log\n@view tests\n@where test == "a"\n@runs\n---\n%(verdict)s'
    assert output(block) == "passed\nbroken\nbroken\n"


def test_choosing_a_platform_leaves_the_others_out(wiki):
    wiki.write({"1/arm.log": "a PASS\n", "1/x86.log": "Killed\n"})
    block = (
        '{run}/{board}.log\nrecord_line=(?P<test>\\w+) (?P<status>\\w+)\n@where board == "arm"\n@runs\n---\n%(verdict)s'
    )
    assert output(block) == "passed\n"


def test_a_labs_own_words_and_a_shard_with_none(wiki):
    wiki.write({"1/a.log": "boot GOOD\n", "2/a.log": "boot GOOD\n", "2/b.log": "\n"})
    lines = 'record_line=(?P<test>\\w+) (?P<word>\\w+)\n@let status = "ok" if word == "GOOD" else "FAIL"\n'
    assert output("{run}/*.log\n" + lines + "@runs\n---\n%(verdict)s") == "passed\nbroken\n"


def test_runs_may_be_a_column_of_one_table(wiki):
    wiki.write({"all.csv": "run,test,status\n10,a,FAIL\n9,a,PASS\n"})
    assert output("all.csv\n@view csv\n@history\n---\n%(change)s %(results)s") == "regressed passed, failed\n"


def test_a_green_gradle_run_after_a_red_one_has_not_lost_its_tests(wiki):
    red = "> Task :test FAILED\n\nA > a FAILED\n    Error\n\n100 tests completed, 1 failed\n\nBUILD FAILED in 1s\n"
    wiki.write({"1.log": red, "2.log": "> Task :test\n\nBUILD SUCCESSFUL in 1s\n"})
    assert output("{run}.log\n" + VERDICTS) == "1 failed\n2 passed\n"


@pytest.mark.parametrize("content", ["", "<?xml vers", "<testsuite><testcase", "\0\0\0\0"])
def test_a_spoilt_report_in_a_folder_is_broken(wiki, content):
    wiki.write({"r/a.xml": junit(1), "r/b.xml": content})
    assert output("r/\n" + VERDICTS) == " broken\n"


def test_a_log_that_repeats_the_reports_still_gives_its_death(wiki):
    wiki.write({"r/a.xml": junit(2), "r/console.log": "2 passed in 0.1s\nKilled\n"})
    assert output("r\n@view tests\n@runs\n---\n%(verdict)s %(total)d") == "broken 3\n"


def test_a_folders_coverage_is_found_among_other_files(wiki):
    wiki.write({"r/a.xml": junit(2), "r/deep/lcov.info": "SF:a.c\nDA:1,1\nDA:2,0\nend_of_record\n"})
    assert output("r/\n@view coverage\n---\n%(file)s %(covered)d/%(lines)d") == "a.c 1/2\n"


def test_an_archive_with_no_telling_name_is_still_several_documents(wiki):
    wiki.write({"artifact": zipped({"a.log": GREEN, "b.log": RED, "notes.txt": "none\n"})})
    assert (
        output("artifact\n@view tests\n---\n%(_path)s %(status)s") == "artifact/a.log passed\nartifact/b.log failed\n"
    )


def test_a_damaged_archive_is_one_broken_run(wiki):
    wiki.write({"1.zip": zipped({"a.log": GREEN})[:-30], "2.zip": zipped({"a.log": GREEN})})
    assert output("{run}.zip\n" + VERDICTS) == "1 broken\n2 passed\n"


def test_compare_takes_the_last_two_members_of_an_archive(wiki):
    wiki.write({"a.zip": zipped({"1.log": "T a\n", "2.log": "T b\n", "3.log": "T c\n"})})
    assert output("a.zip\nrecord_line=T (?P<t>\\w)\n@compare t\n---\n%(t)s %(_change)s") == "c new\nb gone\n"


FOLLOWING = 'builds.json\n@view json\n@follow "%(run)s.log"\n'


def test_builds_whose_logs_have_expired_are_left_out_but_never_the_newest(wiki):
    wiki.write({"builds.json": json.dumps([{"run": number} for number in (4, 3, 2, 1)])})
    assert output(FOLLOWING + VERDICTS) == "4 broken\n"
    wiki.write({"3.log": GREEN})
    assert output(FOLLOWING + VERDICTS) == "3 passed\n4 broken\n"


def test_newest_decides_before_a_link_is_looked_at(wiki):
    builds = [{"run": "beef", "at": "2026-03-02T00:00:00Z"}, {"run": "cafe", "at": 1700000000}]
    wiki.write({"builds.json": json.dumps(builds), "beef.log": "n 5\n"})
    block = (
        'builds.json\n@newest 1\n@view json\n@let _time = at\n@follow "%(run)s.log"\nn=n (\\d)\n---\n%(n)s %(_time)s'
    )
    assert output(block) == "5 2026-03-02T00:00:00Z\n"


def test_a_build_whose_list_of_logs_is_empty_or_unreadable_is_broken(wiki):
    wiki.write({"builds.json": json.dumps([{"run": number} for number in (1, 2, 3)]), "a.log": GREEN})
    wiki.write({"1.log": '[{"log": "a.log"}]', "2.log": "[]", "3.log": "[{"})
    assert output(FOLLOWING + "@view json\n@follow log\n" + VERDICTS) == "1 passed\n2 broken\n3 broken\n"


def test_an_optional_job_need_not_run_tests_unless_it_has_before(wiki):
    jobs = [{"run": run, "platform": job, "optional": True} for run in (1, 2) for job in ("lint", "unit", "web")]
    wiki.write({"jobs.json": json.dumps(jobs), "1-lint.log": "fine\n", "2-web.log": "fine\n"})
    wiki.write(dict.fromkeys(["1-unit.log", "1-web.log", "2-unit.log"], GREEN))
    block = 'jobs.json\n@view json\n@follow "%(run)s-%(platform)s.log"\n@view tests\n@runs platform\n'
    assert output(block + "---\n%(platform)s %(verdict)s").split("\n")[:-1] == [
        "unit passed",
        "web passed",
        "unit passed",
        "web broken",
    ]


def test_workers_give_the_same_history(wiki, monkeypatch):
    wiki.write({f"{run}/{board}.log": GREEN for run in range(1, 300) for board in "ab"} | {"300/a.log": "Killed\n"})
    (wiki / "301").mkdir()
    arguments = ["-e", "@view tests", "-e", "@runs", "--format", "json", "{run}/{board}.log"]
    one, two = (wiki.run(*arguments, "--jobs", jobs).out for jobs in (1, 2))
    assert (one, [run["verdict"] for run in json.loads(two)[-3:]]) == (two, ["passed", "broken", "broken"])


def test_a_problem_names_the_shard_that_is_broken_and_no_other(wiki):
    wiki.write(
        dict.fromkeys(["1/a.xml", "1/b.xml", "1/c.xml", "2/a.xml", "2/b.xml", "3/a.xml"], junit(50)) | {"3/b.xml": ""}
    )
    loss = "It has 100 tests, and had 150 in run 1. If that is meant, add `@expect tests = 100`."
    problems = f"\n{loss}\n3/b.xml: The file is empty.\n"
    assert output("{run}/*.xml\n@view tests\n@runs\n---\n%(problem)s") == problems


def test_a_shard_that_is_run_again_replaces_only_itself(wiki):
    wiki.write({"7/1-a.log": RED, "7/1-b.log": RED, "7/2-a.log": GREEN})
    assert output("{run}/{attempt}-{shard}.log\n@view tests\n@runs\n---\n%(failed)d of %(total)d") == "1 of 2\n"


def test_expect_on_a_source_with_no_path_field_says_how_to_add_one():
    with pytest.raises(websed.WrongBlock, match=r"put \{board\} in the source"):
        websed.compile("*.log\n@expect board = a\n@view tests")
