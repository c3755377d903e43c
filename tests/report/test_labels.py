"""Commits and labels: where they come from, which wins, how they are stored, and the links to a repository."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

import websed
from tests.conftest import FIXTURES, spec
from tests.support.keeping import contents
from websed.cli import scrape
from websed.engine.reader import LabelFinder
from websed.errors import SourceError
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk
from websed.records.labels import Label, repo_address
from websed.report.labels import commit_url, differences
from websed.results.reading.document import ResultsDocument

GREEN, RED = "1..1\nok 1 login\n", "1..1\nnot ok 1 login\n"
ONE, TWO = "0123456789abcdef" * 2 + "01234567", "fedcba9876543210" * 2 + "fedcba98"
AT = "2026-02-06T06:42:31.5425049Z "
KERNEL = r"@label kernel = ^Linux version (\S+)"
OWN_PATTERNS = r"record_line=^(?P<status>ok|not ok) \d+ (?P<test>\w+)"
REPO = "https://github.com/shop/cart"


def checkout(commit):
    return f"Checking out Revision {commit} (refs/remotes/origin/main)\n"


def junit(properties="", case=""):
    return f'<testsuite name="s"><properties>{properties}</properties><testcase name="a">{case}</testcase></testsuite>'


def commit_property(value):
    return f'<property name="commit" value="{value}"/>'


def labels(source, *lines):
    """By run and platform."""
    runs = websed.read_report(source, lines=lines).runs
    return {f"{run.name} {name}".strip(): dict(each.labels) for run in runs for name, each in run.platforms.items()}


def keep(wiki, *arguments):
    return wiki.run("report", *arguments, "--keep", "h.db", "--exit-zero")


def runs(wiki, source, template, *lines):
    return wiki.run(*spec("@view tests", *lines), "-t", template, source).out.splitlines()


def age(wiki, *paths):
    """Each file is an hour younger than the one before."""
    for hours, path in enumerate(reversed(paths)):
        os.utime(wiki / path, (time.time() - 3600 * hours,) * 2)


@pytest.mark.parametrize(
    "lines, commit",
    [
        (checkout(ONE), ONE),
        ("[2026-02-06T06:42:31.542Z] " + checkout(ONE) + checkout(ONE), ONE),
        ("\x1b[32;1mChecking out 01234567 as detached HEAD (ref is main)...\x1b[0;m\n", "01234567"),
        ("Fetching\r\x1b[0KChecking out 01234567 as main...\n", "01234567"),
        (f"{AT}[command]/usr/bin/git log -1 --format=%H\n{AT}{ONE}\n", ONE),
        (f"{AT}[command]/usr/bin/git log -1 --format='%H'\n{AT}'{ONE}'\n", ONE),
        (f'[command]"C:\\Program Files\\Git\\bin\\git.exe" log -1 --format=%H\r\n{ONE}\r\n', ONE),
        ("Checking out 01234567 as main...\n" + checkout(ONE), ONE),
        (checkout(ONE) + checkout(TWO), None),
        ("Checking out 01234567 as main...\n" + checkout(ONE) + checkout(TWO), None),
        (f"+ git log -1 --format=%H\n{ONE}\n", None),
        (f"HEAD is now at 0123456 Fix\nChecking out files: 100%\ninfo: checking out revision '{ONE}'\n", None),
    ],
)
def test_checkout_lines(wiki, lines, commit):
    wiki.write({"a.log": lines + GREEN})
    assert labels("a.log")[""].get("commit") == commit


def test_a_commit_in_the_next_chunk():
    claims = []
    finder = LabelFinder([Label("commit")], claims, Budget(Limits()))
    for data in ("a\n[command]/usr/bin/git log -1 --format=%H\n", f"{ONE}\nb\n"):
        finder.watch(Chunk(data.encode()))
    assert [claim.value for claim in claims] == [ONE]


def test_what_a_test_prints_or_records_is_not_the_runs(wiki):
    case = f"<properties>{commit_property(TWO)}</properties><system-out>\n{checkout(ONE)}</system-out>"
    wiki.write({"a.xml": junit(case=case)})
    assert labels("a.xml") == {"": {}}


def test_which_origin_wins(wiki):
    folder = "1/aaaaaaa"
    wiki.write({f"{folder}/console.log": checkout(ONE), f"{folder}/a.xml": junit()})
    assert labels("{run}/*/") == {"1": {"commit": ONE}}
    wiki.write({f"{folder}/a.xml": junit(commit_property(TWO))})
    assert labels("{run}/*/") == {"1": {"commit": TWO}}
    assert labels("{run}/{commit}/") == {"1": {"commit": "aaaaaaa"}}
    given = wiki.run("report", "{run}/{commit}/", "--label", "commit=bbbbbbb", "--format", "json")
    assert json.loads(given.out)["runs"][0]["commit"] == "bbbbbbb"
    wiki.write({f"{folder}/b.xml": junit(commit_property(ONE))})
    assert labels("{run}/*/") == {"1": {}}


def test_a_declared_label_may_be_a_property(wiki):
    wiki.write({"a.xml": junit('<property name="os" value="linux"/><property name="other" value="x"/>')})
    assert labels("a.xml", "@label os") == {"": {"os": "linux"}}


def test_a_path_field_becomes_a_label(wiki):
    wiki.write({"1/1.0/arm.log": GREEN, "1/1.0/x86.log": GREEN, "2/1.1/arm.log": RED, "2/1.2/x86.log": GREEN})
    source, label = "{run}/{version}/{board}.log", "@label version"
    assert runs(wiki, source, "%(run)s %(version or '-')s %(verdict)s", label, "@runs") == [
        "1 1.0 passed",
        "2 - failed",
    ]
    assert runs(wiki, source, "%(platform)s %(version)s", label, "@runs platform")[2:] == ["arm 1.1", "x86 1.2"]


def test_an_inherited_field_becomes_a_label(wiki):
    links = [{"run": 1, "commit": ONE, "version": "1.0", "repo_url": REPO + ".git", "log": "a.log"}]
    wiki.write({"a.log": checkout(TWO) + GREEN, "list.json": json.dumps(links)})
    lines = ("@view json", "@follow log", "@label version")
    keep(wiki, "list.json", *spec(*lines))
    for made in (websed.read_report("list.json", lines=lines), websed.read_report("h.db")):
        assert (made.summary.labels, made.repo) == ({"commit": ONE, "version": "1.0"}, REPO)


@pytest.mark.parametrize("lines", [(), (OWN_PATTERNS,), (OWN_PATTERNS, r"@from ^1\.\.", "@to ^end")])
def test_a_pattern_takes_its_first_match(wiki, lines):
    padding = "# a line\n" * 200_000
    wiki.write({"a.log": f"{checkout(ONE)}{GREEN}end\n{padding}Linux version 6.1 x\nLinux version 6.2 x\n"})
    assert labels("a.log", KERNEL, *lines) == {"": {"commit": ONE, "kernel": "6.1"}}


def test_a_pattern_for_the_commit_replaces_the_checkout_lines(wiki):
    wiki.write({"a.log": checkout(ONE) + "built from 5d6e7f8\n" + GREEN})
    assert labels("a.log", r"@label commit = ^built from (\w+)") == {"": {"commit": "5d6e7f8"}}


def test_a_blocks_own_field_and_lookup_win(wiki):
    wiki.write({"1.log": checkout(ONE) + "git 5d6e7f8\n" + GREEN, "notes.csv": "run,commit\n1,mine\n"})
    own = (r"commit=^git (\w+)", OWN_PATTERNS)
    keep(wiki, "{run}.log", *spec(*own))
    assert labels("{run}.log", *own) == labels("h.db") == {"1": {"commit": "5d6e7f8"}}
    assert runs(wiki, "{run}.log", "%(commit)s", "@runs", "@lookup run, notes.csv") == ["mine"]


def test_a_lost_platform_has_no_labels_of_another(wiki):
    wiki.write({"1/arm.log": GREEN, "1/x86.log": GREEN, "2/arm.log": GREEN, "2/x86.log": GREEN})
    wiki.write({"3/arm.log": "Linux version 6.1\n" + GREEN})
    found = labels("{run}/{board}.log", KERNEL)
    assert (found["3 arm"], found["3 x86"]) == ({"kernel": "6.1"}, {})


def test_the_cache_keeps_labels_apart_by_their_patterns(wiki, monkeypatch):
    monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", -1)
    readings, close = [], ResultsDocument.close
    monkeypatch.setattr(ResultsDocument, "close", lambda self: readings.append(self) or close(self))
    wiki.write({"1.log": checkout(ONE) + "Linux version 6.1\n" + "# a line\n" * 9000 + GREEN})
    for count, (line, kernel) in enumerate([(KERNEL, "6.1"), (r"@label kernel = version (\d)", "6")], 1):
        for _ in range(2):
            assert (labels("{run}.log", line), len(readings)) == ({"1": {"commit": ONE, "kernel": kernel}}, count)


@pytest.mark.parametrize("commits", [("9999999", "1111111"), ("b2", "b1"), ("fffffff", "aaaaaaa")])
def test_commits_name_runs_that_go_by_time(wiki, commits):
    old, new = commits
    wiki.write({f"{old}/arm.log": GREEN, f"{new}/arm.log": RED})
    age(wiki, f"{old}/arm.log", f"{new}/arm.log")
    keep(wiki, "{commit}/{board}.log")
    for source in ("{commit}/{board}.log", "h.db"):
        assert list(labels(source).items()) == [(f"{old} arm", {"commit": old}), (f"{new} arm", {"commit": new})]
        assert list(labels(source, "@newest 1")) == [f"{new} arm"]


def test_a_commits_empty_folder_is_a_broken_run(wiki):
    wiki.write({"fffffff/arm.log": GREEN})
    (wiki / "aaaaaaa").mkdir()
    age(wiki, "fffffff/arm.log", "aaaaaaa")
    assert websed.read_report("{commit}/{board}.log").verdict == "broken"


def test_one_commit_takes_the_name_that_is_given(wiki):
    wiki.write({"out/1a2b3c4/arm.log": GREEN})
    keep(wiki, "out/{commit}/{board}.log", "--run", "41")
    assert labels("h.db") == {"41 arm": {"commit": "1a2b3c4"}}


def test_a_block_with_no_tests_has_no_runs_from_commits(wiki):
    wiki.write({"1a2b3c4.log": "n=1\n", "5d6e7f8.log": "n=2\n"})
    found = json.loads(wiki.run("-e", r"n=n=(\d)", "--format", "json", "{commit}.log").out)
    assert [list(each) for each in found] == [["_path", "commit", "n"]] * 2


def test_a_given_label_is_of_the_judged_run_and_outlasts_storing_again(wiki):
    wiki.write({"1.log": GREEN, "2.log": GREEN})
    keep(wiki, "{run}.log", "--label", "python=3.11", "--repo", REPO)
    wiki.write({"3.log": RED})
    keep(wiki, "{run}.log", "--label", "python=3.13")
    keep(wiki, "{run}.log", "--label", "python=3.12")
    assert runs(wiki, "h.db", "%(python or '-')s", "@runs") == ["-", "3.11", "3.12"]
    os.remove(wiki / "1.log")
    keep(wiki, "{run}.log", "--run", "1", "--label", "python=3.10")
    assert runs(wiki, "h.db", "%(python)s", "@runs") == ["3.10", "3.11", "3.12"]
    wiki.run("report", "h.db", "--keep", "copy.db", status=4)
    assert (labels("copy.db"), websed.read_report("copy.db").repo) == (labels("h.db"), REPO)


def test_each_job_labels_its_own_platform(wiki):
    wiki.write({"a/arm.log": GREEN, "b/x86.log": GREEN})
    keep(wiki, "a/{board}.log", "--run", "1", "--label", "cc=gcc")
    keep(wiki, "b/{board}.log", "--run", "1", "--label", "cc=clang")
    assert labels("h.db") == {"1 arm": {"cc": "gcc"}, "1 x86": {"cc": "clang"}}


def test_a_job_with_no_results_keeps_its_label(wiki):
    wiki.run("report", "lost.log", "--run", "1", "--label", "commit=1a2b3c4", "--keep", "h.db", status=3)
    assert labels("h.db") == {"1": {"commit": "1a2b3c4"}}


def test_a_field_that_was_stored_as_a_platform_can_become_a_label(wiki):
    wiki.write({"1/1.0/arm.log": GREEN})
    source, expected = "{run}/{version}/{board}.log", {"1 arm": {"version": "1.0"}}
    keep(wiki, source)
    assert labels("h.db", "@label version") == expected
    keep(wiki, source, "-e", "@label version")
    assert runs(wiki, "h.db", "%(total)d", "@runs") == ["1"]
    wiki.write({"2/1.1/arm.log": GREEN})
    keep(wiki, source, "-e", "@label version")
    assert labels("h.db") == expected | {"2 arm": {"version": "1.1"}}


def test_a_label_that_was_once_stored_merges_no_platforms(wiki):
    wiki.write({"1/arm.log": RED, "1/x86.log": GREEN})
    keep(wiki, "{run}/{board}.log", "--label", "board=big")
    wiki.write({"2/arm.log": RED, "2/x86.log": GREEN})
    keep(wiki, "{run}/{board}.log")
    found = runs(wiki, "h.db", "%(platform)s %(verdict)s %(board or '-')s", "@runs platform")
    assert found == ["arm failed big", "x86 passed big", "arm failed -", "x86 passed -"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_labels_come_back_from_worker_processes(wiki, monkeypatch, capfd):
    monkeypatch.setattr("websed.engine.workers.SMALLEST_POOL_BYTES", 0)
    monkeypatch.setattr("websed.engine.stage.start_reading", None)  # so that only workers can read
    wiki.write({f"{run}.log": f"{checkout(ONE)}Linux version 6.{run}\n{GREEN}" for run in (1, 2)})
    scrape.main([*spec("@view tests", KERNEL, "@runs"), "-t", "%(commit)s %(kernel)s", "{run}.log", "--jobs", "2"])
    assert capfd.readouterr().out == f"{ONE} 6.1\n{ONE} 6.2\n"


def test_commits_leave_the_platforms_of_version_1(wiki):
    shutil.copy(FIXTURES / "history/version-1-commits.db", wiki / "h.db")
    history = ("@history", "@where status == 'failed'")
    assert runs(wiki, "h.db", "%(platform)s %(change)s %(commit)s", *history) == ["arm regressed 5d6e7f8"]
    wiki.write({"8-5d6e7f8/arm.log": RED, "9-9a8b7c6/arm.log": RED, "9-9a8b7c6/x86.log": GREEN})
    keep(wiki, "{run}-{commit}/{board}.log")
    assert runs(wiki, "h.db", "%(commit)s %(total)d", "@runs") == ["1a2b3c4 2", "5d6e7f8 2", "9a8b7c6 2"]


def test_an_unknown_run_is_refused_before_anything_is_stored(wiki):
    wiki.write({"1.log": GREEN})
    arguments = ("report", "{run}.log", "--run", "9", "--keep", "h.db")
    assert "there is no run '9'" in wiki.run(*arguments, status=2).err
    assert not (wiki / "h.db").exists()
    keep(wiki, "{run}.log")
    wiki.write({"2.log": GREEN})
    wiki.run(*arguments, status=2)
    assert list(labels("h.db")) == ["1"]


@pytest.mark.parametrize("text", ["{", "[1]", '[["a b", "1", "log"]]', '[["a", 1, "log"]]', '[["a", "1", "x"]]'])
def test_damaged_labels_are_refused(wiki, text):
    wiki.write({"1.log": GREEN})
    keep(wiki, "{run}.log")
    with closing(sqlite3.connect("h.db")) as connection, connection:
        connection.execute("UPDATE documents SET labels = ?", [text])
    with pytest.raises(SourceError, match="damaged"):
        labels("h.db")


def test_secrets_are_masked(wiki):
    wiki.write({"1.log": "index https://bob:hush1234@pkg.invalid/x\n" + GREEN})
    given = ("--label", "API_TOKEN=hush1234", "--repo", "https://bob:hush1234@git.invalid/shop/cart.git?token=hush1234")
    done = keep(wiki, "{run}.log", "-e", r"@label index = ^index (\S+)", *given, "--format", "json")
    [run] = json.loads(done.out)["runs"]
    assert (run["index"], run["API_TOKEN"]) == ("https://bob:***@pkg.invalid/x", "***")
    assert "hush" not in done.out + done.err + contents(wiki / "h.db")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("--label", "hush1234"), "--label needs a name, an = and a value"),
        (("--label", "hush-1234=x"), "must be one word"),
        (("--label", "platform=hush"), "'platform' cannot be a label"),
        (("--repo", "javascript:hush"), "cannot read the repository's address"),
        (("-e", "@label kernel ="), "has no pattern"),
        (("-e", "@label kernel = ("), "bad pattern"),
        (spec(KERNEL, KERNEL), "given twice"),
    ],
)
def test_mistakes(wiki, arguments, message):
    error = wiki.run("report", "-", *arguments, stdin=GREEN, status=2).err
    assert message in error and "hush" not in error


def test_a_pattern_needs_tests(wiki):
    assert "@label needs test results" in wiki.run(*spec(KERNEL, "n=(1)"), stdin=GREEN, status=2).err


def test_a_label_with_no_value_is_a_warning(wiki):
    error = wiki.run("report", "-", "--label", "commit=", "-e", "@label verison", stdin=GREEN).err
    assert "gives 'commit' no value" in error and "no run has the label 'verison'" in error


@pytest.mark.parametrize(
    "remote, address",
    [
        (REPO + "/", REPO),
        ("git@github.com:shop/cart.git", REPO),
        ("ssh://git@github.com:22/shop/cart.git", REPO),
        ("https://ci:p@ss/word@github.com/shop/cart.git#readme", REPO),
        ("http://git.invalid:3000/shop/web/cart/-/tree/main", "http://git.invalid:3000/shop/web/cart/-"),
        ("https://github.com", None),
        ("file:///srv/cart.git", None),
        ('https://github.com/shop/"cart', None),
        ("https://github.com/shop/ghp_" + "a" * 36, None),
    ],
)
def test_the_address_of_a_repository(remote, address):
    assert repo_address(remote) == address


@pytest.mark.parametrize(
    "repo, commit, url",
    [
        (REPO, "1a2b3c4", REPO + "/commit/1a2b3c4"),
        (REPO, "release/1.0+x", REPO + "/commit/release/1.0%2Bx"),
        ("https://gitlab.com/shop/cart", "1a2b3c4", "https://gitlab.com/shop/cart/-/commit/1a2b3c4"),
        ("https://git.invalid/shop/cart/-", "1a2b3c4", "https://git.invalid/shop/cart/-/commit/1a2b3c4"),
        (None, "1a2b3c4", None),
        *((REPO, commit, None) for commit in ("../../x", "a..b", "a b", "a?b", "***", "a/.", "")),
    ],
)
def test_the_link_to_a_commit(repo, commit, url):
    assert commit_url(repo, commit) == url


def test_differences(wiki):
    logs = [f"Linux version {kernel}\n{line}{GREEN}" for kernel, line in [(1, checkout(ONE)), (2, checkout(TWO))]]
    wiki.write({"1.log": logs[0], "2.log": logs[1], "3.log": "Checking out fedcba98 as main...\n" + GREEN})
    one, two, three = (run.platforms[""] for run in websed.read_report("{run}.log", lines=[KERNEL]).runs)
    found = [(each.text, each.url) for each in differences(one, two, REPO)]
    assert found == [("0123456…fedcba9", f"{REPO}/compare/{ONE}...{TWO}"), ("kernel 1 → 2", None)]
    assert differences(two, three, REPO) == []
