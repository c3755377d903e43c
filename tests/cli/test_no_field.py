"""A block that has records and no field."""

import pytest


@pytest.mark.parametrize("options", ["--format jsonl", "--format json", "--format csv", "-o out.db", "-o out.csv"])
def test_no_format_writes_empty_records(wiki, options):
    done = wiki.run("-e", "record_line=.+", *options.split(), stdin="a\n", status=1)
    assert (done.out, list(wiki.path.glob("out.*"))) == ("", [])
    assert "name a group in the pattern, as in (?P<line>.+)" in done.err


def test_an_empty_record_of_the_source_is_written(wiki):
    assert wiki.run("-e", "@view json", "--format", "jsonl", stdin="[{}]").out == "{}\n"
