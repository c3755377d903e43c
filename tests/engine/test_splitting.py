"""A file that is split over processes gives the output, the warnings and the errors that one process gives."""

import gzip
import os
import signal
from random import Random

import pytest

import websed
from tests.conftest import block, spec
from tests.support import random_text
from tests.support.random_blocks import ROUNDS, choose_shortcuts, random_spec, written
from tests.support.results import LOGS, WRAPPINGS, content
from websed.cli import scrape
from websed.engine import reader, splitting
from websed.matching import cutters, prefilter
from websed.results.reading import log_reader
from websed.sources import document

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

LOG = "".join(f"test_{n} {'FAILED' if n % 50 == 7 else 'ok'} in a long line of text\n" for n in range(5000))
FAILED = [*spec(r"record_line=^(?P<test>\S+) FAILED"), "-t", "%(test)s"]
EXPECTED = "".join(f"test_{n}\n" for n in range(7, 5000, 50))


@pytest.fixture
def parts(monkeypatch):
    """Even a small file is split. These are the parts that workers have given back."""
    given = []
    in_order = splitting._in_order

    def noting(pipes):
        for part in in_order(pipes):
            given.append(part)
            yield part

    monkeypatch.setattr(splitting, "_in_order", noting)
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(reader, "LEAST_SPLIT_BYTES", 0)
    monkeypatch.setattr(splitting, "HEAD_BYTES", 1)
    monkeypatch.setattr(splitting, "SHARE_BYTES", 30_000)
    monkeypatch.setattr(document, "PIECE_BYTES", 10_000)
    return given


@pytest.fixture
def run(capfd):
    def run(*arguments, jobs=2):
        try:
            status = scrape.main([*arguments, "--jobs", str(jobs)])
        except websed.WebSedError as error:
            status = str(error)
        return status, *capfd.readouterr()

    return run


@pytest.mark.parametrize("seed", range(4))
def test_random_blocks_on_random_logs(seed, wiki, parts, run, monkeypatch):
    random = Random(seed)
    were_split = 0
    for _ in range(ROUNDS):
        chosen = random_spec(random)
        if chosen.role == "record_line" and random.random() < 0.6:
            chosen.context, chosen.own = [], []
        text = written(chosen, with_lines=random.random() < 0.1)
        wiki.write({"log": "ok 7\n" * 60 + "".join(random_text.log(random) for _ in range(6))})
        choose_shortcuts(random, monkeypatch)
        monkeypatch.setattr(document, "PIECE_BYTES", random.choice([270, 300]))
        monkeypatch.setattr(document, "_NEAR_BYTES", random.choice([5, 4096]))
        monkeypatch.setattr(prefilter, "SMALLEST_CHUNK", 0)
        monkeypatch.setattr(splitting, "SHARE_BYTES", random.choice([300, 700]))
        monkeypatch.setattr(splitting, "_PART_BYTES", random.choice([1, 10_000]))
        call = [*spec(*text.split("\n")[1:-2]), "--format", "jsonl", "log"]
        parts.clear()
        assert run(*call, jobs=random.choice([2, 3])) == run(*call, jobs=1), text
        were_split += bool(parts)
    assert were_split > ROUNDS / 50


@pytest.mark.parametrize("more", [[], ["@require ^test_4999", "last=FAILED (.*)", "last.pick=last"], ["@to test_4000"]])
def test_workers_cut_the_records_of_every_line(wiki, parts, run, monkeypatch, more):
    monkeypatch.setattr(cutters, "LEAST_FOR_BULK", 0)
    wiki.write({"log": LOG})
    call = [*spec(*more, r"record_line=^(?P<test>\S+) (?:ok|(?P<bad>FAILED))"), "--format", "json", "log"]
    alone = run(*call, jobs=1)
    assert (run(*call), alone[0]) == (alone, 0)
    assert any(part.rows for part in parts) == ("@to test_4000" not in more)


@pytest.mark.parametrize(
    ("data", "options", "is_split"),
    [
        (LOG.encode(), [], True),
        (LOG.encode("utf-8-sig").replace(b"\n", b"\r\n"), [], True),
        (LOG.replace("\n", "\r\n").encode(), [], True),
        (LOG[:99_981].encode() + LOG[99_981:].encode("utf-16"), [], True),
        (LOG.encode("utf-16"), [], False),
        (gzip.compress(LOG.encode()), [], False),
        (LOG.encode(), spec("@encoding cp1252"), False),
        (LOG.encode(), spec("@sub /text/words/"), False),
    ],
    ids=["plain", "mark", "crlf", "appended", "utf-16", "gzip", "encoding", "sub"],
)
def test_only_what_is_safe_to_split_is(wiki, parts, run, data, options, is_split):
    wiki.write({"log": data})
    assert (run(*options, *FAILED, "log"), bool(parts)) == ((0, EXPECTED, ""), is_split)


def test_standard_input_is_split_from_where_it_stands(wiki, parts, run):
    wiki.write({"log": "skipped FAILED\n" + LOG})
    saved = os.dup(0)
    with open("log", "rb", buffering=0) as file:
        file.seek(15)
        os.dup2(file.fileno(), 0)
    try:
        assert (run(*FAILED), bool(parts)) == ((0, EXPECTED, ""), True)
    finally:
        os.dup2(saved, 0)
        os.close(saved)


@pytest.mark.parametrize("pattern", [r"^(?P<test>\S+) FAILED", r"^(?P<test>é\S+|\S+) FAILED"])
@pytest.mark.parametrize("line", [b"test_3007 FAILED", b"test_3008 ok"])
def test_a_bad_byte_gives_the_same_warning(wiki, parts, run, pattern, line):
    wiki.write({"log": LOG.encode().replace(line, line + b"\xff")})
    call = [*spec("gone=^never (.*)", f"record_line={pattern}"), "--format", "csv", "log"]
    alone = run(*call, jobs=1)
    assert run(*call) == alone
    assert ("could not be read" in alone[2]) == (b"FAILED" in line or "é" in pattern)


def test_the_work_of_a_worker_that_dies_is_done_all_the_same(wiki, parts, run, monkeypatch):
    filtered = splitting._filtered

    def dying(descriptor, sift, start, end):
        if start > 90_000:
            os.kill(os.getpid(), signal.SIGKILL)
        return filtered(descriptor, sift, start, end)

    monkeypatch.setattr(splitting, "_filtered", dying)
    wiki.write({"log": LOG})
    assert run(*FAILED, "log") == (0, EXPECTED, "")
    assert 0 < parts[-1].end < len(LOG) - 30_000


@pytest.mark.parametrize(
    ("mode", "text", "result"),
    [
        ("a", "late FAILED\n", EXPECTED + "late\n"),
        ("w", "short\n", "it shrank"),
        ("r+", LOG.upper(), "it was rewritten"),
    ],
    ids=["grows", "shrinks", "rewritten"],
)
def test_a_file_that_changes_meanwhile(wiki, parts, run, monkeypatch, mode, text, result):
    in_order = splitting._in_order

    def changing(pipes):
        for part in in_order(pipes):
            if len(parts) == 2:
                with open("log", mode) as file:
                    file.write(text)
            yield part

    monkeypatch.setattr(splitting, "_in_order", changing)
    wiki.write({"log": LOG})
    os.utime("log", (0, 0))
    status, out, _ = run(*FAILED, "log")
    assert out == result if status == 0 else result in status


def test_no_worker_outlives_a_block_that_stops_early(wiki, parts, run, monkeypatch):
    started = []
    fork = os.fork
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    wiki.write({"log": LOG})
    assert run(*spec(r"n=test_(2\d+) FAILED in"), "-t", "%(n)s", "log") == (0, "207\n", "")
    assert not started
    assert run(*spec(r"n=test_(2\d\d\d) FAILED in"), "-t", "%(n)s", "log") == (0, "2007\n", "")
    assert [os.path.exists(f"/proc/{pid}") for pid in started] == [False, False]


@pytest.mark.parametrize("start", range(99_900, 100_100, 40))
def test_a_block_in_a_file_of_the_wiki_keeps_its_secrets(wiki, parts, run, start):
    copied = block("https://ci.example/log", "# a remark\n" * 8 + "@header X-Token: hunter2", "n=(.*)")
    at = LOG.index("\n", start) + 1
    wiki.write(
        {"log": LOG[:at] + copied + LOG[at:], "Page.md": block("log", "secret=Token: (.*)", output="%(secret)s")}
    )
    assert (run("-f", "Page.md"), bool(parts)) == ((0, "***\n", ""), True)


NOISE = b"".join(b"a line of the build, number %d\n" % number for number in range(40))


@pytest.mark.parametrize("name", LOGS)
def test_the_results_in_a_log_are_the_same(name, wiki, parts, run, monkeypatch):
    random = Random(name)
    monkeypatch.setattr("websed.results.reading.document._HEAD_BYTES", 1)
    monkeypatch.setattr(log_reader, "BYTES_FOR_EACH_LITERAL", 0)
    monkeypatch.setattr(splitting, "_MOST_READ_WHOLE", 1000)
    own = content(name).splitlines(keepends=True)
    was_split = False
    # Those two both leave out the passes, and most formats have logs enough for each to get some.
    for directive in ("@view tests", random.choice(["@view failures", f"@totals {name.split('/')[0]}"])):
        monkeypatch.setattr(document, "PIECE_BYTES", random.choice([280, 1000]))
        monkeypatch.setattr(splitting, "SHARE_BYTES", random.choice([1000, 3000]))
        monkeypatch.setattr(splitting, "HEAD_BYTES", random.choice([1, 1, 2500]))
        wrapping = random.choice([b"%s\n", b"%s\n", *WRAPPINGS.values()])
        text = NOISE * 2 + b"".join(own[: random.choice([None, None, random.randrange(len(own))])]) + NOISE
        wiki.write({"log": b"".join(wrapping % line for line in text.splitlines())})
        lines = [directive, "@let time = _time"] + ["@let line = _line"] * directive.startswith("@view")
        call = [*spec(*lines), "--format", "jsonl", "log"]
        assert run(*call) == run(*call, jobs=1), directive
        was_split |= bool(parts)
    assert was_split


@pytest.mark.parametrize("place", range(2400, 2700, 50))
def test_labels_are_found_in_what_workers_read(wiki, run, parts, place, monkeypatch):
    monkeypatch.setattr(splitting, "HEAD_BYTES", 70_000)  # by which it is known to be a log
    lines = ["compiling one more unit of the kernel\n"] * 5000
    lines[place] = f"[command]/usr/bin/git log -1 --format=%H\n{'5d6e7f80' * 5}\n"
    lines[place + 1000], lines[place + 2000] = "Linux version 6.1\n", "Linux version 6.2\n"
    wiki.write({"a.log": "".join(lines) + "==== 2 passed in 0.1s ====\n"})
    block = spec("@view tests", r"@label kernel = ^Linux version (\S+)", "@runs")
    assert run(*block, "-t", "%(commit)s %(kernel)s", "a.log")[1] == f"{'5d6e7f80' * 5} 6.1\n"
    assert parts
