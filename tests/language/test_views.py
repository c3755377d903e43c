"""Each view, and @select."""

import json

import pytest

import websed
from tests.conftest import FIXTURES
from tests.support.views import FEEDS, KINDS, records, rows


def test_text_is_what_a_browser_shows():
    page = """<title>no</title><h1>A  <i>b</i>\n c</h1><p hidden>no</p>x<br>y&nbsp;z<ul><li>1<li>2</ul>
    <pre>a\n  b</pre><table><tr><td><div>k</div></td><td></td><td> v </td></tr></table><!-- no -->"""
    assert rows("@view text\nrecord_line=(.*)", page) == [
        [line] for line in ["A b c", "x", "y z", "1", "2", "a", "  b", "k\t\tv"]
    ]


def test_select_starts_a_line_for_each_element_and_keeps_html():
    page = "<table><tr><td class=a>1 &amp; <b class=a>2</b><td class=a>3</table>"
    assert rows("@select .a\nrecord_line=^(<td.*)", page) == [["1 & 2"], ["3"]]
    with pytest.raises(websed.Miss, match="@select"):
        records("@select .b\n@require ^", page)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "<tr><th>Test Name<th>%<th>x<th>x<tr><td>a<td>1<td>2<td>3",
            [{"test_name": "a", "_2": "1", "x": "2", "x_2": "3"}],
        ),
        (
            "<tr><td>A<td>B<tr><td rowspan=2>1<td>2<tr><td>3<tr><td colspan=2>4",
            [{"a": "1", "b": "2"}, {"a": "1", "b": "3"}, {"a": "4", "b": "4"}],
        ),
        (
            "<tr><th rowspan=2>T<th colspan=2>Lines<tr><th>Hit<th>All<tr><th>a<td>1<td>2",
            [{"t": "a", "lines_hit": "1", "lines_all": "2"}],
        ),
        ("<tr><th>A<th>B<tr><td><table><tr><th>x<tr><td>y</table><td>2", [{"a": "x\ny", "b": "2"}]),
        (
            "<tr><th colspan=2>Title<tr><th>A<th>B<tr><td>1<tr><td> <td><tr><th>A<th>B<tfoot><tr><td>sum<td>1",
            [{"a": "1", "b": None}],
        ),
        ("<tr><th>Passed<td>4<tr><th>Failed<td>2", [{"_1": "Passed", "_2": "4"}, {"_1": "Failed", "_2": "2"}]),
        (
            "<thead><tr><th>A<th>B</thead><tr hidden><td>1<i hidden>no</i><td><script>no</script>2",
            [{"a": "1", "b": "2"}],
        ),
    ],
)
def test_tables(table, expected):
    assert records("@view table", f"<p>x</p><table>{table}</table><table><tr><td>other</table>") == expected


@pytest.mark.parametrize("rows_above", [0, 20], ids=["at the top", "far down"])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (" a \n <b>b</b>c ", "a bc"),
        ("&nbsp;a&nbsp;&nbsp;b", "a b"),
        ("&amp;nbsp; &lt;td&gt;", "&nbsp; <td>"),
        ("<div>a</div> <p>b<br><br>c</p>d", "a\nb\nc\nd"),
        ("a<pre> b\n\n\tc</pre>", "a\n b\n\n\tc"),
        ("a<!-- no --><style>no</style><noscript><p>no</p></noscript>b", "ab"),
        ("<table><tr><td>a</td><!-- c --><script>no</script> <td><p>b<tr><td>c</table>d", "a\tb\nc\nd"),
        ("a\x01b&#2;c&#7;d", "abcd"),
    ],
)
def test_a_cell_is_what_a_browser_shows(cell, expected, rows_above):
    above = "<tr><td>x<td>y" * rows_above
    page = f"<table><tr><th>A<th>B{above}<tr><!-- no --><input type=hidden><td>{cell}<td>next</table>"
    assert rows("@view table", page)[-1] == [expected, "next"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<p>a &amp;<br>b</p><pre> c</pre>", "<p>a &amp;<br>b</p><pre> c</pre>"),
        ("a<!-- no --><script>no</script><i hidden>no</i>b", "ab"),
        ("<table><tr><td>a<td>b</table>", "<table><tbody><tr><td>a</td><td>b</td></tr></tbody></table>"),
    ],
)
def test_the_source_of_a_cell(cell, expected):
    assert rows("@view table\na.as=source", f"<table><tr><th>A<tr><td>{cell}</table>") == [[expected]]


def test_a_long_table_keeps_its_order_and_drops_repeated_headings():
    headings = "<tr><th>N"
    first = "".join(f"<tr><td>{n}" for n in range(20))
    page = f"<table>{headings}{first}{headings}<tbody><tr><td rowspan=0>20<tr></table>"
    assert rows("@view table", page) == [[str(n)] for n in [*range(21), 20]]


def test_a_cell_keeps_its_link_and_tables_are_selected():
    page = (
        "<table><tr><td>no</table>" + '<div class=r><table><tr><th>Log<tr><td><a href="1.log">one</a></table></div>' * 2
    )
    text = '@select .r\n@view table\nlog.as=source\nlink=href="(.*?)"\nlink.in=log\n@hide log'
    assert records(text, page) == [{"link": "1.log"}] * 2


@pytest.mark.parametrize(
    "document",
    [
        'Test,Time\n"a, b","0,5"\nc,2\n',
        "\ufeffTest;Time\r\na, b;0,5\r\n\r\n;\r\nc;2\r\n",
        "```csv\nTest;Time\na, b;0,5\nc;2\n```\n",
        "Test\tTime\na, b\t0,5\nc\t2",
        "Nightly run, 2 tests\n\nTest;Time\na, b;0,5\nc;2\n",
        'Nightly run,,\n,,\nTest,Time,\n"a, b","0,5",\nc,2,\n',
        'sep=,\nTest , Time\n"a, b", "0,5"\nc , 2 \n',
    ],
)
def test_csv_as_people_save_it(document):
    assert records("@view csv", document) == [{"test": "a, b", "time": "0,5"}, {"test": "c", "time": "2"}]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("name,,,status\nx,1,2,ok\n", {"name": "x", "_2": "1", "_3": "2", "status": "ok"}),
        ("What,,Values,\na,b,c,d\n1,2,3,4\n", {"a": "1", "b": "2", "c": "3", "d": "4"}),
        (",time\n0,5\n", {"_1": "0", "time": "5"}),
        ("name,time\nx,5,late\n", {"name": "x", "time": "5", "_3": "late"}),
        ("Run,5\nname,time,result\nx,5,ok\n", {"name": "x", "time": "5", "result": "ok"}),
        ("Run,5,,\n,,,\na,b,c,d\n1,2,3,4\n", {"a": "1", "b": "2", "c": "3", "d": "4"}),
    ],
)
def test_csv_headings_with_blanks_are_not_taken_for_a_title(document, expected):
    assert records("@view csv", document) == [expected]


@pytest.mark.parametrize("feed", FEEDS, ids=["rss1", "rss2", "atom"])
def test_feeds(feed):
    data = feed.encode("latin-1" if "8859" in feed else "utf-8")
    assert rows("@view feed", data) == [["é & b", "http://e.example/1", "a c", "2026-01-02T03:04:05Z", "ci", "i"]]
    with pytest.raises(websed.Miss, match="cut short"):
        records("@view feed", data[:-30])


def test_json_and_json_lines():
    lines = '{"a": 1, "ok": false, "_path": "x"}\n\n{"a": null, "build-id": [1, 2]}\n'
    assert records("@view json", lines) == [
        {"a": 1, "ok": False, "_path": "x", "build-id": None},
        {"a": None, "ok": None, "_path": None, "build-id": [1, 2]},
    ]
    assert websed.compile("@view json\n@where not ok\n---\n%(_path)s%(build-id)s").run_text(lines).output == "x\n1, 2\n"
    assert records("@view json [?a == `1`].{b: a}", lines) == [{"b": 1}]
    long = json.dumps({"runs": [{"n": n} for n in range(60_000)]}, indent=1)
    assert websed.compile("@view json runs\n---\n%(count())d").run_text(long).output == "60000\n"
    with pytest.raises(websed.Miss, match="runs"):
        records("@view json jobs", long)
    with pytest.raises(websed.Miss, match="cut short"):
        records("@view json runs", long[:-5])


def test_half_a_character_in_json_is_replaced():
    document = r'{"half": "\ud83d", "whole": "\ud83d\ude00", "text": "\\ud83d"}'
    assert rows("@view json", document) == [["\ufffd", "\U0001f600", r"\ud83d"]]


def test_a_name_that_no_record_has_lists_those_there_are():
    with pytest.raises(websed.WrongBlock, match="name, state"):
        records('@view csv\n---\n%(count(result == "fail"))d', "Name,State\na,fail\n")


@pytest.mark.parametrize("writer", ["pytest", "surefire", "gradle"])
def test_junit_as_real_tools_write_it(writer):
    found = records("@view junit", (FIXTURES / "runners" / f"{writer}.xml").read_bytes())
    statuses = {record["name"].removeprefix("test_"): record["status"] for record in found}
    assert statuses == {"adds": "passed", "subtracts": "passed", "divides": "failed", "rounds": "skipped"}
    [failure] = [record for record in found if record["status"] == "failed"]
    assert "41" in failure["message"]
    assert "divides" in failure["details"]


def test_junit_with_nested_suites_and_errors_of_a_whole_suite():
    report = """<testsuites><testsuite name="a"><testsuite name="b">
    <testcase name="t"><flakyFailure/></testcase></testsuite>
    <testcase name="u"><skipped/><error message="&#27;[31mx"/></testcase><error>no database</error></testsuite>
    <testsuite name="c" errors="1"/></testsuites>"""
    found = [(each["suite"], each["name"], each["status"], each["message"]) for each in records("@view junit", report)]
    assert found[:3] == [("b", "t", "passed", None), ("a", "u", "error", "x"), ("a", "a", "error", "no database")]
    assert found[3][:3] == ("c", "c", "error")


def test_junit_masks_credentials_in_names_messages_and_details():
    token = "ghp_" + "a1" * 18
    report = f"""<testsuite name="as {token}"><testcase name="plain"/>
    <testcase classname="api[{token}]" name="logs_in[https://ci:hunter2@e.example/]">
    <failure message="401 for {token}">DB_PASSWORD=hunter2\nat login.py:3</failure></testcase></testsuite>"""
    assert rows("@view junit", report) == [
        ["as ghp_***", None, "plain", None, "passed", None, None],
        [
            "as ghp_***", "api[ghp_***]", "logs_in[https://ci:***@e.example/]", None, "failed",
            "401 for ghp_***", "DB_PASSWORD=***\nat login.py:3",
        ],
    ]  # fmt: skip


@pytest.mark.parametrize("view", ["junit", "tests"])
def test_what_xml_forbids_is_replaced(view):
    name = b"\x01 \xff \xef\xbf\xbf &#0; &#xFFFE; &#55357; &#9999999; &#55357;&#56832; &#xD83D;&#xDE00; &#128512;"
    [record] = records(f"@view {view}", b'<testsuite><testcase name="%s"/></testsuite>\0\0' % name)
    assert record["name"].split() == ["\ufffd"] * 7 + ["\U0001f600"] * 3


def test_a_stray_escape_takes_no_markup_with_it():
    report = '<testsuite><testcase name="\x1b[1ma\x1b"><failure>cut \x1b</failure></testcase></testsuite>'
    [record] = records("@view junit", report)
    assert (record["name"], record["details"]) == ("a\ufffd", "cut \ufffd")


def test_a_case_that_fails_shows_though_the_report_is_cut_within_it():
    found = records("@view tests", '<testsuite><testcase name="a"><failure message="no">at')
    assert [(record["test"], record["kind"]) for record in found] == [("a", "failure"), ("(run)", "broken")]


@pytest.mark.parametrize("document", ["<assembly><id/></assembly>", '<robot name="arm"/>', "<Site><Build/></Site>"])
def test_other_xml_with_the_root_of_a_report_holds_no_results(document):
    [record] = records("@view tests", document)
    assert "no test results" in record["message"]


@pytest.mark.parametrize("report", ['<testsuite tests="0"/>', '<testsuite><testcase name="a"/>'])
def test_an_empty_or_cut_report_is_not_zero_failures(report):
    with pytest.raises(websed.Miss):
        records('@view junit\n---\n%(count(status == "failed"))d', report)


@pytest.mark.parametrize(
    ("view", "root"),
    [
        ("junit", '<testsuite><testcase name="&e;"/></testsuite>'),
        ("feed", "<rss><channel><item><title>&e;</title></item></channel></rss>"),
    ],
)
def test_no_entity_is_expanded_or_fetched(view, root, server):
    for entity in ('"boom"', f'SYSTEM "{server.url}/entity"'):
        with pytest.raises(websed.Miss, match="entities"):
            records(f"@view {view}", f'<!DOCTYPE r SYSTEM "{server.url}/dtd" [<!ENTITY e {entity}>]>{root}')
    assert server.seen == []


@pytest.mark.parametrize("view", ["feed", "junit", "json", "table", "csv"])
def test_a_document_of_the_wrong_kind_says_what_it_looks_like(view):
    for kind, (document, name) in KINDS.items():
        if kind != view:
            with pytest.raises(websed.Miss, match=name):
                records(f"@view {view}\n---\n%(count())d", document)
