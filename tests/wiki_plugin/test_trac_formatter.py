"""One-line blocks, previews and outlines, in Trac's own formatter and with no server."""

import pytest
from selectolax.lexbor import LexborHTMLParser
from trac.perm import PermissionSystem
from trac.test import EnvironmentStub, MockRequest
from trac.web.chrome import web_context
from trac.wiki.formatter import extract_link, format_to_html, format_to_oneliner
from trac.wiki.model import WikiPage
from trac.wiki.web_ui import WikiModule

from tests.support.trac_pages import block, shown
from wiki_plugin.trac_processor import WebSedMacro

FOUR = r"{{{#!WebSed !Four ran (\d) }}}"
NOT_RUN = "This block will run in a saved wiki page. To run it here, you need the permission WEBSED_RUN."


@pytest.fixture
def env():
    env = EnvironmentStub(enable=["trac.*", WikiModule, WebSedMacro], default_data=True)
    PermissionSystem(env).grant_permission("alice", "WEBSED_RUN")
    save(env, "Four", "ran 4")
    save(env, "nightly/1/arm.log", "1..1\nnot ok 1 __init__ raises KeyError\n")
    yield env
    env.reset_db()


def save(env, name, text):
    page = WikiPage(env, name)
    page.text = text
    page.save("author", "")


def context_of(env, user="anonymous", method="GET", realm="wiki"):
    return web_context(MockRequest(env, authname=user, method=method), realm, "Page")


def viewed(env, text):
    """The page once it is saved, as an anonymous reader sees it."""
    save(env, "Page", text)
    context = context_of(env)
    _, data, _ = WebSedMacro(env).post_process_request(context.req, "wiki_view.html", {"text": text}, None)
    return LexborHTMLParser(str(format_to_html(env, context, data["text"])))


def texts(tree, selector):
    return [" ".join(node.text().split()) for node in tree.css(selector)]


def test_the_readmes_block_is_the_report(env):
    tree = viewed(env, "Above\n{{{#!WebSed nightly/{run}/{board}.log @use report }}}\nBelow")
    assert texts(tree, "body > .websed-report .websed-verdict") == ["Failed"]
    assert texts(tree, ".websed-cause li") == ["__init__ raises KeyError on arm"]
    assert texts(tree, "body > p") == ["Above", "Below"]


@pytest.mark.parametrize(
    ("page", "selector", "expected"),
    [
        ("We ran {}, or {}.", "p", "We ran 4, or 4."),
        ("We ran\n{}\ntests.", "p", "We ran 4 tests."),
        ("'''All {}'''", "p > strong", "All 4"),
        (" * {} ran\n * more", "ul", "4 ran more"),
        ("|| a || {} ||", "td + td", "4"),
        ("> We ran {}.", "blockquote", "We ran 4."),
        ("{{{#!div class=x\n{}\n}}}", "div.x", "4"),
        ("== Ran {} ==", "h2#Ran4", "Ran 4"),
        ("A {{{#!WebSed\t!Four\tran (\\d) }}}.", "p", "A 4."),
        ("Is {{{#!WebSed nightly/{run}/{board}.log @use report:line }}} now", "p", "Is ✗ failed × now"),
    ],
)
def test_a_one_line_block_stays_in_its_place(env, page, selector, expected):
    assert texts(viewed(env, page.replace("{}", FOUR)), selector) == [expected]


@pytest.mark.parametrize(
    "example", ["`{}`", "!{}", "{{{\n{}\n}}}", "{{{ {} }}}", "== `{}` ==", "[wiki:Four {}]", block("!Four", "{}")]
)
def test_an_example_is_not_run_and_shows_no_secret(env, server, example):
    url = server.url.replace("//", "//ci:hunter2@")
    tree = viewed(env, example.replace("{}", f"{{{{{{#!WebSed {url} (.+) }}}}}}") + f"\n\n{FOUR}")
    assert (texts(tree, "p")[-1], tree.css(".websed-error, .websed-notice")) == ("4", [])
    assert ("#!WebSed http" in tree.text(), "hunter2" in tree.html) == (True, False)


def test_the_processors_name_is_only_code(env):
    assert texts(viewed(env, "Use {{{#!WebSed}}}."), "code") == ["#!WebSed"]


@pytest.mark.parametrize("text", [FOUR, f"= {FOUR} =", "{{{#!WebSed !Four\nran (\\d)\n}}}"])
@pytest.mark.parametrize(("method", "realm"), [("POST", "wiki"), ("GET", "ticket")])
def test_outside_a_saved_page_a_block_needs_the_permission(env, text, method, realm):
    save(env, "Page", text)
    assert shown(format_to_html(env, context_of(env, "alice", method, realm), text)) == "4"
    assert shown(format_to_html(env, context_of(env, "bob", method, realm), text)).lstrip("⚠ ") == NOT_RUN


def test_a_saved_block_does_not_vouch_for_one_with_another_source(env):
    save(env, "Page", "{{{#!WebSed !Four\nran (\\d)\n}}}")
    assert shown(format_to_html(env, context_of(env), "{{{#!WebSed !Other\nran (\\d)\n}}}")) == NOT_RUN


@pytest.mark.parametrize("short_form", [format_to_oneliner, extract_link])
def test_the_timeline_and_the_quick_jump_run_nothing(env, short_form):
    assert str(short_form(env, context_of(env, "alice"), FOUR)) == f"<code>{FOUR[3:-3]}</code>"


def test_an_environment_without_the_plugin_is_as_before():
    env = EnvironmentStub(enable=["trac.*"])
    assert texts(LexborHTMLParser(str(format_to_html(env, context_of(env), FOUR))), "code") == [FOUR[3:-4]]


def test_the_outline_leads_to_each_heading_that_a_block_writes(env):
    failures = "{{{#!WebSed nightly/{run}/{board}.log @use report:failures }}}"
    hidden = "{{{#!comment\n== Hidden ==\n}}}"
    lines = [
        "[[PageOutline]]",
        f"= Ran {FOUR} =",
        "== Failures ==",
        failures,
        block("!Four", "=== Got %(n)s ==="),
        hidden,
    ]
    tree = viewed(env, "\n".join([*lines, "== Gone {{{#!WebSed Gone (.+) }}} =="]))
    assert texts(tree, ".wiki-toc a") == ["Ran 4", "Failures", "Failures", "Got 4", "Gone ⚠ no result"]
    targets = [link.attributes["href"] for link in tree.css(".wiki-toc a")]
    assert targets == [f"#{heading.id}" for heading in tree.css(".section")]
    assert len(set(targets)) == len(targets)
