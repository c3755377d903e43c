"""A long table that is made from one rendered row is what the host would have made."""

import markdown
import pytest

from tests.conftest import block
from websed.output.escaping.hosts import expanded, shortened
from websed.output.escaping.marks import numbered_tokens
from websed.sources.markdown import markdown_as_html

TOKENS = numbered_tokens(120)
ROWS = "".join(f"| {one} | {other} |\n" for one, other in zip(TOKENS[::2], TOKENS[1::2]))
HEAD = "| a | b |\n|---|--:|\n"


@pytest.mark.parametrize(
    ("text", "is_quick"),
    [
        (HEAD + ROWS, True),
        (f"100% of\n\n{HEAD}| x | y |\n{ROWS}| x | y |\n\nand\n\n{HEAD}{ROWS}\nend", True),
        ("| a | b | c |\n|---|---|---|\n" + ROWS, True),
        ("| a |\n|---|\n" + ROWS, True),
        (HEAD + ROWS + f"| {TOKENS[0]} |\n", False),
        (ROWS, True),
        (ROWS + "|---|---|\n", True),
        (f"```\n{HEAD}{ROWS}```\n", False),
        (f"````\n```\n{ROWS}````\n", False),
        (f"~~~\n```\n~~~\n\n```\n{ROWS}```\n", False),
        (f"{{{{{{#!text lineno\n{ROWS}}}}}}}\n", False),
        (f"{HEAD}{ROWS}\n" * 3, True),
        (f"<table><tr><td>\n{ROWS}</td></tr></table>\n", True),
        (f"```\n{{x}}\n```\n\n{HEAD}{ROWS}---\n", True),
        (f"<!--\n{ROWS}-->\n* a\n{ROWS}", True),
    ],
    ids=range(15),
)
def test_it_equals_the_hosts_own(text, is_quick):
    short, tables = shortened(text)
    assert expanded(markdown_as_html(short, ()), tables) == markdown_as_html(text, ())
    assert bool(tables) == is_quick


@pytest.mark.parametrize("others", [[], ["tables"], ["extra", "codehilite", "toc", "nl2br", "smarty"]])
@pytest.mark.parametrize("around", ["{}", "```python\n{}```", "<div markdown>\n{}</div>"])
def test_the_extension_writes_the_same_with_and_without_it(wiki, monkeypatch, others, around):
    wiki.write({"log": "".join(f"t<{number % 40}> {number % 3}\n" for number in range(70))})
    page = around.format(block("log", r"record_line=(?P<a>\S+) (?P<b>\d)", output="@table"))
    quick = markdown.markdown(page, extensions=["websed", *others])
    monkeypatch.setattr("websed.output.escaping.hosts._LEAST_ROWS", 1000)
    assert quick == markdown.markdown(page, extensions=["websed", *others])
