"""`websed serve` and a rendered site, as a reader meets them: names, navigation, errors and slow sources."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import block
from tests.support.browser import needs_chromium, picture
from tests.support.hosts import in_markdown
from tests.support.servers import serving, wait_for
from websed.hosts import Folder, load_settings
from websed.hosts.site import views

PHONE = {"width": 360, "height": 700}
PAGES = {
    "index.md": "# Dashboard\n\n[k](Release Plan) [r](releases/) [n](NOTES) [t](logs/a.tap)",
    "Release_Plan.md": "# The plan\n\nWe ship the zeppelin in May.\n\n## Überblick 概要\n\n<!-- unseen -->\n\n"
    + block("logs/a.tap", r"n=ok (\d+)|hunter2", output="%(n)s"),
    "NOTES.MD": "# Shouted notes",
    "releases/1.0.md": "# First\n\nA zeppelin is born.",
    "releases/old/0.9.md": "# Before the first",
    "logs/a.tap": "1..1\nok 1\n",
    "logs/private.tap": "1..1\nok 1\n",
}


def main_of(response):
    return LexborHTMLParser(response.text).css_first("main")


def count(source):
    return block(source, r"n=ran (\d+)", output="RAN %(n)s") + "\n"


def test_every_link_leads_somewhere(wiki):
    wiki.write(PAGES)
    with serving(wiki.path) as url:
        # No page has been viewed yet, as after a restart.
        log = requests.get(f"{url}/logs/a.tap")
        assert (log.text, log.headers["Content-Type"]) == ("1..1\nok 1\n", "text/plain; charset=utf-8")
        assert requests.get(f"{url}/logs/private.tap").status_code == 404

        targets = [link.attributes["href"] for link in main_of(requests.get(url)).css("a")]
        assert targets[:3] == ["Release_Plan.html", "releases/index.html", "NOTES.html"]
        assert [requests.get(f"{url}/{target}").status_code for target in targets] == [200] * 4
        assert main_of(requests.get(f"{url}/Release Plan")).css_first("h2").id == "überblick-概要"
        assert "Shouted" in requests.get(f"{url}/NOTES.MD").text
        for folder in ("releases", "releases/"):
            assert [link.text() for link in main_of(requests.get(f"{url}/{folder}")).css("a")] == ["old/", "1.0"]
        assert requests.get(f"{url}/logs/").status_code == 404

        for hidden in ("hunter2", "unseen", "<script>"):
            found = main_of(requests.get(f"{url}/websed-search.html", params={"q": hidden}))
            assert (found.css("li"), found.css("script")) == ([], [])


@contextmanager
def site(wiki, host):
    if host == "serve":
        with serving(wiki.path) as url:
            yield url
    else:
        wiki.run("render", ".", "-o", "../site")
        yield (wiki.path.parent / "site/index.html").as_uri()


@pytest.mark.parametrize(("host", "has_script"), [("serve", False), ("render", False), ("render", True)])
@needs_chromium
def test_folders_and_search_on_a_phone(wiki, chromium, host, has_script):
    wiki.write(PAGES)
    with site(wiki, host) as url, chromium.new_page(viewport=PHONE, java_script_enabled=has_script) as page:
        page.goto(url)
        tree = page.get_by_role("navigation", name="Pages")
        expect(tree).to_be_hidden()
        page.get_by_role("button", name="Pages").click()
        picture(page, "menu")
        tree.get_by_role("link", name="releases/").click()
        page.locator("main").get_by_role("link", name="1.0").click()
        expect(page.get_by_role("navigation", name="Folders")).to_have_text("Home / releases")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        page.get_by_role("searchbox").fill("Zeppelin may")
        page.get_by_role("searchbox").press("Enter")
        expect(page.locator("main")).to_contain_text("We ship the zeppelin in May.")
        is_narrowed = host == "serve" or has_script
        expect(page.locator("main li")).to_have_count(1 if is_narrowed else 5)
        picture(page, "search")

        page.set_viewport_size({"width": 1200, "height": 700})
        page.get_by_role("link", name="The plan").click()
        expect(tree.locator("[aria-current]")).to_be_visible()
        picture(page, "sidebar")


def test_a_large_folder_is_whole_only_in_its_index(wiki):
    wiki.write({f"p{number}.md": "text" for number in range(105)} | {"index.md": "# Top"})
    with serving(wiki.path) as url:
        assert "p104.html" not in requests.get(f"{url}/p1").text
        assert len(main_of(requests.get(url)).css("a")) == 105


def test_an_error_publishes_no_log_that_the_page_does_not_link(wiki):
    wiki.write({"index.md": block("build.log", r"n=ran (\d+)", output="%(n)s"), "build.log": "token 123\n"})
    wiki.run("render", ".", "-o", "../site", status=1)
    assert ("build.log" in (wiki / "../site/index.html").read_text(), (wiki / "../site/build.log").exists()) == (
        True,
        False,
    )
    with serving(wiki.path) as url:
        assert [requests.get(url + path).status_code for path in ("/", "/build.log")] == [200, 404]


@needs_chromium
def test_an_error_leads_with_its_meaning_and_links_the_log(wiki, chromium):
    failing = block("runs/{run}.log", "@require ^Finished", r"n=ran (\d+)", output="[%(n)s](%(_url)s)")
    wiki.write({"sub/Page.md": f"Before\n{failing}after.", "runs/13.log": "ran 5\n"})
    with serving(wiki.path) as url, chromium.new_page() as page:
        page.goto(f"{url}/sub/Page")
        box = page.locator("main p .websed-error")
        assert " ".join(box.inner_text().split()) == "Run 13 did not finish. See runs/13.log WebSed error"
        expect(page.locator("main p")).to_contain_text("after.")
        box.get_by_text("WebSed error").click()
        assert "On line 4: runs/13.log: @require '^Finished' matched nothing" in box.inner_text()
        picture(page, "error")
        box.get_by_role("link").click()
        expect(page.locator("#lines div")).to_have_text("1ran 5")


def test_only_the_command_advises_its_options(wiki):
    wiki.write({"Page.md": count("a.log") + count("nowhere/*.log") + count("http://127.0.0.1:1/"), "a.log": "other\n"})
    rendered = wiki.run("render", "Page.md", status=3)
    as_markdown = wiki.run("--escape", "markdown", stdin=count("a.log"), status=1)
    for option in ("--explain", "--root", "--allow"):
        assert option in rendered.err
        assert all(option not in shown for shown in (rendered.out, in_markdown(wiki, "Page"), as_markdown.out))
    assert "a.log does not hold the expected results. WebSed error" in as_markdown.out
    assert "<a " not in rendered.out  # a report that stands alone has no file beside it


@pytest.fixture
def held():
    """A route that answers only once `held.set()` is called."""
    event = threading.Event()
    event.route = lambda handler: event.wait(60) and handler.reply("ran 2\n", Cache_Control="no-store")
    yield event
    event.set()


@needs_chromium
def test_a_source_that_hangs_holds_up_nothing_else(wiki, server, held, chromium):
    server.routes = {
        "*": held.route,
        "/quick": lambda handler: handler.reply("ran 7\n", Cache_Control="no-store"),
        "/stored": lambda handler: handler.reply("ran 1\n", Cache_Control="no-cache"),
    }
    history = block(f"{server.url}/a.xml", f"@source {server.url}/b.xml", "@view tests", output="@table")
    wiki.write(
        {
            "Earlier.md": count(f"{server.url}/stored"),
            "Slow.md": "# Top\n\n" + "".join(map(count, (f"{server.url}/new", f"{server.url}/stored", "a.log"))),
            "Mixed.md": count(f"{server.url}/runs/{{run}}.log") + history + "\n" + count(f"{server.url}/quick"),
            "Local.md": count("a.log"),
            "a.log": "ran 5\n",
        }
    )
    with serving(wiki.path, "--allow", "127.0.0.1") as url, ThreadPoolExecutor(21) as pool, chromium.new_page() as page:
        assert "RAN 1" in requests.get(f"{url}/Earlier").text
        server.routes["/stored"] = held.route
        asked = [pool.submit(requests.get, f"{url}/{name}") for name in ["Mixed", *["Slow"] * 20]]
        local = requests.get(f"{url}/Local")
        assert ("RAN 5" in local.text, "<script" in local.text) == (True, False)

        mixed, *slow = [main_of(view.result()) for view in asked]
        mixed.strip_tags(["script"])
        assert len(mixed.css(".websed-waiting")) == 2, mixed.text()
        assert ("RAN 7" in mixed.text(), "(run)" in mixed.text()) == (True, False)
        for view in slow:
            assert f"{server.url}/new has not answered yet" in view.css_first(".websed-waiting").text()
            assert "old: the server has not answered yet" in view.css_first(".websed-notice").text()
            assert ("RAN 1" in view.text(), "RAN 5" in view.text(), view.css(".websed-error")) == (True, True, [])

        wiki.write({"a.log": "ran 6\n"})
        page.goto(f"{url}/Slow#top")
        expect(page.locator("main")).to_contain_text("RAN 6")
        picture(page, "waiting")
        with chromium.new_page(java_script_enabled=False) as without_script:
            without_script.goto(f"{url}/Slow#top")
            held.set()
            expect(page.locator("main")).to_have_text("Top RAN 2 RAN 2 RAN 6", timeout=30_000)
            assert page.url == f"{url}/Slow#top"
            without_script.get_by_role("link", name="Look again").click()
            expect(without_script.locator("main")).to_have_text("Top RAN 2 RAN 2 RAN 6")
        assert (server.paths.count("/new"), server.paths.count("/stored")) == (1, 2)


@needs_chromium
def test_a_page_that_waits_leaves_its_reader_alone(wiki, server, held, chromium):
    server.routes = {"/late": held.route, "/never": lambda handler: handler.rfile.read(1)}
    report = block("ci/{run}.tap", "@use report")
    wiki.write({"ci/1.tap": "1..2\nok 1 login\nok 2 logout\n"})
    wiki.write({"sub/P.md": f"{report}\n" + count(f"{server.url}/late") + count(f"{server.url}/never")})
    with serving(wiki.path, "--allow", "127.0.0.1") as url, chromium.new_page() as page:
        page.goto(f"{url}/sub/P")
        page.evaluate("window.isFirstLoad = true")
        page.get_by_label("Find a test").fill("logo")
        page.get_by_role("link", name="logout").click()
        bar = page.locator("#site-waiting")
        expect(bar).to_contain_text("has not answered yet")

        held.set()
        expect(bar).to_contain_text("out of date", timeout=30_000)
        for verdict in (".websed-banner", ".websed-outcome"):
            expect(page.locator(verdict)).to_have_css("filter", "grayscale(1)")
        picture(page, "outdated", is_whole=False)
        assert page.evaluate("window.isFirstLoad")

        bar.get_by_role("link").click()  # in front of the test's pane
        expect(page.locator("main")).to_contain_text("RAN 2")
        expect(page.get_by_role("dialog", name="logout")).to_be_visible()
        expect(page.get_by_label("Find a test")).to_have_value("logo")
        expect(bar).to_contain_text("has not answered yet")


def test_a_late_answer_is_kept_for_those_who_waited(wiki, server, held, monkeypatch):
    monkeypatch.setattr(views, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(views, "_SHARED_SECONDS", 0)
    server.routes = {"*": held.route}
    wiki.write({"P.md": count(f"{server.url}/late")})
    live = views.Views(Folder(), load_settings(None, allow=["127.0.0.1"]))
    run = live.view("P.md").waiting.run
    held.set()
    wait_for(lambda: not live.progress(run))
    assert ("RAN 2" in live.view("P.md", run).rendered.body, server.paths) == (True, ["/late"])
    live.view("P.md")
    wait_for(lambda: server.paths == ["/late"] * 2)


def test_a_browser_is_told_how_far_a_long_read_has_got(wiki, monkeypatch):
    monkeypatch.setattr(views, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(views, "LONG_READ_SECONDS", 0)
    may_end, render = threading.Event(), views.render_in
    monkeypatch.setattr(views, "render_in", lambda *given: [render(*given), may_end.wait(60)][0])
    wiki.write({"P.md": count("a.log"), "a.log": "ran 2\n"})
    live = views.Views(Folder(), load_settings(None))
    run = live.view("P.md", shows_progress=True).waiting.run
    wait_for(lambda: "Files read so far: 1." in live.view("P.md", run, shows_progress=True).rendered.body)

    wiki.write({"a.log": "ran 3\n"})
    may_end.set()
    wait_for(lambda: not live.progress(run))
    rendered, waiting = live.view("P.md", run, shows_progress=True)
    assert ("RAN 3" in rendered.body, waiting) == (True, None)


def test_a_source_that_never_answers_fails_only_its_own_blocks(wiki, server, held):
    server.routes = {"*": held.route}
    sources = (f"{server.url}/runs/{{run}}.log", "Inner", f"{server.url}/log", "a.log")
    wiki.write({"Page.md": "".join(map(count, sources)), "Inner.md": count(f"{server.url}/log"), "a.log": "ran 5\n"})
    wiki.write({"../websed.toml": "[limits]\npage_seconds = 1\n"})
    done = wiki.run("render", "Page.md", "--allow", "127.0.0.1", "--config", "../websed.toml", status=3)
    assert (done.err.count("ran out of time"), "RAN 5" in done.out) == (3, True)
