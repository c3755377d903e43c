import json
import os
import random
import threading
import time

import pytest

import websed
from tests.conftest import spec
from tests.support.servers import html, redirect
from websed.limits import Limits

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"


def links(*targets):
    return html("".join(f'<a href="{target}">to <b>{target}</b></a>' for target in targets))


def crawl(wiki, *arguments, **options):
    done = wiki.run("crawl", *arguments, **options)
    done.items = {item["_path"]: item for item in map(json.loads, done.out.splitlines())}
    return done


@pytest.fixture
def site(server):
    server.routes = {
        "/robots.txt": "User-agent: *\nDisallow: /docs/private",
        "/docs": redirect("/docs/", 301),
        "/docs/": html(
            '<link rel=stylesheet href=s.css><a href="a#top">A</a><a href="./x/../a">again</a>'
            "<img src=i.png alt=Logo><iframe src=f></iframe>"
            "<a href=old>Old</a><a href=gone>Gone</a><a href=/docs2/x>out</a>"
            '<a href=private/x>no</a><a href="mailto:a@b">m</a>'
            "<a href=fake.html>fake</a><a href=r.pdf>r</a><a href=z.zip>z</a>"
            "<a href=loop1>loop</a><a href=away>away</a>"
        ),
        "/docs/a": links("/docs/", "a", "f"),
        "/docs/f": html('<base href="/docs/deep/"><a href="é b.html">é</a>'),
        "/docs/deep/%C3%A9%20b.html": links("../a"),
        "/docs/s.css": lambda handler: handler.reply(
            "b { background: url(bg.png) }", Content_Type="text/css", Set_Cookie="a=b"
        ),
        "/docs/old": redirect("new"),
        "/docs/new": html("new"),
        "/docs/fake.html": '<a href="never">plain text</a>',
        "/docs/loop1": redirect("loop2"),
        "/docs/loop2": redirect("loop1"),
        "/docs/away": redirect("/elsewhere"),
    }
    for name, kind in {
        "i.png": "image/png",
        "bg.png": "image/png",
        "r.pdf": "application/pdf",
        "z.zip": "application/zip",
    }.items():
        server.routes[f"/docs/{name}"] = lambda handler, kind=kind: handler.reply(PNG, Content_Type=kind)
    return server


def test_a_site(wiki, site):
    done = crawl(wiki, site.url + "/docs")
    items, base = done.items, site.url + "/docs/"
    assert list(items) == [
        "",
        "s.css",
        "a",
        "i.png",
        "f",
        "new",
        "fake.html",
        "r.pdf",
        "z.zip",
        "bg.png",
        "deep/%C3%A9%20b.html",
    ]
    assert sorted(item["_sortorder"] for item in items.values()) == [item["_sortorder"] for item in items.values()]
    assert items["new"] | {"_content_info": None} == {
        "_path": "new", "_site_url": base, "_origin": base + "old", "_mimetype": "text/html", "_type": "Document",
        "_content": "new",
        "_content_info": None, "_sortorder": 5, "_backlinks": [{"url": base, "text": "Old"}],
    }  # fmt: skip
    assert [(items[name]["_type"], items[name]["_content"]) for name in ("i.png", "r.pdf", "z.zip")] == [
        ("Image", None),
        ("Document", None),
        ("File", None),
    ]
    assert {"content-type", "set-cookie"} & items["s.css"]["_content_info"].keys() == {"content-type"}
    assert f"broken link {base}gone in {base}: the server answered 404" in done.err
    assert "redirects in a loop" in done.err
    assert len(site.paths) == len(set(site.paths))
    assert {"/docs2/x", "/docs/private/x", "/docs/never", "/elsewhere"}.isdisjoint(site.paths)
    piped = wiki.run(*spec("@view json", '@where _type == "Image"'), "-t", "%(_path)s", stdin=done.out)
    assert piped.out == "i.png\nbg.png\n"


def test_backlinks_are_complete_at_the_end(wiki, site):
    expected = [site.url + "/docs/" + path for path in ("", "deep/%C3%A9%20b.html")]
    printed = crawl(wiki, site.url + "/docs/", "--all-backlinks").items
    given = {item["_path"]: item for item in websed.crawl(site.url + "/docs/")}
    assert [[link["url"] for link in items["a"]["_backlinks"]] for items in (printed, given)] == [expected] * 2
    assert given["i.png"].data == PNG


def test_the_order_is_the_same_however_slow_the_pages_are(server):
    def page(handler):
        time.sleep(random.random() / 100)
        number = int(handler.path[1:] or 0)
        links(*(n for n in (3 * number + 3, 3 * number + 1, 3 * number + 2) if n < 60))(handler)

    server.routes = {"/robots.txt": "#", "*": page}
    first, second = ([item["_path"] for item in websed.crawl(server.url)] for _ in range(2))
    assert (first, len(first)) == (second, 60)


def test_pages_are_fetched_side_by_side_unless_there_is_a_crawl_delay(server):
    four = threading.Barrier(4, timeout=30)
    server.routes = {"/robots.txt": "#", "/": links(1, 2, 3, 4), "*": lambda handler: (four.wait(), handler.reply("x"))}
    assert len(list(websed.crawl(server.url))) == 5
    alone, overlaps = threading.Lock(), []

    def watched(handler):
        overlaps.append(alone.locked())
        with alone:
            time.sleep(0.02)
        handler.reply("x")

    server.routes |= {"/robots.txt": "User-agent: websed\nCrawl-delay: 0.01", "*": watched}
    assert (len(list(websed.crawl(server.url))), any(overlaps)) == (5, False)


def test_an_endless_calendar_ends(wiki, server):
    server.routes = {"/robots.txt": "#", "*": lambda handler: links(f"/?day={len(server.seen)}")(handler)}
    assert len(crawl(wiki, server.url, "--depth", "3").items) == 4
    assert len(crawl(wiki, server.url, "--max-pages", "5").items) == 5
    assert len(crawl(wiki, server.url, "--ignore", r"\?day").items) == 1
    with pytest.raises(websed.LimitExceeded, match="crawl_pages"):
        list(websed.crawl(server.url, settings=websed.Settings(trusted=True, limits=Limits(crawl_pages=20))))


def test_sub_alias_and_max_size(wiki, new_server):
    server, other = new_server(), new_server()
    server.routes = {
        "/": html(f"<p onclick=\"go('js')\"></p><a href='{other.url}/old/aliased'></a><a href=big></a>"),
        "/js": "x",
        "/aliased": "x",
        "/big": "x" * 2000,
    }
    done = crawl(
        wiki,
        server.url,
        "--sub",
        r"""/<p onclick="go\('(\w+)'\)">/<a href="\1">/""",
        "--alias",
        other.url + "/old",
        "--max-size",
        "1k",
    )
    assert (list(done.items), "passed over" in done.err, other.seen) == (["", "js", "aliased"], True, [])


def test_save_mirrors_odd_names_inside_its_folder(wiki, server):
    odd = [
        "a",
        "a/b",
        "c/d",
        "c",
        "c/",
        "q?x=1/../../2",
        "%2e%2e%2f%2e%2e%2fout",
        "x%2Fy",
        "n%00ul",
        "long" * 100,
        "link/in",
        "...",
        ".git/config",
    ]
    server.routes = {
        "/robots.txt": "#",
        "/": links(*odd),
        "*": lambda handler: handler.reply(PNG + handler.path.encode(), Content_Type="image/png"),
    }
    (wiki / "mirror").mkdir(), (wiki / "mirror/link").symlink_to(wiki.path)
    done = crawl(wiki, server.url, "--save", "mirror")
    saved = {
        os.path.relpath(os.path.join(folder, name), "mirror")
        for folder, _, names in os.walk("mirror")
        for name in names
    }
    assert (os.listdir(wiki.path), os.listdir(wiki.path.parent), len(saved)) == (
        ["mirror"],
        ["wiki"],
        len(done.items) - 1,
    )
    assert [(wiki / "mirror" / name).read_bytes() for name in ("a/index.html", "a/b", "c/index.html")] == [
        PNG + b"/a",
        PNG + b"/a/b",
        PNG + b"/c",
    ]


def test_a_second_crawl_downloads_only_what_changed(wiki, server):
    versions, sent = {"/": "<a href=a></a><a href=b></a>", "/a": "1", "/b": "1"}, []

    def tagged(handler):
        tag = f'"{len(versions[handler.path])}"'
        if handler.headers["If-None-Match"] == tag:
            return handler.head(304, Content_Length=0)
        sent.append(handler.path)
        return handler.reply(versions[handler.path], Content_Type="text/html", ETag=tag)

    server.routes = dict.fromkeys(versions, tagged)
    crawl(wiki, server.url)
    sent.clear()
    versions["/b"] = "22"
    assert ([item["_content"] for item in crawl(wiki, server.url).items.values()], sent) == (
        list(versions.values()),
        ["/b"],
    )


def test_a_start_that_cannot_be_read_or_is_not_allowed(wiki, server):
    assert "404" in crawl(wiki, server.url, status=3).err
    server.routes = {"/": "x", "/robots.txt": "User-agent: *\nDisallow: /"}
    assert "robots.txt" in crawl(wiki, server.url, status=3).err
    server.routes["/robots.txt"] = lambda handler: handler.reply("", 500)
    assert "robots.txt" in crawl(wiki, server.url, status=3).err


def test_a_folder(wiki):
    targets = ["index.html", "a b.html", "logs", "../secret", "out", "/a%20b.html"]
    page = "".join(f'<a href="{target}"></a>' for target in targets)
    wiki.write(
        {
            "site/index.html": page,
            "site/a b.html": "<img src=/i.png>",
            "site/i.png": PNG,
            "site/logs/1.log": "ran 5",
            "secret": "x",
        }
    )
    (wiki / "site/out").symlink_to("../secret")
    items = crawl(wiki, "site").items
    assert (list(items), items["logs/1.log"]["_content"]) == (
        ["", "a%20b.html", "logs/", "i.png", "logs/1.log"],
        "ran 5",
    )


def test_a_file_url_is_a_start_or_an_alias(wiki):
    wiki.write({"a b/index.html": '<a href="file:///old/x.html">', "a b/x.html": "<a href=LOG>", "a b/LOG": "x"})
    base = (wiki / "a b").as_uri()
    assert list(crawl(wiki, base, "--alias", "file://localhost/old/").items) == ["", "x.html", "LOG"]
    assert list(crawl(wiki, base + "/x.html").items) == ["", "LOG"]
    assert crawl(wiki, base + "/LOG").items[""]["_site_url"] == base + "/"
    assert "no file or folder" in crawl(wiki, base + "/gone", status=3).err
    assert "this machine" in crawl(wiki, "file://elsewhere/a", status=3).err


@pytest.mark.parametrize(("path", "name"), [("/i/b.png", "b.png"), ("/i/logo", "logo"), ("/i/", "index.png")])
def test_a_start_that_is_no_page_is_saved_under_its_name(wiki, server, path, name):
    server.routes[path] = lambda handler: handler.reply(PNG, Content_Type="image/png")
    crawl(wiki, server.url + path, "--save", "d")
    assert {file.name: file.read_bytes() for file in (wiki / "d").iterdir()} == {name: PNG}


def test_a_link_to_a_missing_anchor_is_reported(wiki, server):
    server.routes = {
        "/": links("#own", "#top", "#", "a#x", "a#%C3%A9", "a#gone", "a#x:~:text=b", "old#lost", "log#L1"),
        "/a": html('<p id=x><a name="é"></a>'),
        "/old": redirect("/a"),
        "/log": "text",
    }
    reported = [line.split(" in ")[0].rpartition("/")[2] for line in crawl(wiki, server.url).err.splitlines()]
    assert reported == ["#own", "a#gone", "old#lost"]


@pytest.mark.parametrize(("agent", "paths"), [("web", ["", "a"]), ("websed/1.0", ["", "b"]), ("WebSed-x", ["", "a"])])
def test_a_robots_group_needs_the_whole_name(wiki, server, agent, paths):
    rules = f"User-agent: {agent}\nDisallow: /a\n\nUser-agent: *\nDisallow: /b\n"
    server.routes = {"/robots.txt": rules, "/": links("a", "b"), "*": "x"}
    assert list(crawl(wiki, server.url).items) == paths


def test_a_token_in_the_start_is_not_printed(wiki, server):
    server.routes = {"/?token=hunter2": links("a", "gone"), "/a": "x"}
    done = crawl(wiki, server.url + "/?token=hunter2")
    assert (list(done.items), "hunter" in done.out + done.err) == (["", "a"], False)
