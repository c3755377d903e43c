"""A saved Trac page, as an anonymous reader sees it."""

import re
from textwrap import indent

from selectolax.lexbor import LexborHTMLParser
from trac.test import EnvironmentStub, MockRequest
from trac.web.chrome import web_context
from trac.wiki.formatter import format_to_html

from tests.conftest import PROJECT
from tests.support.trac_pages import block, shown
from wiki_plugin.trac_processor import WebSedMacro


def test_a_saved_block_runs_wherever_trac_finds_it(trac):
    def named(place):
        return block("!Four", f"{place}=%(n)s")

    two_lines = named("two").replace("{{{#!", "{{{\n#!")
    in_div = "{{{\n#!div class=x\n" + named("div").replace("{{{#!", "{{{\n#!") + "}}}\n"
    in_cell = "{{{#!td\n" + indent(named("cell"), "  ") + "}}}\n"
    quotes = indent(named("quote"), "> ") + "\n" + indent(named("deep"), ">> ")
    below = "~~~~\n" + named("tildes") + "a ` tick\n" + named("tick") + "`\n```\n" + named("fence")
    trac.write({"Four": "ran 4", "Places": "\n".join([two_lines, in_div, in_cell, quotes, below])})
    places = ["two", "div", "cell", "quote", "deep", "tildes", "tick", "fence"]
    assert re.findall(r"(\w+)=4", shown(trac.view("Places"))) == places


def test_links_and_code_with_values(trac):
    alice = trac.session("alice")
    alice.get(trac.url + "/newticket")
    fields = {"field_summary": "x", "submit": "1", "__FORM_TOKEN": alice.cookies["trac_form_token"]}
    ticket = re.search(r"/ticket/(\d+)", alice.post(trac.url + "/newticket", data=fields).url)[1]
    output = """[ticket:%(n)s a] #%(n)s [wiki:%('Numbers')s b] [wiki:%('Release Plan')s c] wiki:%('Numbers')s
[%(_url)s d] %(link('e', _url))s [wiki:%('x] [[Image(y)]]')s f]
{{{#!json
{"ran": %(n)d}
}}}"""
    trac.write({"Numbers": f"ran {ticket}", "Release Plan": "x", "Linking": block("!Numbers", output)})
    page = LexborHTMLParser(trac.view("Linking")).css_first("#wikipage")
    found = {link.text().strip("\u200b"): link.attributes["href"] for link in page.css("a:not(.missing)")}
    to_page = dict.fromkeys(["b", "d", "e", "wiki:Numbers"], "/wiki/Numbers")
    to_ticket = dict.fromkeys(["a", f"#{ticket}"], f"/ticket/{ticket}")
    assert found == to_page | to_ticket | {"c": "/wiki/Release%20Plan"}
    assert (page.css_first("pre").text().strip(), page.css("img, .err")) == (f'{{"ran": {ticket}}}', [])


def test_settings_that_cannot_be_read_show_no_path(tmp_path):
    env = EnvironmentStub(enable=["trac.*", WebSedMacro])
    env.config.set("websed", "config", str(tmp_path / "missing.toml"))
    html = format_to_html(env, web_context(MockRequest(env)), block("Page"))
    assert ("settings cannot be read" in html, str(tmp_path) in html) == (True, False)


def test_the_documented_ini_names_no_file_that_is_not_there():
    manual = (PROJECT / "docs/hosts/trac.md").read_text()
    assert not re.search(r"(?m)^config\b", manual)


def test_a_presets_headings_are_tracs(trac):
    log = "TAP version 13\n1..1\nnot ok 1 - boots\n"
    report = "{{{#!WebSed\n!Tap\n@use report:failures\n}}}\n" + block("!Tap", "{{{\n## code\n}}}").replace(
        "ran ", "ok "
    )
    trac.write({"Tap": log, "Status": report})
    page = LexborHTMLParser(trac.view("Status")).css_first("#wikipage")
    assert (page.css_first("h2").text(), len(page.css("h3"))) == ("Failures", 1)
    assert page.css_first("td a").attributes["href"] == "/wiki/Tap"
    assert page.css("pre")[-1].text().strip() == "## code"
