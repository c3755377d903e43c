"""The stored format: old files open, and no other file is trusted or changed."""

import json
import random
import re
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress

import pytest

import websed
from tests.conftest import FIXTURES, spec
from tests.support.keeping import GREEN, contents, keep, records, verdicts
from websed.errors import LimitExceeded, SourceError, WebSedError, WrongBlock

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"


BOMB = f"x'{zlib.compress(b'[' * 10_000_000).hex()}'"
VIEWS = {
    "tests": "@let path = _path\n@let url = _url\n@let time = _time\n@let line = _line",
    "runs": "@runs",
    "early history": "@where run <= 2\n@history",
    "history": "@history",
}


def copy_of(name, wiki):
    wiki.write({"a.log": GREEN})
    return shutil.copy(FIXTURES / f"history/{name}.db", wiki / "h.db")


@pytest.fixture(params=["version-1-full", "version-2"])
def history(wiki, request):
    return copy_of(request.param, wiki)


def alter(script):
    with closing(sqlite3.connect("h.db")) as connection:
        connection.executescript(script)


def comparable(record, names):
    """Masked, and without the advice that later releases add to a message."""
    text = json.dumps([record.get(name) for name in names]).replace("hush1234", "***")
    return re.sub(r" If that is meant, add `.*?`\.", "", text)


@pytest.mark.parametrize("name", ["version-1-full", "version-2"])
@pytest.mark.parametrize("is_written_to", [False, True])
def test_a_file_gives_the_records_that_its_release_gave(wiki, name, is_written_to):
    history = copy_of(name, wiki)
    before = history.read_bytes()
    if is_written_to:
        keep("a.log", "9")
        assert "hush" not in contents(history)
        alter("DELETE FROM documents WHERE run = '9'")
    for view, expected in json.loads((FIXTURES / f"history/{name}.json").read_text()).items():
        found = json.loads(wiki.run(*spec("@view tests", "@fresh never", VIEWS[view]), "--format", "json", "h.db").out)
        assert [comparable(each, expected[0]) for each in found] == [comparable(each, each) for each in expected]
    assert (history.read_bytes() != before) == is_written_to


def test_a_secret_that_was_deleted_from_version_1_is_erased_too(wiki):
    history = copy_of("version-1", wiki)
    alter(
        "PRAGMA secure_delete = OFF;"
        f"INSERT INTO notes VALUES (99, 0, 0, NULL, NULL, '{'A_TOKEN=hush ' * 20_000}');"
        "DELETE FROM notes WHERE document = 99;"
        "UPDATE documents SET error = 'A_TOKEN=hush' WHERE error NOT NULL"
    )
    assert "hush" in contents(history)
    keep("a.log", "9")
    assert ("hush" in contents(history), history.stat().st_size < 100_000) == (False, True)


def test_a_run_that_is_nowhere_is_refused_before_a_file_is_changed(wiki, history):
    before = history.read_bytes()
    wiki.write({"9.log": GREEN})
    with pytest.raises(WrongBlock, match="no run '77'"):
        keep("{run:9}.log", "77")
    assert history.read_bytes() == before
    assert keep("{run:9}.log", "2").read().verdict == "failed"


def test_version_1_opens_whole_and_takes_more_runs(wiki):
    copy_of("version-1", wiki)
    tests = records("h.db", "@let line = _line\n@let time = _time")
    fields = ("run", "board", "test", "status", "kind", "duration", "message", "line")
    assert [tuple(map(each.get, fields)) for each in tests] == [
        ("1", "arm", "cart.add", "passed", None, 0.25, None, 2),
        ("1", "arm", "cart.pay", "failed", "failure", 1.5, "no card", 3),
        ("1", "x86", None, "passed", None, None, None, 1),
        ("1", "x86", None, "passed", None, None, None, 1),
        ("2", "arm", "(run)", "failed", "broken", None, "The file is empty.", 1),
        ("3", None, "(run)", "failed", "broken", None, tests[-1]["message"], 1),
    ]
    assert (tests[1]["details"], tests[1]["time"]) == ("at pay.c:7", "2026-01-01T02:00:00Z")
    keep("{board:a}.log", "3")
    assert verdicts() == [("1", "failed", 4), ("2", "broken", 1), ("3", "passed", 1)]


def assert_refused_and_unchanged(wiki, words):
    before = {file: file.read_bytes() for file in wiki.path.iterdir()}
    with pytest.raises(SourceError, match=words):
        keep("a.log", "1")
    with pytest.raises(SourceError, match=words):
        verdicts()
    assert {file: file.read_bytes() for file in wiki.path.iterdir()} == before


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("PRAGMA user_version = 3", "version 3.*upgrade WebSed"),
        ("PRAGMA application_id = 7", "not a history"),
        (f"DROP TABLE names; CREATE VIEW names AS {ENDLESS}", "altered"),
        (f"CREATE TRIGGER t AFTER INSERT ON documents BEGIN {ENDLESS}; END", "altered"),
        ("UPDATE documents SET fields = '[1]'", "damaged"),
        ('UPDATE documents SET fields = \'{"_time": "x"}\'', "damaged"),
        ("UPDATE documents SET time = 1e300", "damaged"),
    ],
)
def test_a_file_that_is_not_as_it_should_be_is_refused(wiki, history, script, words):
    alter(script)
    assert_refused_and_unchanged(wiki, words)


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE documents SET passed = 'many'",
        "UPDATE documents SET passed = -1",
        "UPDATE documents SET path = CAST(x'ff' AS TEXT)",
        "DELETE FROM parts",
        "DELETE FROM names",
        "UPDATE parts SET repeats = 1000000000000",
        "UPDATE parts SET results = x'00'",
        f"UPDATE parts SET names = {BOMB}",
    ],
    ids=lambda script: script[:36],
)
def test_a_damaged_file_of_version_1_is_refused_whole(wiki, script):
    copy_of("version-1", wiki)
    alter(script)
    assert_refused_and_unchanged(wiki, "damaged")


@pytest.mark.parametrize("change", ["files = x'00'", f"files = {BOMB}", "records = 'many'"], ids=lambda text: text[:14])
def test_a_damaged_list_of_files_is_refused(wiki, change):
    copy_of("version-2", wiki)
    alter(f"UPDATE documents SET {change}")
    assert_refused_and_unchanged(wiki, "damaged")


def test_the_database_of_a_listing_is_refused(wiki):
    wiki.write({"a.log": GREEN})
    wiki.run("-e", "@view tests", "-o", "h.db", "a.log")
    assert_refused_and_unchanged(wiki, "h.db: it is not a history")


def test_a_log_is_not_written_over(wiki):
    wiki.write({"a.log": GREEN})
    with pytest.raises(SourceError, match="not a history"):
        keep("a.log", "1", file="a.log")
    assert (wiki / "a.log").read_text() == GREEN


def test_reading_makes_no_file(wiki, history):
    alter("PRAGMA journal_mode = WAL")
    with pytest.raises(SourceError, match="WAL"):
        verdicts()
    assert sorted(file.name for file in wiki.path.iterdir()) == ["a.log", "h.db"]


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM parts",
        "DELETE FROM names",
        "UPDATE documents SET records = 1000000000000",
        "UPDATE parts SET results = x'00'",
        f"UPDATE names SET names = {BOMB}",
    ],
    ids=lambda script: script[:30],
)
def test_damaged_tests_make_a_broken_run(wiki, script):
    copy_of("version-2", wiki)
    alter(script)
    first = records("h.db", "@runs")[0]
    assert (first["verdict"], "damaged" in first["problem"]) == ("broken", True)


@pytest.mark.parametrize("limit", [{"held_bytes": 500}, {"documents": 2}, {"records": 1}], ids=str)
def test_the_limits_hold(history, limit):
    settings = websed.load_settings()
    settings = settings._replace(limits=settings.limits._replace(**limit))
    with pytest.raises(LimitExceeded, match=next(iter(limit))):
        websed.compile("h.db\n@view tests", settings=settings).run()


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_stored_link_cannot_run_a_script(wiki, is_migrated):
    copy_of("version-1", wiki)
    alter("UPDATE documents SET url = 'javascript:alert(1)'")
    if is_migrated:
        keep("a.log", "3")
    block = 'h.db\n@view tests\n@history\n---\n<a href="%(_url)s">log</a> %(strip(results))s'
    assert "javascript:" not in websed.compile(block).run(escape="html").output


def test_a_mangled_file_gives_a_report_or_a_message(history):
    original = history.read_bytes()
    places = [place for place, byte in enumerate(original) if byte]
    dice = random.Random(1)
    reports = 0
    for _ in range(100):
        mangled = bytearray(original)
        mangled[dice.choice(places)] = dice.randrange(256)
        history.write_bytes(mangled)
        with suppress(WebSedError):
            reports += bool(records("h.db", dice.choice(["@runs", "@history"])))
    assert reports
