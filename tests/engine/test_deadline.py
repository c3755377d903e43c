"""A deadline holds whatever a parser does."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import websed
from tests.conftest import block, spec
from websed.hosts.site.pages import render_page
from websed.hosts.site.try_routes import try_block
from websed.limits import COMMAND_LIMITS, Budget, Limits
from websed.processes import POOL, in_time
from websed.sources.wiki import Folder

SLOW_HTML = "<svg>" + "<div/>" * 300_000  # a <div> ends the SVG, which the check of depth does not follow
SLOW_MARKDOWN = "[a](" * 30_000
HASTY = websed.Settings(limits=Limits(page_seconds=0.5))


def a_minute():
    return Budget(Limits(page_seconds=60)).within("page_seconds", "the page")


@pytest.mark.parametrize("line", ["@view text", "@view table", "@select div"])
def test_the_html_parser(wiki, line):
    wiki.write({"slow.html": SLOW_HTML})
    assert "@timeout is 0.3s" in wiki.run(*spec(line, "@require ^", "@timeout 300ms"), "slow.html", status=3).err


def test_the_feed_parser(wiki):
    wiki.write({"slow.xml": "<rss><channel>" + "<item/>" * 2_000_000 + "</channel></rss>"})
    assert "@timeout is 0.5s" in wiki.run(*spec("@view feed", "@timeout 500ms"), "slow.xml", status=3).err


@pytest.mark.parametrize(
    "page",
    [SLOW_MARKDOWN, block("Slow", "n=(a)"), block("slow.html", "n=(.+)", "n.as=html", output="%(n)s")],
    ids=["itself", "a page that it reads", "the sanitiser"],
)
def test_a_page_in_a_thread(wiki, page):
    wiki.write({"Page.md": page, "Slow.md": SLOW_MARKDOWN, "slow.html": SLOW_HTML})
    with ThreadPoolExecutor() as threads:
        rendered = threads.submit(render_page, Folder(), "Page.md", HASTY).result()
    assert "limits.page_seconds" in str(rendered.errors[0])


def test_the_try_page(wiki):
    assert "limits.page_seconds" in try_block(block("-", "n=(a)", output=SLOW_MARKDOWN), "a", Folder(), HASTY)["output"]


def test_a_page_whose_block_used_up_its_time_is_still_shown(wiki):
    wiki.write({"Page.md": "# Nightly\n\n" + block("slow.html", "@view table"), "slow.html": SLOW_HTML})
    body = render_page(Folder(), "Page.md", HASTY).body
    assert "Nightly</h1>" in body
    assert "limits.page_seconds" in body


def test_no_deadline_needs_no_child():
    assert in_time(Budget(COMMAND_LIMITS), os.getpid) == os.getpid()


def test_a_child_is_kept_and_one_that_dies_is_replaced():
    POOL.stop()
    first = in_time(a_minute(), os.getpid)
    assert in_time(a_minute(), os.getpid) == first
    with pytest.raises(websed.SourceError, match="without an answer"):
        in_time(a_minute(), os._exit, 1)
    assert in_time(a_minute(), os.getpid) not in (first, os.getpid())
