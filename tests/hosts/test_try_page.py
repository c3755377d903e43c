"""The try page in headless Chromium."""

import re
import shutil
import threading
from urllib.parse import unquote_plus, urlencode

import pytest
import requests
from playwright.sync_api import expect

from tests.conftest import FIXTURES, block
from tests.support.browser import ATTACKS, needs_chromium, picture
from tests.support.servers import serving, wait_for

pytestmark = needs_chromium

RED_LOG = "FAILED a.py::t\nFAILED a.py::t[a b] - x\nERROR b.py - y\n2 failed, 1 error in 1.00s"
PLACE = """([line, text]) => {
  const start = line.textContent.indexOf(text);
  const range = new Range();
  range.setStart(...pointIn(line, start));
  range.setEnd(...pointIn(line, start + text.length));
  line.scrollIntoView({ block: "center", inline: "start" });
  return range.getBoundingClientRect().toJSON();
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("try")
    shutil.copytree(FIXTURES / "wiki/nightly", folder / "nightly")
    (folder / "deploy.log").write_text("😀 web took=12s\n😀 db took=7s\ndone\n")
    (folder / "long.log").write_text("a line of a long log\n" * 40_000 + "size=9\n")
    (folder / "rig.log").write_text(
        "03:00:01 [PASS] door_seal took 1.2s\n03:00:02 [FAIL] fan timed out\n03:00:09 done\n"
    )
    for private in (".env", "websed.toml", "Page.md"):
        (folder / private).write_text("")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder, "--allow", "127.0.0.1") as url:
        yield url


@pytest.fixture(scope="module")
def context(chromium):
    return chromium.new_context(
        viewport={"width": 1280, "height": 800}, permissions=["clipboard-read", "clipboard-write"]
    )


@pytest.fixture
def page(context, url):
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url + "/try")
    shows(page, "2 failed, 3 passed")
    yield page
    page.close()
    assert errors == []


def shows(page, text):
    expect(page.locator("#output[aria-busy=false]")).to_contain_text(text, timeout=20_000)


def paste(page, log):
    page.get_by_role("button", name="Paste a log").click()
    page.evaluate("log => navigator.clipboard.writeText(log)", log)
    page.keyboard.press("ControlOrMeta+V")


def select(page, in_line, text):
    place = page.evaluate(PLACE, [page.locator(".line", has_text=in_line).first.element_handle(), text])
    page.mouse.move(place["left"] + 1, place["top"] + 5)
    page.mouse.down()
    page.mouse.move(place["right"] - 1, place["top"] + 5)
    page.mouse.up()
    expect(page.locator("#add")).to_be_enabled()


def copied(page):
    page.get_by_role("button", name="Copy for a page").click()
    expect(page.locator("#status")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_starter_counts_every_failure_and_its_copy_works_in_a_page(page, url, folder):
    picture(page, "try-start")
    paste(page, RED_LOG)
    shows(page, "3 failed, 0 passed")
    page.get_by_role("button", name="Copy for a page").click()
    expect(page.locator("#status")).to_contain_text("A page cannot read a pasted log")
    page.get_by_label("Where the log will be").fill("nightly/build-12.log")
    (folder / "Page.md").write_text(copied(page))
    assert "<strong>2 failed</strong>" in requests.get(url + "/Page").text


def test_a_picked_file_and_fields_from_selections(page):
    assert not {".env", "websed.toml", "Page.md"} & set(page.locator("option").all_inner_texts())
    page.get_by_label("File").select_option("nightly/build-12.log")
    shows(page, "2 failed, 38 passed")
    select(page, "FAILED test_shop.py::test_search", "test_shop.py::test_search_by_prefix")
    page.get_by_label("Field", exact=True).fill("test")
    expect(page.locator("#add")).to_be_enabled()
    picture(page, "try-offer")
    page.get_by_role("button", name="Add field").click()
    expect(page.locator("#source mark")).to_have_count(2)
    select(page, "FAILED test_shop.py::test_search", "assert 1 == 2")
    page.get_by_role("button", name="Add field").click()
    expect(page.locator("#output th")).to_have_text(["test", "value"])
    shows(page, "KeyError")
    picture(page, "try-fields")

    page.get_by_label("File").select_option("nightly/build-9.log")
    expect(page.locator("#output td").first).to_contain_text("test_session_expiry")
    page.get_by_role("button", name="Start again").click()
    shows(page, "1 failed, 33 passed")


def test_a_log_of_no_known_format_shows_every_match_of_a_selection(page):
    page.get_by_label("File").select_option("deploy.log")
    shows(page, "Select a word or a number")
    select(page, "web", "12")
    assert page.evaluate("[...CSS.highlights.get('proposed')].map(String)") == ["12", "7"]
    page.get_by_role("button", name="Add field").click()
    expect(page.locator("#output tr")).to_have_text(["took", "12", "7"])
    page.go_back()
    shows(page, "Select a word or a number")
    page.get_by_label("File").select_option("long.log")
    expect(page.locator(".line").last).to_have_text("size=9")


def test_a_table_has_the_failures_and_what_a_proposal_leaves_out_is_shown(page):
    page.get_by_label("File").select_option("rig.log")
    shows(page, "Select a word or a number")
    select(page, "door_seal", "1.2")
    expect(page.locator("#missed")).to_contain_text("Leaves out 1 like line, 1 with a failure")
    expect(page.locator(".missed")).to_have_text(["03:00:02 [FAIL] fan timed out"] * 2)  # in the log and in the offer
    picture(page, "try-left-out")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".missed")).to_have_count(0)
    for text, cells in ("door_seal", ["door_seal", "fan"]), ("PASS", ["door_seal", "PASS", "fan", "FAIL"]):
        select(page, "door_seal", text)
        page.get_by_role("button", name="Add field").click()
        expect(page.locator("#output td")).to_have_text(cells)


def test_a_corrected_url_does_not_wait_for_the_old_one(page, server):
    may_answer = threading.Event()
    server.routes |= {"/hangs": lambda handler: may_answer.wait(60) and handler.reply("n=1"), "/right": "n=2"}
    try:
        page.get_by_label("Block").fill(block(server.url + "/hangs", r"v=n=(\d)", output="Got %(v)s"))
        wait_for(lambda: server.paths)
        # Since it is aborted, its answer can never be shown.
        with page.expect_event("requestfailed", lambda request: "/hangs" in request.post_data):
            page.get_by_label("Block").fill(block(server.url + "/right", r"v=n=(\d)", output="Got %(v)s"))
        shows(page, "Got 2")
    finally:
        may_answer.set()


def test_a_selection_stays_text(page):
    paste(page, "\n".join(f"got {each}" for each in ATTACKS))
    shows(page, "Select a word or a number")
    select(page, ATTACKS[0], ATTACKS[0])
    page.get_by_role("button", name="Add field").click()
    expect(page.locator("#output td")).to_have_text(ATTACKS)
    assert (page.locator("main img").count(), page.evaluate("window.ran")) == (0, None)


def test_the_likeliest_mend_is_first_and_none_hides_a_red_log(page):
    output = "@each\n%(t)s\n@else\nNothing failed\n@end"
    page.get_by_label("Block").fill(block("-", r"record_line=^failed (?P<t>\S+)", output=output))
    shows(page, "start it with (?i)")
    expect(page.locator("#output")).not_to_contain_text(re.compile("@require|--explain"))
    expect(page.locator("#numbers .wrong")).to_have_text("3")
    page.get_by_role("button", name="Line 3").click()
    assert page.evaluate("block.value.slice(block.selectionStart, block.selectionEnd)").startswith("record_line")
    picture(page, "try-mend")

    page.get_by_label("Block").fill(block("-", "@require passed", r"record_line=^FAIL: (?P<t>\S+)", output=output))
    shows(page, "the log has failed tests: 2")
    page.get_by_label("Block").fill(block("-", r"record_line=[FAILED] (?P<t>\S+)", output=output))
    shows(page, r"may match by accident[FAILED] matches one character; to match it as text, write \[FAILED\]")
    page.get_by_label("Block").fill("-\nx=(")
    shows(page, "bad pattern")
    expect(page.locator("#source")).to_contain_text("test session starts")


def test_back_and_reload_keep_the_work_with_a_large_log(page):
    paste(page, "filler\n" * 1000 + "size=9")
    shows(page, "Select a word or a number")
    text = block("-", r"n=size=(\d+)", output="It is %(n)s. [Down](#down)")
    page.get_by_label("Block").fill(text)
    page.reload()
    shows(page, "It is 9.")
    page.get_by_role("link", name="Index").first.click()
    page.wait_for_url(lambda url: "/try" not in url)
    page.go_back()
    shows(page, "It is 9.")
    expect(page.get_by_label("Block")).to_have_value(text)
    expect(page).to_have_url(re.compile("#block="))
    assert "filler" not in page.url
    page.get_by_role("link", name="Down").click()
    page.reload()
    shows(page, "It is 9.")


def test_a_link_has_no_secret_and_waits_to_be_run(page, context, server):
    server.routes["*"] = lambda handler: handler.reply("n=5")
    source = server.url.replace("//", "//me:hunter2@") + "/log?token=hunter2"
    page.get_by_label("Block").fill(block(source, "@header X-Key: hunter2", r"v=n=(\d)"))
    expect(page).to_have_url(re.compile("X-Key"))
    assert "hunter2" not in unquote_plus(page.url)

    other = context.new_page()
    asked = []
    other.on("request", lambda request: request.method == "POST" and asked.append(request))
    other.goto(page.url.partition("#")[0] + "#" + urlencode({"block": "-\nn=(\\d)\n---\nGot %(n)s", "log": "4"}))
    shows(other, "has not run")
    other.get_by_label("Block").press_sequentially(" ")
    other.reload()
    shows(other, "has not run")
    picture(other, "try-held")
    assert asked == []
    other.get_by_role("button", name="Run it").click()
    shows(other, "Got 4")
    other.evaluate("location.hash = 'block=deploy.log'")
    shows(other, "has not run")
    other.close()


@pytest.mark.parametrize(
    "text",
    [
        "me:hunter2\nn=a",
        "https://me:hunter2\nn=a",
        "a.log\n@heder X-Key: hunter2\nn=a",
        "<<<#!WebSed me:my hunter2@https://ci.example/a\nn=a\n>>>",
        "-\n@post hunter2\nn=a",
    ],
)
def test_no_secret_is_shared_even_half_typed(url, text):
    answer = requests.post(url + "/try", json={"action": "share", "block": text, "sample": "hunter2"}).json()
    assert "hunter2" not in answer["block"] + answer["log"]


def test_a_field_takes_the_place_of_a_view_and_keeps_the_headers(url):
    text = block("deploy.log", "@header A: b", "@view csv", output="@table")
    asked = {"action": "propose", "block": text, "before": "took=", "selected": "12", "after": "s", "lines": "took=12s"}
    [proposal] = requests.post(url + "/try", json=asked).json()["proposals"]
    output = requests.post(url + "/try", json={"block": proposal["block"]}).json()["output"]
    assert ("@header A: b" in proposal["block"], output) == (True, "<p>took: 12</p>")


def test_a_new_block_on_a_missing_file_says_so(url):
    assert "no page or file" in requests.post(url + "/try", json={"block": "nope.log"}).json()["output"]


def test_on_a_phone_the_output_stays_in_view(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    select(page, "FAILED test_cart", "test_cart.py::test_total")
    picture(page, "try-phone")
    page.get_by_label("Block").click()
    page.keyboard.press("Control+End")
    expect(page.locator("#output")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_guide_to_the_language_has_a_block_that_runs(page):
    with page.expect_popup() as opened:
        page.get_by_role("link", name="The language").click()
    page.get_by_label("Block").fill(opened.value.locator("pre").inner_text())
    opened.value.close()
    shows(page, "test_exchange_rate[CHF]")
