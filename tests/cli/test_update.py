"""`websed update`, and its blocks in the other hosts."""

import os
import random
import re
import resource
import signal
import subprocess
import sys
import threading

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from markdown_it import MarkdownIt

import websed
from tests.conftest import PROJECT
from tests.support.hosts import in_markdown, in_mkdocs, in_render, in_serve
from tests.support.servers import running
from websed.engine.nested import WikiSession
from websed.hosts.updating import update_page
from websed.language.pages import end_mark
from websed.sources.wiki import Folder

END = "<!--/WebSed-->\n"


def comment(output="We ran %(n)s.", statement=r"n=ran (\S+)", source="log"):
    return f"<!--#!WebSed\n{source}\n{statement}\n---\n{output}\n-->\n"


@pytest.fixture(autouse=True)
def log(wiki):
    wiki.write({"log": "ran 6\n"})


def bare(text):
    return re.sub(r"<!--/WebSed \w{8}-->", END[:-1], text)


def updated(text):
    """Without its checksums. It also holds that twice is the same as once."""

    def once(text):
        return update_page(text, lambda: WikiSession(websed.load_settings(), Folder())).text

    assert once(once(text)) == once(text)
    return bare(once(text))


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
    assert (wiki / "R.md").read_bytes() == saved("We ran é.\n" + end_mark("We ran é.") + "\n")


def test_an_unknown_encoding_is_not_mixed_with_utf8(wiki):
    wiki.write({"log": "ran é\n", "R.md": f"Café\n{comment()}".encode("latin-1")})
    wiki.run("update", "R.md")
    assert bare((wiki / "R.md").read_text("latin-1")) == f"Café\n{comment()}We ran &#233;.\n{END}"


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
    assert updated(text) == bare(text)
    assert "We ran 6." in (wiki / "B.md").read_text()


def written(wiki, page):
    wiki.write({"R.md": page})
    wiki.run("update", "R.md")
    return (wiki / "R.md").read_text()


def test_the_checksum_is_a_stored_format(wiki):
    assert written(wiki, comment()) == comment() + "We ran 6.\n<!--/WebSed 342ccff7-->\n"


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: comment() + "Mine\n" + text.replace(comment(), ""),
        lambda text: text.replace("We ran 6.", "We ran 6. Mine"),
        lambda text: text.replace("We ran 6.", "We ran 6!"),
    ],
    ids=["the comment is moved up", "words are added", "one sign is changed"],
)
def test_edited_output_is_refused_until_forced(wiki, edit):
    edited = edit(written(wiki, "Mine\n" + comment()).removeprefix("Mine\n"))
    wiki.write({"R.md": f"{comment()}\n{edited}", "log": "ran 7\n"})
    assert re.search("line 10: .*not what websed update wrote.*--force", wiki.run("update", "R.md", status=2).err)
    assert (wiki / "R.md").read_text() == f"{comment()}We ran 7.\n{end_mark('We ran 7.')}\n\n{edited}"
    wiki.run("update", "--check", "R.md", status=2)
    wiki.run("update", "--force", "R.md")
    assert bare((wiki / "R.md").read_text()) == f"{comment()}We ran 7.\n{END}\n{comment()}We ran 7.\n{END}"


def test_an_edit_within_a_line_is_refused_and_deleted_output_is_not(wiki):
    text = written(wiki, f"We ran {ONE_LINE} tests.\n")
    wiki.write({"R.md": text.replace("-->6", "-->6 or so")})
    wiki.run("update", "R.md", status=2)
    assert written(wiki, text.replace("-->6", "-->")) == text


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "  \n").encode(),
        lambda text: text.replace("\n", "\n\n").rstrip().encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("|---|", "| ------ |").replace("| 6 |", "| 6      |").encode(),
        lambda text: re.sub("(?m)^(?=.)", "> ", text).encode(),
    ],
    ids=["CRLF", "trailing spaces", "BOM, blank lines, no last line end", "UTF-16", "a wider table", "quoted"],
)
def test_the_checksum_survives_editors(wiki, save):
    text = written(wiki, comment("| Café |\n|---|\n| %(n)s |"))
    wiki.write({"R.md": save(text), "log": "ran 7\n"})
    wiki.run("update", "R.md")
    assert re.findall(rb"\| (\d) ", (wiki / "R.md").read_bytes().replace(b"\0", b"")) == [b"7"]


@pytest.mark.parametrize("heading", ["## Notes", "Notes\n-----", "<h2 id=a>Notes</h2>", "> ## Notes", "### Notes"])
@pytest.mark.parametrize("output", ["%(n)s passed", "## Run %(n)s", "### %(n)s"])
def test_a_heading_above_a_mark_with_no_checksum_is_refused(wiki, heading, output):
    page = f"{comment(output)}\n{heading}\n\nMine\n\n9 passed\n{END}"
    wiki.write({"R.md": page})
    assert "## Notes'" in wiki.run("update", "R.md", status=2).err
    assert (wiki / "R.md").read_text() == page


def test_a_checksum_that_is_only_added_does_not_fail_the_check(wiki):
    page = f"{comment()}We ran 6.\n{END}"
    wiki.write({"R.md": page})
    wiki.run("update", "--check", "R.md")
    assert written(wiki, page) == f"{comment()}We ran 6.\n{end_mark('We ran 6.')}\n"


@pytest.mark.parametrize(("log", "status"), [("1..2\nok 1 opens\nok 2 pays\n", 0), (None, 3)])
def test_a_page_of_version_0_2_updates_whole(wiki, log, status):
    old = (PROJECT / "fixtures/update/0.2.0.md").read_text()
    fresh = re.sub(r"(?s)(?<=\n-->\n).*?<!--/WebSed-->\n", "", old).replace("2<!--/WebSed-->", "")
    wiki.write({"Old.md": old, "New.md": fresh, **({"n/3.log": log} if log else {})})
    wiki.run("update", "Old.md", "New.md", status=status)
    assert ("## Failures" in old, "Failures" in fresh) == (True, False)
    assert (wiki / "Old.md").read_text() == (wiki / "New.md").read_text()


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("[%(n)s](%(_url)s)", "[6](../ci/a%20b.log)"),
        ('[a](%(_url)s#L1 "b")', '[a](../ci/a%20b.log#L1 "b")'),
        ("[a]: %(_url)s", "[a]: ../ci/a%20b.log"),
        ('<a href="%(_url)s">a</a>', '<a href="../ci/a%20b.log">a</a>'),
        ("![a](%(url('6.png'))s)", "![a](../ci/6.png)"),
        ("[a](../%(_url)s) [b](ci/6.png) %(_url)s", "[a](../ci/a%20b.log) [b](ci/6.png) ci/a%20b.log"),
        ("[a](%(n)s.md)", "[a](6.md)"),
        ("[a](%('a%00b')s)", "[a](a%00b)"),
        ("[a](%(join(('a', 'b'), '\\n'))s)", "[a](a%0Ab)"),
    ],
)
def test_a_link_starts_at_the_page(wiki, output, expected):
    page = comment(output, source="ci/a*.log")
    wiki.write({"ci/a b.log": "ran 6\n", "ci/6.png": "", "6.md": "", "docs/6.md": "", "docs/S.md": page})
    wiki.run("update", "docs/S.md")
    assert bare((wiki / "docs/S.md").read_text()) == f"{page}{expected}\n{END}"


def test_a_log_beside_the_page_is_linked_and_one_in_a_named_folder_is_not(wiki):
    pages = [comment("[a %(n)s](%(_url)s)", source=source) for source in ("own.log", "ci:x.log")]
    wiki.write({"docs/own.log": "ran 1\n", "ci/x.log": "ran 2\n", "w.toml": '[folders]\nci = "ci"'})
    wiki.write({"docs/S.md": "".join(pages)})
    wiki.run("update", "docs/S.md", "--config", "w.toml")
    assert bare((wiki / "docs/S.md").read_text()) == f"{pages[0]}[a 1](own.log)\n{END}{pages[1]}a 2\n{END}"


@pytest.mark.parametrize("source", ["{}/log", "Inner"])
def test_a_stored_copy_does_not_stand_in_for_a_server_that_fails(wiki, server, source):
    server.routes["/log"] = lambda handler: handler.reply("ran 6\n")
    inner = comment("ran %(n)s", source=server.url + "/log")
    wiki.write({"R.md": comment(statement=r"n=ran (\d+)", source=source.format(server.url)), "Inner.md": inner})
    wiki.run("update", "R.md", "--allow", "127.0.0.1")
    assert "We ran 6" in (wiki / "R.md").read_text()
    server.routes["/log"] = lambda handler: handler.reply("", 500)
    assert "500" in wiki.run("update", "R.md", "--allow", "127.0.0.1", status=3).err
    text = (wiki / "R.md").read_text()
    assert ("We ran 6" in text, "copy" in text, "WebSed error" in text) == (False, False, True)


WRITERS = [["update", "R.md"], ["render", "R.md", "-o", "site/R.html"], ["render", ".", "-o", "site"]]


@pytest.mark.parametrize("arguments", WRITERS)
def test_a_page_that_cannot_be_written_is_told_of_and_stays_whole(wiki, arguments):
    wiki.write({"R.md": comment() + "Mine\n" * 100, "site/R.html": "old"})
    done = subprocess.run(
        [sys.executable, "-B", "-m", "websed", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write" in done.stderr, "old results" in done.stderr) == (3, True, True)
    assert ((wiki / "R.md").read_text(), (wiki / "site/R.html").read_text()) == (comment() + "Mine\n" * 100, "old")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("arguments", WRITERS)
def test_a_signal_is_told_of_and_loses_nothing(wiki, server, arguments, number):
    asked, ended = threading.Event(), threading.Event()
    server.routes["/log"] = lambda handler: (asked.set(), ended.wait(60))
    page = comment(source=server.url + "/log")
    wiki.write({"R.md": page, "site/R.html": "old"})
    command = [sys.executable, "-m", "websed", *arguments, "--allow", "127.0.0.1"]
    with running(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        assert asked.wait(60)
        process.send_signal(number)
        message = process.communicate()[1]
    ended.set()
    assert process.returncode == -number
    assert message == f"websed: stopped by a signal: old results may still stand in {arguments[-1]}\n"
    assert ((wiki / "R.md").read_text(), (wiki / "site/R.html").read_text()) == (page, "old")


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
    pieces = [
        END[:-1],
        end_mark(""),
        "<!--#!WebSed",
        "{{{#!websed ",
        "-->",
        "```",
        "~~~",
        "`",
        "\n",
        "\n",
        "<!--/",
        "WebSed-->",
        " ",
    ]
    outputs = ["%(v)s", "`%(v)s`", "```\n%(v)s\n```", "<pre>%(v)s</pre>", "~~~\n@each\n%(v)s%(v)s\n@end\n~~~"]
    chance = random.Random(15)
    for _ in range(100):
        wiki.write({"log": "".join(chance.choices(pieces, k=8)) + "\nx\n"})
        text = updated(comment(chance.choice(outputs), "record_line=(?P<v>.+)") + "End\n")
        assert (text.count(END[:-1]), text.lower().count("#!websed"), text.endswith(END + "End\n")) == (1, 1, True)


@pytest.mark.parametrize("page", ["<div>\n{}\n</div>", "<pre>\n\n{}\n</pre>", "<center>A\n{} b", "<a href=x>\n{} b"])
def test_a_value_stays_text_where_markdown_is_not_read(wiki, page):
    wiki.write({"log": "<img src=x>\n"})
    text = updated(page.format("<!--#!WebSed log v=.+ --- `%(v)s` -->"))
    assert "&#60;img" in text
    assert "<img" not in MarkdownIt().render(text)


def on_github(text):
    html = cmarkgfm.github_flavored_markdown_to_html(text, options=Options.CMARK_OPT_UNSAFE)
    return re.sub("<!--.*?-->|<wbr>", "", html)


@pytest.mark.parametrize(
    "page",
    [
        "{} tests, see [the log](log).\nMore.\n",
        "We *ran*\n{} tests.\n",
        "<b>We</b> ran\n{} *tests*.\n",
        "- {} *tests*\n- more\n",
        "> {} *tests*\n",
        "{} of {}\n",
        "A | B\n--|--\n{} | *b*\n",
    ],
)
@pytest.mark.parametrize(
    "last_output", ["", "`5&#95;`<!--/WebSed-->", "5" + end_mark("5")], ids=["new", "0.2", "summed"]
)
def test_a_line_that_starts_with_a_block_is_markdown_on_github(wiki, page, last_output):
    wiki.write({"log": "ran <6_>\n"})
    text = updated(page.replace("{}", r"<!--#!WebSed log n=ran (\S+) --- `%(n)s` -->" + last_output))
    expected = page.replace("{}", "`<6_>`")
    assert on_github(text) == on_github(expected)
    assert websed.process_page(text).text == expected


def test_the_guard_goes_once_the_block_has_its_line_to_itself():
    assert updated(f"<wbr>{ONE_LINE}\nEnd\n") == f"{ONE_LINE}\n6\n{END}End\n"


def in_command(wiki, page):
    return wiki.run(stdin=(wiki / f"{page}.md").read_text()).out


@pytest.mark.parametrize("host", [in_command, in_markdown, in_mkdocs, in_render, in_serve])
def test_a_host_runs_the_block_in_place_of_its_last_output(wiki, host):
    wiki.write({"R.md": f"{comment()}We ran 5.\n{end_mark('We ran 5.')}\n\nAlso {ONE_LINE}5{END[:-1]} here.\n"})
    shown = host(wiki, "R")
    assert ("We ran 6." in shown, "Also 6 here." in shown, "We ran 5" in shown) == (True, True, False)


def test_trac_does_so_too_for_any_reader(trac):
    line = f"<wbr>{ONE_LINE.replace('log', '!UpdateLog')}5{END[:-1]} in all."
    trac.write({"UpdateLog": "ran 6\n", "UpdatePage": comment(source="!UpdateLog") + f"We ran 5.\n{END}\n{line}"})
    shown = trac.view("UpdatePage")
    assert "<p>\n6 in all.\n</p>" in shown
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
