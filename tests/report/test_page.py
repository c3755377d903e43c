"""The report's page, as a reader uses it in Chromium."""

import os
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest
from playwright.sync_api import expect

from tests.conftest import FIXTURES, Folder
from tests.support.browser import ATTACKS, needs_chromium, page, picture  # noqa: F401
from tests.support.hosts import BIN, running_trac
from tests.support.servers import free_port, is_listening, running, serving, wait_for

pytestmark = needs_chromium

# ruff: noqa: F811

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
LAB = ["lab/{run}/{board}.log", "--known", "KnownIssues", "--fresh", "never"]
GREEN = "1..2\nok 1 login\nok 2 logout\n"
RED = "1..2\nnot ok 1 login\n# it broke\nok 2 logout\n"
GIF = b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
NOT_FOUND = "not found in a folder of the results"
NIGHTS = {"n/1.log": GREEN, "n/2.log": RED, "m/7.log": RED, "m/8.log": GREEN}
TWO_REPORTS = "{{{#!WebSed\nn/{run}.log\n@use report\n}}}\n\n{{{#!WebSed\nm/{run}.log\n@use report\n}}}\n"


@pytest.fixture(autouse=True)
def no_script_errors(page):
    errors = []
    page.on("pageerror", errors.append)
    yield
    assert errors == []


def opened(wiki, page, *arguments, fragment="", cwd=None):
    """Opens the report on those sources, and returns its address."""
    Folder(cwd or wiki.path).run("report", *arguments, "-o", wiki / "out.html", "--exit-zero")
    page.goto((wiki / "out.html").as_uri() + fragment)
    return (wiki / "out.html").as_uri()


def junit(*cases):
    """Each case is a name, its seconds, and the message and details of its failure if it has one."""

    def case(name, seconds, message=None, details=""):
        failure = f"<failure message={quoteattr(message)}>{escape(details)}</failure>" if message else ""
        return f'<testcase name={quoteattr(name)} time="{seconds}">{failure}</testcase>'

    return f"<testsuite>{''.join(case(*each) for each in cases)}</testsuite>"


def test_from_the_banner_to_a_bug_report(wiki, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    address = opened(wiki, page, *LAB, "--title", "Boards", cwd=FIXTURES / "wiki")
    expect(page).to_have_title("✗ Failed: run 12 · Boards")
    expect(page.locator(".websed-cause > summary .websed-badge")).to_have_text(["⚠ broken", "✗ new", "✗ known"])
    page.locator("summary", has_text="2 tests on arm64").click()
    expect(page.locator("mark:visible")).to_contain_text("E   ConnectionRefusedError")
    page.get_by_role("button", name="Copy bug report").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    bug = page.evaluate("navigator.clipboard.readText()")
    assert bug.startswith("### `ConnectionRefusedError: the gateway")
    for text in ("`test_board.py::test_network[dns]` on `arm64`", "**Last passed:** `run 11`", "in route"):
        assert text in bug
    assert (f"<{address}#run=12&cause=2>" in bug, requested) == (True, [address])
    assert page.locator("a[href*='.log']").count() == 0  # a local path is no link

    page.goto(address + "#run=12&cause=2")
    expect(page.get_by_role("dialog")).to_contain_text("test_network[dns]")


def test_one_test_among_many_has_an_address_and_back_works(wiki, page):
    wiki.write({"1.xml": junit(*((f"case {number}", 1) for number in range(20_000)))})
    opened(wiki, page, "{run}.xml")
    page.get_by_role("searchbox").fill("CASE 12345")
    expect(page.locator(".websed-name")).to_have_text(["case 12345"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="case 12345")).to_contain_text("Passed in run 1")
    address = page.url
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("searchbox")).to_have_value("CASE 12345")
    page.goto("about:blank")
    page.goto(address)
    expect(page.get_by_role("dialog", name="case 12345")).to_contain_text("Took 1 s")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(address)


def test_what_failed_three_nights_ago_though_the_test_is_gone(wiki, page):
    wiki.write({f"{run}.xml": junit(("kept", 1)) for run in (3, 4, 5)})
    wiki.write({"1.xml": junit(("kept", 1), ("old", 1)), "2.xml": junit(("kept", 1), ("old", 1, "no disk", "at 7"))})
    opened(wiki, page, "{run}.xml")
    page.locator(".websed-head").get_by_role("link", name="Run 2").click()
    pane = page.get_by_role("dialog")
    expect(pane).to_contain_text("This is run 2, 3 runs before run 5, whose verdict is passed.")
    pane.locator("summary", has_text="no disk").click()
    expect(pane.locator("pre")).to_have_text("at 7")
    pane.get_by_role("link", name="old").click()
    expect(pane.locator(".websed-outcome")).to_have_text("✗ Failed in run 2")
    pane.get_by_role("link", name="Run 2: failed").focus()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(pane.locator(".websed-outcome")).to_have_text("✓ Passed in run 1")
    page.goto(page.url.partition("#")[0] + "#run=3")
    expect(pane).to_contain_text("1 test gone")


def test_when_a_test_became_slow(wiki, page):
    wiki.write({f"{run}.xml": junit(("a", seconds), ("b", 0.123)) for run, seconds in enumerate([4, 4, 40, 40, 40], 1)})
    opened(wiki, page, "{run}.xml")
    page.get_by_role("link", name="1 slower").click()
    expect(page.locator(".websed-test").last).to_contain_text("123 ms")
    page.get_by_role("link", name="a", exact=True).first.click()
    expect(page.get_by_role("dialog")).to_contain_text("4 s → 40 s, since run 3")
    expect(page.locator("dialog circle title")).to_have_text(
        ["Run 1: 4 s", "Run 2: 4 s", *(f"Run {n}: 40 s" for n in (3, 4, 5))]
    )


@pytest.mark.parametrize(
    ("fragment", "names"),
    [
        ("find=gateway", ["network[dhcp]", "network[dns]"]),
        ("find=power+team", ["suspend"]),
        ("find=no+device+appeared", ["usb_hotplug"]),
        ("state=failed&platform=x86", ["suspend"]),
        ("state=fixed", ["clock_drift"]),
        ("tab=flaky", ["usb_hotplug"]),
    ],
)
def test_filters(wiki, page, fragment, names):
    opened(wiki, page, *LAB, fragment=f"#{fragment}", cwd=FIXTURES / "wiki")
    expect(page.locator(".websed-list .websed-name")).to_have_text([f"test_board.py::test_{name}" for name in names])


@pytest.mark.parametrize(
    ("fragment", "text"),
    [("run=9", "does not hold run 9"), ("test=x", "No run of this report has"), ("test=login&run=9", "not hold run 9")],
)
def test_an_address_that_the_report_has_outlived(wiki, page, fragment, text):
    wiki.write(NIGHTS)
    opened(wiki, page, "n/{run}.log", fragment=f"#tab=constructor&{fragment}")
    expect(page.get_by_role("dialog")).to_contain_text(text)


def test_a_pass_that_a_quiet_log_implies_is_not_called_one(wiki, page):
    failed = "=== short test summary info ===\nFAILED t.py::a - boom\n=== 1 failed, 1 passed in 0.1s ===\n"
    wiki.write({"1.log": failed, "2.log": "=== 2 passed in 0.1s ===\n"})
    opened(wiki, page, "{run}.log", fragment="#test=t.py::a")
    expect(page.locator(".websed-outcome")).to_have_text("✓ No longer fails in run 2")


def test_each_of_many_failures_has_its_details_and_the_oldest_give_way(wiki, page):
    frames = "a frame of 14\n" * 300
    for run in (1, 2, 3):
        cases = ((f"t{n}", 1, "KeyError: 'id'", f"{frames}KeyError: {run}/{n}") for n in range(600))
        wiki.write({f"{run}.xml": junit(*cases)})
    address = opened(wiki, page, "{run}.xml", fragment="#test=t599")
    expect(page.locator("dialog pre")).to_have_text(frames + "KeyError: 3/599")
    page.goto(address + "#test=t599&run=1")
    expect(page.get_by_role("dialog")).to_contain_text("some details of this run are left out")
    page.goto(address)
    assert page.pdf().count(b"/Type /Page\n") == 1


def test_a_vast_outage_in_the_past_keeps_only_its_statuses(wiki, page):
    for run, word in ((1, "not ok"), (2, "ok")):
        wiki.write({f"{run}.log": "1..20001\n" + "".join(f"{word} {n} t{n}\n" for n in range(1, 20_002))})
    opened(wiki, page, "{run}.log", fragment="#test=t7&run=1")
    expect(page.locator(".websed-outcome")).to_have_text("✗ Failed in run 1")
    expect(page.get_by_role("dialog")).to_contain_text("the failures of this run are left out")


def test_values_stay_text(wiki, page):
    cases = [(attack, 1, attack, attack + " ```") for attack in ATTACKS]
    wiki.write({"1.xml": junit(*cases), "2.xml": junit(*cases)})
    opened(wiki, page, "{run}.xml", "--title", ATTACKS[0], fragment="#tab=tests")
    for attack in ATTACKS:
        page.locator(".websed-list").get_by_role("link", name=attack, exact=True).click()
        expect(page.locator("dialog h2")).to_have_text(attack)
        expect(page.locator("dialog pre")).to_have_text(attack + " ```")
        page.keyboard.press("Escape")
    assert (page.evaluate("window.ran"), page.locator("img, [onfocus], [href^=javascript]").count()) == (None, 0)
    assert "script-src 'sha256-" in (wiki / "out.html").read_text()


def test_with_no_script_the_verdict_and_the_causes_read(wiki, page):
    plain = page.context.browser.new_page(java_script_enabled=False)
    opened(wiki, plain, *LAB, cwd=FIXTURES / "wiki")
    expect(plain.get_by_role("status")).to_contain_text("Failed")
    plain.locator("summary", has_text="ConnectionRefusedError").click()
    expect(plain.get_by_text("test_network[dns] on arm64")).to_be_visible()
    expect(plain.locator("pre", has_text="in route")).to_be_visible()


def test_the_title_turns_stale_with_the_banner(wiki, page):
    wiki.write({"1.log": GREEN})
    page.clock.install(time=time.time())
    opened(wiki, page, "{run}.log", "--fresh", "2h", "--title", "Cart")
    expect(page).to_have_title("✓ Passed: run 1 · Cart")
    page.clock.fast_forward("03:00:00")
    expect(page).to_have_title("⚠ Stale: run 1 · Cart")
    expect(page.locator(".websed-verdict")).to_have_text("Stale")


def test_coverage_shows_for_each_platform(wiki, page):
    for board, hits in (("arm", 0), ("x86", 1)):
        wiki.write({f"1/{board}/a.log": GREEN, f"1/{board}/lcov.info": f"SF:a.c\nDA:1,1\nDA:2,{hits}\nend_of_record\n"})
    opened(wiki, page, "{run}/{board}/*", fragment="#tab=coverage")
    expect(page.locator(".websed-list h2")).to_contain_text(["arm: 50.0%", "x86: 100.0%"])
    expect(page.locator(".websed-platform").first).to_contain_text("50% covered")


@pytest.mark.skipif(not AXE.exists() and not os.environ.get("CI"), reason="needs `npm install`")
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_axe_finds_nothing_serious_and_a_phone_needs_no_sideways_scrolling(wiki, page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    address = opened(wiki, page, *LAB, cwd=FIXTURES / "wiki")
    page.locator("summary").nth(1).click()
    page.evaluate(AXE.read_text())
    for view in ("tab=runs", "tab=tests", "tab=flaky", "run=7", "cause=2", "test=test_board.py::test_suspend&run=9"):
        page.goto(f"{address}#{view}")
        found = page.evaluate("axe.run().then(({violations}) => violations)")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(view, each["id"], node["html"]) for each in serious for node in each["nodes"]] == []
        assert page.evaluate(
            "[...document.querySelectorAll('html, dialog')].every(e => e.scrollWidth <= e.clientWidth)"
        )


@contextmanager
def in_render(wiki):
    wiki.run("render", ".", "-o", "../site")
    yield (wiki.path.parent / "site/Two.html").as_uri()


@contextmanager
def in_serve(wiki):
    with serving(wiki.path) as url:
        yield url + "/Two"


@contextmanager
def in_trac(wiki):
    (folder := wiki.path.parent / "trac").mkdir()
    with running_trac(folder) as trac:
        (folder / "websed.toml").write_text(f'[folders]\nn = "{wiki.path}/n"\nm = "{wiki.path}/m"\n')
        trac.write({"Two": TWO_REPORTS.replace("/{run}", ":{run}")})
        yield trac.url + "/wiki/Two"


@contextmanager
def built_by(program, theme, wiki):
    folder, port = wiki.path.parent, free_port()
    settings = f"site_name: T\nsite_url: http://127.0.0.1:{port}/\ndocs_dir: wiki\nmarkdown_extensions: [websed]\n"
    features = "  font: false\n  features: [navigation.instant, navigation.tracking]\n"
    (folder / "mkdocs.yml").write_text(f"{settings}theme:\n{theme}{features}")
    subprocess.run([BIN / program, "build"], cwd=folder, check=True, capture_output=True)
    server = [BIN / "python", "-m", "http.server", "-b", "127.0.0.1", "-d", folder / "site", port]
    with running(server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}/Two/"


def in_material(wiki):
    return built_by("mkdocs", "  name: material\n  palette: {scheme: slate}\n", wiki)


def in_zensical(wiki):
    return built_by("zensical", "", wiki)


@pytest.mark.parametrize("host", [in_render, in_serve, in_trac, in_material, in_zensical])
def test_two_reports_on_a_page_of_each_host(wiki, page, host):
    wiki.write(NIGHTS | {"index.md": "# Home\n\n[Onward](Two.md)\n", "Two.md": "# Two\n\n" + TWO_REPORTS})
    wiki.write({"n/2.log": RED.replace("broke\n", "broke\n# [[ATTACHMENT|a.gif]]\n")})
    (wiki / "n/a.gif").write_bytes(GIF)
    page.set_viewport_size({"width": 1300, "height": 900})
    with host(wiki) as address:
        if host in (in_material, in_zensical):
            page.goto(address.removesuffix("Two/"), wait_until="networkidle")
            page.evaluate("window.stayed = true")
            page.get_by_role("link", name="Onward").click()
        else:
            page.goto(address)
        first, second = page.locator(".websed-report").first, page.locator(".websed-report").last
        first.get_by_role("link", name="Tests", exact=True).click()
        first.locator("summary").click()
        expect_pictures(first, ["a.gif"])
        picture(page, host.__name__)
        assert page.evaluate("window.stayed") == (host in (in_material, in_zensical) or None)
        if host is not in_trac:
            assert "n/2.log" in first.get_by_role("link", name="n/2.log").get_attribute("href")
        second.get_by_role("link", name="run 7", exact=True).click()
        expect(second.get_by_role("dialog")).to_contain_text("it broke")
        picture(page, f"{host.__name__}-pane")
        page.reload()
        expect(second.get_by_role("dialog")).to_contain_text("it broke")
        expect(first.locator(".websed-list .websed-name")).to_have_text(["login", "logout"])
        page.go_back()
        expect(second.get_by_role("dialog")).to_have_count(0)
        expect(first.locator(".websed-list .websed-name")).to_have_text(["login", "logout"])


def test_a_wikis_copy_keeps_the_page_and_draws_what_it_has_changed_below(wiki, page):
    own = wiki.run("use", "report").out.replace("## All tests", "## Ours")
    wiki.write(NIGHTS | {"report.md": own})
    opened(wiki, page, "n/{run}.log")
    expect(page.locator(".websed-tabs a")).to_have_text(["Runs"])
    expect(page.locator("main > h2")).to_have_text(["Ours"])


def test_a_failure_shows_the_lines_around_its_place_with_secrets_masked(wiki, page):
    filler = "booting the board\n" * 60_000  # so that it is not in the log's first chunk
    wiki.write({"1.log": f"{filler}DEPLOY_TOKEN=hush\n\x1b[31mnot ok\x1b[0m 1 last\nrebooting\n1..1"})
    opened(wiki, page, "{run}.log", fragment="#test=last")
    page.get_by_text("Lines around it").click()
    lines = page.locator("dialog .websed-numbered")
    expect(lines).to_have_text(["booting the board"] * 3 + ["DEPLOY_TOKEN=***", "not ok 1 last", "rebooting", "1..1"])
    expect(page.locator("dialog mark.websed-numbered")).to_have_attribute("data-line", "60002")


def test_an_attachment_is_a_link_only_if_it_is_on_the_web(wiki, page):
    details = "[[ATTACHMENT|https://ci.example.org/a.png]]\n[[ATTACHMENT|javascript:1]]\n[[ATTACHMENT|/etc/passwd]]"
    wiki.write({"1.xml": junit(("a", 1, "no", details))})
    opened(wiki, page, "{run}.xml", fragment="#test=a")
    expect(page.locator("dialog a:not([href*='out.html'])")).to_have_text(["https://ci.example.org/a.png"])


def attaching(wiki, names, files):
    """Writes a failure with those attachments into ci/1/xml/, and the files."""
    lines = "".join(f"[[ATTACHMENT|{name}]]\n" for name in names)
    case = f'<testcase name="a"><failure message="no"/><system-out>{lines}</system-out></testcase>'
    wiki.write({"ci/1/xml/junit.xml": f"<testsuite>{case}</testsuite>"})
    for name, content in files.items():
        (wiki / name).parent.mkdir(parents=True, exist_ok=True)
        (wiki / name).write_bytes(content)


def expect_pictures(place, names):
    pictures = place.locator(".websed-picture img")
    expect(place.locator(".websed-attached")).to_have_text(names)
    for picture_shown in pictures.all():
        expect(picture_shown).to_have_js_property("naturalWidth", 1)


@pytest.mark.parametrize("options", [[], ["--keep", "runs.db"]])
def test_a_picture_is_found_from_the_report_or_any_folder_above_it(wiki, page, options):
    names = ["../shots/a.png", "shots/a.png", "ci/1/shots/a.png", str(wiki / "ci/1/shots/a.png"), r"..\shots\a.png"]
    attaching(wiki, names, {"ci/1/shots/a.png": GIF})
    opened(wiki, page, "ci/{run}/", *options)
    page.locator(".websed-cause summary").click()
    expect_pictures(page.locator(".websed-cause"), names)
    page.get_by_role("link", name="a", exact=True).first.click()
    expect_pictures(page.get_by_role("dialog"), names)


@pytest.mark.parametrize("host", ["report", "render"])
def test_only_pictures_among_the_results_are_shown(wiki, page, host, tmp_path_factory):
    outside = ["../../out.gif", str(wiki / "ci/out.gif"), "link.gif", "up/out.gif", ".hid/a.gif", "hid.gif", "fifo.png"]
    notes = dict.fromkeys(outside, NOT_FOUND) | {"a.svg": "not a PNG, JPEG, GIF or WebP"}
    notes["huge.gif"] = "left out, as it is over 2 MB"
    files = {f"ci/1/{name}": GIF for name in ("a.gif", ".hid/a.gif", "huge.gif", "../out.gif")}
    attaching(wiki, [*notes, "a.gif"], files | {"ci/1/a.svg": b"<svg xmlns='http://www.w3.org/2000/svg'/>"})
    for link, target in {"link.gif": "../out.gif", "up": "..", "hid.gif": ".hid/a.gif"}.items():
        (wiki / "ci/1" / link).symlink_to(target)
    os.mkfifo(wiki / "ci/1/fifo.png")
    os.truncate(wiki / "ci/1/huge.gif", 30_000_000)
    if host == "report":
        opened(wiki, page, "ci/1/", fragment="#test=a")
    else:
        site = tmp_path_factory.mktemp("site")
        wiki.write({"Status.md": "{{{#!WebSed\nci/1/\n@use report\n}}}\n"})
        wiki.run("render", ".", "-o", str(site))
        page.goto((site / "Status.html").as_uri() + "#test=a")
    expect_pictures(page.get_by_role("dialog"), ["a.gif"])
    expect(page.locator("dialog .websed-facts")).to_contain_text([name + note for name, note in notes.items()])


def test_pictures_past_the_pages_budget_are_named(wiki, page):
    files = {f"ci/1/{number}.gif": GIF + bytes([number]) * 1_900_000 for number in range(6)}
    attaching(wiki, [f"{number}.gif" for number in range(6)], files)
    opened(wiki, page, "ci/{run}/", fragment="#test=a")
    expect_pictures(page.get_by_role("dialog"), [f"{number}.gif" for number in range(5)])
    expect(page.get_by_role("dialog")).to_contain_text("5.gifleft out, to keep the page small")


def test_a_failure_of_an_unnamed_base_is_also_on_the_base(wiki, page):
    wiki.write({"main.log": RED, "pr.log": "1..2\nnot ok 1 login\n# it broke\nnot ok 2 logout\n# so did this\n"})
    for format in ("text", "md"):
        text = wiki.run("report", "pr.log", "--against", "main.log", "--format", format, status=4).out
        assert (text.count("also on the base"), "since" in text) == (1, False)
    opened(wiki, page, "pr.log", "--against", "main.log")
    expect(page.locator(".websed-cause").last).to_contain_text("also on the base")
    page.locator(".websed-cause summary").first.click()
    expect(page.locator(".websed-cause").first).to_contain_text("Last passed in the base")


def test_many_causes_wait_behind_a_button_and_none_is_lost(wiki, page):
    wiki.write({"1.xml": junit(*((f"t{number}", 1, "assert 0") for number in range(210)))})
    opened(wiki, page, "{run}.xml")
    expect(page.locator(".websed-cause:visible")).to_have_count(20)
    page.get_by_role("button", name="Show 180 more causes").click()
    page.get_by_role("link", name="And 10 more causes").click()
    page.get_by_role("dialog").get_by_role("button", name="Show 160 more").click()
    expect(page.locator("dialog .websed-cause")).to_have_count(210)


def test_the_example_wiki_shows_causes_a_broken_build_and_commits(wiki, page):
    wiki.run("render", FIXTURES / "wiki", "-o", "site")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((wiki / "site/Firmware.html").as_uri())
    states = page.locator(".websed-cause > summary .websed-badge")
    expect(states).to_have_text(["⚠ broken", "✗ new", "✗ new", "✗ known", "≈ flaky"])
    page.locator("summary", has_text="'mtu' undeclared").click()
    assert "/firmware/compare/" in page.get_by_role("link", name="…").get_attribute("href")
    assert page.get_by_role("link", name="riscv.log, line 5").get_attribute("href").endswith("index.html#L5")


def test_the_readmes_picture(wiki, page):
    page.set_viewport_size({"width": 1200, "height": 960})
    labels = ["--repo", "https://git.example.org/devices/firmware", "-e", r"@label SDK = ^SDK (\S+)"]
    opened(
        wiki,
        page,
        "firmware/{run}/{board}.log",
        "--known",
        "FirmwareIssues",
        *labels,
        "--title",
        "Firmware",
        cwd=FIXTURES / "wiki",
    )
    page.locator("summary", has_text="KeyError").click()
    expect(page.locator(".websed-body").nth(2)).to_contain_text("SDK 4.1.3 → 4.2.0")
    picture(page, "report", is_whole=False)
