"""Zips and tars as sources: their members, their times, and what is refused."""

import bz2
import gc
import gzip
import lzma
import os
import random
import shutil
import struct
import subprocess
import sys
import tarfile
import weakref
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.conftest import block, spec
from tests.support.archives import header, tarred, zipped
from websed.errors import LimitExceeded, SourceError
from websed.limits import Budget, Limits
from websed.matching.decoding import unpacked
from websed.sources import archive_members
from websed.sources.archive import open_archive
from websed.sources.base import Source
from websed.sources.block_secrets import screened
from websed.sources.document import Document

BUDGET = Budget(Limits())
FILES = {"a/b9.log": b"9 failed\n" * 40, "a/b10.xml": b"<a/>", "empty": b"", "é" * 60 + ".log": b"0 failed\n"}

PACKERS = {
    "stored": partial(zipped, method=zipfile.ZIP_STORED),
    "deflate": zipped,
    "zip-bzip2": partial(zipped, method=zipfile.ZIP_BZIP2),
    "zip-lzma": partial(zipped, method=zipfile.ZIP_LZMA),
    "tar": tarred,
    "tar.gz": lambda files: gzip.compress(tarred(files, form=tarfile.PAX_FORMAT), mtime=0),
    "tar.bz2": lambda files: bz2.compress(tarred(files)),
    "tar.xz": lambda files: lzma.compress(tarred(files), preset=0),
}
each_packer = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)


def opened(data, wanted=None, budget=BUDGET, name="night", piece_bytes=100_000, **facts):
    pieces = (data[start : start + piece_bytes] for start in range(0, len(data), piece_bytes))
    return open_archive(Source(name), Document(name, "url", pieces, **facts), budget, wanted)


def read(member):
    return b"".join(member.open(None, BUDGET).pieces)


def contents(data, **options):
    return {member.name: read(member) for member in opened(data, **options)}


@each_packer
@pytest.mark.parametrize("piece_bytes", [1, 100_000])
def test_members_come_in_natural_order(pack, piece_bytes):
    backwards = dict(reversed(FILES.items()))
    assert list(contents(pack(backwards), piece_bytes=piece_bytes).items()) == list(FILES.items())


@pytest.mark.parametrize(
    "command",
    [
        "zip -qry ../out.zip . && cat ../out.zip",
        "zip -qry -fz ../out.zip . && cat ../out.zip",
        "zip -qry -Z bzip2 ../out.zip . && cat ../out.zip",
        "zip -qry - . | cat",  # with data descriptors
        "tar c .",
        "tar cz --format=pax .",
        "tar cj --format=oldgnu .",
        "git archive HEAD",
        "git archive --format=zip HEAD",
    ],
)
def test_archives_of_real_tools(wiki, command):
    if not (shutil.which(command.split()[0]) and shutil.which("git")):
        pytest.skip("the tool is not installed")
    wiki.write(FILES | {".hidden": "x", "__MACOSX/a": "x"})
    (wiki / "link").symlink_to("empty")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
    assert contents(subprocess.check_output(f"{commit} && {command}", shell=True)) == FILES


@each_packer
def test_names_are_tidied(pack):
    names = ["./a", "b\\c", "/d", "../../e", "f/../g", "h/.i/j", "__MACOSX/k"]
    assert list(contents(pack(dict.fromkeys(names, b"x")))) == ["a", "b/c", "d", "e", "g"]


@each_packer
def test_an_empty_archive(pack):
    assert opened(pack({}), name="night.tar") == []


@each_packer
def test_a_member_and_its_neighbours(pack):
    closed = []
    facts = {"notice": "stale", "close": lambda: closed.append(True)}
    [member] = opened(pack(FILES), lambda tree: ["a/b10.xml"], **facts)
    document = member.open(None, BUDGET)
    document.close()
    assert (document.path, document.url, document.type, document.notice) == ("night/a/b10.xml", "url", "xml", "stale")
    assert closed == [True]
    assert read(member.neighbour("b9.log")) == read(member.neighbour("/a/b9.log")) == FILES["a/b9.log"]
    with pytest.raises(SourceError, match="no such file"):
        read(member.neighbour("../../../etc/passwd"))


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize(
    ("own", "whole", "expected"),
    [(1.5e9, 1.6e9, 1.5e9), (1.7e9, 1.6e9, 1.6e9), (0, 1.6e9, 1.6e9), (1.5e9, None, 1.5e9), (1e15, None, None)],
)
def test_the_time_of_a_tars_member(form, own, whole, expected):
    [member] = opened(tarred({"a": b""}, form=form, mtime=own), modified=whole)
    assert member.open(None, BUDGET).modified == expected


NOON = (2020, 9, 13, 12, 0, 0)
NOON_UTC = 1_599_998_400
OWNER = struct.pack("<HH3s", 0x7875, 3, b"\1\0\0")


def extended_timestamp(seconds, flags=1):
    return struct.pack("<HHBI", 0x5455, 5, flags, seconds)


@pytest.mark.parametrize(
    ("dos_time", "extra", "whole", "expected"),
    [
        (NOON, extended_timestamp(1_500_000_001), 1.7e9, (1_500_000_001, True)),
        (NOON, OWNER + extended_timestamp(1_500_000_001, flags=3), None, (1_500_000_001, True)),
        (NOON, extended_timestamp(0), 1.7e9, (1.7e9, True)),
        (NOON, extended_timestamp(NOON_UTC), NOON_UTC - 60, (NOON_UTC - 60, True)),
        (NOON, b"", 1.7e9, (NOON_UTC, False)),
        (NOON, extended_timestamp(1_500_000_001, flags=2), 1.7e9, (NOON_UTC, False)),  # only a time of access
        (NOON, struct.pack("<HHB", 0x5455, 1, 1), 1.7e9, (NOON_UTC, False)),
        (NOON, b"", NOON_UTC - 9 * 3600, (NOON_UTC, False)),  # packed in Tokyo
        (NOON, b"", NOON_UTC - 15 * 3600, (NOON_UTC - 15 * 3600, True)),
        ((1980, 1, 1, 0, 0, 0), b"", 1.7e9, (1.7e9, True)),
        ((1980, 2, 1, 0, 0, 0), b"", None, (None, True)),
        ((2020, 0, 0, 0, 0, 0), b"", 1.7e9, (1.7e9, True)),
    ],
)
def test_the_time_of_a_zips_member(dos_time, extra, whole, expected):
    info = zipfile.ZipInfo("a", dos_time)
    info.extra = extra
    [member] = opened(zipped({info: b""}), modified=whole)
    document = member.open(None, BUDGET)
    assert (document.modified, document.has_zone) == expected


@pytest.mark.skipif(not shutil.which("zip"), reason="zip is not installed")
@pytest.mark.parametrize(("options", "expected"), [("-q", (NOON_UTC, True)), ("-qX", (NOON_UTC + 9 * 3600, False))])
def test_the_time_that_zip_stores_in_another_zone(wiki, options, expected):
    wiki.write({"a": "x"})
    os.utime("a", (NOON_UTC, NOON_UTC))
    [member] = opened(subprocess.check_output(["zip", options, "-", "a"], env=os.environ | {"TZ": "JST-9"}))
    document = member.open(None, BUDGET)
    assert (document.modified, document.has_zone) == expected


@pytest.mark.parametrize(
    "data", [b"", b"PK", b"log\n" * 99_999, bytes(10240), gzip.compress(b"x" * 9999)[:-9]], ids=len
)
def test_any_other_document_is_given_back(data):
    document = opened(data, modified=5)
    assert (b"".join(document.pieces), document.modified) == (data, 5)


def flushed(data):
    packer = zlib.compressobj(wbits=31)
    return packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)


@pytest.mark.parametrize("piece", [b"ok\n", flushed(b"ok\n"), b"x" * 500_000], ids=len)
def test_a_live_stream_is_neither_waited_on_nor_copied(piece):
    def pieces():
        yield piece
        pytest.fail("it read on")

    assert next(open_archive(Source("-"), Document("-", "", pieces()), BUDGET).pieces) is piece


def test_a_read_error_comes_out_of_the_pieces():
    def pieces():
        yield b"a"
        raise SourceError("reset")

    document = open_archive(Source("-"), Document("-", "", pieces()), BUDGET)
    assert next(document.pieces) == b"a"
    with pytest.raises(SourceError, match="reset"):
        next(document.pieces)


@each_packer
def test_a_cut_archive_gives_no_member(pack):
    whole = pack({"a.zip": zipped({"inner": b"x"}), "b.zip": zipped({})} | FILES)
    shortest = 265 if pack is tarred else len(whole) // 2  # a shorter one may not show what it is
    for size in range(shortest, len(whole)):
        with pytest.raises(SourceError):
            list(unpacked(opened(whole[:size]).pieces, BUDGET))


@pytest.mark.parametrize("kind", [kind for kind in PACKERS if kind != "tar"])
def test_a_mangled_archive_is_refused_or_read_exactly(kind):
    whole = PACKERS[kind](FILES)
    chance = random.Random(kind)
    for _ in range(600):
        data = bytearray(whole)
        start = chance.randrange(10, len(data))
        data[start : start + chance.choice([0, 1, 1, 4])] = chance.randbytes(chance.choice([0, 1, 1, 4]))
        try:
            result = opened(bytes(data))
            if isinstance(result, Document):
                list(unpacked(result.pieces, BUDGET))
        except SourceError:
            continue
        assert {member.name: read(member) for member in result} == FILES


def test_a_damaged_tar_header_is_not_taken_for_the_end():
    first, rest = header("a"), tarred({"b": b"x"})
    for data in (first + b"?" + rest[1:], first + bytes(512) + rest[512:], first + bytes(1024) + rest):
        with pytest.raises(SourceError, match="damaged"):
            opened(data)


def patched(data, offset, form, *values):
    """Changes a field of the first entry in a zip's list."""
    changed = bytearray(data)
    struct.pack_into(form, changed, data.index(b"PK\1\2") + offset, *values)
    return bytes(changed)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (patched(zipped(FILES), 8, "<H", 1), "encrypted"),
        (patched(zipped(FILES), 10, "<H", 93), "method 93"),
        (patched(zipped(FILES), 32, "<H", 9999), "damaged"),  # a comment that swallows the other entries
        (zipped({"a": b"1", "./a": b"2"}), "two files named 'a'"),
        (zipped({"a": b"1"}) + zipped({"b": b"2"}), "damaged"),
    ],
    ids=range(5),
)
def test_no_member_of_a_zip_is_lost_silently(data, message):
    with pytest.raises(SourceError, match=message):
        opened(data)


@each_packer
@pytest.mark.parametrize("limit", [{"archive_members": 3}, {"archive_bytes": 300}], ids=str)
def test_limits(pack, limit):
    with pytest.raises(LimitExceeded, match=next(iter(limit))):
        opened(pack(FILES), budget=Budget(Limits(**limit)))


@each_packer
@pytest.mark.parametrize("name", ["A.md", "A.websed"])
def test_members_are_screened_for_secrets(pack, name):
    text = block("https://ci.example.org/", "@header X-Key: hunter2")
    if name == "A.websed":
        text = "# a note\n" * 999 + "@header X-Key: hunter2\n"
    [member] = opened(pack({name: text.encode()}), screen=partial(screened, name="night"))
    document = member.open(None, BUDGET)
    assert b"X-Key: ***" in b"".join(document.screen(document.pieces))


def test_many_archives_share_a_few_files_which_are_freed():
    gc.collect()
    descriptors = len(os.listdir("/dev/fd"))

    def packed_and_opened(number):
        return opened(tarred({"a": b"%9d" % number * 9999}))[0]

    with ThreadPoolExecutor(4) as threads:
        members = list(threads.map(packed_and_opened, range(300)))
        assert list(threads.map(read, members * 2)) == [b"%9d" % number * 9999 for number in range(300)] * 2
    assert descriptors < len(os.listdir("/dev/fd")) <= descriptors + 4
    spools = [weakref.ref(each) for each in archive_members._idle]
    del members
    assert not any(each() for each in spools)
    assert len(os.listdir("/dev/fd")) == descriptors


def with_entries(count):
    """A zip that lists its one member many times, and says that it does so once."""
    data = zipped({"a": bytes(1_000_000)})
    start = data.index(b"PK\1\2")
    entries = data[start:-22] * count
    return (
        data[:start]
        + entries
        + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, count % 65536, count % 65536, len(entries), start, 0)
    )


def endless(start, piece=bytes(10_000_000)):
    return gzip.compress(start) + gzip.compress(piece) * 1000


BOMBS = {
    "overlap": lambda: with_entries(9_000),
    "many entries": lambda: with_entries(101_000),
    "long list": lambda: with_entries(1_100_000),
    "false deflate": lambda: patched(zipped({"a": bytes(9_000_000)}), 24, "<L", 9),
    "false bzip2": lambda: patched(zipped({"a": bytes(9_000_000)}, zipfile.ZIP_BZIP2), 24, "<L", 9),
    "false lzma": lambda: patched(zipped({"a": bytes(9_000_000)}, zipfile.ZIP_LZMA), 24, "<L", 9),
    "large member": lambda: endless(header("a", 10**10)),
    "pax header": lambda: endless(header("a", 2 * 10**9, type=tarfile.XHDTYPE)),
    "long name": lambda: endless(header("a", 2 * 10**9, type=tarfile.GNUTYPE_LONGNAME)),
    "only headers": lambda: endless(b"", header("a", type=tarfile.XHDTYPE) * 9999),
    "many members": lambda: endless(b"", header("a") * 9999),
    "padding": lambda: endless(header("a")),
    "sparse": lambda: tarred({"a": b""}, type=tarfile.GNUTYPE_SPARSE),
    "pax sparse": lambda: tarred({"a": b""}, form=tarfile.PAX_FORMAT, pax_headers={"GNU.sparse.size": "9" * 12}),
}


def cap(name, amount):
    resource = pytest.importorskip("resource")
    return partial(resource.setrlimit, getattr(resource, name), (amount, amount))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("make", BOMBS.values(), ids=BOMBS)
def test_bombs_are_refused_under_a_memory_cap(wiki, make):
    wiki.write({"bomb": make()})
    error = wiki.run(*spec("n=x"), "bomb", status=3, preexec_fn=cap("RLIMIT_AS", 10**9)).err
    assert "limits.archive_" in error or "could unpack to any size" in error


def test_a_full_disk(wiki):
    wiki.write({"a.zip": zipped({"a": bytes(9_000_000)})})
    assert "TMPDIR" in wiki.run(*spec("n=x"), "a.zip", status=3, preexec_fn=cap("RLIMIT_FSIZE", 10**6)).err


@pytest.mark.parametrize("kind", ["deflate", "tar.gz"])
def test_the_command_reads_a_file_a_pipe_and_a_url(wiki, server, kind):
    data = PACKERS[kind]({"b.log.gz": gzip.compress(b"2 failed\n"), "a.log": b"1 failed\n"})
    wiki.write({"night": data})
    server.routes["/night"] = lambda handler: handler.reply(data, Content_Type="text/html")
    for name in ("night", "-", server.url + "/night"):
        done = wiki.run(*spec(r"n=(\d+) failed"), "-t", "%(_path)s %(n)s", name, stdin=data)
        assert done.out == f"{name}/a.log 1\n{name}/b.log.gz 2\n"


@pytest.mark.parametrize("name", ["a.zip", "a.zip/b.tar", "a.zip/b.tar/a/*.log"])
def test_an_archive_in_an_archive_is_refused(wiki, name):
    wiki.write({"a.zip": zipped({"b.tar": tarred(FILES)})})
    assert "a.zip/b.tar" in wiki.run(*spec("n=failed"), name, status=3).err


def test_a_page_gets_no_secret_out_of_an_archive(wiki):
    secret = "# a note\n" * 999 + "@header X-Key: hunter2\n"
    wiki.write({"a.zip": zipped({"A.websed": secret}), "P.md": block("a.zip", "key=X-Key: (.*)", output="[%(key)s]")})
    shown = wiki.run("render", "P.md").out
    assert "[***]" in shown and "hunter2" not in shown
