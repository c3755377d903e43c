"""Allure's folders of result files."""

import json
from uuid import uuid4

import pytest

import websed
from tests.conftest import FIXTURES, spec
from tests.support.archives import tarred, zipped
from websed.limits import Limits

RECORDED = FIXTURES / "results" / "allure"
LINE = '%(status)s %(kind or "-")s %(test)s'
EXPECTED = {
    "pytest-green": [
        "passed flaky test_green#test_calls",
        "passed - test_green#test_logs",
        "passed - test_green#test_price(price=1)",
        "passed - test_green#test_price(price=2)",
        "skipped - test_green#test_refund",
        "skipped - test_green#test_weighs",
    ],
    "pytest-red": [
        "failed error test_red#test_close",
        "failed error test_red#test_count",
        "failed error test_red#test_pay",
        "passed - test_red.TestSum#test_cheap(price=9)",
        "failed failure test_red.TestSum#test_cheap(price=95) > test_cheap[95_0]",
        "passed - test_red.TestSum#test_cheap(price=95) > test_cheap[95_1]",
    ],
    "mocha-green": ["passed flaky retry.test.js: reaches the server"],
    "mocha-red": [
        "passed - cart.test.js: Cart > starts empty",
        "skipped - cart.test.js: Cart > with a coupon > stacks",
        "failed error cart.test.js: Cart > with a coupon > takes ten off",
        "failed error hook.js: Shelf > holds",
        "passed - hook.js: Shelf > holds (2)",
        "passed - hook.js: Till > opens",
        'failed error Till > "after all" hook',
        "failed error Global error",
    ],
}
OLD_FAILURE = '{"statistic": {"failed": 3, "passed": 1, "total": 4}, "items": [{"name": "a", "status": "failed"}]}'
RED_XML = '<testsuite name="s"><testcase name="t"><failure/></testcase></testsuite>'


def recorded(name, folder="allure-results"):
    return {f"{folder}/{file.name}": file.read_bytes() for file in (RECORDED / name).iterdir()}


def result(status, start=1, name="pays", **more):
    times = {"start": 1_700_000_000_000 + 10 * start, "stop": 1_700_000_000_005 + 10 * start}
    return {"uuid": f"{name}{start}", "historyId": name, "name": name, "status": status, **times, **more}


def files(*reports, kind="result", folder="out"):
    return {f"{folder}/{uuid4()}-{kind}.json": json.dumps(report) for report in reports}


def read(wiki, source="out/", line=LINE):
    return wiki.run(*spec("@view tests"), "-t", line, source).out.splitlines()


@pytest.mark.parametrize("name", EXPECTED)
def test_the_folders_of_real_tools(wiki, name):
    wiki.write(recorded(name))
    assert read(wiki, "allure-results/") == EXPECTED[name]
    wiki.run("report", "allure-results/", status=0 if "green" in name else 4)


@pytest.mark.parametrize("source", [".", "allure-results/*", "a.zip", "a.tar", "a.zip/allure-results/", "a.tar/**"])
def test_however_the_folder_is_named(wiki, source):
    content = recorded("pytest-green") | {
        "allure-results/categories.json": b'[{"name": "Defects", "matchedStatuses": ["failed"]}]',
        "allure-results/executor.json": b'{"name": "CI"}',
        "allure-results/environment.xml": b"",
        "allure-results/history/history.json": OLD_FAILURE.encode(),
    }
    pack = zipped if ".zip" in source else tarred
    wiki.write({source[:5]: pack(content)} if source.startswith("a.") else content)
    assert read(wiki, source) == EXPECTED["pytest-green"]


def test_a_folder_for_each_night_and_platform(wiki):
    for night, linux in (("1", "passed"), ("2", "failed")):
        wiki.write(files(result(linux), folder=f"nightly/{night}/linux/allure-results"))
        wiki.write(files(result("passed", 2), folder=f"nightly/{night}/mac/allure-results"))
    history = spec("@view tests", "@history", "@where change")
    for jobs in ("1", "2"):
        done = wiki.run(*history, "-t", "%(platform)s %(change)s", "--jobs", jobs, "nightly/{run}/{os}/")
        assert done.out == "linux regressed\n"


def test_on_a_web_server(wiki, server):
    content = recorded("mocha-red", "")
    links = "".join(f'<a href="{name[1:]}">a</a>' for name in [*content, f"/{uuid4()}-result.json"])
    server.routes |= {"/n/": '<a href="1/">1</a>', "/n/1/": links}
    server.routes |= {f"/n/1{name}": data for name, data in content.items()}
    assert read(wiki, server.url + "/n/{run}/") == [*EXPECTED["mocha-red"], "failed broken (run)"]


def test_what_allure_made_of_the_results_is_not_read_again(wiki):
    wiki.write(files(result("passed"), folder="out/allure-results"))
    wiki.write({"out/allure-report/data/attachments/1.xml": RED_XML, "out/allure-report/history/h.json": OLD_FAILURE})
    assert read(wiki) == ["passed - pays"]


def test_other_results_beside_them_still_count(wiki):
    jest = (FIXTURES / "results" / "jest-json" / "green.json").read_bytes()
    wiki.write(files(result("passed")) | {"out/TEST-a.xml": RED_XML, "out/test-result.json": jest})
    assert set(read(wiki, line="%(format)s")) == {"allure", "junit", "jest-json"}


def test_attachments_alone_are_no_results(wiki):
    wiki.write({f"out/{uuid4()}-attachment.xml": '<testsuite name="s"><testcase name="t"/></testsuite>'})
    assert "holds no results" in wiki.run(*spec("@view tests"), "out/", status=3).err


@pytest.mark.parametrize("ending", ["result.json", "result.json.tmp", "container.json", "globals.json"])
@pytest.mark.parametrize("content", ["", '{"name": "pays", "sta', "[]", '{"name": "a"}\x1e{"name": "b"}'])
def test_a_cut_or_empty_file_is_broken_and_the_others_still_count(wiki, ending, content):
    name = f"00000000-0000-0000-0000-000000000000-{ending}"
    wiki.write(files(result("passed")) | {f"out/{name}": content})
    found = read(wiki, line='%(status)s %(message or "")s')
    assert "passed " in found
    assert found[-1].startswith("failed") and name in found[-1]


def test_a_file_that_cannot_be_read_is_broken(wiki):
    wiki.write(files(result("passed")))
    (wiki / f"out/{uuid4()}-result.json").symlink_to("gone")
    assert read(wiki) == ["passed - pays", "failed broken (run)"]


def test_fixtures_with_no_test_are_broken(wiki):
    wiki.write(files({"befores": [{"name": "till", "status": "passed"}]}, kind="container"))
    wiki.write({"out/unit.xml": '<testsuite name="s"><testcase name="t"/></testsuite>'})
    assert "failed broken (run)" in read(wiki)


def on(host):
    return {"labels": [{"name": "host", "value": host}]}


def given(value, **more):
    return {"parameters": [{"name": "card", "value": value, **more}]}


@pytest.mark.parametrize(
    ("attempts", "expected"),
    [
        ([result("failed", 1), result("broken", 2), result("passed", 3)], ["passed flaky pays"]),
        ([result("passed", 1), result("failed", 2)], ["failed failure pays"]),
        ([result("failed", 1), result("skipped", 2)], ["failed failure pays"]),
        ([result("skipped", 1), result("passed", 2)], ["passed - pays"]),
        ([result("failed", 1), result("passed", 1)], ["passed - pays", "failed failure pays (2)"]),
        ([result("failed", 1, **on("a")), result("passed", 2, **on("b"))], ["failed failure pays", "passed - pays"]),
        (
            [result("failed", 1, **given("a")), result("passed", 2, **given("b"))],
            ["failed failure pays(card=a)", "passed - pays(card=b)"],
        ),
        (
            [result("failed", 1, **given("a", excluded=True)), result("passed", 2, **given("b", excluded=True))],
            ["passed flaky pays"],
        ),
        (
            [result("failed", 1, **given("a", mode="masked")), result("passed", 2, **given("b", mode="hidden"))],
            ["failed failure pays", "passed - pays (2)"],
        ),
        ([result("passed", **given("<Card object at 0x7f3a>"))], ["passed - pays(card=<Card object>)"]),
        ([result("passed", fullName="till.spec.ts:9:5")], ["passed - till.spec.ts > pays"]),
        ([result("unknown")], ["failed error pays"]),
        ([result(None)], ["failed error pays"]),
    ],
)
def test_attempts(wiki, attempts, expected):
    wiki.write(files(*attempts))
    assert read(wiki) == expected


@pytest.mark.parametrize(
    ("attempts", "when", "start", "shows"),
    [
        ([result("passed")], "afters", 2, True),
        ([result("skipped")], "befores", 0, True),
        ([result("broken")], "befores", 0, False),
        ([result("failed", 1), result("passed", 3)], "afters", 2, False),
        ([result("failed", 1), result("passed", 3)], "afters", 4, True),
    ],
)
def test_a_failed_fixture_shows_unless_a_test_shows_it_or_a_retry_mended_it(wiki, attempts, when, start, shows):
    fixture = result("broken", start, "till", statusDetails={"message": "jammed"})
    wiki.write(files(*attempts))
    wiki.write(files({"children": [each["uuid"] for each in attempts], when: [fixture]}, kind="container"))
    assert ("failed error till" in read(wiki)) == shows


@pytest.mark.parametrize(("message", "shows"), [("afterEach hook failed: jammed", False), ("no such file", True)])
def test_a_global_error_shows_unless_it_is_that_of_a_tests_step(wiki, message, shows):
    steps = [{"status": "failed", "statusDetails": {"message": "jammed"}}]
    wiki.write(files(result("failed", 1, statusDetails={"message": "refused"}, steps=steps), result("passed", 2)))
    wiki.write(files({"errors": [{"message": message}]}, kind="globals"))
    assert read(wiki) == ["passed flaky pays"] + ["failed error Global error"] * shows


def test_the_run_is_as_old_as_its_last_test(wiki):
    wiki.write(files(result("passed")))
    assert wiki.run(*spec("@view tests", "@runs"), "-t", "%(verdict)s %(_time)s", "out/").out.startswith("stale 2023")


def test_a_folder_is_one_document_and_its_files_are_not_held(wiki):
    wiki.write(files(*(result("passed", name=f"t{n}", steps=["x" * 5000]) for n in range(50))))
    settings = websed.Settings(limits=Limits(documents=5, held_bytes=100_000))
    assert len(websed.compile("out/\n@view tests", settings=settings).run().records) == 50
