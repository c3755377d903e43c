"""A block's password and headers are masked wherever its text is shown or read, and nothing else changes."""

import gzip
import io
import lzma
import zipfile

import pytest
import requests

import websed
from tests.conftest import block
from tests.support import hosts
from tests.support.servers import serving
from websed.sources.block_secrets import screened

SPEC = "me:SEKRET two@https://ci.invalid/log\n\n@header X-Key: SEKRET\nv=x\n"
BLOCK = f"<<<#!WebSed\n{SPEC}>>>\n"
PROSE = "\nSee https://example.org/?token=open and @header X: open\n"


def masked(text):
    return text.replace("me:SEKRET two", "***").replace("SEKRET", "***")


def prefixed(first, others):
    return first + BLOCK.replace("\n", "\n" + others).removesuffix(others)


SHOWN = [f"```\n{BLOCK}```\n", "`<<<#!WebSed me:SEKRET two@https://ci.invalid/ x >>>`\n", f"{{{{{{\n{BLOCK}}}}}}}\n"]
NOT_RUN = [prefixed("- Text ", "  "), prefixed("> Text ", "> "), prefixed("Text ", ""), f"<<<#!WebSed\n{SPEC}"]
LOST_CLOSER = "<<<#!WebSed\nlog\nn=(\\d)\n---\n%(n)s\n\n" + BLOCK
EVERY_WAY = "\n".join([*SHOWN, *NOT_RUN[:3], LOST_CLOSER, "~~~\n" + BLOCK])
COPIES = {
    "A.md~": BLOCK.encode(),
    "#A.md#": prefixed("> ", "> ").encode(),
    "copy.txt": BLOCK.encode("utf-16"),
    "big-endian": b"\xfe\xff" + BLOCK.encode("utf-16-be"),
    "no-mark": BLOCK.encode("utf-16-le"),
    "wide": BLOCK.encode("utf-32"),
    "A.gz": gzip.compress(BLOCK.encode()),
    "A.xz": lzma.compress(BLOCK.encode("utf-16")),
    "x.websed": SPEC.encode(),
    "x.bak": SPEC.encode("utf-16"),
}


@pytest.mark.parametrize("text", [*SHOWN, *NOT_RUN, "~~~\n" + BLOCK])
def test_only_the_secrets_of_a_block_that_did_not_run_change(wiki, text):
    prose = PROSE.replace("See", "\nSee")
    page = websed.process_page(prose + text + prose, escape=None)
    message = "".join(f"[WebSed error: {error}]\n" for error in page.errors)
    assert page.text.replace(message, "") == prose + masked(text) + prose


@pytest.mark.parametrize("host", [hosts.in_markdown, hosts.in_mkdocs, hosts.in_render, hosts.in_serve])
def test_no_host_shows_them(wiki, host):
    wiki.write({"log": "5", "P.md": EVERY_WAY, "Raw.md": block("!P", "record_line=(?P<v>.+)", output="%(v)s")})
    for page in ("P", "Raw"):
        html = host(wiki, page)
        assert ("SEKRET" in html, "ci.invalid" in html) == (False, True)


def test_trac_masks_what_it_shows_and_runs_the_rest(trac, new_server):
    server = new_server(host="127.0.0.2")
    server.routes["*"] = lambda handler: handler.reply(f"key {len(handler.headers['X-Key'])}")
    runs = f"{{{{{{#!WebSed\n{server.url}/\n@header X-Key: SEKRET\nn=key (\\d)\n---\ngot %(n)s\n}}}}}}\n"
    trac.write({"Masked": f"{runs}\n{{{{{{\n{runs}}}}}}}\n\n{BLOCK}"})
    html = trac.view("Masked")
    assert ("SEKRET" in html, "got 6" in html, "ci.invalid" in html) == (False, True, True)


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_of_a_page_is_read_masked(wiki, name):
    wiki.write({name: COPIES[name]})
    encoding = {"no-mark": ["@encoding utf-16-le"], "wide": ["@encoding utf-32"]}.get(name, [])
    page = websed.process_page(block(f"./{name}", *encoding, "record_line=(?P<v>.*@.*)", output="%(v)s"), escape=None)
    assert page.text.replace("> ", "") == "***@https://ci.invalid/log\n@header X-Key: ***\n"


def test_a_swap_file_is_refused(wiki):
    wiki.write({"A.swp": "b0VIM 9.0\0" + "\0".join(reversed(BLOCK.splitlines()))})
    assert "swap" in str(websed.process_page(block("A.swp", "v=.+")).errors[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("size", [1, 7, 5000])
def test_a_log_changes_only_in_its_blocks_however_it_is_cut(encoding, size):
    log = "#!/bin/sh\nstarting é\n" + PROSE * 90 + BLOCK + PROSE + BLOCK + PROSE
    data = log.encode(encoding)
    pieces = (data[start : start + size] for start in range(0, len(data), size))
    assert b"".join(screened(pieces, "a.log")) == masked(log).encode(encoding)


def test_files_are_handed_out_masked_or_not_at_all(wiki):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packing:
        packing.writestr("A.md", BLOCK)
    files = {"A.md~": BLOCK, "A.gz": COPIES["A.gz"], "A.zip": archive.getvalue(), "log.gz": gzip.compress(b"ok")}
    wiki.write(files | {"P.md": " ".join(f"[x]({name})" for name in files)})
    assert wiki.run("render", ".", "-o", "../site").err.count("left out") == 2
    assert [(wiki / f"../site/{name}").exists() for name in files] == [True, False, False, True]
    assert (wiki / "../site/A.md~").read_text() == masked(BLOCK)
    with serving(wiki.path) as url:
        requests.get(url + "/P")
        assert [requests.get(f"{url}/{name}").status_code for name in files] == [200, 403, 403, 200]
        assert requests.get(url + "/A.md~").text == masked(BLOCK)


def test_a_page_in_utf16_with_no_mark(wiki):
    wiki.write({"P.md": BLOCK.encode("utf-16-le")})
    assert "X-Key: ***" in wiki.run("render", "P.md").out
