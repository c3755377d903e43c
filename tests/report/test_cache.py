"""The tests of a file are read once, and a changed file never gives an old result."""

import mmap
import os
import random
import sqlite3
from contextlib import closing

import pytest

import websed
from tests.conftest import FIXTURES
from tests.support.keeping import contents
from websed.report.cache import FILE_NAME
from websed.results.reading.document import ResultsDocument

PADDING = "# a line\n" * 9000
BLOCK = "{run}.log\n@view tests\n@runs\n---\n%(verdict)s"


@pytest.fixture
def readings(monkeypatch):
    """Counts the documents that are parsed."""
    closed = []
    close = ResultsDocument.close
    monkeypatch.setattr(ResultsDocument, "close", lambda self, *usual: closed.append(self) or close(self, *usual))
    return closed


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", -1)


def log(result):
    return f"{PADDING}1..1\n{result:6} 1 a\n{PADDING}"


def output(block=BLOCK):
    return websed.compile(block).run().output


def test_only_the_new_night_is_read(wiki, readings, settled):
    wiki.write({"1.log": log("ok"), "2.log": log("not ok")})
    assert (output(), len(readings)) == ("passed\nfailed\n", 2)
    wiki.write({"3.log": PADDING})
    # A broken last night is read once more each time, to be held against the last good one.
    assert [(output(), len(readings)) for _ in range(2)] == [("passed\nfailed\nbroken\n", count) for count in (4, 5)]
    wiki.write({"4.log": log("ok")})
    assert [(output(), len(readings)) for _ in range(2)] == [("passed\nfailed\nbroken\npassed\n", 6)] * 2


def test_a_change_that_keeps_the_size_the_time_and_both_ends(wiki, settled):
    wiki.write({"1.log": log("ok")})
    before = os.stat(wiki / "1.log")
    assert output() == "passed\n"
    while os.stat(wiki / "1.log").st_ctime_ns == before.st_ctime_ns:  # which settling would have waited for
        wiki.write({"1.log": log("not ok")})
        os.utime(wiki / "1.log", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert output() == "failed\n"


def test_a_file_that_has_just_changed_is_not_kept(wiki, readings, monkeypatch):
    monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", 600)
    wiki.write({"1.log": log("ok")})
    assert (output(), output(), len(readings)) == ("passed\n", "passed\n", 2)


@pytest.mark.parametrize("line", ["@sub /not ok/ok/", "@to ^1\\.\\.1", "@require nowhere"])
def test_another_way_of_reading_does_not_get_what_was_kept(wiki, settled, line):
    wiki.write({"1.log": log("not ok")})
    plain = BLOCK + " %(total)d"
    assert output(plain) == "failed 1\n" != output(plain.replace("@view", f"{line}\n@view")) != output(plain)


def test_every_format_comes_back_the_same(wiki, readings, settled, monkeypatch):
    monkeypatch.setattr("websed.report.view._LEAST_CACHED_BYTES", 0)
    block = websed.compile("results/\n@view tests\n@let at = _time\n@let line = _line", root=FIXTURES)
    first = block.run().records
    parsed = len(readings)
    assert (block.run().records, len(readings) - parsed < parsed / 20) == (first, True)


DETAILED = f"{PADDING}1..1\nnot ok 1 a\n# DEPLOY_TOKEN=hush at pay.c:7\n"
DETAILS = "{run}.log\n@view tests\n@history\n---\n%(status)s %(details)s"


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE parts SET results = x'00'",
        "UPDATE parts SET details = substr(details, 1, 9)",
        "UPDATE documents SET files = x''",
        "DELETE FROM parts",
        "DELETE FROM names",
        "DROP TABLE names",
        "PRAGMA user_version = 9",
    ],
)
def test_a_damaged_cache_is_passed_over_and_made_anew(wiki, own_home, readings, settled, script):
    wiki.write({"1.log": DETAILED})
    first = output(DETAILS)
    with closing(sqlite3.connect(own_home / "cache/websed" / FILE_NAME)) as cache:
        cache.executescript(script)
    assert ("pay.c:7" in first, output(DETAILS), output(DETAILS), len(readings)) == (True, first, first, 2)


def test_a_locked_cache_is_passed_over_and_left_alone(wiki, own_home, readings, settled, monkeypatch):
    monkeypatch.setattr("websed.report.cache._WAIT_SECONDS", 0)
    wiki.write({"1.log": log("not ok")})
    output()
    with closing(sqlite3.connect(own_home / "cache/websed" / FILE_NAME)) as cache:
        cache.execute("BEGIN EXCLUSIVE")
        assert (output(), len(readings)) == ("failed\n", 2)
    assert (output(), len(readings)) == ("failed\n", 2)


def test_the_cache_holds_no_secret_and_is_its_owners(wiki, own_home, settled):
    wiki.write({"1.log": DETAILED})
    output(DETAILS)
    file = own_home / "cache/websed" / FILE_NAME
    assert ("DEPLOY_TOKEN=***" in contents(file), "hush" in contents(file)) == (True, False)
    assert file.stat().st_mode & 0o777 == 0o600


def test_the_oldest_entries_make_room(wiki, own_home, readings, settled):
    dice = random.Random(1)
    for run in range(30):
        wiki.write({f"{run}.log": f"{PADDING}1..1\nnot ok 1 a\n# {dice.randbytes(8000).hex()}\n"})
    settings = websed.load_settings()._replace(cache_bytes=600_000)
    websed.compile(BLOCK, settings=settings).run()
    websed.compile("{run}.log\n@newest 1\n@view tests", settings=settings).run()
    assert ((own_home / "cache/websed" / FILE_NAME).stat().st_size < 200_000, len(readings)) == (True, 30)


def test_a_log_that_is_filled_through_a_memory_map(wiki, settled):
    green = log("ok").encode()
    wiki.write({"1.log": green + bytes(100_000)})
    with open("1.log", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[len(green)] = 0  # from now on, a write to this page is not noticed
        assert output() == "passed\n"
        mapped[len(green) : len(green) + 16] = b"1..1\nnot ok 1 b\n"
        assert output() == "failed\n"
