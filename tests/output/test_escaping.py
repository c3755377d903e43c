"""What marked text promises. How a value reads in each place is in test_hosts.py."""

import markdown
import pytest

import websed
from websed.output.escaping import ESCAPERS, escaper_for
from websed.output.escaping.hosts import HostEscaper
from websed.output.escaping.marks import BREAK, MARK, NEXT, RICH
from websed.records.batch import MEMORY_BYTES, Spool
from websed.records.charts import bar
from websed.records.values import Html

MARKING = [name for name in ESCAPERS if name not in ("none", "json")]


def finished(escaper, text):
    return "".join(escaper.finished([text]))


@pytest.mark.parametrize("name", MARKING)
@pytest.mark.parametrize("mark", [MARK, BREAK, NEXT, RICH], ids=ascii)
def test_a_value_cannot_hold_a_mark(name, mark):
    escaper = escaper_for(name)
    marked = escaper.values([f"a{mark}<b>", "c"])
    assert finished(escaper, " ".join(marked)) == "a\ufffd&lt;b&gt; c"


@pytest.mark.parametrize("mark", [MARK, BREAK, NEXT, RICH], ids=ascii)
def test_a_value_in_json_cannot_hold_a_mark(mark):
    escaper = escaper_for("json")
    assert finished(escaper, " ".join(escaper.values([f"a{mark}<b>", "c"]))) == '"a\ufffd<b>" "c"'


def test_a_page_cannot_forge_a_rich_value():
    # The best forgery is a real one, made by another escaper.
    [forged] = HostEscaper().values([Html("<em>x</em>")])
    assert "<em>" not in HostEscaper().rendered(forged, str)


def test_a_value_cannot_forge_a_rich_value():
    escaper = HostEscaper()
    [rich] = escaper.values([Html("<em>x</em>")])
    [forged] = escaper.values([rich.strip(MARK)])
    assert escaper.rendered(rich, str) == "<em>x</em>"
    assert "<em>" not in escaper.rendered(forged, str)


def test_a_pages_noncharacters_do_not_stop_the_escaping(wiki):
    wiki.write({"log": "<b>"})
    page = "\ufdd0 {{{#!WebSed log (.+) }}}"
    assert websed.process_page(page, escape="html").text == "\ufdd0 &lt;b&gt;"
    assert markdown.markdown(page, extensions=["websed"]) == "<p>\ufdd0 &lt;b&gt;</p>"


def test_a_rich_value_is_its_text_in_an_attribute():
    escaper = escaper_for("html")
    drawing = bar(1, 1)
    [marked] = escaper.values([drawing])
    assert finished(escaper, f'<p title="{marked}">{marked}</p>') == f'<p title="{drawing}">{drawing.html}</p>'


def test_unshared_tokens_give_the_same_text_whatever_the_values():
    def hidden(*values):
        escaper = HostEscaper()
        marked = " ".join(escaper.values(list(values)))
        return escaper.hide(marked, share_tokens=False).text

    assert hidden("a", "a") == hidden("b\nc", bar(1, 2))


def test_shared_tokens_pair_equal_values_but_not_different_drawings():
    escaper = HostEscaper()
    marked = " ".join(escaper.values(["a", "a", bar(50, 100), bar(51, 100)]))
    first, second, half, more = escaper.hide(marked).text.split()
    assert first == second
    assert half != more


def test_marked_text_comes_back_from_a_spool_on_disk():
    texts = [*escaper_for("html").values(["\\u0041 \\", "é\n😀\udce9"]), "é"]
    spool = Spool()
    for text in texts:
        spool.append(text, MEMORY_BYTES + 1)
    assert list(spool) == texts
