import sqlite3
from contextlib import closing

from tests.conftest import spec
from tests.servers import wait_for

ROWS = spec(r"record_line=(?P<test>\S+) (?P<order>.+)")


def query(wiki, text):
    with closing(sqlite3.connect(wiki / "r.db")) as database:
        return database.execute(text).fetchall()


def test_keys_update_in_place_and_new_fields_add_columns(wiki):
    options = ["-o", "r.db", "--table", 'odd "name"', "--key", "test"]
    wiki.run(*ROWS, *options, stdin="a 1\nb '); DROP TABLE x; --\n")
    wiki.run(*ROWS, *spec("@let twice = order * 2"), *options, stdin="a 2\nc 3\n")
    assert query(wiki, 'SELECT * FROM "odd ""name"""') == [
        ("a", "2", 4),
        ("b", "'); DROP TABLE x; --", None),
        ("c", "3", 6),
    ]


def test_without_a_key_rows_are_added(wiki):
    for _ in range(2):
        wiki.run(*spec("@view json"), "-o", "r.db", stdin='{"a\\"b": [1], "n": 1.5}')
    assert query(wiki, 'SELECT "a""b", n FROM records') == [("[1]", 1.5)] * 2
    assert (
        "do not fit its key"
        in wiki.run(*spec("@view json"), "-o", "r.db", "--key", "n", stdin='{"n": 1}', status=2).err
    )


def test_a_failure_leaves_the_database_as_it_was(wiki):
    wiki.run(*ROWS, "-e", "@require done", "-o", "r.db", stdin="a 1\n", status=1)
    assert not (wiki / "r.db").exists()
    wiki.run(*ROWS, "-o", "r.db", stdin="a 1\n")
    wiki.run(*ROWS, *spec("@let x = 1", "@require done"), "-o", "r.db", stdin="b 2\n", status=1)
    assert (
        "is a key"
        in wiki.run(*spec("record_line=(?P<test>z)?"), "-o", "r.db", "--key", "test", stdin="b\n", status=1).err
    )
    assert "did you mean 'test'" in wiki.run(*ROWS, "-o", "r.db", "--key", "tset", stdin="b 2\n", status=2).err
    assert query(wiki, "SELECT * FROM records") == [("a", "1")]


def test_a_kill_leaves_the_database_as_it_was(wiki):
    wiki.run(*ROWS, "-o", "r.db", stdin="a 1\n")
    with wiki.start(*ROWS, "-o", "r.db") as process:
        process.stdin.write(b"test and some words\n" * 400_000)
        process.stdin.flush()
        wait_for(lambda: (wiki / "r.db").stat().st_size > 1_000_000)
        process.kill()
    assert query(wiki, "SELECT * FROM records") == [("a", "1")]


def test_a_file_that_is_no_database_is_left_alone(wiki):
    wiki.write({"r.db": "my notes, " * 100})
    assert "cannot write" in wiki.run(*ROWS, "-o", "r.db", stdin="a 1\n", status=3).err
    assert (wiki / "r.db").read_text() == "my notes, " * 100
