import json
import re
from html import unescape
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

import websed
from websed.report import columns

NO_PACKAGE = "ERROR: No matching distribution found for till==9.9"
NO_INSTALL = f"Collecting shop\n{NO_PACKAGE}\n##[error]Process completed with exit code 1.\n"
NO_BUILD = "cc -c net.c\nnet.c:41:9: error: 'mtu' undeclared\nmake: *** [net.o] Error 1\nFinished: FAILURE\n"


def tap(**messages):
    """A test passes if its message is None."""
    lines = [
        f"ok {number} {name}\n" if message is None else f"not ok {number} {name}\n# {message}\n"
        for number, (name, message) in enumerate(messages.items(), 1)
    ]
    return f"1..{len(lines)}\n{''.join(lines)}"


def as_json(wiki, *arguments):
    return json.loads(wiki.run("report", *arguments, "--format", "json", status=4).out)


def history(source, template, *lines):
    block = "\n".join([source, "@view tests", *lines, "@history", "@where cause", "@sort cause", "---", template])
    return websed.compile(block).run().output.splitlines()


def test_causes_are_in_the_order_in_which_to_look(wiki):
    down, old = "ConnectionError: the ledger is down", "KeyError: 'tenant'"
    steady = dict.fromkeys(["old1", "old2", "old3"], old)
    for run in range(1, 7):
        new = dict.fromkeys(["pays", "ships"], down if run == 6 else None)
        last = {"alone": "ValueError: no such coupon" if run == 6 else None}
        flake = {"wobbles": None if run % 2 else "OSError: the relay stuck"}
        known = {"listed": "TypeError: the till is odd" if run == 6 else None}
        wiki.write({f"{run}/arm.log": tap(**flake, **known, **steady, **last, **new), f"{run}/x86.log": tap(a=None)})
    wiki.write({"6/x86.log": NO_INSTALL, "Known.csv": "test,issue\nlisted,B-7\n"})
    causes = as_json(wiki, "{run}/{board}.log", "--known", "Known.csv")["causes"]
    assert [(each["cause"], each["state"], each["tests"], each["since"], each["last_good"]) for each in causes] == [
        (1, "broken", ["(run)"], "6", "5"),
        (2, "new", ["pays", "ships"], "6", "5"),
        (3, "new", ["alone"], "6", "5"),
        (4, "older", ["old1", "old2", "old3"], "1", None),
        (5, "known", ["listed"], "6", "5"),
        (6, "flaky", ["wobbles"], "6", "5"),
    ]


def test_a_cause_spans_platforms_and_shows_each_distinct_message(wiki):
    refused = "ConnectionRefusedError: cannot reach the ledger at 127.0.0.1:{} after {} tries"
    wiki.write({"arm.log": tap(a=refused.format(40001, 3), b=refused.format(40002, 5))})
    wiki.write({"x86.log": tap(a=refused.format(40003, 5), b=refused.format(40004, 5))})
    [cause] = as_json(wiki, "{board}.log")["causes"]
    assert (cause["platforms"], [message[-7:] for message in cause["messages"]]) == (
        ["arm", "x86"],
        ["5 tries", "3 tries"],
    )


def test_a_failure_differs_from_the_last_time_that_it_failed(wiki):
    wiki.write({"1.log": tap(a="HTTP 500", b="no reply on port 40112", c=None)})
    wiki.write({"2.log": tap(a="HTTP 404", b="no reply on port 40113", c=None)})
    wiki.write({"3.log": "1..3\nok 1 a # SKIP\nok 2 b # SKIP\nok 3 c\n"})
    wiki.write({"4.log": tap(a="HTTP 500", b="no reply on port 51877", c="gone")})
    rows = history("{run}.log", '%(test)s %(differs)s %(last_good or "never")s')
    assert sorted(rows) == ["a true never", "b false never", "c false 3"]
    assert "✗ failing a, with a new message, since 1" in wiki.run("report", "{run}.log", status=4).out


def test_a_failed_test_has_the_place_of_its_own_code(wiki):
    trace = "AssertionError\n\tat org.junit.Assert.fail(Assert.java:87)\n\tat shop.CartTest.adds(CartTest.java:12)"
    case = f'<testcase classname="shop.CartTest" name="adds"><failure>{trace}</failure></testcase>'
    wiki.write({"a.xml": f'<testsuite name="s">{case}</testsuite>'})
    assert history("a.xml", "%(file)s:%(line)d") == ["shop/CartTest.java:12"]


def test_an_authors_own_field_wins(wiki):
    wiki.write({"a.log": tap(a="broke"), "Known.csv": "test,cause\na,power\n"})
    assert history("a.log", "%(cause)s", "@lookup test, Known.csv") == ["power"]


def test_a_block_that_prints_one_field_still_gives_its_caller_all(wiki):
    wiki.write({"a.log": tap(a="broke")})
    [record] = websed.compile("a.log\n@view tests\n@history\n---\n%(test)s").run().records
    assert (record["cause"], record["change"]) == (1, "regressed")


def test_two_broken_jobs_of_one_platform_are_two_causes(wiki):
    wiki.write({"a.log": NO_INSTALL, "b.log": NO_BUILD, "c.log": NO_BUILD})
    messages = [message for cause in as_json(wiki, "*.log")["causes"] for message in cause["messages"]]
    assert sorted(messages) == [NO_PACKAGE, "net.c:41:9: error: 'mtu' undeclared"]


def test_a_broken_job_began_when_its_platform_first_broke(wiki):
    wiki.write({"1.log": tap(a=None), "2.log": NO_BUILD, "3.log": NO_BUILD})
    assert "⚠ broken the job, since 2\n" in wiki.run("report", "{run}.log", status=4).out


@pytest.mark.parametrize("format", ["text", "md", "html", "json", "xml"])
@pytest.mark.parametrize("keep", [(), ("--keep", "h.db")])
def test_every_format_says_why_a_job_failed(wiki, format, keep):
    wiki.write({"1.log": tap(a=None), "2.log": NO_INSTALL})
    out = wiki.run("report", "{run}.log", "--format", format, *keep, status=4).out
    assert f"2  {NO_PACKAGE}" in out
    if format == "json":
        assert json.loads(out)["causes"][0]["messages"] == [NO_PACKAGE]
    if format == "xml":
        assert ElementTree.fromstring(out).find(".//error").get("message").endswith(NO_PACKAGE)


def test_a_large_cause_does_not_crowd_out_a_small_one(wiki):
    many = {f"t{number}": f"ConnectionError: cannot reach the ledger on port {40000 + number}" for number in range(600)}
    wiki.write({"a.log": tap(**many, last="KeyError: 'tenant'")})
    for format in ("text", "md"):
        out = wiki.run("report", "a.log", "--format", format, status=4).out
        assert ("601 failures from 2 causes" in out, "KeyError: 'tenant'" in out) == (True, True)


def test_github_shows_a_message_as_it_was_typed(wiki):
    message = "see https://x.invalid/a_b_?q=[1] or www.x.invalid/_a_, ask @name about #1, GH-2 and $x$"
    wiki.write({"a.log": f"1..1\nnot ok 1 mail @name\n# {message}\n# {message}\n"})
    summary = wiki.run("report", "a.log", "--format", "md", status=4).out
    html = cmarkgfm.github_flavored_markdown_to_html(summary, options=Options.CMARK_OPT_UNSAFE)
    texts = [unescape(text) for text in re.split("<[^>]*>", html)]
    assert ("<a " in html, "".join(texts).count(message)) == (False, 3)
    # GitHub looks for mentions, issues and formulas in each piece of text by itself.
    assert not [text for text in texts if re.search(r"@\w|#\d|GH-\d|\$.*\$", text)]


@pytest.mark.parametrize("is_cached", [False, True])
def test_what_the_last_good_log_says_too_is_no_evidence(wiki, is_cached):
    noise = "error: could not reach the cache at mirror 7, going on\n"
    start = "".join(f"step {number} is done\n" for number in range(4000 if is_cached else 5))
    bad = f"{start}the till has no schema called orders\n{noise}Finished: FAILURE\n"
    wiki.write({"1/arm.log": start + noise + tap(a=None), "2/arm.log": bad})
    for _ in range(2):
        [cause] = as_json(wiki, "{run}/{board}.log")["causes"]
        assert cause["messages"] == ["the till has no schema called orders"]
    assert as_json(wiki, "2/{board}.log")["causes"][0]["messages"] == [noise.strip()]


def test_an_outage_on_many_platforms_unpacks_each_list_of_details_at_most_twice(wiki, monkeypatch):
    cases = "".join(f'<testcase name="t{n}"><failure>{"at db.connect " * 80}</failure></testcase>' for n in range(100))
    wiki.write({f"board{number}.xml": f"<testsuite>{cases}</testsuite>" for number in range(8)})
    blocks = []
    unpack = columns.unpack
    monkeypatch.setattr(columns, "unpack", lambda block, most: blocks.append(block) or unpack(block, most))
    assert len(websed.read_report("{board}.xml").failures) == 800
    assert 8 <= len(blocks) <= 16
