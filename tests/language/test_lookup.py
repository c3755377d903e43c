"""@lookup."""

import json
import random
import re

import pytest

from tests.conftest import block, spec
from websed.language.steps.lookup import KeyIndex
from websed.limits import Budget, Limits

NAMES = r"record_line=^(?P<test>\S+) (?P<status>\w+)"


def table(*rows):
    return "# Known\n\n| Test | Issue |\n|---|---|\n" + "".join(f"| {key} | {issue} |\n" for key, issue in rows)


def issues(wiki, tests, source="Known", *lines, **options):
    wiki.write({"a.log": "".join(f"{test} failed\n" for test in tests)})
    wiki.write({"b.websed": block("a.log", NAMES, *lines, f"@lookup test, {source}", output="%(issue)s")})
    return wiki.run("-f", "b.websed", **options)


def test_the_first_row_that_fits_wins(wiki):
    wiki.write({"Known.md": table(("a.one", 1), ("a.*", 2), ("a.two", 3), ("t[?]", 4))})
    assert issues(wiki, ["a.one", "a.two", "t[?]", "tx", "ab"]).out == "1\n2\n4\n\n\n"


def test_markdown_leaves_keys_alone(wiki):
    wiki.write({"Known.md": table(("net.*a*", "**1**"), ("__init__", 2), ("`*x_*`", 3), (r"y\*", 4), ("[z_](u)", 5))})
    assert issues(wiki, ["net.bad", "__init__", "init", "ax_b", "yes", "z_"]).out == "1\n2\n\n3\n4\n5\n"


def test_no_field_is_replaced_and_the_new_ones_are_listed_last(wiki):
    wiki.write({"a.log": "a failed\n", "k.csv": "Owner,Test,Status\nqa,a,passed\n"})
    done = wiki.run("a.log", *spec(NAMES, "@lookup test, k.csv"), "--format", "csv")
    assert done.out.split() == ["test,status,owner", "a,failed,qa"]


def test_fields_of_the_data_are_not_replaced(wiki):
    wiki.write({"a.json": '[{"id": 1, "owner": "me"}, {"id": 2}]', "k.csv": "id,owner\n*,qa\n"})
    done = wiki.run("a.json", *spec("@view json", "@lookup id, k.csv"), "--format", "json")
    assert [record["owner"] for record in json.loads(done.out)] == ["me", "qa"]


@pytest.mark.parametrize("name, text", [("Known.md", table()), ("Known", "test,issue\n")])
def test_a_table_with_no_rows_has_its_columns(wiki, name, text):
    wiki.write({name: text})
    assert issues(wiki, ["a"]).out == "\n"
    assert issues(wiki, ["a"], "Known", "@where test == 'b'", "@sort test").out == ""


@pytest.mark.parametrize(
    "text, status, message",
    [
        ("Nothing yet.\n", 1, "line 4: Known.md: it has no table"),
        ("| Name | Issue |\n|-|-|\n| a | 1 |\n", 1, "no column 'test'; the columns are name, issue"),
        ("| Test | Isue |\n|-|-|\n| a | 1 |\n", 2, "no field 'issue'"),
    ],
)
def test_a_wrong_table_is_refused(wiki, text, status, message):
    wiki.write({"Known.md": text})
    assert message in issues(wiki, ["a"], status=status).err


def test_the_table_is_a_source_like_any_other(wiki):
    wiki.write({"../outside.csv": "test,issue\na,1\n", "Known.md": table(("a", 1))})
    assert "is not a page" in issues(wiki, ["a"], "../outside.csv", status=3).err
    issues(wiki, ["a"])
    wiki.run("-f", "b.websed", "-o", "Known.md", status=2)
    assert (wiki / "Known.md").read_text() == table(("a", 1))


def test_headers_stay_with_the_origin_of_the_source(wiki, new_server):
    logs, other = new_server(), new_server()
    logs.routes = {"/a.log": "a failed\n", "/k.csv": "test,issue\na,1\n"}
    other.routes = {"/k.csv": "test,owner\na,qa\n"}
    lookups = [f"@lookup test, {server.url}/k.csv" for server in (logs, other)]
    done = wiki.run(logs.url + "/a.log", *spec("@header X-Key: secret", NAMES, *lookups))
    assert "issue=1" in done.out and "owner=qa" in done.out
    assert [seen.headers["X-Key"] for seen in logs.seen + other.seen] == ["secret", "secret", None]


def test_keys_fit_as_patterns_would():
    chance = random.Random(1)

    def word(letters):
        return "".join(chance.choices(letters, k=chance.randrange(6)))

    for _ in range(300):
        keys = [word("abé*") for _ in range(8)]
        texts = [word("abé") for _ in range(20)]
        patterns = [re.compile(key.replace("*", ".*")) for key in keys]
        expected = [next((n for n, key in enumerate(patterns) if text and key.fullmatch(text)), None) for text in texts]
        assert KeyIndex(keys, Budget(Limits())).first_rows(texts) == expected


def test_the_password_of_a_table_is_masked(wiki):
    wiki.write({"Page.md": block("a.log", "@lookup test, me:two words@https://wiki.example/k.csv")})
    assert "@lookup test, ***@https" in wiki.run("!Page", *spec("line=@lookup.*")).out


@pytest.mark.parametrize("step", ["@history", "@runs"])
def test_it_may_stand_below_a_step_that_reads_every_document(wiki, step):
    wiki.write({"1.log": "1..1\nnot ok 1 a\n", "v.csv": "run,version\n1,8.2\n"})
    lines = spec("@view tests", step, "@lookup run, v.csv", "@where version")
    assert wiki.run(*lines, "-t", "%(version)s", "{run}.log").out == "8.2\n"
