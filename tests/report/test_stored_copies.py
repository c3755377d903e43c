"""What a report says when stored copies stand in for what its server does not give."""

import json
import re
import time

import pytest
from selectolax.lexbor import LexborHTMLParser

import websed
from tests.conftest import block
from tests.support.fetching import HOST, counting, in_host
from tests.support.servers import html
from websed.engine.nested import WikiSession
from websed.hosts import HostPage
from websed.hosts.updating import update_page
from websed.sources.wiki import Folder

GREEN, RED = "1..1\nok 1 a\n", "1..1\nnot ok 1 a\n"
ALWAYS_ASKS = HOST._replace(cache_seconds=0)
FROM_A_COPY = "from a stored copy"


def failing(handler):
    handler.reply("", 500)


def listing(*names):
    return html("".join(f'<a href="{name}">{name}</a>' for name in names))


@pytest.fixture
def lab(wiki, server):
    """The source of two green nights on two boards."""
    server.routes["/n/"] = listing("1/", "2/")
    for run in "12":
        server.routes[f"/n/{run}/"] = listing("arm.log", "x86.log")
        server.routes |= {f"/n/{run}/{board}.log": GREEN for board in ("arm", "x86")}
    return server.url + "/n/{run}/{board}.log"


def after_failure(page, server, *paths, settings=ALWAYS_ASKS):
    """The page when those paths fail, or all do, after it was shown once."""
    assert "copy" not in in_host(page, settings)
    server.routes |= dict.fromkeys(paths or server.routes, failing)
    return in_host(page, settings)


def by_platform(source):
    return block(source, "@view tests", "@runs platform", output="%(run)s/%(platform)s=%(verdict)s")


@pytest.mark.parametrize(
    ("path", "stale"),
    [
        ("/n/", ["2/arm", "2/x86"]),
        ("/n/2/", ["2/arm", "2/x86"]),
        ("/n/2/x86.log", ["2/x86"]),
        ("/n/1/", []),
        ("/n/1/x86.log", []),
    ],
)
def test_only_a_copy_that_can_hide_newer_results_makes_a_run_stale(lab, server, path, stale):
    shown = after_failure(by_platform(lab), server, path)
    assert [word.removesuffix("=stale") for word in shown.split() if word.endswith("=stale")] == stale
    assert (shown.count("=passed"), shown.count(f"{path}: showing a copy")) == (4 - len(stale), bool(stale))


def test_a_stored_listing_counts_though_it_holds_nothing_of_the_judged_run(wiki, server):
    server.routes = {
        "/": listing("arm/", "x86/"),
        "/arm/": listing("../"),
        "/x86/": listing("1.log"),
        "/x86/1.log": GREEN,
    }
    assert "1/x86=stale" in after_failure(by_platform(server.url + "/{board}/{run}.log"), server, "/arm/")


def test_a_stored_list_of_runs_counts_though_its_logs_never_change(wiki, server):
    server.routes = {"/runs": '[{"run": 1, "log": "1.log"}]', "/1.log": GREEN}
    page = block(server.url + "/runs", "@view json", "@follow log", "@immutable run", "@use report:verdict")
    assert "<b>Stale</b>: Nothing failed in run 1, but that is from a stored copy" in after_failure(page, server)


def test_a_page_that_is_read_passes_its_copies_on(wiki, server):
    server.routes["/log"] = "boot PASS\n"
    wiki.write({"Rig.md": block(server.url + "/log", "word=boot (.+)", output="boot=%(word)s")})
    page = block("Rig", r"record_line=(?P<test>boot)=(?P<status>\w+)", "@use report:verdict")
    assert "<b>Stale</b>" in after_failure(page, server)


@pytest.mark.parametrize(("log", "verdict"), [(GREEN, "Stale"), (RED, "Failed"), ("nothing of use\n", "Broken")])
def test_each_verdict_says_that_it_is_from_a_copy(wiki, server, log, verdict):
    server.routes["/log"] = log
    shown = after_failure(block(server.url + "/log", "@use report:verdict"), server)
    assert (f"<b>{verdict}</b>" in shown, "come from a stored copy" in shown, shown.count("showing a copy")) == (
        True,
        True,
        1,
    )


def test_a_page_has_one_notice_and_each_part_says_it_too(lab, server):
    uses = ["", *(f":{part}" for part in ("line", "verdict", "platforms", "trend", "grid")), "-summary", "-terminal"]
    blocks = [block(lab, f"@use report{use}") for use in uses]
    blocks.append(block(lab, "@view tests", "@runs", "@last 1", output="%(verdict)s %(problem)s"))
    blocks.append(block(server.url + "/n/{run}/arm.log", "@use report:line"))
    shown = after_failure("\n=====\n".join(blocks), server)
    assert shown.count("showing a copy") == shown.count(f"{server.url}: showing a copy that is up to") == 1
    for text in shown.split("\n=====\n"):
        assert ("stored copy" in text, "stale" in text.lower(), bool(re.search("Passed|✅.passed ✓", text))) == (
            True,
            True,
            False,
        ), text


def test_the_notice_stands_above_a_report_whose_block_is_one_line(lab, server):
    assert "showing a copy" in after_failure(f"<<<#!WebSed {lab} @use report >>>\n", server).splitlines()[0]


def test_a_plain_value_has_a_notice_unless_its_own_document_has_had_one(wiki, server):
    server.routes = dict.fromkeys(["/a", "/b"], "ran 5\n")
    shown = after_failure("".join(counting(f"{server.url}/{name}") for name in "aab"), server)
    assert (shown.count("/a: showing a copy"), shown.count("/b: showing a copy")) == (1, 1)


def test_a_copy_that_is_fresh_is_as_good_as_the_log(lab, server):
    shown = after_failure(block(lab, "@use report:verdict"), server, settings=HOST)
    assert ("Passed" in shown, "copy" in shown) == (True, False)


def test_a_stored_table_of_known_failures_is_told_of_and_hides_no_run(lab, server):
    server.routes["/known.csv"] = "test,issue\nb,B-7\n"
    page = block(lab, f"@known {server.url}/known.csv", "@use report:verdict")
    shown = after_failure(page, server, "/known.csv")
    assert ("Passed" in shown, "known.csv: showing a copy" in shown) == (True, True)


def meanwhile(page, wiki):
    """The page as `serve` shows it while it is still asking."""
    host = HostPage(Folder(str(wiki.path)), ALWAYS_ASKS, None).so_far()
    return LexborHTMLParser(host.escaper.rendered(host.filled(page).text, str))


def test_a_copy_is_not_green_while_a_server_that_last_failed_is_asked_again(lab, wiki, server):
    page, routes = block(lab, "@use report:verdict"), server.routes.copy()
    after_failure(page, server, "/n/")
    assert [word in meanwhile(page, wiki).text() for word in ("Stale", "answered 500")] == [True, True]
    server.routes = routes
    in_host(page, ALWAYS_ASKS)
    assert "Passed" in meanwhile(page, wiki).text()


@pytest.mark.parametrize("is_down", [True, False])
def test_a_server_that_answers_nothing_is_not_asked_for_every_log(wiki, server, is_down):
    logs = [f"{run}.log" for run in range(1, 31)]
    server.routes = {"/": listing(*logs)} | {f"/{log}": GREEN for log in logs}
    paths = [] if is_down else [f"/{log}" for log in logs[:-1]]
    shown = after_failure(block(server.url + "/{run}.log", "@use report:verdict"), server, *paths)
    assert ("Stale" in shown, server.paths.count("/30.log")) == (is_down, 1 if is_down else 2)


@pytest.mark.parametrize(("minutes", "tone"), [(2, "good"), (20, "warn")])
def test_while_the_server_is_asked_only_a_recent_copy_is_green(lab, wiki, monkeypatch, minutes, tone):
    page = block(lab, "@use report")
    in_host(page)
    later = time.time() + 60 * minutes
    monkeypatch.setattr(time, "time", lambda: later)
    shown = meanwhile(page, wiki)
    [notice] = shown.css(".websed-notice")
    assert f"{minutes} minutes old: the server has not answered yet" in notice.text()
    assert shown.css(f".websed-banner.websed-{tone}")


@pytest.mark.parametrize(("path", "is_written"), [("/n/", False), ("/n/2/arm.log", False), ("/n/1/arm.log", True)])
def test_update_refuses_only_a_copy_that_matters(lab, wiki, server, path, is_written):
    page = f"<!--#!WebSed\n{lab}\n@use report:verdict\n-->\n"
    in_host(block(lab, "@use report:verdict"), ALWAYS_ASKS)
    server.routes[path] = failing
    text = update_page(page, lambda: WikiSession(ALWAYS_ASKS, Folder(str(wiki.path)))).text
    assert ("Passed" in text, text.count("WebSed error"), "copy" in text) == (is_written, not is_written, False)


@pytest.mark.parametrize("keeping", [[], ["--keep", "h.db"]], ids=["plain", "kept"])
def test_every_format_of_an_offline_report_says_so(lab, wiki, server, keeping):
    assert websed.read_report(lab, settings=websed.Settings(trusted=True)).verdict == "passed"
    server.routes["/hook"] = "thanks"
    files = [f"out.{ending}" for ending in ("html", "md", "svg", "xml", "json")]
    options = [word for file in files for word in ("-o", file)] + keeping
    options += ["--notify", f"json://{server.host}/hook"] if keeping else []
    done = wiki.run("report", lab, "--offline", *options, status=4)
    assert done.out.startswith(f"⚠ Stale: Nothing failed in run 2, but that is {FROM_A_COPY}")
    assert ["stored copy" in (wiki / file).read_text() for file in files] == [True] * len(files)
    assert json.loads((wiki / "out.json").read_text())["verdict"] == "stale"
    assert [FROM_A_COPY.encode() in each.body for each in server.seen if each.path == "/hook"] == [True] * bool(keeping)


@pytest.mark.parametrize(("path", "is_told"), [("/n/", True), ("/n/2/x86.log", True), ("/n/1/x86.log", False)])
def test_a_copy_of_the_base_has_a_notice_and_leaves_the_verdict(wiki, server, lab, path, is_told):
    wiki.write({f"pr/{run}/{board}.log": GREEN for run in "23" for board in ("arm", "x86")})
    page = block("pr/{run}/{board}.log", "@view tests", f"@against {lab}", "@runs", output="%(last(verdict))s")
    shown = after_failure(page, server, path)
    assert (shown.count("showing a copy"), shown.split()[-1]) == (is_told, "passed")
