"""The command as a Unix citizen, and files as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import pty
import re
import signal
import subprocess

import pytest

import websed
from tests.conftest import COMMAND, block, spec
from websed.cli import SUBCOMMANDS
from websed.language.presets import preset_names
from websed.masking import masked

COUNT = spec(r"n=ran (\d+)")
LINES = spec(r"record_line=^(?P<v>.*)$")


def test_help_and_version(wiki):
    assert "examples:" in wiki.run("--help").out
    assert wiki.run("--version").out == f"websed {websed.__version__}\n"


def test_help_says_what_each_subcommand_does(wiki):
    listed = re.findall(r"(?m)^  ([a-z]+)  +\w+ \w+ .*", wiki.run("--help").out)
    assert listed == ["report", "why", "render", "serve", "update", "use", "crawl"] == list(SUBCOMMANDS)


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (["reprot"], "report"),
        (["reports", "-", "-e", "@view tests"], "report"),
        (["REPORT", "--root", ".", "--keep", "history.db", "--format", "md"], "report"),
        (["wyh", "--help"], "why"),
        (["server", "."], "serve"),
    ],
)
def test_a_mistyped_subcommand_is_named_while_standard_input_stays_open(wiki, arguments, meant):
    with wiki.start(*arguments) as process:
        assert process.wait(timeout=60) == 2
        message = process.stderr.read().decode()
    assert message == f"websed: no command or file '{arguments[0]}'; did you mean '{meant}'?\n"


@pytest.mark.parametrize(
    ("file", "options"),
    [("reports", []), ("reports.md", []), ("w/reports.md", ["--root", "w"]), ("w/reports", ["--root=w"])],
)
def test_a_source_may_be_named_almost_as_a_subcommand_is(wiki, file, options):
    wiki.write({file: "ran 3"})
    assert wiki.run("reports", *COUNT, *options).out == "n=3\n"


@pytest.mark.parametrize("name", ["data", "report.log"])
def test_a_missing_source_is_not_taken_for_a_subcommand(wiki, name):
    assert "command" not in wiki.run(name, *COUNT, status=3).err


def test_a_source_alone_leads_to_the_report(wiki):
    wiki.write({"results/a.log": "1 passed in 1s"})
    assert "websed report SOURCE" in wiki.run("results", status=2).err


@pytest.mark.parametrize("arguments", [[], COUNT])
def test_a_terminal_gets_a_hint_and_no_wait(wiki, arguments):
    ours, theirs = pty.openpty()
    done = subprocess.run([*COMMAND, *arguments], stdin=theirs, capture_output=True, text=True, timeout=60)
    os.close(ours), os.close(theirs)
    assert (done.returncode, "usage:" in done.stderr) == (2, True)


def test_a_closed_pipe_is_quiet(wiki):
    with (
        subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless,
        wiki.start(*LINES, stdin=endless.stdout) as process,
    ):
        assert process.stdout.readline() == b"v=y\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)
        endless.kill()


def test_ctrl_c_is_quiet_and_leaves_the_old_file(wiki):
    wiki.write({"out.txt": "old"})
    # A shell has its background jobs ignore it.
    with wiki.start(
        *LINES, "-o", "out.txt", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdin.write(b"some words\n" * 100_000)  # returns only once the command is reading
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)
    assert [(file.name, file.read_text()) for file in wiki.path.iterdir()] == [("out.txt", "old")]


@pytest.mark.parametrize(
    "lines",
    [[r"n=ran (\d+)"], [r"record_line=ran (?P<n>\d+)", "@first 1"], [r"n=ran (\d+)", "@to ^end", "n.pick=last"]],
)
def test_it_stops_reading_when_it_has_enough(wiki, lines):
    with wiki.start(*spec(*lines)) as process:
        process.stdin.write(b"ran 5\nend\n")
        process.stdin.flush()
        assert (process.wait(60), process.stdout.read()) == (0, b"n=5\n")


def test_the_c_locale_changes_nothing(wiki):
    wiki.write({"größe.log": "état: prêt\n"})
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = wiki.run("-e", r"s=état: (\w+)", "-t", "→ %(s)s %(_path)s", "größe.log", env=locale)
    assert done.out == "→ prêt größe.log\n"


def test_arguments_that_start_with_a_dash(wiki):
    assert wiki.run("-e", r"-(\d)", "-t", "- %(_1)s", stdin="a-5\n").out == "- 5\n"


def test_a_failure_leaves_the_output_file_and_a_success_keeps_its_mode(wiki):
    wiki.write({"out.txt": "old"})
    (wiki / "out.txt").chmod(0o640)
    wiki.run(*COUNT, "-o", "out.txt", stdin="nothing\n", status=1)
    assert (wiki / "out.txt").read_text() == "old"
    wiki.run(*COUNT, "-o", "out.txt", stdin="ran 5\n")
    assert ((wiki / "out.txt").read_text(), (wiki / "out.txt").stat().st_mode & 0o777) == ("n=5\n", 0o640)
    assert "no/out" in wiki.run(*COUNT, "-o", "no/out", stdin="ran 5\n", status=3).err


def test_the_name_of_the_output_file_chooses_the_escape_and_the_format(wiki):
    for name, expected in {
        "a.md": "v=\\*&lt;\n",
        "a.html": "v=*&lt;\n",
        "a.csv": "v\n*<\n",
        "a.jsonl": '{"v": "*<"}\n',
    }.items():
        wiki.run(*LINES, "-o", name, stdin="*<\n")
        assert (wiki / name).read_text() == expected


def test_a_late_failure_prints_none_of_a_long_report(wiki):
    assert wiki.run(*LINES, "-e", "@require ^done", stdin="a line\n" * 500_000, status=1).out == ""


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(wiki):
    values = ["=1+1", "+a", "-b", "@c", " =d", "-5", "-0.5e3", "a;=e", 'q"r', "", "plain"]
    rows = list(csv.reader(io.StringIO(wiki.run(*LINES, "--format", "csv", stdin="\n".join(values)).out)))
    assert [row[0] for row in rows] == ["v", "'=1+1", "'+a", "'-b", "'@c", "' =d", *values[5:]]


def test_json_of_no_records_is_an_empty_list(wiki):
    assert json.loads(wiki.run(*spec("@require ok", "record_line=(x)"), "--format", "json", stdin="ok\n").out) == []


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_packed_files_joined_cut_and_damaged(wiki, pack):
    total = spec(r"n=ran (\d+)", "n.pick=sum")
    assert wiki.run(*total, stdin=pack(b"ran 1\n" * 200_000) + pack(b"ran 2\n")).out == "n=200002\n"
    assert "cut short" in wiki.run(*total, stdin=pack(b"ran 1\n" * 999)[:-6], status=3).err
    assert "damaged" in wiki.run(*total, stdin=pack(b"ran 1\n" * 999)[:10] + b"\xff" * 99, status=3).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_pages_and_blocks_as_editors_save_them(wiki, encoding, line_end):
    def saved(text):
        return text.replace("\n", line_end).encode(encoding)

    text = block("log", r"n=é (\d+)  ", output="é %(n)s")
    wiki.write({"log": "é 5\n", "one.websed": saved(text), "bare.websed": saved("log\nn=é (\\d+)\n---\né %(n)s\n\n\n")})
    assert wiki.run(stdin=saved(text + "end\n")).stdout == saved("é 5\nend\n")
    assert wiki.run("-f", "one.websed").out == wiki.run("-f", "bare.websed").out == "é 5\n"


def test_a_page_that_is_not_utf8_is_left_byte_for_byte(wiki):
    wiki.write({"log": "ran 5\n"})
    assert wiki.run(stdin=b"caf\xe9 {{{#!WebSed log n=(\\d) --- \xe9%(n)s }}}\xff").stdout == b"caf\xe9 \xe95\xff"
    assert "UTF-8" in wiki.run(stdin=b"{{{#!WebSed log n=\xe9(\\d) }}}", status=2).err


@pytest.mark.parametrize(
    "log", ["état: 5\n".encode("cp1252"), "état: 5\n".encode("utf-16-le"), b"x\n" * 400_000 + b"\xe9tat: 5\n"], ids=len
)
def test_a_miss_in_another_encoding_names_the_cause(wiki, log):
    assert "@encoding" in wiki.run("-e", r"n=état: (\d)", stdin=log, status=1).err


def test_a_block_that_is_never_closed_loses_no_text_and_shows_no_password(wiki):
    done = wiki.run(stdin="<<<#!WebSed\nme:hunter2@http://127.0.0.1:1/\nn=(.)\n\nThe rest.\n", status=2)
    assert "n=(.)\n\nThe rest.\n" in done.out
    assert "hunter2" not in done.out + done.err


def test_a_raw_page_shows_no_password(wiki):
    wiki.write({"Ci.md": block("http://me:hunter2@127.0.0.1:1/", "@header X-Key: hunter3", "n=(.)")})
    out = wiki.run(stdin=block("!Ci", "record_line=(.+)")).out
    assert "127.0.0.1" in out
    assert "hunter" not in out


def test_a_page_that_reads_a_failed_page_fails(wiki):
    wiki.write({"Inner.md": "Total 0\n\n" + block("gone.log", "n=(.)")})
    assert "gone.log" in wiki.run(stdin=block("Inner", r"n=Total (\d)"), status=3).err


def test_a_terminal_is_not_driven_by_a_value(wiki):
    ours, theirs = pty.openpty()
    subprocess.run(
        [*COMMAND, *spec("@view json"), "-t", "%(a)s"], input=b'{"a": "\\u001b]0;x\\u0007"}', stdout=theirs, check=True
    )
    assert os.read(ours, 100).decode() == "\ufffd]0;x\ufffd\r\n"
    os.close(ours), os.close(theirs)


def test_use_lists_and_prints(wiki):
    wiki.write(
        {"Ci.md": block("me:hunter2@http://127.0.0.1:1/", "# The count", "n=(.)").replace("WebSed", "WebSed:count")}
    )
    listing = dict(line.split(None, 1) for line in wiki.run("use").out.splitlines())
    assert (listing["Ci:count"], len(listing)) == ("The count", len(preset_names()) + 1)
    assert wiki.run("use", "Ci:count").out == "***@http://127.0.0.1:1/\n# The count\nn=(.)\n---\n"
    wiki.write({"mine.websed": wiki.run("use", "pytest").out})
    assert wiki.run("-f", "mine.websed", stdin="2 passed in 1s\n").out == "2 passed, 0 failed, 0 errors, 0 skipped\n"
    assert "'pytest'" in wiki.run("use", "pytset", status=2).err


@pytest.mark.parametrize(
    "line",
    ["me:hun ter2@http://h/", "@source me:hunter2@http://h/", "x http://me:hun@ter2@h/", "http://me:hun/ter2@h/",
     "@header A: hunter2",
     "@post pw=hunter2", "http://h/?api_key=hunter2&a=b", "{{{#!WebSed me:hunter2@https://h/ x }}}"],
)  # fmt: skip
def test_every_form_of_secret_is_masked(line):
    assert not re.search("hun|ter2", masked(f"above\n{line}\nbelow"))
    assert masked("http://h:80/a@b?c=d") == "http://h:80/a@b?c=d"


def test_a_url_on_the_wrong_line_shows_no_password(wiki):
    assert "hunter2" not in wiki.run("-e", "http://me:hunter2@host/(", status=2).err


def test_a_glob_does_not_pass_over_a_log_that_it_cannot_read(wiki):
    wiki.write({"a.log": "ran 1\n"})
    (wiki / "b.log").symlink_to("gone")
    assert "b.log" in wiki.run(stdin=block("*.log", r"n=ran (\d)"), status=3).err
    assert "b.log" in wiki.run(*COUNT, "*.log", status=3).err


def test_a_raw_page_in_another_encoding(wiki):
    wiki.write({"Old.md": "Итог: да".encode("cp1251")})
    assert wiki.run(stdin=block("!Old", "@encoding cp1251", r"r=Итог: (\w+)")).out == "r=да\n"


def test_records_come_out_while_a_pipe_stays_open(wiki):
    with wiki.start(*LINES) as process:
        for word in (b"one\n", b"two\n"):
            process.stdin.write(word)
            process.stdin.flush()
            assert process.stdout.readline() == b"v=" + word
