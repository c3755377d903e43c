"""Text that is packed, damaged, changing or easily misread gives the right value or a clear error."""

import gzip
import io
import os
import zipfile
import zlib

import pytest

import websed
from websed.sources import document

NOISE = "compiling module number seven\n" * 1000


@pytest.fixture(params=[1, 7, 100_000])
def any_pieces(request, monkeypatch):
    monkeypatch.setattr(document, "PIECE_BYTES", request.param)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(block, data, name="log"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return websed.compile(block).run(name)

    return run


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_appended_lines_match_with_their_numbers(run, any_pieces, encoding, mark):
    data = NOISE.encode() + f"{mark}FAILED a\r\nok\r\nFAILED b\r\n".encode(encoding)
    result = run("record_line=^FAILED (?P<t>\\w+)$\n---\n%(t)s %(_line)s", data)
    assert (result.output.split(), list(result.warnings)) == (["a", "1001", "b", "1003"], [])


@pytest.mark.parametrize(
    "block",
    [
        r"record_line=^FAILED (?P<t>\w+)",
        r"t=^FAILED (\w+)",
        r"t=(\w+) end",
        "t=^FAILED (\\w+)\nt.pick=all",
        "t=^FAILED (\\w+)\nrecord_line=^ok",
        "record_start=^FAILED\nt= (\\w+)",
        "t=^FAILED (\\w)\nt.end_pattern=\\W",
    ],
)
def test_a_bad_byte_warns_only_in_a_line_that_gave_a_value(run, block):
    [warning] = run(block, b"FAILED m\xfcller end\nok\n").warnings
    assert "@encoding" in warning
    assert not run(block, b"caf\xe9\nFAILED miller end\ncaf\xe9\nok\n").warnings


READINGS = [
    "t=^FAILED (.+)",
    "record_line=^FAILED (?P<t>.+)",
    "@from ^FAILED\n@to ^ok\nt=^FAILED (.+)",
    "@sub /FAILED/NO/\nt=^NO (.+)",
    "@sub /(?s)FAILED (.+)\\nok/NO \\1/\nt=^NO (.+)",
    "@select b\nt=<b>(.+)</b>",
    "@view text\nt=FAILED (.+)",
    "t=^FAILED (.)\nt.end_pattern=^ok",
    "line=^FAILED (.+)\nt=(m.+r)\nt.in=line",
]


@pytest.mark.parametrize("block", READINGS)
@pytest.mark.parametrize(("encoding", "bad"), [("utf-8", b"\xfc"), ("utf-16-le", b"\x00\xdc")])
def test_a_valid_replacement_character_is_no_bad_byte(run, block, encoding, bad):
    valid = "\ufeffFAILED <b>m\ufffdller</b>\nok\n".encode(encoding)
    result = run(block, valid)
    assert ("m\ufffdller" in result.records[0]["t"], list(result.warnings)) == (True, [])
    damaged = run(block, valid.replace("\ufffd".encode(encoding), bad))
    assert (damaged.records, len(damaged.warnings)) == (result.records, 1)


def test_a_bad_byte_beside_a_match_that_is_not_picked_does_not_warn(run):
    result = run("t=^FAILED (\\w+)\nt.pick=last", b"FAILED m\xfcller\nFAILED b\n")
    assert (result.records, list(result.warnings)) == ([{"t": "b"}], [])


@pytest.mark.parametrize(
    "value", ['<meta content="9.56">', '<td><img alt="failed"></td>', "<span>", "<script>p = 9</script>", "<!-- 9 -->"]
)
@pytest.mark.parametrize("setting", ["", "p.default=0", "p.pick=all"])
def test_a_value_that_is_all_tags_is_a_miss(run, value, setting):
    with pytest.raises(websed.Miss, match=r"only tags.*attribute.*p\.as=source"):
        run(f"p=.+\n{setting}\n---\n%(p)s", value, "p.html")


@pytest.mark.parametrize("value", ["<td></td>", '<td class="n" colspan=2> </td>', "<td><br>&nbsp;</td>", "<a/>"])
def test_an_empty_element_is_empty(run, value):
    assert run("p=.+", value, "p.html").records == [{"p": ""}]


def zipped():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.log", "0 failed\n")
    return packed.getvalue()


PACKED = [
    ("zip", gzip.compress(zipped())),
    ("gzip", gzip.compress(gzip.compress(b"0 failed\n"))),
    ("zlib", zlib.compress(b"0 failed\n", 0)),
    ("zstd", b"\x28\xb5\x2f\xfd\x20\x09\x49\0\0" + b"0 failed\n"),
    ("7z", b"7z\xbc\xaf\x27\x1c 0 failed\n"),
]


@pytest.mark.parametrize(("kind", "data"), PACKED, ids=[kind for kind, _ in PACKED])
def test_a_compression_that_is_not_read_is_refused(run, any_pieces, kind, data):
    with pytest.raises(websed.SourceError, match=f"{kind} data.*unpack it"):
        run(r"n=(\d+) failed", data)


@pytest.mark.parametrize("start", ["PK", "BZh9", "x", "070701", " " * 257 + "ustar"])
def test_text_that_starts_like_an_archive_is_read(run, start):
    assert run(r"n=(\d+) failed", f"{start} 3 failed\n").records == [{"n": "3"}]


def read_across(change, tmp_path, monkeypatch):
    monkeypatch.setattr(document, "PIECE_BYTES", 1000)
    log = tmp_path / "log"
    log.write_text(NOISE)
    os.utime(log, (0, 0))
    opened = document.open_file(str(log), "log")
    try:
        first = next(opened.pieces)
        log.write_text(change)
        return first + b"".join(opened.pieces)
    finally:
        opened.close()


@pytest.mark.parametrize(
    "change", ["", NOISE[:-30], NOISE.upper(), "new\n" + NOISE], ids=["emptied", "cut", "same size", "longer"]
)
def test_a_log_that_changes_while_it_is_read_fails(change, tmp_path, monkeypatch):
    with pytest.raises(websed.SourceError, match="while it was read"):
        read_across(change, tmp_path, monkeypatch)


def test_a_log_may_grow(tmp_path, monkeypatch):
    assert read_across(NOISE + "more\n", tmp_path, monkeypatch) == (NOISE + "more\n").encode()


@pytest.mark.parametrize(
    "block",
    [
        r"RESULT=(\w+)",
        r"RESULT=\w+",
        r"RESULT=(ok|pass)",
        r"RESULT=(?P<r>\w+)",
        "RESULT=(\\w+)\nRESULT.pick=all",
        "RESULT=(\\w+)\nrecord_line=^ok\n@first 1\n---\n%(RESULT)s",
        "record_start=^ok\nRESULT=(\\w+)",
        "RESULT=(\\w+)\nr=o\nr.in=RESULT\n---\n%(r)s",
    ],
)
@pytest.mark.parametrize("value", ["fail", '"fail"'])
def test_a_name_that_was_meant_as_text_is_a_miss(run, any_pieces, block, value):
    with pytest.raises(websed.Miss, match="result=RESULT="):
        run(block, f"ok starting\n{NOISE[:9000]}RESULT={value}\n")


@pytest.mark.parametrize(
    ("block", "text", "values"),
    [
        (r"time=(\d+)", "3 uptime=5 up-time=6", ["3"]),
        (r"time=(\d+)", 'time="5"\ntime=6', ["5"]),
        (r"time=(\d+)ms", "time=5ms", ["5"]),
        ("record_line=^t\ntime=(\\d+)", "t time=5\nt time=6\nt 7", ["5", "6", "7"]),
        ("time=(\\d+)\nrecord_line=^r", "time=5\nr\ntime=6\nr", ["5", "6"]),
    ],
)
def test_a_name_that_ends_a_word_or_finds_its_own_value_works(run, any_pieces, block, text, values):
    result = run(block, text)
    assert (result.records, list(result.warnings)) == ([{"time": value} for value in values], [])


@pytest.mark.parametrize(
    "pattern",
    ["(?b)a", "(?ie)a", "(?p)a|ab", "(?w)a", "(?r)a", "a{e<=1}", "a{1i+1d<3}", "a{s<2:[a-z]}", "(?x)a{ e < 2 }"],
)  # fmt: skip
def test_what_would_differ_from_a_search_of_each_line_is_refused(pattern):
    with pytest.raises(websed.WrongBlock, match="line 1: a pattern cannot"):
        websed.compile(f"v={pattern}")


@pytest.mark.parametrize(("pattern", "text"), [(r"\(?b:", "(b:"), ("[(?e)]+", "(?e)"), ("x{name}", "x{name}")])
def test_text_that_looks_like_a_refused_form_is_found(run, pattern, text):
    assert run(f"v={pattern}", text).records == [{"v": text}]


@pytest.mark.parametrize("flags", ["(?si)", "(?is)", "(?i)(?s)", "(?s)(?i)", "(?V1is)", "(?is-x)"])
def test_sub_sees_the_whole_document_however_its_flags_are_written(run, any_pieces, flags):
    assert run(f"@sub /{flags}A.B/x/\nv=.+", "a\nb\n").records == [{"v": "x"}]


@pytest.mark.parametrize(("lines", "value"), [("yR", None), ("xR", "D"), ("xzR", "z"), ("yzR", None), ("yxR", "D")])
def test_context_is_searched_only_if_its_precursors_group_took_part(run, any_pieces, lines, value):
    block = "(?P<a>x)|(?P<b>y)\nc=z\nc.precursor=a\nc.default=D\nrecord_line=R"
    assert run(block, "\n".join(lines)).records[0]["c"] == value
