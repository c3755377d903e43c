"""Documents that are easy to misread."""

import pytest

import websed
from tests.support.views import records, rows


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("test,message\na,x, y\nb,p, q\nc,ok\n", [["a", "x", "y"], ["b", "p", "q"], ["c", "ok", None]]),
        ("test,status\na,ok,x\nb,ok,y\n", [["a", "ok", "x"], ["b", "ok", "y"]]),
        ("name,\nalpha,failed\nbeta,passed\n", [["alpha", "failed"], ["beta", "passed"]]),
        ("name,\n\nalpha,failed\n\nbeta,passed\n", [["alpha", "failed"], ["beta", "passed"]]),
        ("Nightly run\ntest,status\na,ok\n", [["a", "ok"]]),
        ("<id>,<p>\n1,<b>x</b>\n", [["1", "<b>x</b>"]]),
        ("<5 ms;slow\n1;2\n", [["1", "2"]]),
        ('t\tnote\na\t"open\nb\tx\nc\tsize 5"\n', [["a", '"open'], ["b", "x"], ["c", 'size 5"']]),
        ('t\tnote\na\t"foo" is not defined\nb\t"\n', [["a", '"foo" is not defined'], ["b", '"']]),
        ('t\tu\tv\n"a\tb"\tc\n', [['"a', 'b"', "c"]]),
        ('"t"\t"note"\n"a"\t"said ""no"""\nb\t"x\ty"\n', [["a", 'said "no"'], ["b", "x\ty"]]),
        ('t\tnote\na\t"one\n\tat two\nthree"\nb\tx\n', [["a", "one\n\tat two\nthree"], ["b", "x"]]),
        ('t\tnote\n"a\nb"\t"c\nd"\ne\tf\n', [["a\nb", "c\nd"], ["e", "f"]]),
    ],
)
def test_csv_loses_no_row(document, expected):
    assert rows("@view csv", document) == expected


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("test,message\na,x, y\nb,p, q\n", "line 1 may be a title.*@from"),
        ("\nname\nalpha,failed\nbeta,passed\n", "line 2 may be a title"),
        ('t\ts\tnote\na\tok\t"open\nb\tFAIL\nc\tok\t5"\n', "quote at its line 2.*@sub"),
        ('t\tnote\na\t"cut\nshort\n', "quote at its line 2"),
        ("<p>one, two\nthree, four</p>\n", "looks like an HTML page"),
    ],
)
def test_csv_in_doubt_is_a_miss(document, message):
    with pytest.raises(websed.Miss, match=message):
        records("@view csv", document)


@pytest.mark.parametrize(
    ("view", "page", "expected"),
    [
        ("json", '<script class=d>{"a": "<b>&amp;"}</script>', ["<b>&amp;"]),
        ("json", '<script class=d>{\n"a": 1\n}</script><pre class=d>{&quot;a&quot;:\n<b>2</b>}</pre>', [1, 2]),
        ("csv", "<pre class=d>\na,b\nx &amp; y,2\n</pre><div class=d>a,b<br>z,3</div>", ["x & y", "z"]),
    ],
)
def test_data_in_selected_elements(view, page, expected):
    assert [record["a"] for record in records(f"@select .d\n@view {view}", page)] == expected


def feed(item):
    return f'<rss version="2.0"><channel><item>{item}</item></channel></rss>'


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Tue, 07 Jul 2026 09:39:21 CEST", "2026-07-07T07:39:21Z"),
        ("Tues, 7 Jul 26 09:39 est", "2026-07-07T14:39:00Z"),
        ("Tue, 07 Jul 2026 09:39:21 UTC+02:00", "2026-07-07T07:39:21Z"),
        ("Tue, 07 Jul 2026 09:39:21 -0330", "2026-07-07T13:09:21Z"),
        ("Tue, 07 Jul 2026 09:39:21 PM GMT", "2026-07-07T21:39:21Z"),
        ("Tue, 07 Jul 2026 09:39:21 CST", "2026-07-07T09:39:21 CST"),
        ("Tue, 07 Jul 2026 09:39:21 XYZT", "2026-07-07T09:39:21 XYZT"),
        ("Tue, 07 Jul 2026 09:39:21", "2026-07-07T09:39:21"),
    ],
)
def test_a_feeds_date_is_utc_only_if_its_zone_is_certain(written, expected):
    assert records("@view feed", feed(f"<pubDate>{written}</pubDate>"))[0]["published"] == expected


def test_a_feed_may_quote_an_entity_but_not_declare_one():
    quoting = feed('<description><![CDATA[\n<!ENTITY x "y">]]></description>')
    [record] = records("@view feed\nsummary.as=source", '<?xml version="1.0"?>\n' + quoting)
    assert record["summary"] == '<!ENTITY x "y">'
    with pytest.raises(websed.Miss, match="declares XML entities"):
        records("@view feed", '<!-- <a> --><!DOCTYPE rss [<!ENTITY x "y">]>' + quoting)


@pytest.mark.parametrize("attribute", ["hidden", 'style="display:none"'])
def test_a_page_that_is_hidden_until_it_loads_is_read(attribute):
    assert rows("@view text\nrecord_line=(.+)", f"<html {attribute}><p>FAILED<p hidden>no") == [["FAILED"]]


@pytest.mark.parametrize("space", [" ", "\n"])
def test_very_long_tokens_of_junit(space):
    long = f"é&amp;'>{space}" * 200_000
    cases = f'<testcase name="{long}a" classname="{long}b"/><!--{long}--><?x {long}?>\n<testcase name="c"/>'
    document = f"<testsuite>{cases}</testsuite>"
    first, second = records("@view junit\n@let at = _line", document)
    shown = "é&'> " * 200_000
    assert (first["name"] == shown + "a", first["classname"] == shown + "b") == (True, True)
    assert (first["at"], second["name"], second["at"]) == (1, "c", document.count("\n") + 1)
    with pytest.raises(websed.Miss, match="undefined entity"):
        records("@view junit", f'<testsuite><testcase name="{long}&bad;"/></testsuite>')
