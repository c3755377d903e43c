"""JSON replies that come in pages."""

import gzip
import json

import pytest

import websed
from tests.conftest import block, spec
from tests.support.fetching import HOST, in_host
from tests.support.servers import html, redirect
from websed.limits import Limits
from websed.sources.http.headers import next_link

NUMBERS = [*spec("@view json"), "-t", "%(n)s"]


def page(numbers, following=None, kind="application/json", indent=None, pack=False):
    body = json.dumps([{"n": number} for number in numbers], indent=indent).encode()
    headers = {"ETag": f'"{numbers}"'} | ({"Link": f'<{following}>; rel="next"'} if following else {})

    def route(handler):
        if handler.headers["If-None-Match"] == headers["ETag"]:
            handler.head(304, Content_Length=0, **headers)
        elif pack:
            handler.reply(gzip.compress(body), Content_Type=kind, Content_Encoding="gzip", **headers)
        else:
            handler.reply(body, Content_Type=kind, **headers)

    return route


def three_pages(**options):
    return {"/1": page([1, 2], "2", **options), "/2": page([3, 4], "/3", **options), "/3": page([5], **options)}


def total(url, *lines):
    return block(url, "@view json", *lines, output="%(sum(n))d")


@pytest.mark.parametrize("options", [{}, {"indent": 2}, {"pack": True}, {"kind": "text/plain"}])
def test_all_pages_are_read_fresh_revalidated_and_offline(wiki, server, options):
    server.routes = three_pages(**options)
    for arguments in ([], [], ["--offline"]):
        assert wiki.run(*NUMBERS, *arguments, server.url + "/1").out.split() == list("12345")
    assert [bool(each.headers["If-None-Match"]) for each in server.seen] == [False] * 3 + [True] * 3


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(("first", "paths"), [(2, ["/1"]), (3, ["/1", "/2"]), (4, ["/1", "/2"])])
def test_no_page_is_fetched_after_the_block_has_enough(wiki, server, indent, first, paths):
    server.routes = three_pages(indent=indent)
    assert len(wiki.run(*NUMBERS, "-e", f"@first {first}", server.url + "/1").out.split()) == first
    assert server.paths == paths


def test_a_304_may_bring_a_new_link(wiki, server):
    server.routes = {"/1": page([1])}
    wiki.run(*NUMBERS, server.url + "/1")
    server.routes = {"/1": page([1], "/2"), "/2": page([2])}
    for arguments in ([], ["--offline"]):
        assert wiki.run(*NUMBERS, *arguments, server.url + "/1").out == "1\n2\n"


def test_a_304_with_no_link_does_not_prove_that_a_page_is_still_the_last(wiki, server):
    links = ['</1>; rel="first"']

    def full_page(handler):
        if handler.headers["If-None-Match"]:
            handler.head(304, Content_Length=0)
        else:
            handler.reply('[{"n": 1}]', Content_Type="application/json", ETag='"1"', Link=", ".join(links))

    server.routes = {"/1": full_page, "/2": page([2])}
    assert wiki.run(*NUMBERS, server.url + "/1").out == "1\n"
    links.append('</2>; rel="next"')
    assert wiki.run(*NUMBERS, server.url + "/1").out == "1\n2\n"


def test_a_bad_next_page_is_an_error(wiki, new_server):
    server, other = new_server(), new_server()
    other.routes["/moved"] = page([9])
    server.routes["/1"] = page([1], "/2")
    for route, cause in (
        (None, "page 2: the server answered 404"),
        (html("<p>Sign in"), "page 2: it is not JSON"),
        (page([2], "/1"), "page 3: it leads back"),
        (redirect("/1"), "page 2: it leads back"),
        (page([3], other.url + "/linked"), "another origin"),
        (redirect(other.url + "/moved"), "another origin"),
        (page([4], "file:///x"), "only http"),
    ):
        server.routes["/2"] = route
        done = wiki.run(*NUMBERS, server.url + "/1", status=3)
        assert (done.out, cause in done.err) == ("", True), done.err
    assert other.paths == ["/moved"]


def test_pages_have_a_limit(server):
    server.routes = three_pages()
    assert in_host(total(server.url + "/1"), HOST._replace(limits=Limits(json_pages=3))) == "15\n"
    [error] = websed.process_page(total(server.url + "/1"), settings=HOST._replace(limits=Limits(json_pages=2))).errors
    assert "limits.json_pages" in str(error)


def test_credentials_reach_every_page_of_a_followed_link(wiki, server):
    server.routes = three_pages() | {"/": "1\n"}
    text = block(f"me:pw@{server.url}/", "@header X-Key: k", "link=(.+)", "@follow link", "@view json", output="%(n)s")
    assert wiki.run(stdin=text).out.split() == list("12345")
    assert all(each.headers["Authorization"] and each.headers["X-Key"] for each in server.seen)


def test_a_stale_later_page_gives_its_notice(server):
    server.routes = three_pages()
    text = total(server.url + "/1", "@cache 0")
    assert in_host(text) == "15\n"
    server.routes["/3"] = lambda handler: handler.reply("", 500)
    shown = in_host(text)
    assert ("15" in shown.split(), "/3: showing a copy" in shown) == (True, True)


def test_a_page_is_never_older_than_the_one_before_it(server):
    server.routes = {"/1": page([2], "/2"), "/2": page([1])}
    assert in_host(total(server.url + "/1")) == in_host(total(server.url + "/1")) == "3\n"
    assert len(server.seen) == 2
    server.routes = {"/1": page([4], "/2"), "/2": page([2, 1])}
    assert in_host(total(server.url + "/1", "@cache 0", "@first 1")) == "4\n"
    assert in_host(total(server.url + "/1")) == "7\n"


def test_a_token_that_the_link_repeats_is_not_stored(wiki, server, own_home):
    server.routes = {"/1?token=hunter2": page([1], "/2?token=hunter2"), "/2?token=hunter2": page([2])}
    for arguments in ([], ["--offline"]):
        assert wiki.run(*NUMBERS, *arguments, server.url + "/1?token=hunter2").out == "1\n2\n"
    assert b"hunter" not in (own_home / "cache/websed/http-1.sqlite").read_bytes()


def test_html_is_not_paged(wiki, server):
    server.routes["/1"] = page([1], "/2", kind="text/html")
    assert wiki.run(*spec(r"n=\d", "n.pick=last"), server.url + "/1").out == "n=1\n"
    assert server.paths == ["/1"]


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ('<a>; rel="prev", <b?x=1,2;3>; REL=Next', "b?x=1,2;3"),
        ('<a>; title="x, <c>; rel=next"; rel=last, <b> ; rel = "last next"', "b"),
        ('<a>; rel=prev; rel=next, <b>; rel="next-archive", <c>; rel=next; anchor="/d"', None),
    ],
)
def test_the_link_header(header, target):
    assert next_link(header) == target


def test_a_later_page_that_the_query_does_not_fit_is_a_miss(server):
    server.routes = {
        "/1": lambda handler: handler.reply('{"runs": [1]}', Content_Type="application/json", Link='</2>; rel="next"'),
        "/2": lambda handler: handler.reply('{"error": "try later"}', Content_Type="application/json"),
    }
    with pytest.raises(websed.Miss, match="matched nothing; the keys at its top are error"):
        websed.compile("@view json runs").run(server.url + "/1")
