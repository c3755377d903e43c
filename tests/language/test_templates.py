"""Placeholders in @follow and in the message of @check."""

import json

import pytest

from tests.conftest import spec


def follow(wiki, server, link, record, *more, **options):
    server.routes = {"/ci/list": json.dumps([record]), "*": "ok 1\n"}
    return wiki.run(server.url + "/ci/list", *spec("@view json", f"@follow {link}", r"n=ok (\d)"), *more, **options)


@pytest.mark.parametrize(
    "link, record, paths",
    [
        ('"%(url)sconsoleText"', {"url": "/job/a%20b/7/"}, ["/job/a%20b/7/consoleText"]),
        ('"logs/%(name)s"', {"name": "x/a b?c#d%2e"}, ["/ci/logs/x/a%20b%3Fc%23d%252e"]),
        ('"log?of=%(name)s"', {"name": "../a&b=1"}, ["/ci/log?of=..%2Fa%26b%3D1"]),
        ('"../%(id + 1)03d/%(build-id)s"', {"id": 6, "build-id": 0}, ["/007/0"]),
        ('"%(id)s/%(files)s"', {"id": 1, "files": ["a", "b"]}, ["/ci/1/a", "/ci/1/b"]),
    ],
)
def test_a_link_is_made_of_values(wiki, server, link, record, paths):
    done = follow(wiki, server, link, record)
    assert sorted(server.paths[1:]) == paths
    assert "_link" not in done.out


@pytest.mark.parametrize(
    "link, value",
    [("logs/%(v)s", "../x"), ("logs/.%(v)s/x", "."), ("/%(v)s", "/HOST/x"), ("http://%(v)s/x", "HOST")],
)
def test_a_value_cannot_lead_elsewhere(wiki, server, link, value):
    done = follow(wiki, server, f'"{link}"', {"v": value.replace("HOST", server.host)}, status=1)
    assert "elsewhere" in done.err
    assert server.paths == ["/ci/list"]


def test_an_absent_value_is_a_miss(wiki, server):
    assert "a record has no 'id'" in follow(wiki, server, '"%(id)5d.log"', {"id": None}, status=1).err


@pytest.mark.parametrize("more", [[], ["--explain"], ["--format", "json"]])
def test_a_document_with_no_records_can_make_a_link(wiki, more):
    wiki.write({"last": "build 7\n", "7.txt": "see a\n", "a.log": "ok 1\n"})
    lines = spec(r"id=build (\d)", '@follow "%(id)s.txt"', r"log=see (\w)", '@follow "%(log)s.log"', r"n=ok (\d)")
    done = wiki.run("last", *lines, *more)
    assert "a.log" in done.out and "_link" not in done.out


@pytest.mark.parametrize(
    "check, message",
    [
        ('n < 2, "%(name)s has %(n)03d, 100% wrong"', r"b\x07 has 002, 100% wrong"),
        ('count() > 5, "only %(count())d"', "only 3"),
    ],
)
def test_a_message_names_the_first_record_that_fails(wiki, check, message):
    lines = spec(r"record_line=(?P<name>\S+) (?P<n>\d)", f"@check {check}")
    assert message in wiki.run("-", *lines, stdin="a 1\nb\a 2\nc 3\n", status=1).err


def test_a_message_does_not_make_a_check_wait_for_records(wiki):
    lines = spec(r"bad=(\d) bad", "bad.pick=last", r"record_line=FAIL (?P<name>\w+)", '@check bad == 0, "no: %(name)s"')
    assert "no: " in wiki.run("-", *lines, "--format", "json", stdin="2 bad\n", status=1).err
