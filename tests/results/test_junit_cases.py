"""JUnit cases that share a name, have several reasons, or give only their output."""

import pytest

import websed
from tests.support.results import content, records
from websed.results.formats.general import junit
from websed.sources import document

PASS = '<testcase classname="c" name="pays"/>'
FAIL = '<testcase classname="c" name="pays"><failure message="no coins"/></testcase>'


def suite(cases=PASS, **attributes):
    written = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return f"<testsuite {written}>\n{cases}\n</testsuite>\n"


def column(field, *suites):
    return [record[field] for record in records(f"<testsuites>{''.join(suites)}</testsuites>")]


@pytest.mark.parametrize(
    ("places", "endings"),
    [
        ([("a.spec.ts", "webkit"), ("a.spec.ts", "chromium-1920")], [" [webkit]", " [chromium-1920]"]),
        ([("s", "rpi4"), ("s", "beagle")], [" [rpi4]", " [beagle]"]),
        ([("unit", "left"), ("system", "right")], [" [unit]", " [system]"]),
        ([("unit", "left"), ("unit", "right"), ("all", "left")], [" [unit, left]", " [unit, right]", " [all, left]"]),
        ([("s", "left"), ("s", "left")], ["", ""]),
        ([("s", ""), ("s", "left")], ["", " [left]"]),
        ([("s-20260102030405", ""), ("s-20260102030406", "")], ["", ""]),
        ([("s", "fv-az12-34"), ("s", "fv-az56-78")], ["", " (2)"]),
        ([("s", "3f2a9c1b7d4e"), ("s", "mac")], ["", " (2)"]),
    ],
)
def test_a_shared_name_gains_what_differs_and_will_last(places, endings):
    suites = [suite(name=name, hostname=host) for name, host in places]
    other = suite('<testcase classname="c" name="opens"/>', name="other", hostname="other")
    assert column("test", *suites, other) == [*(f"c.pays{ending}" for ending in endings), "c.opens"]


def test_the_suites_around_tell_tests_apart():
    suites = [suite(suite(name="c"), name=name) for name in ("unit", "system")]
    assert column("test", *suites) == ["c.pays [unit.c]", "c.pays [system.c]"]


def test_names_do_not_depend_on_how_the_file_arrives(monkeypatch):
    monkeypatch.setattr("websed.results.reading.document._HEAD_BYTES", 64)
    monkeypatch.setattr(document, "PIECE_BYTES", 64)
    report = f"<testsuites>{suite(FAIL, hostname='webkit')}{suite(hostname='firefox')}</testsuites>"
    assert [record["test"] for record in records(report, "failures")] == ["c.pays [webkit]"]


def test_a_file_too_large_to_hold_loses_no_case(wiki, monkeypatch):
    monkeypatch.setattr(junit, "_MOST_HELD", 10)
    monkeypatch.setattr(document, "PIECE_BYTES", 4096)
    wiki.write({"a.xml": suite(f"{PASS}\n{FAIL}\n" * 2000)})
    found = websed.compile("@view tests").run("a.xml").records
    assert [record["status"] for record in found] == ["passed", "failed"] * 2000


@pytest.mark.parametrize(
    ("header", "cases", "kinds"),
    [
        ({"name": "pytest", "tests": 1}, PASS * 3, ["flaky"]),
        ({"name": "pytest", "tests": 1}, PASS + FAIL, ["failure"]),
        ({"name": "pytest", "tests": 1}, FAIL + PASS, ["failure", None]),
        ({"name": "pytest", "tests": 2}, PASS * 2, [None, None]),  # --dist each
        ({"name": "gradle", "tests": 2}, FAIL + PASS, ["failure", None]),  # a retry, or two tests with one title
        ({"name": "jest", "tests": 1}, PASS * 2, [None, None]),
    ],
)
def test_only_pytests_empty_cases_are_attempts(header, cases, kinds):
    assert column("kind", suite(cases, **header)) == kinds


def test_reruns_side_by_side_under_another_suite_name():
    cases = (PASS + '<testcase classname="c" name="opens"/>') * 2
    found = records(f'<testsuites name="pytest tests">{suite(cases, name="shop", tests=2)}</testsuites>')
    assert [(record["test"], record["kind"]) for record in found] == [("c.pays", "flaky"), ("c.opens", "flaky")]


def test_a_failure_and_its_teardown_each_keep_their_details():
    body, teardown = (each for each in records(content("junit/pytest-rerun.xml")) if each["name"] == "test_pays")
    assert "body broke" in body["details"] and "teardown broke" in teardown["details"]


@pytest.mark.parametrize("view", ["tests", "junit"])
def test_every_reason_keeps_its_text(view):
    reasons = '<failure message="total"/><failure message="receipt">at a:1</failure><error message="x">x y</error>'
    [found] = records(suite(f'<testcase name="pays">{reasons}</testcase>'), view)
    assert (found["message"], found["details"]) == ("total", "total\n\nreceipt\nat a:1\n\nx y")


@pytest.mark.parametrize("said", ["", "Failed"])
@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("a.c:1:handles_errors:PASS\na.c:2:adds:FAIL: was 3\n2 Tests 1 Failures", "a.c:2:adds:FAIL: was 3"),
        ("ok 1 - fails well\nthe drawer is stuck", "the drawer is stuck"),
        ("a.c:1:handles_errors:PASS", "Failed"),
    ],
)
def test_ctests_message_is_no_line_that_passed(said, output, message):
    case = f'<testcase name="a" status="fail"><failure message="{said}"/><system-out>{output}</system-out></testcase>'
    assert column("message", suite(case)) == [message]


def test_the_message_in_ctests_own_xml_is_the_telling_line():
    ending = '<NamedMeasurement name="Exit Code"><Value>Failed</Value></NamedMeasurement>'
    output = "<Measurement><Value>errors:PASS\nadds:FAIL</Value></Measurement>"
    test = f'<Test Status="failed"><Name>a</Name><Results>{ending}{output}</Results></Test>'
    assert [each["message"] for each in records(f"<Site><Testing>{test}</Testing></Site>")] == ["adds:FAIL"]


def test_output_that_comes_before_a_failure_is_kept_for_that_case_alone():
    def case(name, output, failure=""):
        return f'<testcase name="{name}"><system-out>{output}</system-out>{failure}</testcase>'

    failure = '<failure message="no">why</failure>'
    cases = case("a", "fine") + FAIL + case("b", "early", failure) + case("c", "a line\n" * 200_000 + "last", failure)
    passed, silent, early, long = column("details", suite(cases))
    assert (passed or "", silent or "", early) == ("", "", "why\n\nearly")
    assert (long.endswith("a line\nlast"), len(long) < 66_000) == (True, True)
