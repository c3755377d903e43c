"""`websed update`, and its blocks in the other hosts."""

import os
import random
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

import websed
from tests.conftest import PROJECT
from tests.hosts import in_markdown, in_mkdocs, in_render, in_serve
from websed.engine.nested import WikiSession
from websed.engine.updating import update_page
from websed.sources.wiki import Folder

END = "<!--/WebSed-->\n"


def comment(output="We ran %(n)s.", statement=r"n=ran (\S+)", source="log"):
    return f"<!--#!WebSed\n{source}\n{statement}\n---\n{output}\n-->\n"


@pytest.fixture(autouse=True)
def log(wiki):
    wiki.write({"log": "ran 6\n"})


def updated(text):
    """It also holds that twice is the same as once."""

    def once(text):
        return update_page(text, lambda: WikiSession(websed.load_settings(), Folder())).text

    assert once(once(text)) == once(text)
    return once(text)


ONE_LINE = r"<!--#!WebSed log n=ran (\d+) --- %(n)s -->"
ORDINARY = "{{{#!WebSed log n=(6) --- %(n)s }}}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (comment() + "old\n" + END + "End", comment() + "We ran 6.\n" + END + "End"),
        (comment() + "End\n", comment() + "We ran 6.\n" + END + "End\n"),
        (comment()[:-1], comment() + "We ran 6.\n" + END[:-1]),
        (comment() + "Mine\n" + comment() + END, f"{comment()}We ran 6.\n{END}Mine\n{comment()}We ran 6.\n{END}"),
        (f"{comment()}<!-- #!WebSed\n{END}", f"{comment()}We ran 6.\n{END}<!-- #!WebSed\n{END}"),
        (f"{comment()}Mine\n```\n{END}```\n", f"{comment()}We ran 6.\n{END}Mine\n```\n{END}```\n"),
        (f"{comment()}See `{END[:-1]}`\n", f"{comment()}We ran 6.\n{END}See `{END[:-1]}`\n"),
        (comment("```") + "```\nx\n```\n", comment("```") + "```\n```\n" + END + "```\nx\n```\n"),
        (f"| {ONE_LINE} | b |\n", f"| {ONE_LINE}6{END[:-1]} | b |\n"),
        (f"{ONE_LINE}\nEnd\n", f"{ONE_LINE}\n6\n{END}End\n"),
        (f"> {ONE_LINE}\n> End\n", f"> {ONE_LINE}\n> 6\n> {END}> End\n"),
        (f"* {ONE_LINE}\n* End\n", f"* {ONE_LINE}\n    6\n    {END}* End\n"),
        (f"{ORDINARY}```\n{comment()}```\n", f"{ORDINARY}```\n{comment()}```\n"),
    ],
)
def test_only_the_last_output_changes(before, after):
    assert updated(before) == after


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be")])
def test_line_ends_and_encodings_are_kept(wiki, mark, encoding, line_end):
    def saved(output):
        return f"{mark}{comment()}{output}Café \t\n".replace("\n", line_end).encode(encoding)

    wiki.write({"log": "ran é\n", "R.md": saved("")})
    wiki.run("update", "R.md")
    assert (wiki / "R.md").read_bytes() == saved("We ran é.\n" + END)


def test_an_unknown_encoding_is_not_mixed_with_utf8(wiki):
    wiki.write({"log": "ran é\n", "R.md": f"Café\n{comment()}".encode("latin-1")})
    wiki.run("update", "R.md")
    assert (wiki / "R.md").read_text("latin-1") == f"Café\n{comment()}We ran &#233;.\n{END}"


def test_the_file_is_replaced_in_one_step_and_only_if_it_changes(wiki):
    wiki.write({"real.md": comment()})
    real = wiki / "real.md"
    real.chmod(0o640)
    (wiki / "R.md").symlink_to("real.md")
    assert "out of date" in wiki.run("update", "--check", "R.md", status=1).err
    with real.open() as reader:
        wiki.run("update", "R.md")
        assert reader.read() == comment()
    first = real.stat()
    wiki.run("update", "R.md")
    assert (real.stat().st_ino, real.stat().st_mtime_ns, first.st_mode & 0o777) == (
        first.st_ino,
        first.st_mtime_ns,
        0o640,
    )
    assert ((wiki / "R.md").is_symlink(), sorted(os.listdir())) == (True, ["R.md", "log", "real.md"])


def test_an_edit_made_meanwhile_is_not_lost(wiki, server):
    def edit(handler):
        wiki.write({"R.md": "Mine\n"})
        handler.reply("ran 6\n")

    server.routes["/log"] = edit
    wiki.write({"R.md": comment(source=server.url + "/log")})
    assert "edited" in wiki.run("update", "R.md", "--allow", "127.0.0.1", status=3).err
    assert (wiki / "R.md").read_text() == "Mine\n"


def test_a_failure_replaces_the_figures_and_spares_the_other_pages(wiki):
    wiki.write({"A.md": comment() + comment(source="gone") + "0 failed\n" + END, "B.md": comment()})
    done = wiki.run("update", "missing.md", "A.md", "B.md", status=3)
    text = (wiki / "A.md").read_text()
    assert ("0 failed" in text, "WebSed error: line 10" in text, "A.md: line 10" in done.err) == (False, True, True)
    assert updated(text) == text
    assert "We ran 6." in (wiki / "B.md").read_text()


def test_a_gate_still_writes(wiki):
    wiki.write({"R.md": comment(statement='n=ran (\\d+)\n@gate n > 9, "too few"')})
    assert "too few" in wiki.run("update", "R.md", status=4).err
    assert "We ran 6." in (wiki / "R.md").read_text()


def test_a_wrong_comment_loses_no_text(wiki):
    unclosed = f"<!--#!WebSed\nlog\n\nMine\n{END}"
    assert updated(unclosed + comment()) == f"{unclosed}{comment()}We ran 6.\n{END}"
    assert "would end the comment" in updated(comment("a --> b"))


def test_secrets_stay_in_the_block_and_the_page_is_not_trusted(wiki, server):
    url = server.url.replace("//", "//ci:hunter2@") + "/log?token=hunter2"
    secret = comment(statement="@header X-Token: hunter2\nn=(.+)", source=url)
    quoting = comment("%(line)s", "record_line=(?P<line>.+)", source="!R.md")
    wiki.write({"R.md": secret + quoting})
    done = wiki.run("update", "R.md", status=3)
    text = (wiki / "R.md").read_text()
    assert text.startswith(secret)
    assert "X-Token" in text.removeprefix(secret)
    assert "hunter2" not in text.removeprefix(secret) + done.err
    assert not server.seen
    assert "hunter2" not in websed.process_page(f"```\n{secret}```\n").text


def test_no_value_forges_a_mark(wiki):
    pieces = [END[:-1], "<!--#!WebSed", "{{{#!websed ", "-->", "```", "~~~", "`", "\n", "\n", "<!--/", "WebSed-->", " "]
    outputs = ["%(v)s", "`%(v)s`", "```\n%(v)s\n```", "<pre>%(v)s</pre>", "~~~\n@each\n%(v)s%(v)s\n@end\n~~~"]
    chance = random.Random(15)
    for _ in range(100):
        wiki.write({"log": "".join(chance.choices(pieces, k=8)) + "\nx\n"})
        text = updated(comment(chance.choice(outputs), "record_line=(?P<v>.+)") + "End\n")
        assert (text.count(END[:-1]), text.lower().count("#!websed"), text.endswith(END + "End\n")) == (1, 1, True)


@pytest.mark.parametrize("page", ["<div>\n{}\n</div>", "<pre>\n\n{}\n</pre>", "{} and so on"])
def test_a_value_stays_text_where_markdown_is_not_read(wiki, page):
    wiki.write({"log": "<img src=x>\n"})
    text = updated(page.format("<!--#!WebSed log v=.+ --- `%(v)s` -->"))
    assert "&#60;img" in text
    assert "<img" not in MarkdownIt().render(text)


def in_command(wiki, page):
    return wiki.run(stdin=(wiki / f"{page}.md").read_text()).out


@pytest.mark.parametrize("host", [in_command, in_markdown, in_mkdocs, in_render, in_serve])
def test_a_host_runs_the_block_in_place_of_its_last_output(wiki, host):
    wiki.write({"R.md": f"{comment()}We ran 5.\n{END}\nAlso {ONE_LINE}5{END[:-1]} here.\n"})
    shown = host(wiki, "R")
    assert ("We ran 6." in shown, "Also 6 here." in shown, "We ran 5" in shown) == (True, True, False)


def test_trac_does_so_too_for_any_reader(trac):
    trac.write({"UpdateLog": "ran 6\n", "UpdatePage": comment(source="!UpdateLog") + f"We ran 5.\n{END}End"})
    shown = trac.view("UpdatePage")
    assert ("We ran 6." in shown, "We ran 5" in shown, "&lt;!--" in shown) == (True, False, False)


def test_the_documented_job_pushes_a_change_and_only_that(wiki, tmp_path):
    script = re.search(r"(?s)run: \|\n(.*?)```", (PROJECT / "docs/hosts/update.md").read_text())[1]

    def shell(commands):
        return subprocess.run(["bash", "-ec", commands], check=True, capture_output=True, text=True).stdout

    wiki.write({"README.md": comment()})
    shell("git init -q --bare ../origin; git init -q; git remote add origin ../origin; git add .")
    shell("git -c user.name=a -c user.email=a@example.org commit -m Start; git push -u origin HEAD")
    for _ in range(2):
        wiki.run("update", "README.md")
        shell(script)
    assert shell("git -C ../origin log --all --format=%s") == "Update the status\nStart\n"
