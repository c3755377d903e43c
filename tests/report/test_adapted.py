"""A wiki's own page named `report`."""

import re

import pytest
from selectolax.lexbor import LexborHTMLParser

import websed
from tests.conftest import block
from tests.support.hosts import in_markdown
from websed.language.presets import preset_text

SHIPPED = preset_text("report")
USE = block("{run}.log", "@use report")


def named(name, *lines, output):
    return "\n".join([f"<<<#!WebSed:{name}", *lines, "---", output, ">>>\n"])


def of_tests(*lines, output):
    return named("ours", "@use report:results", "@history", *lines, output=output)


def above(name, text, page=SHIPPED):
    return page.replace(f"<<<#!WebSed:{name}\n", f"{text}\n\n<<<#!WebSed:{name}\n")


def without(name, page):
    return re.sub(rf"(?s)<<<#!WebSed:{name}\n.*?>>>\n", "", page)


@pytest.fixture
def shown(wiki):
    """Gives the output of a preset, in a wiki with that page as its report."""
    wiki.write({"1.log": "1..2\nok 1 login\nok 2 b\n", "2.log": "1..2\nnot ok 1 login\nok 2 b\n"})

    def output(page, use="report"):
        wiki.write({"report.md": page})
        return websed.compile(f"{{run}}.log\n@use {use}").run().output

    return output


def test_its_text_and_its_blocks_stand_in_order_in_every_form(wiki, shown):
    page = "---\ntitle: Ours\n---\n# Our lab\n\nAsk **us** first.\n\n" + above("trend", "## History")
    page += "\n## Logins\n\n" + of_tests('@where test == "login"', output="Login has %(status)s.") + "\nGoodbye.\n"
    wiki.write({"Home.md": USE})
    command = ["report", "{run}.log", "-o", "s.md", "-o", "s.html"]
    forms = [shown(page), wiki.run(*command, status=4) and (wiki / "s.md").read_text()]
    forms += [LexborHTMLParser(html).body.text() for html in ((wiki / "s.html").read_text(), in_markdown(wiki, "Home"))]
    words = ["Our lab", "Ask", "1 of 2 tests failed", "History", "Trend", "Logins", "Login has failed.", "Goodbye."]
    for text in forms:
        assert re.findall("|".join([*words, "title: Ours"]), text) == words


def test_the_summary_lacks_the_grid_with_its_heading_and_what_was_deleted(shown):
    summary = shown(without("trend", above("grid", "Ask us.\n\n## Everything")), "report-summary")
    assert (re.findall("(?m)^## (.*)", summary), summary.endswith("\nAsk us.\n")) == (["Changes", "Failures"], True)


def test_text_above_the_first_part_and_comments_leave_it_one_page(wiki, shown):
    shown("# Ours\n\n" + above("verdict", "Hello.", above("failures", "<!-- keep this -->")))
    wiki.write({"Home.md": USE})
    page = LexborHTMLParser(in_markdown(wiki, "Home"))
    assert (len(page.css(".websed-part")), len(page.css(".websed-report .websed-cause"))) == (1, 1)


def test_a_page_of_one_block_keeps_its_text(shown):
    page = "Before.\n\n" + named("verdict", "@use report:results", "@runs", output="%(last(verdict))s") + "\nAfter.\n"
    assert shown(page) == shown(page, "report-summary") == "Before.\n\nfailed\n\nAfter.\n"


def test_the_text_of_any_other_page_is_only_for_its_own_readers(wiki):
    blocks = named("a", r"a=(\d)", output="A %(a)s") + named("b", r"b=(\d)", output="B %(b)s")
    wiki.write({"Parts.md": "Our blocks.\n\n" + blocks, "a.log": "1\n"})
    assert websed.compile("a.log\n@use Parts").run().output == "A 1\n\nB 1\n"


def test_a_secret_in_its_text_is_masked(shown):
    assert "hush" not in shown(SHIPPED + "\n```\n<<<#!WebSed\nhttp://me:hush@example.org/\n>>>\n```\n")


@pytest.mark.parametrize(
    ("added", "ending"),
    [
        (of_tests('@where test == "c"', output="- %(test)s"), "Nothing was found."),
        (of_tests('@where test == "c"', output="## Ours\n@each\n- %(test)s\n@end"), "## Ours\nNothing was found."),
        (of_tests(output='@each by status where test == "c"\n%(status)s\n@end'), "Nothing was found."),
        (of_tests('@where test == "c"', output="@table test"), "Nothing was found."),
        (of_tests(output='@table test where test == "c"'), "Nothing was found."),
        (of_tests(output='@table test where test == "b"'), "| b |"),
        (named("ours", "@use report:results", "@part flaky", output="@draw"), "Nothing was found."),
        ("## Ours\n\n" + of_tests("@where flaky", output="@if count()\nSome.\n@end"), "## Ours\n\nNothing was found."),
        ("End.\n\n" + of_tests("@where flaky", output="@if count()\nSome.\n@end"), "End."),
        (of_tests("@where flaky", output="@each\n%(test)s\n@else\nNo flakes.\n@end"), "No flakes."),
    ],
    ids=range(10),
)
def test_a_block_that_finds_nothing_says_so_unless_its_author_has_decided(shown, added, ending):
    output = shown(f"{SHIPPED}\n{added}")
    assert (output.endswith(f"\n{ending}\n"), output.count("Nothing")) == (True, ending.count("Nothing")), output


@pytest.mark.parametrize(
    ("added", "at_fault", "cause"),
    [
        (of_tests("@wher flaky", output="%(test)s"), "@wher", "no directive"),
        (of_tests(output="@table tst"), "@table tst", "no field 'tst'"),
        (of_tests("@where test > 3", output="%(test)s"), "@where test >", "test is '.*', which is not a number"),
        (of_tests(output="@if flaky"), "@if flaky", ".*@end"),
        (named("ours", r"record_line=temp=(?P<t>\d+)", output="%(t)s"), "record_line", ".*matched nothing"),
        (named("ours", "@use reprt", output="x"), "@use reprt", "in @use 'reprt': there is no such"),
        (named("ours", "other.log", "a=(.)", output="%(a)s"), "other.log", "this is a source"),
        ("<<<#!WebSed \na=(.)\n>>>\n", "<<<#!WebSed ", "this block has no name"),
        ("<<<#!WebSed:ours\na=(.)\n", "<<<#!WebSed:ours", "this block is never closed"),
    ],
    ids=range(9),
)
def test_a_mistake_names_its_file_and_line(shown, added, at_fault, cause):
    page = f"{SHIPPED}\n{added}"
    [number] = [number for number, line in enumerate(page.splitlines(), 1) if line.startswith(at_fault)]
    with pytest.raises(websed.WebSedError, match=rf"^line 2: report\.md, line {number}: {cause}"):
        shown(page)


def test_the_command_and_a_wiki_name_it_too(wiki, shown):
    wiki.write({"report.md": SHIPPED.replace("@newest 30 runs", "@newest many"), "Home.md": USE})
    assert wiki.run("report", "{run}.log", status=2).err.startswith("websed: report.md, line 3: @newest needs")
    assert "On line 3: report.md, line 3: @newest needs" in in_markdown(wiki, "Home")
