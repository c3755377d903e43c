"""A long table that is made from one rendered row is what the host would have made."""

import pytest

from websed.escaping.long_tables import rendered_quickly
from websed.escaping.tokens import numbered_tokens
from websed.sources.markdown_html import markdown_as_html

TOKENS = numbered_tokens(120)
ROWS = "".join(f"| {one} | {other} |\n" for one, other in zip(TOKENS[::2], TOKENS[1::2]))
HEAD = "| a | b |\n|---|--:|\n"


@pytest.mark.parametrize(
    ("text", "is_quick"),
    [
        (HEAD + ROWS, True),
        (f"100% of\n\n{HEAD}| x | y |\n{ROWS}| x | y |\n\nand\n\n{HEAD}{ROWS}\nend", True),
        ("| a | b | c |\n|---|---|---|\n" + ROWS, True),
        ("| a |\n|---|\n" + ROWS, False),
        (HEAD + ROWS + f"| {TOKENS[0]} |\n", False),
        (ROWS, False),
        (ROWS + "|---|---|\n", False),
        (f"```\n{HEAD}{ROWS}```\n", False),
        (f"<table><tr><td>\n{ROWS}</td></tr></table>\n", False),
    ],
    ids=range(9),
)
def test_it_equals_the_hosts_own(text, is_quick):
    given = []

    def to_html(text):
        given.append(text)
        return markdown_as_html(text, ())

    assert rendered_quickly(text, to_html) == markdown_as_html(text, ())
    assert (text not in given) == is_quick
