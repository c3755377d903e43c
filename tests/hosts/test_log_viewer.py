"""The log viewer of `serve` and of a rendered site, in headless Chromium."""

import bz2
import gzip
import re
import sys
import zipfile
from urllib.parse import urljoin

import pytest
import requests
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import block
from tests.support.browser import ATTACKS, needs_chromium, picture
from tests.support.servers import free_port, is_listening, running, serving, wait_for

LONG = "".join(f"step {number}\n" if number != 12_345 else "FAILED here\n" for number in range(1, 20_001))
TEXT = "one\ntwo\n\nFAILED here\nlast\n"
FORMS = {
    "crlf.log": TEXT.replace("\n", "\r\n").encode(),
    "cr.log": TEXT.replace("\n", "\r").encode(),
    "mixed.log": b"10%\r50%\r\r\nform\x0cfeed \xe2\x80\xa8 \xc2\x85\r\n\0\0\xff\nFAILED here",
    "bom.log": TEXT.encode("utf-8-sig"),
    "wide.log": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "unmarked.log": TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "packed.log.gz": gzip.compress(TEXT.encode("utf-16")),
    "packed.log.bz2": bz2.compress(TEXT.encode()),
    "long.log": b"x" * 1_500_000 + b"\n" + TEXT.encode(),
    "seam.log": b"x" * (512 * 1024 - 1) + b"\r\n" + TEXT.encode(),
    "key.log": b"-----BEGIN PRIVATE KEY-----\rMIIEvQIBADANBgkqhkiG9w0B\r-----END PRIVATE KEY-----\rFAILED here\r",
    "block.log": b"<<<#!WebSed\nhttp://me:hunter2@ci.example/\n@header X-Key: hunter2\n>>>\nFAILED here\n",
    "a #1 %41?.log": TEXT.encode(),
}


def failures(source="logs/*"):
    return block(source, "record_line=FAILED (?P<what>here)", output="- %(link(_path, format('{}#L{}', _url, _line)))s")


def links_in(html):
    return {link.text(): link.attributes["href"] for link in LexborHTMLParser(html).css("main a")}


@pytest.fixture
def page(chromium):
    page = chromium.new_page(viewport={"width": 1000, "height": 700})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def rendered(wiki, files, status=0):
    wiki.write({"index.md": failures()} | files)
    wiki.run("render", ".", "-o", "../site", status=status)
    return wiki.path.parent / "site"


def open_log(page, site, name, fragment=""):
    page.goto((site / "websed-logs" / name / "index.html").as_uri() + fragment)


def marked(page):
    return page.locator(".marked")


@pytest.fixture(params=["serve", "static server", "disk"])
def host(request, wiki):
    site = rendered(wiki, {"sub/Page.md": failures(), "logs/7.log": LONG})
    if request.param == "serve":
        with serving(wiki.path) as url:
            yield url
    elif request.param == "disk":
        yield site.as_uri()
    else:
        port = free_port()
        with running([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", site.parent, port]):
            wait_for(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/site"


@needs_chromium
def test_a_link_opens_the_log_at_its_line_and_loads_only_that_part(page, host):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{host}/sub/Page.html")
    page.get_by_role("link", name="logs/7.log").click()
    expect(marked(page)).to_have_text("12345FAILED here")
    expect(marked(page)).to_be_in_viewport()
    assert re.findall(r"/(\d+)\.js", " ".join(requested)) == ["12001"]
    assert page.get_by_role("link", name="Raw").evaluate("link => link.href") == f"{host}/logs/7.log"
    picture(page, "log")


@needs_chromium
def test_line_numbers_are_those_of_the_readers(wiki, page):
    site = rendered(wiki, {f"logs/{name}": data for name, data in FORMS.items()})
    links = links_in((site / "index.html").read_text())
    assert len(links) == len(FORMS)
    for target in links.values():
        page.goto(f"{site.as_uri()}/{target}")
        expect(marked(page)).to_have_text(target.rpartition("#L")[2] + "FAILED here")
        assert not re.search("hunter2|MIIE", page.locator("main").text_content())
    open_log(page, site, "logs/long.log")
    expect(page.locator("#lines div").first).to_contain_text("1,400,000 more bytes are in the raw file")


@needs_chromium
def test_the_keyboard_reaches_every_line(wiki, page):
    open_log(page, rendered(wiki, {"logs/7.log": LONG}), "logs/7.log", "#L3999-L4002")
    expect(marked(page)).to_have_count(4)
    for key in ("ArrowDown", "Shift+ArrowDown", "Shift+ArrowDown"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("#L4000-L4002$"))

    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Show later lines (12,000 more)")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#lines div")).to_have_count(12_000)

    page.get_by_label("Go to line").fill("19,000")
    page.keyboard.press("Enter")
    expect(marked(page)).to_have_text(["19000step 19000"])
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#lines div").first).to_have_text("12001step 12001")
    expect(page.locator("#lines a:focus")).to_have_text("16001")
    expect(page.locator("#lines a:focus")).to_be_in_viewport()

    page.go_back()
    expect(marked(page)).to_have_count(3)
    expect(marked(page).first).to_be_in_viewport()


@needs_chromium
def test_a_number_links_to_its_line_and_a_line_that_is_not_there_is_not_marked(wiki, page):
    open_log(page, rendered(wiki, {"logs/7.log": TEXT}), "logs/7.log", "#L99")
    expect(page.get_by_role("status")).to_have_text("The log has no line 99.")
    expect(marked(page)).to_have_count(0)
    page.get_by_role("link", name="4", exact=True).click()
    page.get_by_role("link", name="2", exact=True).click(modifiers=["Shift"])
    expect(page).to_have_url(re.compile("#L2-L4$"))
    page.get_by_role("link", name="End").click()
    expect(marked(page)).to_have_text(["5last"])


@needs_chromium
def test_colours_are_styles_and_all_else_is_text(wiki, page):
    coloured = "\x1b[1;31mred\x1b[0m plain \x1b[38;5;46mcube\x1b[m\x1b[2K\x1b]0;title\x07\x1b[8mha:note\x1b[0m"
    lines = [coloured, *(f"\x1b[32m{attack}" for attack in ATTACKS), "FAILED here"]
    open_log(page, rendered(wiki, {"logs/<b>.log": "\n".join(lines)}), "logs/<b>.log")
    texts = ["red plain cube", *ATTACKS, "FAILED here"]
    expect(page.locator("#lines div")).to_have_text([f"{number}{text}" for number, text in enumerate(texts, 1)])
    expect(page.locator("h1")).to_have_text("logs/<b>.log")
    assert (page.evaluate("window.ran"), page.locator("#lines :not(div, a, span)").count()) == (None, 0)
    red = page.get_by_text("red", exact=True)
    expect(red).to_have_css("font-weight", "700")
    expect(red).to_have_css("color", "rgb(184, 31, 43)")
    page.emulate_media(color_scheme="dark")
    expect(red).to_have_css("color", "rgb(255, 138, 132)")


@needs_chromium
def test_a_log_that_is_cut_short_shows_what_there_is(wiki, page):
    cut = gzip.compress(LONG.encode())[:-20]
    site = rendered(wiki, {"logs/7.log.gz": cut}, status=3)
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="logs/7.log.gz").click()
    expect(page.locator("#lines div").first).to_have_text("1step 1")
    expect(page.locator("main")).to_contain_text("The rest cannot be shown: the gzip data is cut short.")


@needs_chromium
def test_serve_shows_a_log_as_it_is_now(wiki, page):
    wiki.write({"index.md": failures(), "logs/7.log": TEXT})
    with serving(wiki.path) as url:
        # No page has been viewed yet, as after a restart.
        page.goto(f"{url}/websed-logs/logs/7.log/#L5")
        expect(marked(page)).to_have_text(["5last"])
        wiki.write({"logs/7.log": "first\n" + TEXT})
        page.reload()
        expect(marked(page)).to_have_text("5FAILED here")


@pytest.mark.parametrize("name", ["logs/r.xml", "logs/r.log.gz"])
def test_a_log_that_is_not_published_itself_has_its_masked_text_for_raw(wiki, name):
    text = b'<a xmlns="http://www.w3.org/1999/xhtml">\nFAILED here\nAPI_TOKEN=hunter2\n'
    site = rendered(wiki, {name: gzip.compress(text) if name.endswith(".gz") else text})
    masked = text.replace(b"hunter2", b"***")
    assert ((site / name).exists(), (site / "websed-logs" / name / "raw.txt").read_bytes()) == (False, masked)
    with serving(wiki.path) as url:
        viewer = requests.get(urljoin(url, links_in(requests.get(url).text)[name]))
        raw = requests.get(urljoin(viewer.url, links_in(viewer.text)["Open the raw file"]))
        assert (raw.content, raw.headers["Content-Type"]) == (masked, "text/plain; charset=utf-8")
        assert not requests.get(f"{url}/{name}").ok


def test_only_a_log_that_a_page_reads_and_links_to_has_a_viewer(wiki):
    text = block("logs/b.log", "target=see (.*)", output="[a](%(target)s) %(link('b', target))s")
    files = {"logs/a.log": TEXT, "logs/b.log": "see websed-logs/logs/c.log/index.html", "logs/c.log": TEXT}
    site = rendered(wiki, {"index.md": failures("logs/a.log") + "\n" + text} | files)
    assert [each.name for each in (site / "websed-logs/logs").iterdir()] == ["a.log"]
    with serving(wiki.path) as url:
        statuses = [requests.get(f"{url}/websed-logs/{name}/1.js").status_code for name in (*files, "index.md")]
    assert statuses == [200, 404, 404, 404]


def test_no_file_of_the_wiki_takes_the_place_of_a_viewers_script(wiki):
    own = dict.fromkeys(["websed-logs/viewer.js", "websed-logs/logs/a.log/1.js", "Websed-Logs/b.js"], "forged")
    links = " ".join(f"[x]({name})" for name in own)
    site = rendered(wiki, {"index.md": f"{links}\n\n{failures()}", "logs/a.log": TEXT} | own)
    assert not any("forged" in file.read_text() for file in site.rglob("*.js"))
    with serving(wiki.path) as url:
        assert not any("forged" in requests.get(f"{url}/{name}").text for name in own)


def test_an_archive_is_linked_as_it_is(wiki):
    with zipfile.ZipFile(wiki / "logs.zip", "w") as archive:
        archive.writestr("a.log", TEXT)
    site = rendered(wiki, {"index.md": failures("logs.zip")})
    assert list(links_in((site / "index.html").read_text()).values()) == ["logs.zip#L4"]


def test_a_viewer_goes_with_the_last_link_to_it_unless_its_block_is_skipped(wiki):
    named = failures().replace("#!WebSed", "#!WebSed:failures")
    site = rendered(wiki, {"index.md": named, "logs/a.log": TEXT})
    before = sorted(site.rglob("*"))
    wiki.run("render", ".", "-o", "../site", "--skip", "failures")
    assert sorted(site.rglob("*")) == before
    rendered(wiki, {"index.md": "Nothing."})
    assert not (site / "websed-logs").exists()
