"""Finding a test, or what a block shows, through the search of each host."""

from unicodedata import normalize

import pytest
import requests
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import block
from tests.report.test_page import in_material, in_render, in_zensical
from tests.support.browser import needs_chromium, page, picture  # noqa: F401
from tests.support.servers import serving, wait_for
from websed.output.findable import findable_html, findable_in

# ruff: noqa: F811

NAME = "test_cart.py::test_adds[a&b]"


def tap(names, failing=()):
    lines = [f"{'not ' * (name in failing)}ok {number} {name}\n" for number, name in enumerate(names, 1)]
    return f"1..{len(lines)}\n{''.join(lines)}"


def report(folder):
    return block(folder + "/{run}.tap", "@use report") + "\n"


def searched(url, query):
    return LexborHTMLParser(requests.get(f"{url}/websed-search.html", params={"q": query}).text)


@needs_chromium
@pytest.mark.parametrize("host", [in_render, in_material, in_zensical])
def test_a_search_leads_to_a_test_that_passes(wiki, page, host):
    wiki.write({"a/1.tap": tap(["login"]), "b/1.tap": tap(["logout", NAME])})
    wiki.write({"index.md": "# Home", "Two.md": "# Two\n\n" + report("a") + report("b")})
    page.set_viewport_size({"width": 1300, "height": 800})
    with host(wiki) as address:
        page.goto(address)
        if host is in_render:
            page.get_by_label("Search the pages").fill("test_adds")
            page.keyboard.press("Enter")
            expect(page.locator("#site-status")).to_have_text("1 page with “test_adds”")
            expect(page.get_by_label("Search the pages")).to_have_value("test_adds")
        else:
            page.locator(".md-search__input" if host is in_material else ".md-search__button").click()
            page.locator("input:focus").press_sequentially("test_cart.py::test_adds")
        picture(page, f"found-{host.__name__}")
        expect(page.locator("a[href*=websed-find]")).to_have_count(1, timeout=30_000)  # the first keys find more
        page.locator("a[href*=websed-find]").click()
        expect(page.locator(".websed-report").last.get_by_role("dialog", name=NAME)).to_be_visible()


@needs_chromium
def test_a_large_report_lists_its_failures_first_and_leads_to_the_rest(wiki, page):
    names = [f"case{number:04}" for number in range(2500)]
    wiki.write({"a/1.tap": tap(names, ["case2400"]), "a/2.tap": tap(names, ["case2499"]), "Two.md": report("a")})
    with in_render(wiki) as address:
        listed = findable_in((wiki / "../site/Two.html").read_text())
        assert (listed.names[:3], listed.unlisted) == (["case2499", "case2400", "case0000"], 500)
        page.goto(address.replace("Two.html", "websed-search.html?q=case230"))
        expect(page.locator("main")).to_contain_text("Two has 500 more tests than this search holds")
        page.get_by_role("link", name="Search its report").click()
        expect(page.locator(".websed-list .websed-name")).to_have_text(names[2300:2310])


def test_the_list_is_bounded_and_its_names_stay_text():
    names = [
        '</template><img src=x onerror="go()">',
        "a&amp;b",
        *(f"{number}" + "é." * 500 for number in range(100_000)),
    ]
    html = findable_html(names)
    listed = findable_in(html)
    assert (listed.names[:2], len(listed.names) + listed.unlisted) == (names[:2], len(names))
    assert (len(html) < 410_000, "<img" in html) == (True, False)


def test_a_live_search_finds_what_blocks_show_now(wiki):
    wiki.write({"a/1.tap": tap([normalize("NFD", "café")]), "Report.md": report("a")})
    wiki.write({"Table.md": block("a/1.tap", "@view tests", output="@table test, status")})
    with serving(wiki.path) as url:

        def found(query):
            return [each.text() for each in searched(url, query).css(".site-tests a, li p + p:not(.site-tests)")]

        assert wait_for(lambda: len(found("CAFÉ")) == 2)
        assert found("café") == [normalize("NFD", "café"), "In its results: café"]
        wiki.write({"a/2.tap": tap(["zeppelin"])})
        assert wait_for(lambda: found("zeppelin")) == ["zeppelin"]
        assert searched(url, "zep").css_first(".site-tests a").attributes["href"] == "Report.html#websed-find=zeppelin"
        assert searched(url, '"><b>').css_first("input").attributes["value"] == '"><b>'
