"""What `-o` and a filled page write."""

import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest

import websed
from tests.conftest import COMMAND, block, spec
from websed import files

NASTY = "a <b> & \"c\" 'd' ]]> --> \\ \t é"
PAGE = block("log", "v=FAILED (.*)", output="| %(v)s |")


def test_a_page_is_escaped_unless_it_goes_to_a_terminal(wiki):
    wiki.write({"log": "FAILED a|b <i>\n"})
    assert wiki.run(stdin=PAGE).out == websed.process_page(PAGE).text == "| a\\|b &lt;i&gt; |\n"
    assert (
        wiki.run("--escape", "none", stdin=PAGE).out == websed.process_page(PAGE, escape=None).text == "| a|b <i> |\n"
    )
    ours, theirs = pty.openpty()
    subprocess.run(COMMAND, input=PAGE.encode(), stdout=theirs, check=True)
    subprocess.run([*COMMAND, "-o", "out"], input=PAGE.encode(), stdout=theirs, check=True)
    assert (os.read(ours, 100), (wiki / "out").read_text()) == (b"| a|b <i> |\r\n", "| a\\|b &lt;i&gt; |\n")
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("name", ["out.xml", "out.svg"])
def test_a_template_written_to_xml(wiki, name):
    template = "<r a=\"%(v)s\" b='%(v)s'><t>%(v)s</t><c><![CDATA[%(v)s]]></c><!--%(v)s--></r>"
    wiki.run(*spec("v=(.+)", "v.end_pattern=^end"), "-t", template, "-o", name, stdin=NASTY + "\n\x01-\nend\n")
    root = ElementTree.parse(wiki / name).getroot()
    assert [root.get("a"), root.get("b"), *(child.text for child in root)] == [NASTY + "\n\ufffd-"] * 4


def test_a_value_is_no_script_in_svg(wiki):
    template = '<a href="%(v)s" onclick="%(v)s" x="%(v)s"><script>%(v)s</script></a>'
    wiki.run("-e", "v=.+", "-t", template, "-o", "out.svg", stdin="javascript:go()")
    assert (wiki / "out.svg").read_text() == '<a href="" onclick="" x="javascript:go()"><script></script></a>\n'


def test_a_template_written_to_json(wiki):
    template = '{"in \\"it": "<%(v)s>", "bare": %(v)s, "n": %(len(v))d, "truth": %(v == "")s, "odd": %("NaN")s}'
    wiki.run("-e", "v=.+", "-t", template, "-o", "out.json", stdin=NASTY)
    expected = {'in "it': f"<{NASTY}>", "bare": NASTY, "n": len(NASTY), "truth": False, "odd": "NaN"}
    assert json.loads((wiki / "out.json").read_text()) == expected


SOURCES = {
    "s.log": "T a\n",
    "list": "s.log\n",
    "b.websed": "s.log\nv=T (.)\n",
    "Other.md": "T a\n",
    "Page.md": block("s.log", "v=T (.)") + block("Other", "v=T (.)"),
}


@pytest.mark.parametrize(
    ("arguments", "stdin", "target"),
    [
        (["-e", "v=T (.)", "s.log"], None, "s.log"),
        (["-e", "v=T (.)", "*.log"], None, "./s.log"),
        (["-e", "v=T (.)", "s.log"], None, "link"),
        (["-e", "v=T (.)"], "s.log", "s.log"),
        ([*spec("to=.+", "@follow to", "v=T (.)"), "list"], None, "s.log"),
        (["-f", "b.websed"], None, "b.websed"),
        (["-e", "@use b.websed", "s.log"], None, "b.websed"),
        ([], "Page.md", "Page.md"),
        ([], "Page.md", "s.log"),
        ([], "Page.md", "Other.md"),
    ],
)
def test_it_never_replaces_what_it_read(wiki, arguments, stdin, target):
    wiki.write(SOURCES)
    (wiki / "link").symlink_to("s.log")
    with open(stdin or os.devnull) as given:
        done = subprocess.run([*COMMAND, *arguments, "-o", target], stdin=given, capture_output=True, text=True)
    assert (done.returncode, "give -o another name" in done.stderr) == (2, True)
    assert {name: (wiki / name).read_text() for name in SOURCES} == SOURCES


def test_a_killed_run_leaves_no_draft(wiki):
    wiki.write({"out": "old"})
    with wiki.start("-e", "record_line=(.+)", "-o", "out") as process:
        process.stdin.write(b"some words\n" * 400_000)  # returns only once most of it has been read
        process.stdin.flush()
        process.kill()
    assert (os.listdir(wiki.path), (wiki / "out").read_text()) == (["out"], "old")


def test_without_nameless_files_the_draft_comes_last(wiki, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    files.replace_file("out", (str(os.listdir()).encode() for _ in range(2)))
    assert (os.listdir(), (wiki / "out").read_text()) == (["out"], "[][]")
