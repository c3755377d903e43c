"""The dashboard and the try page in headless Chromium."""

import re

from playwright.sync_api import expect

from tests.conftest import FIXTURES, block
from tests.support.browser import ATTACKS, needs_chromium, page, picture  # noqa: F401
from tests.support.servers import serving, wait_for
from websed.hosts.site.layout import document, page_policy
from websed.settings import Settings

pytestmark = needs_chromium

# ruff: noqa: F811


def test_the_dashboard(wiki, page):
    wiki.run("render", FIXTURES / "wiki", "-o", "site")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((wiki / "site/Handmade.html").as_uri())
    expect(page.get_by_role("img", name="38 of 40")).to_be_visible()
    expect(page.locator("li", has_text="Regression")).to_have_text("Regression: test_exchange_rate[CHF]")
    expect(page.locator("pre").first).to_contain_text("KeyError: 'CHF'")
    expect(page.locator("tr", has_text="network")).to_have_text(re.compile("network.*passed.*failed.*passed", re.S))
    assert (len(requested), (wiki / "site" / page.get_by_role("link", name="log").get_attribute("href")).exists()) == (
        1,
        True,
    )
    picture(page, "wide")
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    # A wide table gets its own scroll bar a frame after the window has shrunk.
    assert wait_for(lambda: page.evaluate("document.documentElement.scrollWidth") <= 360)
    picture(page, "narrow")
    page.goto((wiki / "site/Madlibs.html").as_uri())
    expect(page.locator("main")).to_contain_text("signed off by a sleepy goose")


def test_the_try_page_and_no_script_from_a_value(wiki, page):
    output = '%(v)s [go](%(v)s) <input value="%(v)s"> %(h)s\n\n```\n%(v)s\n```\n'
    lines = ["@type html", "record_line=(?P<v>.+)", "v.as=source", "h=(.+)", "h.as=html"]
    wiki.write({"log": "\n".join(ATTACKS), "Page.md": block("log", *lines, output=output)})
    with serving(wiki.path) as url:
        page.goto(url + "/Page")
        assert [text.strip() for text in page.locator("pre").all_inner_texts()] == ATTACKS
        assert (page.locator("a[href^=javascript]").count(), page.evaluate("window.ran")) == (0, None)
        page.get_by_role("link", name="Try a block").click()
        expect(page.locator("#output")).to_contain_text("2 failed")
        picture(page, "try")
        page.get_by_label("Block").fill(block("log", *lines, output=output))
        expect(page.locator("#records")).to_contain_text("6 records")
        expect(page.locator("#source mark")).to_have_text(ATTACKS)
        assert page.evaluate("window.ran") is None
        page.get_by_label("Block").fill("log\npassed=(.)\n---\n%(pased)s")
        expect(page.locator("#output")).to_contain_text("Did you mean 'passed'?")
        picture(page, "error")


def test_no_script_from_an_author_or_a_linked_file(wiki, page):
    script = "<script>window.ran=1</script>"
    markup = [
        *ATTACKS,
        "[x](javascript:window.ran=1) <form><input></form> <iframe srcdoc=x></iframe> <base href=x>",
        "<meta http-equiv=refresh content='0;url=a.html'> <a href='data:text/html,x'>x</a>",
        """<a title=" href='P# onclick=window.ran=1 '">x</a>""",
    ]
    files = {
        "a.html": f"<p>kept</p>{script}",
        "a.svg": f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="window.ran=1">{script}</svg>',
        "a.xml": f'<a xmlns="http://www.w3.org/1999/xhtml">{script}</a>',
        "junit.xml": "<testsuite/>",
    }
    links = "![](a.svg) " + " ".join(f"[x]({name})" for name in files)
    wiki.write(files | {"P.md": "\n\n".join([links, *markup])})
    assert "'a.xml' is left out" in wiki.run("render", ".", "-o", "../site").err
    site = wiki.path.parent / "site"
    active = (
        "script, form:not(body > .site-header > form), iframe, base, [onclick], [onerror], [onload], "
        "[href^=javascript], [href^=data], [content^='0']"
    )
    for name in ("a.html", "a.svg", "P.html"):
        page.goto((site / name).as_uri())
        assert (page.evaluate("window.ran"), page.locator(active).count()) == (None, 0)
    assert (page.evaluate("document.images[0].naturalWidth"), (site / "junit.xml").exists()) == (9, True)


def test_the_policy_lets_only_websed_s_own_script_run(wiki, page):
    own = "window.own = 1"
    body = f"<script>{own}</script><script>window.ran = 1</script>"
    wiki.write({"a.html": document("A", body, page_policy(Settings(), [own]))})
    page.goto((wiki / "a.html").as_uri())
    assert page.evaluate("[window.own, window.ran]") == [1, None]
