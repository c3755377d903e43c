"""A failed @gate leaves the output as it is, and every way of running a block tells of it."""

import json

import pytest

import websed
from tests.conftest import block, spec

LINES = [r"record_line=(?P<t>\w+) (?P<ms>\d+)", '@gate ms <= 100, "%(t)s is slow"']
PAGE = block("log", *LINES, output="%(count())d timed")
FAILING_BLOCK = block("log", "x=nothing", output="%(x)s")


@pytest.fixture(autouse=True)
def log(wiki):
    wiki.write({"log": "a 50\nb 250\n"})


def test_files_and_formats_are_still_written(wiki):
    done = wiki.run(*spec(*LINES), "log", "-o", "out.json", status=4)
    assert done.err == "websed: line 2: b is slow\n"
    assert len(json.loads((wiki / "out.json").read_text())) == 2
    assert "b,250" in wiki.run(*spec(*LINES), "log", "--format", "csv", status=4).out
    wiki.run(*spec(*LINES), "log", "-o", "out.db", status=4)
    assert (wiki / "out.db").stat().st_size


@pytest.mark.parametrize("arguments", [(), ("render", "Page.md"), ("render", ".", "-o", "../site")])
def test_a_page_shows_only_the_output(wiki, arguments):
    wiki.write({"Page.md": PAGE})
    done = wiki.run(*arguments, stdin=PAGE, status=4)
    shown = done.out or (wiki / "../site/Page.html").read_text()
    assert "2 timed" in shown
    assert "is slow" not in shown
    assert "b is slow" in done.err

    wiki.write({"Page.md": PAGE + FAILING_BLOCK})
    assert "b is slow" in wiki.run(*arguments, stdin=PAGE + FAILING_BLOCK, status=1).err


def test_the_api_does_not_raise():
    result = websed.compile(PAGE).run()
    assert (result.output, result.status) == ("2 timed\n", 4)
    assert [(gate.line, gate.cause) for gate in result.failed_gates] == [(4, "b is slow")]
    assert websed.compile(PAGE).run_text("a 1\n").status == 0

    page = websed.process_page(PAGE)
    assert (page.text, page.errors, page.status) == ("2 timed\n", [], 4)
    assert websed.process_page(PAGE + FAILING_BLOCK).status == 1
