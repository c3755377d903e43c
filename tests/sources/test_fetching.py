"""Fetching, against real servers on loopback."""

import gzip
import ssl
import threading
import zlib
from base64 import b64encode
from contextlib import closing

import pytest
import requests
import trustme

import websed
from tests.conftest import block, spec
from tests.support.fetching import COUNT, LargeLog, counting, guarded
from tests.support.servers import free_port, html, redirect, wait_for
from websed.sources.http.sender import Sender

LAST = spec(r"n=ran (\d+)", "n.pick=last")


@pytest.mark.parametrize("form", ["me:p@ss/wörd#1@http://{}/log", "http://me:p%40ss%2Fw%C3%B6rd%231@{}/log"])
def test_a_page_scrapes_a_log_behind_a_password(wiki, server, form):
    server.routes["/log"] = guarded("me:p@ss/wörd#1")
    page = block(form.format(server.host), r"n=ran (\d+)", output="%(n)s %(_url)s %(_path)s")
    assert wiki.run(stdin=page).out == f"5 {server.url}/log {server.url}/log\n"


def test_no_secret_shows_in_a_message_a_log_or_the_cache(wiki, server, own_home):
    server.routes["/log"] = lambda handler: handler.reply("ran 5\n", Set_Cookie="id=hunter4", ETag='"1"')
    sources = (f"{server.host}/log", f"{server.host}/gone?token=hunter5", f"127.0.0.1:{free_port()}/")
    page = "".join(counting(f"http://me:hunter2@{each}", "@header X-Key: hunter3") for each in sources)
    done = wiki.run("--verbose", "--explain", stdin=page, status=3)
    assert {"> X-Key: ***", "> Authorization: ***", "< 200 OK"} <= set(done.err.splitlines())
    assert "6 bytes read in" in done.err
    [cache] = (own_home / "cache/websed").iterdir()
    for text in (done.stdout, done.stderr, cache.read_bytes()):
        assert b"hunter" not in text
        assert b64encode(b"me:hunter2") not in text


def test_credentials_and_headers_stay_on_their_origin(wiki, new_server):
    first, second = new_server(), new_server()
    first.routes = {"/a": redirect("/b"), "/b": redirect(second.url + "/c"), "/d": "ran 5\n"}
    second.routes["/c"] = redirect(first.url + "/d")
    assert wiki.run(stdin=counting(f"me:pw@{first.url}/a", "@header X-Key: k")).out == "5\n"
    sent = [(bool(each.headers["Authorization"]), each.headers["X-Key"]) for each in (*first.seen, *second.seen)]
    assert sent == [(True, "k"), (True, "k"), (False, None), (False, None)]


@pytest.mark.parametrize("status", [401, 404, 500])
def test_an_error_page_is_never_scraped(wiki, server, status):
    server.routes["/log"] = lambda handler: handler.reply("ran 0\n", status)
    done = wiki.run(*COUNT, server.url + "/log", status=3)
    assert (done.out, str(status) in done.err) == ("", True)


def raw_deflate(data):
    return zlib.compress(data)[2:-4]


@pytest.mark.parametrize(
    ("coding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", raw_deflate)]
)
def test_packed_bodies(wiki, server, coding, pack):
    server.routes["/log"] = lambda handler: handler.reply(pack(b"ran 5\n"), Content_Encoding=coding)
    assert wiki.run(*LAST, server.url + "/log").out == "n=5\n"


@pytest.mark.parametrize(
    ("kind", "start"), [("text/plain; charset=cp1251", ""), ("text/html", '<meta charset="windows-1251">')]
)
def test_the_charset_comes_from_the_header_or_the_document(wiki, server, kind, start):
    server.routes["/log"] = lambda handler: handler.reply(f"{start}Итог: да".encode("cp1251"), Content_Type=kind)
    assert wiki.run("-e", r"r=Итог: (\w+)", server.url + "/log").out == "r=да\n"


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content_Length": 99}, b"ran 1\nran 2"),
        ({"Transfer_Encoding": "chunked"}, b"b\r\nran 1\nran 2\r\n"),
        ({"Content_Encoding": "gzip"}, gzip.compress(b"ran 1\nran 2")[:-8]),
    ],
    ids=["length", "chunked", "gzip"],
)
def test_a_body_cut_short_is_an_error_unless_the_block_was_done(wiki, server, headers, body):
    def cut(handler):
        handler.head(ETag='"1"', **headers)
        handler.wfile.write(body)
        handler.close_connection = True

    server.routes["/log"] = cut
    assert wiki.run(*COUNT, server.url + "/log").out == "n=1\n"
    assert "cut short" in wiki.run(*LAST, server.url + "/log", status=3).err
    assert "cut short" in wiki.run("-e", "n=ran (2)", server.url + "/log", status=3).err
    assert "no stored copy" in wiki.run(*LAST, "--offline", server.url + "/log", status=3).err


@pytest.mark.parametrize("has_length", [True, False])
def test_a_download_stops_once_the_block_has_what_it_needs(server, has_length):
    server.routes["/log"] = log = LargeLog(120, has_length)
    assert websed.compile(r"n=ran (\d+)").run(server.url + "/log").output == "n=1\n"
    wait_for(lambda: log.ended)
    assert log.sent < 20_000_000


def test_a_body_too_large_to_cache_passes_through_whole(wiki, server):
    wiki.write({"small.toml": "[cache]\nbytes = 1000"})
    server.routes["/log"] = LargeLog(60)
    assert (
        wiki.run(*spec(r"n=^[.r]", "n.pick=count"), "--config", "small.toml", server.url + "/log").out == "n=600002\n"
    )


def test_blocks_share_one_fetch_though_one_stops_early(wiki, server):
    server.routes["/log"] = LargeLog(30)
    url = server.url + "/log"
    assert (
        wiki.run(stdin=counting(url) + counting(url, "n.pick=last") + counting(url, "@timeout 1m")).out == "1\n2\n1\n"
    )
    assert len(server.seen) == 1


def test_blocks_fetch_side_by_side_ten_at_a_time_over_kept_connections(wiki, server):
    ten, lock, active = threading.Barrier(10, timeout=30), threading.Lock(), [0]

    def together(handler):
        with lock:
            active.append(active[-1] + 1)
        ten.wait()
        with lock:
            active.append(active[-1] - 1)
        handler.reply(f"ran {handler.path[1:]}\n")

    server.routes["*"] = together
    page = "".join(counting(f"{server.url}/{number % 30}") for number in range(60))
    assert wiki.run(stdin=page).out.split() == [str(number % 30) for number in range(60)]
    assert (len(server.seen), max(active), len({each.client_port for each in server.seen})) == (30, 10, 10)


def test_a_late_cancellation_leaves_alone_a_connection_that_is_back_in_the_pool(server):
    server.routes["/log"] = "ran 5\n"
    request = requests.Request("GET", server.url + "/log").prepare()
    settings = websed.Settings(allow=(server.host,))
    with closing(Sender(settings, lambda: 30)) as first, closing(Sender(settings, lambda: 30)) as second:
        first.send(request, head_seconds=30)
        assert next(first.body()) == b"ran 5\n"
        first.cancel()
        second.send(request, head_seconds=30)
        assert list(second.body()) == [b"ran 5\n"]
    earlier, later = server.seen
    assert earlier.client_port == later.client_port


@pytest.mark.parametrize("trouble", ["reset", 429, 502, 503, 504])
def test_a_get_is_tried_again_and_a_post_is_not(wiki, server, trouble):
    def flaky(handler):
        if len(server.seen) % 3 == 0:
            handler.reply("ran 5\n")
        elif trouble == "reset":
            handler.reset()
        else:
            handler.reply("busy", trouble)

    server.routes["/log"] = flaky
    assert wiki.run(*COUNT, server.url + "/log").out == "n=5\n"
    wiki.run(*COUNT, "-e", "@post a=1", server.url + "/log", status=3)
    assert [each.method for each in server.seen] == ["GET", "GET", "GET", "POST"]


def test_retry_after_is_honoured_only_within_the_deadline(wiki, server):
    server.routes["/log"] = lambda handler: handler.reply("busy", 429, Retry_After=50)
    assert "429" in wiki.run(*COUNT, "-e", "@timeout 20s", server.url + "/log", status=3).err
    assert len(server.seen) == 1


def test_post_and_its_redirect(wiki, server):
    server.routes = {"/ask": redirect("/log", 303), "/log": "ran 5\n"}
    assert wiki.run(*COUNT, "-e", '@post {"a": "é"}', server.url + "/ask").out == "n=5\n"
    post, get = server.seen
    assert (post.body.decode(), post.headers["Content-Type"], get.method, get.body) == (
        '{"a": "é"}',
        "application/json",
        "GET",
        b"",
    )


def test_tls_is_verified_with_the_operators_ca(wiki, new_server):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = new_server(tls=context)
    server.routes = {"/log": "ran 5\n", "/large": LargeLog(120)}
    wiki.write({"ca.pem": authority.cert_pem.bytes(), "ca.toml": '[network]\nca_file = "ca.pem"'})
    assert "certificate" in wiki.run(*COUNT, server.url + "/log", status=3).err
    assert wiki.run(*COUNT, "--config", "ca.toml", server.url + "/log").out == "n=5\n"
    assert wiki.run(*COUNT, "--config", "ca.toml", server.url + "/large").out == "n=1\n"
    assert (
        "certificate"
        in wiki.run(*COUNT, "--config", "ca.toml", f"https://localhost:{server.server_port}/log", status=3).err
    )


def test_a_proxy_from_the_environment(wiki, new_server, monkeypatch):
    proxy, target = new_server(), new_server()
    proxy.routes[target.url + "/log"] = "ran 5\n"
    monkeypatch.setenv("http_proxy", proxy.url)
    assert wiki.run(*COUNT, target.url + "/log").out == "n=5\n"
    assert "private" in websed.process_page(counting(target.url + "/log")).text
    assert (len(proxy.seen), target.seen) == (1, [])


def test_follow_goes_side_by_side_and_keeps_credentials_on_their_origin(wiki, new_server):
    site, other, three = new_server(), new_server(), threading.Barrier(3, timeout=30)

    def together(handler):
        three.wait()
        handler.reply(f"ran {handler.path[-1]}\n")

    site.routes = {"/runs/": html(f'<a href="1"><a href="/2"><a href="{other.url}/3">'), "*": together}
    other.routes["*"] = together
    page = block(
        f"me:pw@{site.url}/runs/",
        "@header X-Key: k",
        'record_start=href="(?P<link>.*?)"',
        "@follow link",
        r"n=ran (\d)",
        output="%(n)s %(_url)s",
    )
    assert wiki.run(stdin=page).out == f"1 {site.url}/runs/1  \n2 {site.url}/2  \n3 {other.url}/3\n"
    assert all(each.headers["Authorization"] and each.headers["X-Key"] for each in site.seen)
    assert (other.seen[0].headers["Authorization"], other.seen[0].headers["X-Key"]) == (None, None)


def test_a_web_page_never_leads_to_a_local_file(wiki, server):
    wiki.write({"log": "ran 5\n"})
    server.routes = {"/list": f"file://{wiki / 'log'}\n", "/away": redirect(f"file://{wiki / 'log'}")}
    assert "not followed" in wiki.run(*spec("link=(.+)", "@follow link"), *COUNT, server.url + "/list", status=3).err
    assert "only http" in wiki.run(*COUNT, server.url + "/away", status=3).err


def partial(content_range):
    return lambda handler: handler.reply("ran 5\n", 206, Content_Range=content_range)


def test_a_part_is_read_only_if_it_was_asked_for_or_is_the_whole(wiki, server):
    server.routes = {"/part": partial("bytes 0-5/99"), "/all": partial("bytes 0-5/6")}
    assert "206" in wiki.run(*LAST, server.url + "/part", status=3).err
    assert wiki.run(*LAST, "-e", "@header range: bytes=0-5", server.url + "/part").out == "n=5\n"
    assert wiki.run(*LAST, server.url + "/all").out == "n=5\n"


def test_interim_responses_are_passed_over(wiki, server):
    def hinting(handler):
        handler.wfile.write(b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n")
        handler.reply("ran 5\n")

    server.routes["/log"] = hinting
    assert wiki.run(*LAST, server.url + "/log").out == "n=5\n"
