"""Results that would look fine and are not."""

import json
import os

import pytest

import websed
from tests.conftest import FIXTURES, spec


def output(text, *sources):
    return websed.compile(text).run(*sources).output


NO_RECORDS = "@require ^\nplanned=plan (\\d+)\nrecord_line=^ok (?P<t>\\w+)\n{}\n---\n%(count())d ran"


@pytest.mark.parametrize(
    "steps",
    [
        "@check count() >= 100",
        "@check count() == planned",
        "@check t and count() > 0",
        "@check max(len(t)) < 9",
        "@let n = count()\n@let twice = 2 * n\n@check twice >= planned",
        "@sort t\n@first 5\n@check count() > 0",
    ],
)
def test_a_check_of_a_total_fails_on_no_records(steps):
    with pytest.raises(websed.Miss, match="does not hold"):
        websed.compile(NO_RECORDS.format(steps)).run_text("plan 3\n")


@pytest.mark.parametrize("steps", ["@check count() == 0", "@check count() < planned", "@check len(t) <= max(len(t))"])
def test_a_check_that_no_records_meet_passes(steps):
    assert websed.compile(NO_RECORDS.format(steps)).run_text("plan 3\n").output == "0 ran\n"


def test_a_total_that_was_named_before_a_filter_is_not_counted_again():
    block = websed.compile(NO_RECORDS.format('@let n = count()\n@where t == "b"\n@check n == 1'))
    assert block.run_text("ok a\n").output == "0 ran\n"


RESULTS = "*.log\nrecord_line=(?P<part>\\w+) (?P<test>\\w+) (?P<r>\\w+)\n"


@pytest.mark.parametrize("name", ["1.log", "2.log"])
def test_compare_refuses_two_results_for_one_key(wiki, name):
    wiki.write({"1.log": "api login PASS\n", "2.log": "api login PASS\n", name: "api login FAIL\nweb login PASS\n"})
    with pytest.raises(
        websed.Miss, match=f"'{name}' has two records whose test is 'login': r is 'FAIL'.*@unique _path"
    ):
        output(RESULTS + "@compare test\n---\n%(r)s %(old(r))s")
    assert output(RESULTS + "@compare test\n---\n%(test)s %(_change)s") == "login same\n"
    assert output(RESULTS + "@unique _path, test\n@compare test\n---\n%(r)s") == "PASS\n"


def test_compare_refuses_them_in_a_listing_of_a_view(wiki):
    wiki.write({"1.csv": "t,r\na,ok\n", "2.csv": "t,r\na,bad\na,ok\n"})
    assert "r is 'bad'" in wiki.run(*spec("@view csv", "@compare t"), "*.csv", status=1).err


def test_pivot_refuses_a_second_value_but_not_a_repeat():
    block = websed.compile("record_line=(?P<board>\\w+) (?P<test>\\w+) (?P<r>\\w+)\n@pivot test, board, r")
    assert block.run_text("evk net ok\nevk net ok\n").output == "test=net evk=ok\n"
    with pytest.raises(websed.Miss, match=r"test is 'net' and board is 'evk'.*@unique test, board"):
        block.run_text("evk net FAIL\nevk net ok\n")


@pytest.mark.parametrize("sort", ["@sort n", "@let k = 0 - n\n@sort -k, test", "@sort _path\n@sort test", "@sort b"])
def test_compare_follows_a_sort_of_its_documents(wiki, sort):
    builds = [{"n": 2, "log": "2.log"}, {"n": 1, "log": "1.log"}]
    wiki.write({"builds.json": json.dumps(builds), "1.log": "done 1\n", "2.log": "FAILED a\ndone 2\n"})
    block = "builds.json\n@view json\n@follow log\nb=done (\\d)\nb.pick=first\nrecord_line=FAILED (?P<test>\\w+)\n"
    assert output(block + sort + "\n@compare test\n---\n%(test)s %(_change)s") == "a new\n"


def test_compare_does_not_guess_what_a_sort_by_context_means(wiki):
    wiki.write({"1.log": "suite z\nFAILED a\n", "2.log": "suite b\nFAILED c\n"})
    block = "*.log\nsuite=suite (\\w)\nrecord_line=FAILED (?P<t>\\w)\n@sort {}\n@compare t\n---\n%(t)s %(_change)s"
    assert output(block.format("-t")) == "c new\na gone\n"
    with pytest.raises(websed.Miss, match=r"suite\.pick=first"):
        output(block.format("suite"))


def test_compare_after_pivot(wiki):
    wiki.write({"1.log": "x a ok\n", "2.log": "x a FAIL\n"})
    steps = '@pivot _path, test, r\n@let all = "all"\n@compare all\n---\n%(old(a))s to %(a)s'
    assert output(RESULTS + steps) == "ok to FAIL\n"


def test_keys_are_equal_when_they_read_the_same():
    values = '[{"k": true}, {"k": 1}, {"k": "1"}, {"k": 1.0}, {"k": 0}, {"k": false}, {"k": null}, {"k": ""}]'
    groups = websed.compile("@view json\n@group k, n=count()").run_text(values).records
    assert json.dumps([list(group.values()) for group in groups]) == (
        '[[true, 1], [1, 3], [0, 1], [false, 1], [null, 1], ["", 1]]'
    )
    assert len(websed.compile("@view json\n@unique k").run_text(values).records) == 6


def test_a_sources_numbers_keep_their_digits_and_results_hide_rounding():
    block = websed.compile("@view json\n@let sum = b + 0.2\n@where a > 1\n---\n%(a)s %(max(a))s %(list)s %(sum)s")
    result = block.run_text('{"a": 1700000000.121, "b": 0.1, "list": [0.1234567890123]}')
    assert result.output == "1700000000.121 1700000000.121 0.1234567890123 0.3\n"
    assert result.records == [{"a": 1700000000.121, "b": 0.1, "list": [0.1234567890123], "sum": 0.3}]


FOLLOWING = "@view json\n@follow list\n@view json\n{}@follow log\nn=(\\d+) failed\n---\n%(sum(n))d failed"
LISTS = {
    "ci/runs.json": '[{"list": "2.json"}, {"list": "1.json"}]',
    "ci/1.json": '[{"log": "logs/a.log"}]',
    "ci/logs/a.log": "3 failed\n",
}


def test_a_followed_list_that_is_empty_is_a_miss(wiki):
    wiki.write(LISTS | {"ci/2.json": "[]"})
    with pytest.raises(websed.Miss, match=r"ci/2\.json has no link to follow"):
        output(FOLLOWING.format(""), "ci/runs.json")
    assert output(FOLLOWING.format("@require ^\n"), "ci/runs.json") == "3 failed\n"


def test_a_glob_does_not_skip_a_folder_that_it_cannot_read(wiki):
    wiki.write({"n/1/a.log": "0\n", "n/2/a.log": "7\n"})
    block = websed.compile("n=\\d\n---\n%(sum(n))d")
    globs = ["n/*/*.log", "n/**/a.log", "n/*/a.log", "**/*.log"]
    assert [block.run(glob).output for glob in globs] == ["7\n"] * 4
    (wiki / "n/2").chmod(0)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root can read anything
    try:
        for glob in globs:
            with pytest.raises(websed.SourceError, match="cannot read the folder 'n/2'"):
                block.run(glob)
    finally:
        os.seteuid(user)
        (wiki / "n/2").chmod(0o700)


@pytest.mark.parametrize("preset", ["pytest", "pytest-failures", "unittest", "go", "jest"])
def test_no_preset_shows_0_failed_over_errors(preset):
    log = (FIXTURES / f"runners/{preset.split('-')[0]}-broken.log").read_bytes()

    def run(rest):
        return websed.compile(f"@use {preset}\n{rest}").run_text(log).output

    for rest in ["---\n%(failed)d failed", '---\n%("red" if failed else "green")s', "@let bad = failed\n---\n%(bad)s"]:
        with pytest.raises(websed.Miss, match="'errors' is 1 and is not shown"):
            run(rest)
    assert run("---\n%(failed + errors)d") == "1\n"
    assert run("---\n%(failed)d, %(errors)d") == "0, 1\n"
