"""Which run is judged, how old it is, and what is missing from it. Each line that a message offers is tried."""

import os
import re
import zipfile
from datetime import UTC, datetime

import pytest

import websed
from tests.support.servers import html
from tests.support.verdicts import kept_report, with_lines_of

NOW = datetime(2027, 1, 2, 9, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def clock(wiki, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(NOW)))


def tap(passed=1, skipped=0, failed=0, prefix="t"):
    forms = ["ok {0} {1}{0}"] * passed + ["ok {0} {1}{0} # SKIP"] * skipped + ["not ok {0} {1}{0}"] * failed
    return f"1..{len(forms)}\n" + "".join(form.format(n, prefix) + "\n" for n, form in enumerate(forms, 1))


def junit(timestamp):
    return f'<testsuite timestamp="{timestamp}"><testcase name="a"/></testsuite>'


GREEN, RED = tap(), tap(0, failed=1)


def put(path, text=GREEN, hours_ago=1):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(text)
    os.utime(path, (NOW - 3600 * hours_ago,) * 2)


def nights(names, form="{}.log"):
    """A green run for each name, a day apart."""
    for age, name in enumerate(reversed(names)):
        put(form.format(name), hours_ago=1 + 24 * age)


def read(source, *lines, run=None):
    return websed.read_report(source, lines=lines, run=run)


def judged(report):
    return report.summary.run.name, report.verdict


def problem(report):
    return " ".join(report.summary.problems)


def accept(source, *lines):
    """Checks that the run is broken, and passes once the message's line is applied. Returns the block's new lines."""
    report = read(source, *lines)
    assert report.verdict == "broken"
    lines = with_lines_of(report, lines)
    after = read(source, *lines)
    assert (after.verdict, problem(after)) == ("passed", "")
    return lines


# Which run is judged


@pytest.mark.parametrize(
    "names",
    [
        "v1.9.0 v1.10.0 v2.0.0-rc1 v2.0.0-rc2 v2.0.0-rc10 v2.0.0 v2.0.1",
        "1.0.dev1 1.0a1 1.0b2 1.0rc1 1.0 1.0.post1",
        "app-2.0.0-beta.2 app-2.0.0-beta.11 app-2.0.0",
        "2026-12-31 2027-01-01 2027-01-02",
    ],
)
def test_versions_and_whole_dates_are_trusted_over_times(names):
    nights(names.split()[::-1])
    report = read("{run}.log")
    assert ([run.name for run in report.runs], report.verdict) == (names.split(), "passed")


@pytest.mark.parametrize("shown", ["@newest 1", "@newest 30"])
@pytest.mark.parametrize(
    ("names", "last"),
    [
        (["12-30", "12-31", "01-01"], "12-31"),
        (["1230", "1231", "0101", "0102"], "1231"),
        (["w51-26", "w52-26", "w01-27"], "w52-26"),
        ([*map(str, range(460, 501)), "1"], "500"),
        (["1", "2", "latest"], "2"),
    ],
)
def test_names_that_mislead_break_the_run_until_order_settles_it(names, last, shown):
    nights(names)
    report = read("{run}.log", shown)
    assert judged(report) == (last, "broken")
    assert re.findall(r"'(.*?)'", problem(report)) == [last, names[-1]]
    offered = re.findall("`(.*?)`", problem(report))
    settled = [judged(read("{run}.log", shown, "@fresh 5d", line)) for line in offered]
    assert settled == [(names[-1], "passed"), (last, "passed")]


def test_a_reset_counter_is_seen_after_a_copy_and_in_a_history():
    for number in range(460, 501):
        put(f"{number}.xml", junit("2027-01-01T02:00:00Z"))
    put("1.xml", junit("2027-01-02T02:00:00Z"))
    assert judged(read("{run}.xml")) == judged(kept_report("{run}.xml")) == ("500", "broken")


@pytest.mark.parametrize("first", [1, 1001, 1228])
def test_an_old_build_that_is_run_again_casts_no_doubt(first):
    nights([first, first + 2, first + 1])
    assert judged(read("{run}.log")) == (str(first + 2), "passed")


@pytest.mark.parametrize(("lead", "verdict"), [(12, "passed"), (12.1, "broken"), (60, "passed")])
def test_doubt_needs_over_twelve_hours_and_a_time_that_is_not_in_the_future(lead, verdict):
    put("41.log", hours_ago=20 - lead)
    put("42.log", hours_ago=20)
    assert read("{run}.log").verdict == verdict


def test_numbers_from_the_run_option_are_trusted():
    put("a.log", hours_ago=30)
    kept_report("a.log", run="42")
    put("a.log")
    kept_report("a.log", run="41")
    assert judged(read("h.db")) == ("42", "passed")


def test_a_past_run_is_judged_without_the_later_ones():
    nights(["1", "2", "3"])
    put("2.log", RED, hours_ago=25)
    report = read("{run}.log", "@newest 1", run="2")
    assert (judged(report), judged(report.newest)) == (("2", "failed"), ("3", "passed"))
    with pytest.raises(websed.WrongBlock, match="there is no run '4'"):
        read("{run}.log", run="4")


def test_commits_that_are_stored_at_once_keep_their_first_order():
    put("a.log")
    for commit in ("fe12ab3", "0c9d8e7", "77aa77a", "fe12ab3"):
        kept_report("a.log", run=commit)
    assert [run.name for run in read("h.db").runs] == ["fe12ab3", "0c9d8e7", "77aa77a"]


@pytest.mark.parametrize("lines", [[], ["@order name"]])
@pytest.mark.parametrize("text", [GREEN, "notes\n"])
@pytest.mark.parametrize(
    ("form", "stray"),
    [("{}", "old"), ("{}", "42.bak"), ("b-{}", "b-42 (copy)"), ("b-{}", "old-b-40"), ("v1.{}", "v1.42-orig")],
)
def test_a_stray_folder_is_not_taken_for_a_green_run(form, stray, text, lines):
    nights([form.format(41), form.format(42), stray], "lab/{}/a.log")
    put(f"lab/{stray}/a.log", text)
    report = read("lab/{run}/", *lines)
    assert judged(report) == (stray, "broken")
    [field] = re.findall(r"write (\{run:.*?\}) in the source", problem(report))
    assert judged(read(f"lab/{field}/", *lines)) == (form.format(42), "passed")


def test_a_run_that_only_looks_stray_is_accepted():
    nights(["41", "42", "hotfix"])
    assert accept("{run}.log") == ["@order time"]


# Age


@pytest.mark.parametrize(("file_hours", "verdict"), [(1, "passed"), (24 * 9, "stale")])
def test_a_time_in_the_future_leaves_it_to_the_files(file_hours, verdict):
    put("a.xml", junit("2027-01-03T09:00:01Z"), file_hours)
    assert read("a.xml").verdict == verdict


def test_a_file_from_the_future_does_not_make_old_ones_fresh():
    put("a.log", tap(prefix="a"), hours_ago=24 * 9)
    put("b.log", tap(prefix="b"), hours_ago=-48)
    assert (read("*.log").verdict, read("b.log", "@fresh 1d").verdict) == ("stale", "stale")


@pytest.mark.parametrize("name", ["2026-12-30", "20261230", "n-30-Dec-2026", "30.12.2026"])
def test_a_run_is_at_most_two_days_younger_than_its_name(name):
    put(f"{name}.log")
    assert [read("{run}.log", f"@fresh {hours}h").verdict for hours in (32, 33)] == ["stale", "passed"]


@pytest.mark.parametrize(("zone", "limit"), [("Z", 24), ("+02:00", 26), ("", 12)])
def test_a_time_with_no_zone_is_stale_only_if_it_is_so_in_all(zone, limit):
    put("a.xml", junit(f"2027-01-01T09:00:00{zone}"))
    assert [read("a.xml", f"@fresh {hours}h").verdict for hours in (limit - 1, limit)] == ["stale", "passed"]


def test_a_zips_member_has_its_own_time_which_has_no_zone():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.log", (2027, 1, 1, 9, 0, 0)), GREEN)
    os.utime("a.zip", (NOW, NOW))
    assert [read("a.zip", f"@fresh {hours}h").verdict for hours in (11, 12)] == ["stale", "passed"]


@pytest.mark.parametrize(("field", "subject"), [("board", "b"), ("shard", "shard b")])
def test_one_old_platform_or_shard_makes_the_run_stale(field, subject):
    put("1/a.log", tap(prefix="a"))
    put("1/b.log", tap(prefix="b"), hours_ago=24 * 9)
    source = f"{{run}}/{{{field}}}.log"
    for report in (read(source), kept_report(source)):
        assert (report.verdict, problem(report)) == ("stale", f"The newest result of {subject} is 9 days old.")


# What is missing


def lose(form, parts, lost, runs=(1, 2, 3), size=1):
    """Runs in which each part has tests of its own. All but the first two lack some parts."""
    for run in runs:
        for part in parts:
            if run in runs[:2] or part not in lost:
                put(form.format(run, part), tap(size, prefix=part.rpartition("/")[2].encode().hex() + "x"))


@pytest.mark.parametrize("name", ["arm", "test (3.12, linux)", "o'brien", "a=b", "x # y", 'a "new" one'])
def test_the_line_for_a_retired_platform_accepts_the_run_and_guards_the_rest(name):
    lose("{}/{}.log", [name, "mac", "x86"], ["mac"], size=30)
    lines = accept("{run}/{board}.log")
    os.remove("3/x86.log")
    assert len(accept("{run}/{board}.log", *lines)) == 1


def test_no_line_is_offered_that_cannot_be_read():
    lose("{}/{}.log", ['the "new", one', "mac"], ["mac"])
    assert problem(read("{run}/{board}.log")) == "mac: It left no results."


def test_a_retired_shard_may_need_a_lower_floor_too():
    lose("{}/{}.log", ["1", "2"], ["2"], size=5)
    assert accept("{run}/{shard}.log", "@expect tests = 10") == ["@expect shard = 1", "@expect tests = 5"]


@pytest.mark.parametrize("size", [1, 30, 300])
def test_the_line_for_a_retired_shard_accepts_the_loss_of_its_tests_too(size):
    lose("{}/{}.log", ["1", "2", "3"], ["3"], size=size)
    lines = accept("{run}/{shard}.log")
    os.remove("3/2.log")
    assert (lines, accept("{run}/{shard}.log", *lines)) == (["@expect shard = 1, 2"], ["@expect shard = 1"])


def test_a_shard_that_one_platform_retires_stays_due_on_the_others():
    source = "{run}/{board}/{shard}.log"
    lose("{}/{}.log", ["arm/1", "arm/2", "x86/1", "x86/2"], ["arm/2"])
    lines = accept(source)
    os.remove("3/x86/2.log")
    assert (lines, accept(source, *lines)) == (["@expect shard = 1, x86/2"], ["@expect shard = 1"])


@pytest.mark.parametrize("shown", ["@newest 1", "@newest 30"])
def test_new_tests_do_not_make_up_for_those_of_a_lost_shard(shown):
    lose("{}/{}.log", ["1", "2"], ["2"])
    put("3/1.log", tap(5, prefix="31x"))
    assert "The shard 2 left no results." in problem(read("{run}/{shard}.log", shown))


def test_a_shard_whose_tests_moved_for_a_night_is_due_when_it_is_back():
    lose("{}/{}.log", ["1", "2"], ["2"], runs=(1, 4, 5))
    lose("{}/{}.log", ["1", "2"], [], runs=(2,))
    put("3/1.log", "1..2\nok 1 31x1\nok 2 32x1\n")
    assert [each.verdict for each in read("{run}/{shard}.log").summaries] == ["passed"] * 4 + ["broken"]


@pytest.mark.parametrize("field", ["board", "shard"])
@pytest.mark.parametrize(("count", "verdict"), [(3, "broken"), (30, "broken"), (31, "passed")])
def test_what_is_due_comes_from_thirty_runs_however_few_are_shown(field, count, verdict):
    lose("{}/{}.log", ["a", "b"], ["b"], runs=range(1, count + 1))
    source = f"{{run}}/{{{field}}}.log"
    assert [read(source).verdict, read(source, "@newest 1").verdict] == [verdict] * 2
    assert kept_report(source, ["@newest 30"]).verdict == read("h.db", "@newest 1").verdict == verdict


def test_on_the_web_what_is_due_comes_from_the_listing_alone(server):
    names = ["1-arm.log", "1-x86.log", "2-arm.log", "2-x86.log", "3-x86.log"]
    server.routes |= {"/n/": html("".join(f'<a href="{name}">{name}</a>' for name in names)), "*": GREEN}
    report = read(server.url + "/n/{run}-{board}.log", "@newest 1")
    assert (report.verdict, problem(report)[:24]) == ("broken", "arm: It left no results.")
    assert server.paths == ["/n/", "/n/3-x86.log"]


@pytest.mark.parametrize("shown", ["@newest 1", "@newest 30"])
@pytest.mark.parametrize(
    ("sizes", "is_broken"),
    [
        ([(500, 0), (5, 0), (5, 0)], True),
        ([(500, 0), *[(5, 0)] * 29], True),
        ([(500, 0), *[(5, 0)] * 30], False),
        ([(500, 0), (1, 499)], True),
        ([(500, 0), (99, 401)], True),
        ([(500, 0), (100, 400)], False),
        ([(24, 0), (4, 20)], True),
        ([(23, 0), (4, 19)], False),
        ([(200, 0), (180, 0)], True),
        ([(200, 0), (181, 0)], False),
    ],
)
def test_a_loss_of_tests_and_the_floor_that_accepts_it(sizes, is_broken, shown):
    for run, size in enumerate(sizes):
        put(f"{run}.log", tap(*size))
    if is_broken:
        assert accept("{run}.log", shown) == [shown, f"@expect tests = {sizes[-1][0]}"]
    else:
        assert read("{run}.log", shown).verdict == "passed"


def test_the_floor_is_for_each_platform_and_skipped_tests_do_not_reach_it():
    put("1/arm.log", tap(8, skipped=5))
    put("1/x86.log", tap(10))
    assert problem(read("{run}/{board}.log", "@expect tests = 10")).startswith("arm: It ran 8 of the 10 tests")
    assert accept("{run}/{board}.log", "@expect tests = 10") == ["@expect tests = 8"]


def test_the_floor_that_is_offered_suits_the_smallest_platform():
    for path, size in {"1/arm": 3, "1/x86": 500, "2/arm": 3, "2/x86": 50}.items():
        put(f"{path}.log", tap(size))
    assert accept("{run}/{board}.log") == ["@expect tests = 3"]


def test_a_platform_and_a_shard_that_are_retired_together():
    lose("{}/{}.log", ["arm/1", "arm/9", "x86/1", "x86/2"], ["arm/1", "arm/9", "x86/2"])
    assert accept("{run}/{board}/{shard}.log") == ["@expect shard = 1", "@expect platform = x86"]


def test_a_retired_platform_takes_its_listed_shards_with_it():
    lose("{}/{}.log", ["arm/1", "arm/9", "x86/1"], ["arm/1", "arm/9"])
    assert len(accept("{run}/{board}/{shard}.log", "@expect shard = 1, 9")) == 2


# Gates

OWN_PATTERNS = [r"boot=boot_ms=(\d+)", "boot.pick=first", r"record_line=CASE (?P<test>\w+): (?P<status>\w+)"]


@pytest.mark.parametrize(
    "lines",
    [
        [*OWN_PATTERNS, '@gate boot < 400, "too slow"'],
        [r"record_line=boot_ms=(?P<ms>\d+) CASE (?P<test>\w+): (?P<status>\w+)", '@gate ms < 400, "too slow"'],
    ],
)
@pytest.mark.parametrize("keep", [[], ["--keep", "h.db"]])
@pytest.mark.parametrize(("slow_run", "status"), [(1, 0), (2, 4)])
def test_a_gate_fails_only_the_run_in_which_it_failed(wiki, lines, keep, slow_run, status):
    for run in (1, 2):
        put(f"{run}.log", f"boot_ms={950 if run == slow_run else 90} CASE wifi: PASS\n")
    report = kept_report("{run}.log", lines) if keep else read("{run}.log", *lines)
    assert [each.verdict == "failed" for each in report.summaries] == [slow_run == 1, slow_run == 2]
    done = wiki.run("report", "{run}.log", *keep, *(f"-e{line}" for line in lines), status=status)
    assert ("too slow" in done.out) == bool(status)
