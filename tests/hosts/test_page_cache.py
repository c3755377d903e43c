"""`serve` shows a page again only while nothing that it was made from has changed."""

import os
import shutil
import threading
import time

import pytest
import requests
from waitress import create_server, wasyncore

from tests.conftest import block
from websed.config import load_settings
from websed.hosts.site import views
from websed.hosts.site.app import LiveWiki
from websed.sources.wiki import Folder

GREEN = "1..1\nok 1 a\n"
RED = "1..1\nnot ok 1 a\n"
RUNS = "{run}/*.tap"


def verdicts(source):
    return block(source, "@view tests", "@runs", output="VERDICT %(last(verdict))s")


@pytest.fixture
def renders(monkeypatch):
    made = []
    render_in = views.render_in
    monkeypatch.setattr(views, "render_in", lambda *call: made.append(call[2]) or render_in(*call))
    return made


@pytest.fixture
def view(wiki, monkeypatch):
    """Serves the wiki, with `ci:` beside it. Files count as settled, and a page does not expire."""
    monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", -1)
    monkeypatch.setattr(views, "_VIEWING_FOR_EACH_RUN", 1e9)
    monkeypatch.setattr(views, "MOST_SECONDS", 1e9)
    monkeypatch.setattr(views, "QUICK_SECONDS", 0)
    monkeypatch.setattr(views, "has_loaded_any", lambda: False)  # other tests may have, in this process
    wiki.write({"../ci/1/a.tap": GREEN, "../c.toml": '[folders]\nci = "ci"'})
    settings = load_settings(str(wiki / "../c.toml"), allow=["127.0.0.1"])
    sockets, is_over = {}, threading.Event()
    server = create_server(LiveWiki(Folder("."), settings, "127.0.0.1"), sockets, host="127.0.0.1", port=0)

    def serve():
        while not is_over.is_set():
            wasyncore.loop(timeout=0.02, map=sockets, count=1)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    yield lambda: requests.get(f"http://127.0.0.1:{server.effective_port}/").text
    # Its threads write to a pipe among the sockets, so they must all have ended before that is closed.
    is_over.set()
    thread.join()
    server.task_dispatcher.shutdown()
    wasyncore.close_all(sockets)


def write_anew(path, text):
    """Waits for the file system's clock, as settling would have."""
    before = os.stat(path)
    while os.stat(path).st_ctime_ns == before.st_ctime_ns:
        path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def lead_outside(path):
    """The same file, by its inode, which may no longer be read."""
    outside = path.parent.parent / "outside"
    path.rename(outside)
    path.symlink_to(outside)


CHANGES = {
    "a log of the same size": (lambda w: write_anew(w / "2/a.tap", "1..2\nok 1 a\n"), "VERDICT broken"),
    "a new night": (lambda w: w.write({"3/a.tap": RED}), "VERDICT failed"),
    "a new log": (lambda w: w.write({"2/b.tap": RED}), "VERDICT failed"),
    "a new night with no log": (lambda w: (w / "3").mkdir(), "VERDICT broken"),
    "a log that goes": (lambda w: (w / "2/a.tap").unlink(), "VERDICT broken"),
    "a night that goes": (lambda w: shutil.rmtree(w / "2"), "VERDICT failed"),
    "a night that moves out": (lambda w: lead_outside(w / "2"), "VERDICT broken"),
    "the page": (lambda w: write_anew(w / "index.md", "Gone fishing"), "Gone fishing"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_change_shows_at_once(wiki, view, renders, change):
    wiki.write({"1/a.tap": RED, "2/a.tap": GREEN, "index.md": verdicts(RUNS)})
    assert (["VERDICT passed" in view() for _ in range(3)], len(renders)) == ([True] * 3, 1)
    make, shown = CHANGES[change]
    make(wiki)
    assert shown in view()


def test_a_named_folder_is_watched_too(wiki, view, renders):
    wiki.write({"index.md": verdicts("ci:" + RUNS)})
    assert (["VERDICT passed" in view() for _ in range(2)], len(renders)) == ([True] * 2, 1)
    wiki.write({"../ci/2/a.tap": RED})
    assert "VERDICT failed" in view()


def test_so_is_a_page_that_was_looked_for_in_vain(wiki, view):
    wiki.write({"log": "n=1", "index.md": block("log", r"n=(\d)", output="N %(n)s")})
    assert "N 1" in view()
    wiki.write({"log.md": "n=2"})
    assert "N 2" in view()


def test_so_is_a_page_that_a_block_uses(wiki, view):
    wiki.write({"log": "7", "index.md": block("log", "@use Spec"), "Spec.md": block("log", r"n=\d", output="A%(n)s")})
    assert "A7" in view()
    write_anew(wiki / "Spec.md", block("log", r"n=\d", output="B%(n)s"))
    assert "B7" in view()


@pytest.mark.parametrize("reason", ["web", "error", "unsettled", "expired", "quick", "extension"])
def test_what_could_change_unseen_or_costs_little_is_not_kept(wiki, view, renders, server, monkeypatch, reason):
    wiki.write({"1/a.tap": GREEN, "index.md": verdicts(RUNS)})
    if reason == "web":
        server.routes["/a.tap"] = GREEN
        wiki.write({"index.md": verdicts(server.url + "/a.tap")})
    elif reason == "error":
        wiki.write({"index.md": verdicts("none.tap")})
    elif reason == "unsettled":
        monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", time.time())
    elif reason == "expired":
        monkeypatch.setattr(views, "MOST_SECONDS", 0)
    elif reason == "quick":
        monkeypatch.setattr(views, "QUICK_SECONDS", 1e9)
    else:
        monkeypatch.setattr(views, "has_loaded_any", lambda: True)
    assert ["VERDICT passed" in view() for _ in range(2)] == [reason != "error"] * 2
    assert len(renders) == 2
