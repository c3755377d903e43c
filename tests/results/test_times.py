"""The durations of tests, and a document's time, which ends in Z only if its zone is known."""

import pytest

from tests.conftest import FIXTURES
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk
from websed.results.parsing import seconds
from websed.results.reading.document import ResultsDocument


def time_of(data):
    document = ResultsDocument(None, Budget(Limits()))
    list(document.feed(Chunk(data + b"\n")))
    document.conclude()
    return document.findings.time


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("2026-01-02T03:04:05", "2026-01-02T03:04:05"),
        ("2026-01-02 03:04:05.678", "2026-01-02T03:04:05"),
        ("2026-01-02", "2026-01-02T00:00:00"),
        ("2026-01-02T03:04:05Z", "2026-01-02T03:04:05Z"),
        ("2026-01-02T03:04:05+02:00", "2026-01-02T01:04:05Z"),
        ("2026-01-02T03:04:05 CET", "2026-01-02T02:04:05Z"),
        ("1767323045", "2026-01-02T03:04:05Z"),
        ("1970-01-01T00:00:00", None),
        ("soon", None),
    ],
)
def test_a_reports_time(written, time):
    assert time_of(f'<testsuite timestamp="{written}"><testcase name="a"/></testsuite>'.encode()) == time


@pytest.mark.parametrize("zone", ["", "Z"])
def test_the_time_in_a_logs_prefix(zone):
    assert time_of(f"[2026-01-02T03:04:05{zone}] 2 passed in 0.10s".encode()) == f"2026-01-02T03:04:05{zone}"


@pytest.mark.parametrize(
    ("format", "has_zone"),
    [
        *((name, True) for name in ("allure", "ctest-xml", "ctrf", "go-json", "jest-json", "ltp", "mocha-json")),
        *((name, True) for name in ("cucumber-json", "maven", "mochawesome", "testng", "trx")),
        ("robot", False),
    ],
)
def test_what_each_tool_writes(format, has_zone):
    times = [time_of(file.read_bytes()) for file in (FIXTURES / "results" / format).iterdir() if file.is_file()]
    assert {time.endswith("Z") for time in times if time} == {has_zone}


@pytest.mark.parametrize(
    ("value", "length"),
    [
        (1.5, 1.5),
        ("1.5", 1.5),
        ("1,5", 1.5),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("< 1 ms", 0.001),
        ("1 m 3 s", 63),
        ("1s 011ms", 1.011),
        ("1.1m", 66),
        ("00:01:01.2345678", 61.2345678),
        ("2.03:00:00", 183600),
        *(
            (wrong, None)
            for wrong in (None, "", "soon", "-1", -1, "nan", "inf", "1e999", 10**400, True, [1], "9" * 999)
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_duration_in_any_tools_form(value, length):
    assert seconds(value) == length


def test_a_bare_number_has_the_formats_unit():
    assert [seconds(value, 1000) for value in (12, "12", "12.3", "12ms", "12s")] == [0.012, 0.012, 0.0123, 0.012, 12]
