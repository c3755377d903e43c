"""`websed render` and `websed serve`."""

import re
import shutil
from functools import partial
from unicodedata import normalize
from urllib.parse import unquote

import pytest
import requests
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import FIXTURES, block
from tests.support.servers import serving
from websed.hosts.site.app import LiveWiki
from websed.settings import Settings
from websed.sources.wiki import Folder

PNG = b"\x89PNG\r\n\x1a\n"


def named(name, output):
    return block("logs/a.log", r"n=ran (\d+)", output=output).replace("WebSed", f"WebSed:{name}") + "\n"


@pytest.fixture
def pages(wiki):
    wiki.write(
        {
            "Home.md": "# Start\n\n[next](sub/Two%20b.md#x) [bare](Bad) ![i](pic.png) [block](x.websed)\n\n"
            + named("one", "ONE %(n)s") + named("two", "TWO"),
            "sub/Two b.md": "[home](../Home.md)\n\n" + block("logs/a.log", r"f=see (\S+)",
            output="[log](%(_url)s) [value](/%(f)s)"),
            "Bad.md": block("me:hunter2@http://127.0.0.1:1/", "n=(.)"),
            "logs/a.log": "ran 5\nsee notes.txt\n",
            "pic.png": PNG, "unused.png": PNG, "notes.txt": "private", "x.websed": "hunter2", ".git/Hidden.md": "x",
        }
    )  # fmt: skip
    return wiki


def test_a_site_has_its_pages_and_only_the_files_that_they_use(pages):
    done = pages.run("render", ".", "-o", "../site", status=3)
    site = pages.path.parent / "site"
    files = {str(file.relative_to(site)): file.read_bytes() for file in site.rglob("*") if file.is_file()}
    del files[".websed-site"]
    assert set(files) == {"index.html", "Home.html", "Bad.html", "sub/Two b.html", "pic.png", "logs/a.log"} | {
        "sub/index.html",
        "websed-search.html",
    }
    assert re.findall(r'href="(.*?)"', files["Home.html"].decode().partition("<main>")[2]) == [
        "sub/Two%20b.html#x",
        "Bad.html",
        "x.websed",
    ]
    assert re.findall(r'href="(.*?)"', files["sub/Two b.html"].decode().partition("<main>")[2])[:2] == [
        "../Home.html",
        "../logs/a.log",
    ]
    assert b'Bad</a> <span class="failed">1 failed block' in files["index.html"]
    assert (b"private address" in files["Bad.html"], "Bad.md: line 2" in done.err) == (True, True)
    assert all(b"hunter2" not in data and (b"<time" in data) == name.endswith(".html") for name, data in files.items())


def test_a_report_stands_alone(pages):
    html = pages.run("render", "Home.md").out
    assert ("<title>Start</title>" in html, "ONE 5" in html, 'src="data:image/png;base64,' in html) == (
        True,
        True,
        True,
    )
    assert "://" not in html


def test_a_page_named_by_its_path_finds_its_neighbours(pages):
    pages.write(
        {
            "deep/Page.md": block("beside.log", r"n=ran (\d)"),
            "deep/beside.log": "ran 8",
            "../far/Page.md": block("far.log", r"n=ran (\d)"),
            "../far/far.log": "ran 9",
        }
    )
    assert "n=8" in pages.run("render", "deep/Page.md").out
    assert "n=9" in pages.run("render", "../far/Page.md").out


def test_only_and_skip(pages):
    for option, name in (("--only", "one"), ("--skip", "two")):
        html = pages.run("render", "Home", option, name).out
        assert ("ONE 5" in html, "TWO" in html, "two was skipped" in html) == (True, False, True)
    assert "did you mean 'one'" in pages.run("render", "Home", "--only", "onee", status=2).err


def test_render_never_writes_over_its_sources(pages):
    pages.run("render", ".", "-o", ".", status=2)
    pages.run("render", "Home.md", "-o", "Home.md", status=2)


def test_serve_is_live_and_hands_out_no_source(pages):
    with serving(pages.path) as url:

        def get(path):
            return requests.get(url + path)

        assert 'href="sub/Two%20b.html"' in get("/").text
        assert all("ONE 5" in get(path).text for path in ("/Home", "/Home.html", "/Home.md"))
        pages.write({"logs/a.log": "ran 6\nsee notes.txt\n"})
        assert "ONE 6" in get("/Home").text
        assert "hunter2" not in get("/Bad.md").text
        get("/sub/Two b")
        assert (get("/pic.png").content, get("/logs/a.log").headers["Content-Security-Policy"]) == (PNG, "sandbox")
        for path in ("/notes.txt", "/x.websed", "/.git/Hidden", "/%2e%2e/wiki/notes.txt", "/a%00b", "/%ff"):
            assert get(path).status_code == 404


def test_the_try_page_answers_only_its_own_origin(pages):
    asked = {"block": "logs/a.log\nn=ran (\\d+)\n---\n**%(n)s**"}
    with serving(pages.path, "--name", "wiki.example") as url:
        answer = requests.post(url + "/try", json=asked, headers={"Origin": url}).json()
        assert answer["output"] == "<p><strong>5</strong></p>"
        assert ("<td>5</td>" in answer["records"], 'ran <mark title="n">5</mark>' in answer["source"]) == (True, True)
        refused = [
            {"Origin": "http://evil.example"},
            {"Origin": "null"},
            {"Host": "evil.example"},
            {"Sec-Fetch-Site": "cross-site"},
        ]
        assert [requests.post(url + "/try", json=asked, headers=each).status_code for each in refused] == [403] * 4
        assert requests.post(url + "/try", data=str(asked)).status_code == 415
        for proxied in ({"Host": "wiki.example"}, {"X-Forwarded-For": "192.0.2.1"}):
            assert [requests.get(url + path, headers=proxied).status_code for path in ("/Home", "/try")] == [200, 404]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_there_is_no_try_page_on_another_address(pages, method):
    statuses = []
    environ = {"REQUEST_METHOD": method, "PATH_INFO": "/try", "HTTP_HOST": "localhost"}
    LiveWiki(Folder(), Settings(), loopback=None)(environ, lambda status, _: statuses.append(status))
    assert statuses == ["404 Not Found"]


def test_a_port_in_use(pages, server):
    assert "--port" in pages.run("serve", ".", "--port", server.server_port, status=2).err


def test_what_authors_reasonably_write_is_kept(wiki):
    kept = ["<details open", "<kbd>", 'id="head"', 'id="fn:1"', "text-align:right", 'class="language-c"', "color:red"]
    page = (
        "# Head\n\nx[^1] <kbd>k</kbd> <span style='color: red; position: fixed'>r</span>\n\n[^1]: note\n\n"
        "<details open><summary>s</summary></details>\n\n| a |\n|--:|\n| b |\n\n```c\nx\n```\n\n"
    )
    output = '<%(u)s> <b style="width:%(n)s%%">w</b> %(bar(1, 2))s'
    wiki.write({"log": "5 http://e.example/", "P.md": page + block("log", r"n=\d", "u=http.*", output=output)})
    html = wiki.run("render", "P.md").out.partition("<main>")[2]
    assert [each for each in [*kept, '<a href="http://e.example/">', "width:5%", "<svg"] if each not in html] == []
    assert "fixed" not in html


def test_the_operator_can_allow_raw_html(wiki):
    wiki.write({"P.md": "<script>go()</script>", "../on.toml": "[pages]\nraw_html = true"})
    html = wiki.run("render", "P.md", "--config", "../on.toml").out
    assert ("<script>go()" in html, "Content-Security-Policy" in html) == (True, False)
    wiki.write({"../on.toml": '[pages]\nraw_html = "no"'})
    assert "true or false" in wiki.run("render", "P.md", "--config", "../on.toml", status=2).err


def test_serve_and_the_try_page_sanitise(wiki):
    wiki.write({"P.md": "<b onclick=go()>x</b>"})
    with serving(wiki.path) as url:
        reply = requests.get(url + "/P")
        assert ("<b>x</b>" in reply.text, "default-src 'none'" in reply.headers["Content-Security-Policy"]) == (
            True,
            True,
        )
        asked = {"block": "-\nv=x\n---\n<b onclick=go()>%(v)s</b>", "sample": "x"}
        assert requests.post(url + "/try", json=asked).json()["output"] == "<p><b>x</b></p>"


def test_html_too_deep_to_sanitise_is_refused(wiki):
    wiki.write({"P.md": "<div>" * 6000})
    assert "markup_depth" in wiki.run("render", "P.md", status=3).err


def test_names_keep_their_underscores(wiki):
    wiki.write({"x86_64/arm_v7.md": "No heading"})
    wiki.run("render", ".", "-o", "../site")
    page, index = (LexborHTMLParser((wiki / f"../site/x86_64/{name}.html").read_text()) for name in ("arm_v7", "index"))
    assert [each.text() for each in page.css("title, nav a")] == ["arm_v7", "Home", "x86_64", "x86_64/", "arm_v7"]
    assert index.css_first("h1").text() == "x86_64"


@pytest.mark.parametrize("forms", [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_is_found_in_either_form_of_unicode(wiki, forms):
    stored, typed = (partial(normalize, form) for form in forms)
    page, picture = stored("été/") + typed("Thé"), stored("été/é.png")  # one path may have both forms
    blocks = [
        block("été/é.log", r"n=ran (\d)", output="LOG %(n)s"),
        block("Café", r"n=ran (\d)", output="PAGE %(n)s"),
        block("dépôt", "@view tests", output="FOLDER %(count())d"),
        block("été/é*.log", r"n=ran (\d)", output="GLOB %(n)s"),
        block("dépôt/{board}.tap", "@view tests", output="FIELD %(board)s"),
    ]
    links = "[a](Café) [b](été/Thé.md) [c](été/) ![d](été/é.png)"
    wiki.write({stored("Café.md"): "ran 1", stored("été/é.log"): "ran 2", stored("dépôt/a.tap"): "1..1\nok 1\n"})
    wiki.write({"index.md": typed("\n\n".join([links, *blocks])), f"{page}.md": "tea", picture: PNG})

    wiki.run("render", ".", "-o", "../site")
    main = LexborHTMLParser((wiki / "../site/index.html").read_text()).css_first("main")
    targets = [unquote(each.attributes.get("href") or each.attributes["src"]) for each in main.css("a, img")]
    assert targets == [stored("Café.html"), f"{page}.html", stored("été/index.html"), picture]
    assert all((wiki / "../site" / target).exists() for target in targets)
    assert main.text().split()[3:] == ["LOG", "2", "PAGE", "1", "FOLDER", "1", "GLOB", "2", "FIELD", "a"]

    with serving(wiki.path) as url:
        for name in ("Café", "Café.html", "été", "été/", "été/Thé", "été/é.png"):
            assert requests.get(f"{url}/{typed(name)}").status_code == 200, name


def test_an_image_is_published_or_said_to_be_left_out(wiki):
    page = "![](../img/in.png) ![](../../img/out.png) ![](lost.png) ![](../img/link.png) ![](/top.png)"
    wiki.write({"sub/P.md": page, "img/in.png": PNG, "../img/out.png": PNG + b"outside"})
    (wiki / "img/link.png").symlink_to(wiki / "../img/out.png")
    left_out = ["../../img/out.png", "lost.png", "../img/link.png"]

    done = wiki.run("render", ".", "-o", "../www/site")
    assert re.findall("'(.*)' is left out", done.err) == left_out
    assert "out.png' is left out: it is outside the wiki's folder" in done.err
    assert (wiki / "../www/site/sub/P.html").read_text().count("is left out") == 3
    assert [file.name for file in (wiki / "../www").rglob("*.png")] == ["in.png"]

    alone = wiki.run("render", "sub/P.md")
    assert (re.findall("'(.*)' is left out", alone.err), alone.out.count("data:image/png")) == (
        [*left_out, "/top.png"],
        1,
    )
    assert "--root" in alone.err
    assert wiki.run("render", "sub/P.md", "--root", "..").out.count("data:image/png") == 3


def test_values_cannot_fill_a_page_with_warnings(wiki):
    wiki.write({"P.md": block("log", r"record_line=(?P<n>\d+)", output="![](%(n)s.png)")})
    wiki.write({"log": "".join(f"{number}\n" for number in range(50))})
    warnings = wiki.run("render", "P.md").err.splitlines()
    assert (len(warnings), warnings[-1].endswith("more files are left out")) == (11, True)


def test_a_link_that_leads_nowhere_in_the_site_is_told(wiki):
    links = ["Lost.md", "../../notes.txt", "x.websed", "mine.html", "P.md#top", "#top", "/top", "https://e.example/a"]
    wiki.write({"P.md": " ".join(f"[x]({link})" for link in links), "x.websed": "x", "../site/mine.html": "mine"})
    [warning] = wiki.run("render", ".", "-o", "../site").err.splitlines()
    assert re.findall("'(.*?)'", warning) == links[:3]


def test_raw_html_brings_the_files_that_it_embeds(wiki):
    page = """<picture><source srcset="a.png, b.png 2x"><img src=c.png></picture>
<video src='d.webm' poster="e.png"></video><link rel="stylesheet" href="f.css"><script src="g.js"></script>"""
    files = ["a.png", "b.png", "c.png", "d.webm", "e.png", "f.css", "g.js"]
    wiki.write({"sub/P.md": page, "../on.toml": "[pages]\nraw_html = true"} | dict.fromkeys(files, "x"))
    assert not wiki.run("render", ".", "-o", "../site", "--config", "../on.toml").err
    assert [name for name in files if not (wiki / "../site" / name).exists()] == []
    assert 'srcset="../a.png, ../b.png 2x"><img src="../c.png">' in (wiki / "../site/sub/P.html").read_text()
    alone = wiki.run("render", "sub/P.md", "--config", "../on.toml")
    assert re.findall("'(.*)' is left out", alone.err) == ["d.webm", "f.css", "g.js"]


@pytest.mark.parametrize("lines_left", [0, 8])
def test_the_example_wiki_takes_logs_that_are_cut_short(wiki, lines_left):
    shutil.copytree(FIXTURES / "wiki", wiki.path, dirs_exist_ok=True)
    # None of these has failed by the time that it ends.
    cuts = {"nightly/build-13.log": "nightly/build-10.log", "nightly/build-7.log": "nightly/build-10.log"}
    for folder, night in (("lab", 13), ("firmware", 15)):
        cuts |= {f"{folder}/{night}/{board}.log": f"{folder}/1/{board}.log" for board in ("arm64", "riscv", "x86")}
    for cut, whole in cuts.items():
        wiki.write({cut: "".join((wiki / whole).read_text().splitlines(keepends=True)[:lines_left])})
    wiki.write({"boards/x86.tap": "1..4\nok 1 boot\n" if lines_left else ""})

    assert not wiki.run("render", ".", "-o", "../site").err
    for name in ("index", "Firmware", "Handmade"):
        main = LexborHTMLParser((wiki / f"../site/{name}.html").read_text()).css_first("main")
        main.strip_tags(["script", "style"])
        assert [verdict.text() for verdict in main.css(".websed-verdict")] == ["Broken"]
        assert [text for text in ("(run)", "No regressions", "None.") if text in main.text()] == []
    assert "not known" in main.css_first("table").text()
    assert main.css("table")[-1].text().count("broken") == 1
