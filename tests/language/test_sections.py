"""What the cases in fixtures/cases/reporting.toml cannot show: many records, a live pipe, and the clock."""

from itertools import count

import pytest

import websed
from tests.conftest import spec
from websed.records import batch as spool
from websed.records import environment as clock
from websed.sources import document

NUMBERS = r"record_line=(?P<n>\d+)"


def output_of(template, text):
    return websed.compile(f"{NUMBERS}\n---\n{template}").run_text(text).output


def test_a_total_can_be_first_needed_halfway_through_records_on_disk(wiki, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 2000)
    monkeypatch.setattr(document, "PIECE_BYTES", 50)
    wiki.write({"log": "".join(f"{n}\n" for n in range(500))})
    template = "@each\n@if n == 250\n%(max(n))d\n@else\n%(n)s\n@end\n@end"
    output = websed.compile(f"{NUMBERS}\n---\n{template}").run("log").output
    assert output.split() == [str(499 if n == 250 else n) for n in range(500)]


def test_an_if_inside_each_streams(wiki):
    with wiki.start(*spec(NUMBERS), "-t", "@each\n@if n > 1\n%(n)s\n@end\n@end") as process:
        process.stdin.write(b"1\n2\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"2\n"


def test_sections_that_nest_too_deeply_are_refused():
    with pytest.raises(websed.WrongBlock, match="sections nest more than"):
        output_of("@if 1\n" * 2000 + "@end\n" * 2000, "1\n")


def test_source_date_epoch_sets_the_clock(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1767312000")
    template = '%(now())s %(age("2026-01-01T01:00:00+01:00"))d %(age(n))d'
    assert output_of(template, "1767311990\n") == "2026-01-02T00:00:00Z 86400 10\n"


def test_a_block_sees_one_time(monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    monkeypatch.setattr(clock.time, "time", count(1767312000, 60).__next__)
    with clock.stopped_clock():
        assert clock.now() == clock.now()
    assert clock.now() != clock.now()
    assert output_of("%(age(now()))d", "1\n") == "0\n"
