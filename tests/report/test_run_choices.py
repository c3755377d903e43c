"""Choosing among records must not hide a run, and the cookbook's recipes must not hide a regression."""

import pytest

import websed
from tests.conftest import PROJECT, spec
from tests.test_docs import fences

TIMED = '<testsuite><testcase classname="A" name="t" time="2"/></testsuite>'


def verdicts(wiki, *steps):
    lines = spec("@view tests", *steps, "@runs")
    return wiki.run(*lines, "-t", "%(run)s %(verdict)s %(problem)s", "n/{run}/{board}.xml").out.splitlines()


@pytest.mark.parametrize("condition", ["duration > 1", 'board == "arm"', 'platform == "arm"', 'format == "junit"'])
def test_a_filter_keeps_a_broken_record_that_lacks_its_field(wiki, condition):
    wiki.write({"n/1/arm.xml": TIMED, "n/2/notes": ""})
    assert verdicts(wiki, f"@where {condition}") == ["1 passed ", "2 broken There are no test results."]


def test_a_filter_drops_what_is_broken_on_another_platform_or_in_another_run(wiki):
    wiki.write({"n/1/arm.xml": TIMED, "n/2/arm.xml": TIMED, "n/2/x86.xml": ""})
    assert verdicts(wiki, '@where board == "arm"') == ["1 passed ", "2 passed "]
    assert verdicts(wiki, "@where run < 2") == ["1 passed "]


@pytest.mark.parametrize("step", ["@runs", "@history"])
def test_failures_alone_cannot_tell_how_a_run_went(step):
    with pytest.raises(websed.WrongBlock, match="needs the tests that passed too; write @view tests"):
        websed.compile(f"@view failures\n{step}").run_text(TIMED)


def test_an_operators_function_cannot_take_a_built_in_name(wiki):
    wiki.write({"websed.toml": '[functions]\nmedian = "statistics:median"'})
    with pytest.raises(websed.WrongBlock, match="median has the name of one of WebSed's own; rename it"):
        websed.load_settings("websed.toml")


def pytest_log(results, summary):
    lines = [f"{test} {word} [100%]" for test, word in results.items()]
    return "\n".join(["=== test session starts ===", *lines, f"=== {summary} in 0.1s ===\n"])


@pytest.mark.parametrize(
    ("test", "word", "summary"),
    [
        ("a.py::test_other", "ERROR", "1 passed, 1 error"),
        ("a.py::test_other[two words]", "FAILED", "1 failed, 1 passed"),
        ("a.py::test_same", "FAILED", "1 failed, 1 passed"),
    ],
)
def test_the_recipe_for_regressions_misses_none(wiki, test, word, summary):
    before = {test: "PASSED", "b.py::test_same": "PASSED"}
    wiki.write({"nightly/build-1.log": pytest_log(before, "2 passed")})
    wiki.write({"nightly/build-2.log": pytest_log(before | {test: word}, summary)})
    [recipe] = [text for _, _, text in fences(PROJECT / "docs/guides/cookbook.md") if "No regressions" in text]
    assert wiki.run("--escape", "none", stdin=recipe).out == f"* {test}\n"


@pytest.mark.parametrize(("seconds", "status"), [([1, 9, 1, 1.1], 0), ([1, 9, 1, 1.3], 4), ([1], 1)])
def test_the_recipe_for_a_benchmark_goes_by_the_median_of_earlier_runs(wiki, seconds, status):
    wiki.write({f"nightly/build-{run}.log": f"1 passed in {each}s\n" for run, each in enumerate(seconds)})
    [recipe] = [text for _, _, text in fences(PROJECT / "docs/guides/cookbook.md") if "@gate" in text]
    result = wiki.run(stdin=recipe, status=status)
    assert ("usually 1.00 s" in result.out) == (status != 1)


@pytest.mark.parametrize("source", ["n/{run}/{board}.xml", "n/{run}/"])
@pytest.mark.parametrize("in_page", [False, True])
def test_a_run_that_is_a_link_to_nowhere_is_missing(wiki, source, in_page):
    wiki.write({"n/1/arm.xml": TIMED, "n/notes": ""})
    for name, target in {"2": "../gone", "latest": "../gone", "readme": "notes"}.items():
        (wiki / "n" / name).symlink_to(target)
    lines = ["@view tests", "@runs", "---", "%(run)s %(verdict)s"]
    if in_page:
        result = websed.compile("\n".join([source, *lines])).run()
    else:
        result = websed.compile("\n".join(lines)).run(source)
    assert result.output == "1 passed\n2 broken\n"


def test_keeping_runs_passes_on_the_warnings_of_reading_them(wiki):
    wiki.write({"1.tap": b"1..1\nnot ok 1 caf\xe9\n"})
    alone = wiki.run("report", "{run}.tap", status=4).err
    assert ("could not be read as text" in alone, wiki.run("report", "{run}.tap", "--keep", "h.db", status=4).err) == (
        True,
        alone,
    )


def test_choosing_among_the_passes_of_a_quiet_log_says_why_it_cannot(wiki):
    wiki.write({"q.log": "=== 3 passed in 0.1s ===\n"})
    assert "make it verbose" in wiki.run("report", "q.log", "-e", '@where suite == "a.py"', status=4).out
