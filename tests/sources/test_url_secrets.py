"""Tokens in queries, and signed redirects."""

import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from tests.conftest import spec
from tests.support.fetching import COUNT
from tests.support.servers import html, redirect
from websed.masking import masked, public_url

WHERE = [*COUNT, "-t", "%(n)s %(_path)s %(_url)s"]
NAMES = (
    "token jwt code pass pwd key private_token accessToken API-KEY X-Amz-Signature X-Amz-Credential sig %74oken auth[]"
)


@pytest.mark.parametrize(
    "query",
    [f"?{name}=hunter2" for name in NAMES.split()]
    + [
        "?a=1;token=hunter2",
        "#access_token=hunter2",
        ";jsessionid=hunter2",
        "?to=%2Fa%3Fjwt%3Dhunter2",
        "?t=glpat-hunter2",
    ],
)
@pytest.mark.parametrize("show", [masked, public_url])
def test_a_secret_is_masked_and_its_neighbour_is_not(show, query):
    shown = show(f"https://ci/log{query}&build=12")
    assert ("hunter" in shown, shown.endswith("&build=12")) == (False, True)


def test_documents_keep_distinct_names():
    url = "https://ci/?page=2&job=token-test&author=me&bypass=1&passed=3&projectKey=A&exit_code=1&pageToken=b&design=c"
    assert public_url(url) == url
    assert public_url("https://ci/?key=web") != public_url("https://ci/?key=api")


def test_a_token_is_sent_and_never_shown_or_stored(wiki, server, own_home):
    server.routes = {
        "/runs?jwt=hunter2": redirect("/runs/?jwt=hunter2"),
        "/runs/?jwt=hunter2": html('<a href="1?code=hunter3&build=12">'),
        "/runs/1?code=hunter3&build=12": "ran 5\n",
    }
    follow = spec('record_start=href="(?P<link>.*?)"', "@follow link")
    for arguments in (["--verbose"], ["--offline"]):
        done = wiki.run(*follow, *WHERE, *arguments, server.url + "/runs?jwt=hunter2")
        assert (done.out.count("&build=12"), "hunter" in done.out + done.err) == (2, False)
    assert b"hunter2" not in (own_home / "cache/websed/http-1.sqlite").read_bytes()


@pytest.mark.parametrize("name", ["sig", "X-Amz-Signature", "X-Goog-Signature", "Signature", "urlSignature", "jwt"])
def test_a_signed_redirect_is_neither_published_nor_stored(wiki, new_server, own_home, name):
    server, storage = new_server(), new_server()
    signed = f"{storage.url}/blob?se=2030&{name}=hunter2"
    server.routes["/log"] = redirect(signed)
    storage.routes["*"] = lambda handler: handler.reply("ran 5\n", Content_Location=signed)
    url = server.url + "/log"
    for arguments in (["--verbose", "--explain"], ["--offline"]):
        done = wiki.run(*WHERE, *arguments, url)
        assert (done.out, "hunter" in done.err) == (f"5 {url} {url}\n", False)
    assert b"hunter" not in (own_home / "cache/websed/http-1.sqlite").read_bytes()


def test_a_released_versions_copy_opens_without_its_signed_url(wiki, server, own_home):
    server.routes["/log"] = "ran 5\n"
    url, cache = server.url + "/log", own_home / "cache/websed/http-1.sqlite"
    wiki.run(*COUNT, url)
    head = json.dumps([server.url + "/blob?sig=hunter2", {"content-type": "text/plain"}])
    with closing(sqlite3.connect(cache)) as database, database:
        database.execute("UPDATE heads SET head = ?, crc = ?", [head, zlib.crc32(head.encode() + b"ran 5\n")])
    for arguments in (["--offline"], []):
        assert wiki.run(*WHERE, *arguments, url).out == f"5 {url} {url}\n"
    assert b"hunter" not in cache.read_bytes()
