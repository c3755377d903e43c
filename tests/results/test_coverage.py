import pytest

import websed
from tests.conftest import FIXTURES
from websed.results.coverage import coverage_format

REPORTS = {
    "cobertura.xml": ("cart.py", 4, 5),
    "jacoco.xml": ("shop/Cart.java", 2, 4),
    "lcov.info": ("/project/cart.c", 3, 4),
}
LISTED_TWICE = [
    "SF:a\nDA:1,1\nDA:2,0\nDA:3,0\nend_of_recordSF:a\nDA:1,5,sum\nDA:2,1e+06\nend_of_record\n",
    """<coverage><packages><class filename="a"><methods><method><line number="1" hits="1"/></method></methods>
    <line number="1" hits="1"/><line number="2" hits="0"/></class>
    <class filename="a"><line number="2" hits="3"/><line number="3" hits="0"/></class></packages></coverage>""",
    """<report><sessioninfo id="x"/><package name=""><sourcefile name="a"><line nr="1" ci="1"/><line nr="2" mi="1"/>
    </sourcefile><sourcefile name="a"><line nr="2" ci="1"/><line nr="3" ci="0"/></sourcefile></package></report>""",
]
FOREIGN = [
    "",
    "Killed\n",
    '<testsuite><testcase name="a"/></testsuite>',
    '<coverage generated="1"><project><file name="a"><line num="1" count="1"/></file></project></coverage>',
    "<report><title>Sales</title></report>",
]


def rows(document, more=""):
    found = websed.compile("@view coverage" + more).run_text(document).records
    return [(record["file"], record["covered"], record["lines"]) for record in found]


@pytest.mark.parametrize("name", REPORTS)
def test_as_real_tools_write_it(name):
    report = (FIXTURES / "coverage" / name).read_text()
    assert rows(report) == [REPORTS[name]]
    assert coverage_format(report[:500]) == name.partition(".")[0]


@pytest.mark.parametrize("name", REPORTS)
def test_cut_anywhere_it_is_a_miss(name):
    report = (FIXTURES / "coverage" / name).read_text().rstrip()
    for size in range(len(report)):
        with pytest.raises(websed.Miss):
            rows(report[:size])


@pytest.mark.parametrize("report", LISTED_TWICE)
def test_a_file_that_is_listed_twice_counts_each_line_once(report):
    assert rows(report) == [("a", 2, 3)]


@pytest.mark.parametrize("document", FOREIGN)
def test_a_foreign_document_is_a_miss(document):
    assert coverage_format(document) is None
    with pytest.raises(websed.Miss, match="not a coverage report"):
        rows(document)


@pytest.mark.parametrize("lines", ["DA:x,1", "DA:-1,1", "DA:1,", "DA:99999999999,1", "DA:1,1\nSF:b"])
def test_a_damaged_report_is_a_miss(lines):
    with pytest.raises(websed.Miss, match="broken or cut short as lcov"):
        rows(f"SF:a\n{lines}\nend_of_record\n")


def test_a_report_of_no_files_needs_a_require():
    report = "<coverage><packages/></coverage>"
    with pytest.raises(websed.Miss, match="no files"):
        rows(report)
    assert rows(report, "\n@require ^\n---\ndone") == []


@pytest.mark.parametrize(
    ("own", "expected"),
    [('<line number="2" hits="1"/><line number="3" hits="0"/>', ("a", 1, 2)), ("", ("a", 1, 1))],
)
def test_a_methods_lines_count_only_if_its_class_lists_none(own, expected):
    methods = '<methods><method><lines><line number="1" hits="1"/></lines></method></methods>'
    classes = f'<class filename="a">{methods}<lines>{own}</lines></class><class filename="b"><lines/></class>'
    assert rows(f"<coverage><packages>{classes}</packages></coverage>") == [expected, ("b", 0, 0)]
