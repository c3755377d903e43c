import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import websed
from tests.conftest import block


def test_the_public_names():
    assert [name for name in websed.__all__ if not hasattr(websed, name)] == []
    assert os.path.exists(os.path.join(os.path.dirname(websed.__file__), "py.typed"))


def test_a_block_runs_many_times_on_text_bytes_and_files(wiki):
    counts = websed.compile("record_line=(?P<t>\\w+) (?P<n>\\d+)\n@let twice = 2 * n\n---\n%(sum(n))d")
    wiki.write({"a.log": "a 1\n", "b.log": "b 2\n"})
    assert counts.run_text("x 4\ny 5\n").output == "9\n"
    assert counts.run_text(gzip.compress(b"x 4\n")).records == [{"t": "x", "n": "4", "twice": 8}]
    assert counts.run(wiki / "a.log").output == "1\n"
    assert [record["_path"] for record in counts.run("*.log").records] == ["a.log", "b.log"]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: counts.run_text(f"x {n}\n").output, range(50))) == [
            f"{n}\n" for n in range(50)
        ]


def test_records_are_whole_though_the_output_needs_few():
    result = websed.compile("record_line=(?P<n>\\d)\n---\n@each first 1\n%(n)s\n@end").run_text("1\n2\n")
    assert (result.output, result.records) == ("1\n", [{"n": "1"}, {"n": "2"}])


def test_errors_carry_their_line_cause_and_mend():
    with pytest.raises(websed.WrongBlock) as raised:
        websed.compile("-\npassed=(\\d+)\n---\n%(pased)s")
    error = raised.value
    assert (error.line, error.cause, error.mend, error.status) == (4, "no field 'pased'", "did you mean 'passed'?", 2)


def test_a_page_is_not_trusted_unless_the_caller_says_so(wiki, server):
    server.routes["/log"] = "ran 5\n"
    page = "Top\n" + block(server.url + "/log", r"n=ran (\d+)", output="%(n)s")
    refused = websed.process_page(page)
    assert (refused.status, server.seen) == (3, [])
    assert websed.process_page(page, settings=websed.load_settings(trusted=True)).text == "Top\n5\n"
