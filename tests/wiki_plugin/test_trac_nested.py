"""A Trac page that a block reads."""

import re
from textwrap import indent

from tests.support.trac_pages import block, shown

WRONG = r"#!WebSed Nowhere n=(\d+) --- %(n)s "


def test_it_runs_the_blocks_that_a_view_of_it_does(trac):
    def named(place):
        return block("!Five", f"{place}=%(n)s")

    page = [
        "<!--#!WebSed\n!Five\nn=(\\d)\n---\ncomment=%(n)s\n-->\nold=5\n<!--/WebSed-->\ntext=5\n",
        "!{{{" + WRONG + "}}} and `{{{" + WRONG + "}}}` and <<<" + WRONG + ">>>\n",
        "~~~~\n" + named("tildes"),
        named("two").replace("{{{#!", "{{{\n#!"),
        "{{{#!div\n" + named("div") + "}}}\n",
        indent(named("quote"), "> "),
        r"|| {{{#!WebSed !Five n=(\d) --- cell=%(n)s }}} || next=5 ||" + "\n",
    ]
    reader = "{{{#!WebSed\nExamples\nfound=(\\w+=5)\nfound.pick=all\n---\n%(found)s\n}}}\n"
    trac.write({"Five": "ran 5", "Examples": "\n".join(page), "ReadsExamples": reader})
    places = ["comment", "text", "tildes", "two", "div", "quote", "cell", "next"]
    for name in ("Examples", "ReadsExamples"):
        assert re.findall(r"(\w+)=5", shown(trac.view(name))) == places, name


def test_a_table_that_its_block_writes_is_a_table(trac):
    writer = "{{{#!WebSed\n!red.tap\n@view tests\n---\n@table test, status\n}}}\n"
    reader = "{{{#!WebSed\nWritesTable\n@view table\n---\n%(test)s=%(status)s\n}}}\n"
    trac.write({"red.tap": "1..2\nok 1 a\nnot ok 2 b\n", "WritesTable": writer, "ReadsTable": reader})
    assert re.findall(r"\w+=\w+", shown(trac.view("ReadsTable"))) == ["a=passed", "b=failed"]
