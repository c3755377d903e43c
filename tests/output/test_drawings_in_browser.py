"""Drawings and long tables in headless Chromium."""

import json
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.conftest import block, spec
from tests.support.browser import ATTACKS, needs_chromium, page, picture  # noqa: F401
from tests.support.hosts import in_markdown
from tests.support.servers import serving
from websed.output.escaping import escaper_for
from websed.records.drawings import strips
from websed.records.values import RunResult

pytestmark = needs_chromium

# ruff: noqa: F811

GRID = ["@view json"]
TABLE = "@table test, state=mark(status), seconds, runs=strip(results), why=fold('why', test)"
ROWS = ".websed-table tbody tr"


def grid_json(count=150):
    records = [{"test": f"test_{n}", "status": "passed", "seconds": n, "results": ["ok"] * 30} for n in range(count)]
    records[0]["test"] += "_long" * 60
    records[-1]["status"] = "failed"
    return json.dumps(records)


def open_rendered(wiki, page, text):
    wiki.write({"a.json": grid_json(), "Page.md": text})
    wiki.run("render", "Page.md", "-o", "a.html")
    page.goto((wiki / "a.html").as_uri())


def check_filters(page):
    rows = page.locator(ROWS)
    expect(rows).to_have_count(100)
    page.get_by_role("button", name="failed 1").press("Enter")
    expect(rows).to_contain_text(["test_149"])
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="failed 1").press("Enter")
    page.get_by_label("Search the table").fill("TEST_14")
    expect(page.locator(".websed-tools output")).to_have_text("11 of 150 rows")
    page.get_by_role("button", name="seconds").dblclick()
    expect(rows.first).to_contain_text("test_149")
    expect(rows.last.locator("td").first).to_have_text("test_14")


@pytest.mark.parametrize("host", ["command", "markdown", "render", "site", "serve"])
def test_a_long_table_is_filtered_and_sorted(wiki, page, host):
    wiki.write({"a.json": grid_json(), "Page.md": block("a.json", *GRID, output=TABLE)})
    if host == "serve":
        with serving(wiki.path) as url:
            page.goto(url + "/Page")
        return check_filters(page)
    if host == "markdown":
        wiki.write({"Page.html": "<meta charset=utf-8>" + in_markdown(wiki, "Page")})
    elif host == "command":
        wiki.run(*spec(*GRID), "-t", TABLE, "a.json", "-o", "Page.html")
    else:
        wiki.run("render", *((".", "-o", "site") if host == "site" else ("Page.md", "-o", "Page.html")))
    page.goto((wiki / ("site/Page.html" if host == "site" else "Page.html")).as_uri())
    return check_filters(page)


def test_a_long_table_in_trac(trac, page):
    lines = "\n".join(GRID)
    trac.write({"GridData": grid_json(), "Grid": f"{{{{{{#!WebSed\n!GridData\n{lines}\n---\n{TABLE}\n}}}}}}\n"})
    page.goto(trac.url + "/wiki/Grid")
    picture(page, "trac")
    expect(page.locator(".websed-mark").first).to_have_css("font-weight", "600")
    check_filters(page)


def test_a_phone_and_print_cut_nothing_off(wiki, page):
    open_rendered(wiki, page, block("a.json", *GRID, output=TABLE))
    overflow = "Math.max(...[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right))"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(overflow) <= 360

    page.set_viewport_size({"width": 700, "height": 700})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".websed-fold[open] pre:visible")).to_have_count(150)
    assert page.evaluate(overflow) <= 700
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert (page.locator(ROWS).count(), page.locator("[open]").count()) == (100, 0)


def test_without_the_script_every_row_shows(wiki, page):
    page = page.context.browser.new_page(java_script_enabled=False)
    open_rendered(wiki, page, block("a.json", *GRID, output=TABLE))
    expect(page.locator(ROWS + ":visible")).to_have_count(150)


def test_a_page_goes_stale_while_it_is_open(wiki, page):
    page.clock.install(time=datetime(2026, 3, 1, 5, 30, tzinfo=UTC))
    output = "%(banner('passed', 'All well', '2026-03-01T02:00:00Z', '26h'))s %(mark('ok'))s"
    open_rendered(wiki, page, block("a.json", "@view json", output=output))
    expect(page.locator(".websed-banner.websed-good")).to_contain_text("3 hours ago")
    colour = "getComputedStyle(document.querySelector('.websed-mark')).color"
    green = page.evaluate(colour)
    page.clock.fast_forward(24 * 3600 * 1000)
    expect(page.locator(".websed-banner.websed-warn")).to_contain_text("StaleThis run is more than 26 hours old")
    assert page.evaluate(colour) != green


def test_the_keyboard_reaches_each_run_of_a_strip(wiki, page):
    results = [RunResult.of("passed", attack, attack) for attack in ATTACKS]
    results.append(RunResult.of("failed", "last", "https://ci.example/7"))
    escaper = escaper_for("html")
    wiki.write({"a.html": "".join(escaper.finished(["<meta charset=utf-8>", *escaper.values(strips([results]))]))})
    page.goto((wiki / "a.html").as_uri())
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("link", name="last: failed")).to_be_focused()
    titles = page.locator(".websed-strip a:not([href])").evaluate_all("cells => cells.map(cell => cell.title)")
    assert (titles, page.evaluate("window.ran")) == ([f"{attack}: passed" for attack in ATTACKS], None)


def test_values_in_drawings_stay_text_even_with_no_policy(wiki, page):
    calls = ["mark(v)", "banner(v, v)", "strip(v)", "fold(v, v)", "link(v, v)", "link(v, url)", "chart(v, n)"]
    names = [f"drawn{index}" for index in range(len(calls))]
    lets = [f"@let {name} = {call}" for name, call in zip(names, calls)]
    wiki.write({"a.json": json.dumps([{"v": v, "url": f"https://ci.example/{v}", "n": 1} for v in ATTACKS * 3])})
    wiki.run(*spec("@view json", *lets), "-t", "@table " + ", ".join(names), "a.json", "-o", "a.html")
    page.goto((wiki / "a.html").as_uri())
    assert page.locator(".websed-fold pre").all_text_contents() == ATTACKS * 3
    assert page.locator("img, [onload], [onfocus], a:not([href^=https]), table script").count() == 0
    assert page.evaluate("window.ran") is None
