import sqlite3
from contextlib import closing

from tests.conftest import spec
from tests.support.servers import wait_for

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


def test_a_key_is_the_same_as_a_number_and_as_text(wiki):
    for keys in ["[1, 1.5, 1700000000.121, 1700000000.122]", '["1", "1.5", "01"]']:
        wiki.run(*spec("@view json"), "-o", "r.db", "--key", "value", stdin=keys)
    assert query(wiki, "SELECT * FROM records") == [("1",), ("1.5",), (1700000000.121,), (1700000000.122,), ("01",)]


def test_a_table_of_the_first_release_is_updated(wiki):
    """Both with rows that only their type tells apart, and without."""
    for rows in (["(1, 'a')"], ["(1, 'a')", "('1', 'b')"]):
        with closing(sqlite3.connect(wiki / "r.db")) as database:
            database.executescript(f"""
                DROP TABLE IF EXISTS records;
                CREATE TABLE "records" ("k", "v");
                CREATE UNIQUE INDEX "records by ""k""\" ON "records" ("k");
                INSERT INTO records VALUES {", ".join(rows)};
            """)
        wiki.run(*spec("@view json"), "-o", "r.db", "--key", "k", stdin='{"k": 1, "v": "new"}')
        assert query(wiki, "SELECT * FROM records") == [(1, "new"), ("1", "b")][: len(rows)]


def test_a_built_in_key_with_one_file(wiki):
    wiki.write({"1.log": "a 1\n", "2.log": "a 2\n"})
    for name in ("1.log", "2.log", "1.log"):
        wiki.run(*ROWS, name, "-o", "r.db", "--key", "_path,_line")
    assert query(wiki, "SELECT * FROM records") == [("1.log", 1, "a", "1"), ("2.log", 1, "a", "2")]


def test_only_ascii_letters_collide_by_case(wiki):
    for record in ('{"É": 1}', '{"é": 2, "É": 3}'):
        wiki.run(*spec("@view json"), "-o", "r.db", stdin=record)
    assert query(wiki, 'SELECT "É", "é" FROM records') == [(1, None), (3, 2)]
    assert "only in case" in wiki.run(*spec("@view json"), "-o", "r.db", stdin='{"a": 1, "A": 2}', status=2).err


def test_a_first_writer_that_fails_does_not_harm_another(wiki):
    with wiki.start(*ROWS, "-e", "@require done", "-o", "r.db") as failing:
        failing.stdin.write(b"test and some words\n" * 100_000)
        failing.stdin.flush()
        wiki.run(*ROWS, "-o", "r.db", stdin="a 1\n")
        failing.communicate()
    assert (failing.returncode, query(wiki, "SELECT * FROM records")) == (1, [("a", "1")])
