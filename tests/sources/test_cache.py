"""The HTTP cache: what is stored, reused and revalidated, and what happens when it fails."""

import gzip
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import websed
from tests.support.fetching import COUNT, HOST, LargeLog, counting, guarded, in_host
from tests.support.servers import redirect
from websed.settings import Credential
from websed.sources.http.cache import cache_key
from websed.sources.http.request import Header, Request

OLD = "Thu, 01 Jan 2026 00:00:00 GMT"


@pytest.fixture
def cache(own_home):
    return own_home / "cache/websed/http-1.sqlite"


def validated(body, **validator):
    def route(handler):
        asked = handler.headers["If-None-Match"] or handler.headers["If-Modified-Since"]
        return handler.head(304, Content_Length=0) if asked in validator.values() else handler.reply(body, **validator)

    return route


@pytest.mark.parametrize("validator", [{"ETag": '"1"'}, {"Last_Modified": OLD}])
def test_the_command_revalidates_on_every_run(wiki, server, cache, validator):
    server.routes["/log"] = validated("ran 5\n", **validator)
    runs = [wiki.run(*COUNT, "--explain", server.url + "/log") for _ in range(2)]
    assert [(run.out, "revalidated" in run.err) for run in runs] == [("n=5\n", False), ("n=5\n", True)]
    assert (cache.stat().st_mode & 0o777, cache.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    server.routes["/log"] = "ran 6\n"
    assert wiki.run(*COUNT, server.url + "/log").out == "n=6\n"


def test_a_date_from_the_second_of_the_response_is_not_trusted(wiki, server):
    server.routes["/log"] = lambda handler: handler.reply("ran 5\n", Last_Modified="Fri, 01 Jan 2100 00:00:00 GMT")
    wiki.run(*COUNT, server.url + "/log"), wiki.run(*COUNT, server.url + "/log")
    assert server.seen[1].headers["If-Modified-Since"] is None


def test_a_redirect_that_moves_is_not_answered_with_the_old_target(wiki, server):
    server.routes = {"/1": validated("ran 1\n", ETag='"x"'), "/2": validated("ran 2\n", ETag='"x"')}
    for number in (1, 2):
        server.routes["/latest"] = redirect(f"/{number}")
        assert wiki.run(*COUNT, server.url + "/latest").out == f"n={number}\n"


def test_a_host_reuses_a_copy_unless_the_block_or_the_server_says_not(server):
    server.routes = {"/log": "ran 5\n", "/secret": lambda handler: handler.reply("ran 5\n", Cache_Control="no-store")}
    for source, lines, requests in (("/log", [], 1), ("/log", ["@cache 0"], 2), ("/secret", [], 2)):
        server.seen.clear()
        assert [in_host(counting(server.url + source, *lines)) for _ in range(2)] == ["5\n", "5\n"]
        assert len(server.seen) == requests


def test_cache_lets_the_command_reuse_a_copy(wiki, server):
    server.routes["/log"] = "ran 5\n"
    for _ in range(2):
        assert wiki.run(*COUNT, "-e", "@cache 10m", server.url + "/log").out == "n=5\n"
    assert len(server.seen) == 1


def test_a_copy_belongs_to_its_credentials_headers_and_policy(wiki, server):
    server.routes = {"/log": guarded("me:pw"), "/open": "ran 5\n"}
    assert in_host(counting(f"me:pw@{server.url}/log")) == "5\n"
    assert "401" in in_host(counting(f"me:guess@{server.url}/log"))
    in_host(counting(server.url + "/open")), in_host(counting(server.url + "/open", "@header Accept: text/csv"))
    assert server.paths.count("/open") == 2
    wiki.run(*COUNT, server.url + "/open")
    assert "private" in in_host(counting(server.url + "/open"), websed.Settings())


def test_offline_uses_the_stored_copy(wiki, server):
    server.routes["/log"] = "ran 5\nend 7\n"
    wiki.run(*COUNT, server.url + "/log")
    assert wiki.run("-e", r"m=end (\d)", "--offline", server.url + "/log").out == "m=7\n"
    assert len(server.seen) == 1


def test_when_the_source_is_down_a_host_shows_the_copys_age_and_the_command_fails(wiki, server):
    server.routes["/log"] = "ran 5\n"
    page = counting(server.url + "/log", "@cache 0")
    in_host(page), wiki.run(stdin=page)
    server.routes["/log"] = lambda handler: handler.reply("", 500)
    wiki.write({"Inner.md": page})
    for shown in (in_host(page), in_host("<<<#!WebSed Inner n=^<p>(5) --- %(n)s >>>")):
        assert ("5" in shown.split(), " old: the server answered 500" in shown) == (True, True)
    wiki.run(stdin=page, status=3)
    server.routes["/log"] = lambda handler: handler.reply("", 404)
    assert "copy" not in in_host(page)


@pytest.mark.parametrize(
    "damage", [lambda data: b"junk" * 999, lambda data: data[:5000], lambda data: data.replace(b"ran 5", b"ran 0")]
)
def test_a_damaged_cache_is_rebuilt(wiki, server, cache, damage):
    server.routes["/log"] = validated("ran 5\n", ETag='"1"')
    wiki.run(*COUNT, server.url + "/log")
    cache.write_bytes(damage(cache.read_bytes()))
    assert (
        wiki.run(*COUNT, server.url + "/log").out == wiki.run(*COUNT, "--offline", server.url + "/log").out == "n=5\n"
    )


def test_it_works_without_a_cache_folder(wiki, server, own_home):
    (own_home / "cache").write_text("a file in the way")
    server.routes["/log"] = "ran 5\n"
    assert wiki.run(*COUNT, server.url + "/log").out == "n=5\n"


def test_it_stays_within_its_size_under_several_processes(wiki, server, cache):
    wiki.write({"small.toml": "[cache]\nbytes = 1_000_000"})
    server.routes["*"] = lambda handler: handler.reply(f"ran {handler.path[1:]}\n{os.urandom(50_000).hex()}\n")

    def fetch(first):
        page = "".join(counting(f"{server.url}/{number}", "n.pick=last") for number in range(first, first + 10))
        return wiki.run("--config", "small.toml", stdin=page).out.split()

    with ThreadPoolExecutor(4) as threads:
        assert [n for some in threads.map(fetch, range(0, 40, 10)) for n in some] == list(map(str, range(40)))
    assert 500_000 < cache.stat().st_size < 1_100_000


def test_a_key_is_the_one_that_released_versions_stored(monkeypatch):
    """The hashed text holds the repr of `Credential`, so even renaming one of its fields would change the key."""
    monkeypatch.setenv("CI_KEY", "k")
    credential = Credential("https://ci.lan/", header_envs=(("x-key", "CI_KEY"),))
    settings = websed.Settings(allow=("ci.lan",), only=("*.lan",), ca_file="ca.pem", credentials=(credential,))
    request = Request("https://ci.lan/é", ("me", "pw"), (Header("x-a", "1"),))
    assert cache_key(request, settings) == "78df4192030552e2b0f3475fa557f2fda2cc5d1e0733a2c738bc118c5d380e8c"


@pytest.mark.parametrize(
    ("headers", "requests"),
    [
        ({"Cache_Control": "No-Cache"}, 2),
        ({"Cache_Control": "max-age=0, must-revalidate"}, 2),
        ({"Cache_Control": 'private, S-MaxAge="0"'}, 2),
        ({"Cache_Control": "max-age=600", "Age": 600}, 2),
        ({"Pragma": "no-cache"}, 2),
        ({"Expires": 0}, 2),
        ({"Cache_Control": "max-age=600, must-revalidate", "Expires": OLD}, 1),
    ],
)
def test_a_host_reuses_a_copy_no_longer_than_the_server_allows(server, headers, requests):
    server.routes["/log"] = lambda handler: handler.reply("ran 5\n", **headers)
    assert [in_host(counting(server.url + "/log")) for _ in range(2)] == ["5\n", "5\n"]
    assert len(server.seen) == requests


def cut(handler):
    handler.head(Content_Length=99)
    handler.wfile.write(b"ran 9\n")
    handler.close_connection = True


def stalled(handler):
    cut(handler)
    handler.rfile.read(1)  # until the client leaves


TROUBLES = {
    "429": lambda handler: handler.reply("", 429, Retry_After=600),
    "403 by header": lambda handler: handler.reply("", 403, X_RateLimit_Remaining=0),
    "403 by body": lambda handler: handler.reply("You have exceeded a secondary rate limit", 403),
    "206": lambda handler: handler.reply("ran 9\n", 206, Content_Range="bytes 0-5/99"),
    "cut": cut,
    "cut gzip": lambda handler: handler.reply(gzip.compress(b"ran 9\n")[:-8], Content_Encoding="gzip"),
    "stall": stalled,
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_passing_trouble_keeps_and_shows_the_copy(server, trouble):
    server.routes["/log"] = "ran 5\n"
    page = counting(server.url + "/log", "@cache 0", "@timeout 3s")
    in_host(page)
    server.routes["/log"] = TROUBLES[trouble]
    for _ in range(2):
        shown = in_host(page)
        assert (shown.split()[-1], "showing a copy" in shown) == ("5", True)


def test_a_plain_403_deletes_the_copy(wiki, server):
    server.routes["/log"] = "ran 5\n"
    wiki.run(*COUNT, server.url + "/log")
    server.routes["/log"] = lambda handler: handler.reply("no", 403, X_RateLimit_Remaining=59)
    wiki.run(*COUNT, server.url + "/log", status=3)
    assert "no stored copy" in wiki.run(*COUNT, "--offline", server.url + "/log", status=3).err


def test_a_copy_that_is_known_to_be_old_is_never_shown_as_new(wiki, server):
    url = server.url + "/log"
    server.routes["/log"] = "ran 5\n"
    wiki.run(*COUNT, url)
    server.routes["/log"] = cut
    wiki.run(*COUNT, "-e", "n.pick=last", url, status=3)
    offline = wiki.run("--offline", stdin=counting(url)).out
    assert (offline.split()[-1], "a newer one" in offline) == ("5", True)
    server.routes["/log"] = LargeLog(60)
    assert wiki.run(*COUNT, "-e", "@cache 10m", url).out == "n=1\n"
    assert "no stored copy" in wiki.run(*COUNT, "--offline", url, status=3).err


def test_a_body_that_outgrows_the_cache_replaces_the_copy_whole(server):
    settings = HOST._replace(cache_bytes=100_000)
    page = counting(server.url + "/log", "@cache 0", "n.pick=sum")
    server.routes["/log"] = "ran 5\n"
    assert in_host(page, settings) == "5\n"
    server.routes["/log"] = LargeLog(3)
    assert in_host(page, settings) == "3\n"


def test_a_locked_cache_is_gone_without(wiki, server, cache):
    server.routes["*"] = "ran 5\n"
    page = "".join(counting(f"{server.url}/{number}") for number in range(40))
    in_host(page)
    with closing(sqlite3.connect(cache, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert in_host(page) == "5\n" * 40
        assert "locked" in wiki.run(*COUNT, "--offline", server.url + "/1", status=3).err
    assert in_host(page) == "5\n" * 40
    assert len(server.seen) == 80


def test_a_run_that_the_cache_answers_does_not_import_requests(wiki, server):
    server.routes["/log"] = "ran 5\n"
    wiki.run(*COUNT, server.url + "/log")
    command = [sys.executable, "-X", "importtime", "-m", "websed", *COUNT, "--offline", server.url + "/log"]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.stdout, "sqlite3" in imported, "requests" in imported) == ("n=5\n", True, False)
