"""What `websed render` may remove or replace."""

import hashlib
import json

import pytest

from tests.conftest import block
from websed.hosts.site.navigation import SEARCH
from websed.hosts.site.static import RECORD, SiteFolder


def names(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*")} - {RECORD, SEARCH}


def test_only_what_a_build_wrote_is_removed(wiki):
    site = wiki.path.parent / "site"
    wiki.write({"A.md": "a", "sub/B.md": "[log](../a.log)", "C.md": "c", "a.log": "x"})
    wiki.run("render", ".", "-o", site)
    wiki.write({"../site/mine.html": "mine", "../site/C.html": "changed"})
    (wiki / "sub/B.md").unlink()
    (wiki / "C.md").unlink()
    wiki.run("render", ".", "-o", site)
    assert names(site) == {"index.html", "A.html", "C.html", "mine.html"}


def test_a_skipped_blocks_log_stays_until_a_whole_build(wiki):
    site = wiki.path.parent / "site"
    linking = block("a.log", "v=x", output="[log](%(_url)s)").replace("WebSed", "WebSed:one")
    wiki.write({"A.md": linking, "B.md": "b", "a.log": "x"})
    wiki.run("render", ".", "-o", site)
    (wiki / "B.md").unlink()
    wiki.run("render", ".", "-o", site, "--skip", "one")
    assert names(site) == {"index.html", "A.html", "a.log"}
    wiki.write({"A.md": "a"})
    wiki.run("render", ".", "-o", site)
    assert names(site) == {"index.html", "A.html"}


def test_a_build_that_never_ended_is_cleared_up(tmp_path):
    SiteFolder(str(tmp_path)).write("Old.html", [b"old"])
    with open(tmp_path / RECORD, "a") as record:
        record.write('["Half')
    SiteFolder(str(tmp_path)).write("Next.html", [b"next"])
    SiteFolder(str(tmp_path)).remove_leftovers(lambda name: False)
    assert names(tmp_path) == set()


def test_a_forged_record_reaches_nothing_outside(wiki):
    wiki.write({"A.md": "a", "../out/x": "x", "../site/.git/x": "x", "../site/mine": "mine"})
    (wiki / "../site/link").symlink_to(wiki / "../out")
    forged = ["../out/x", str(wiki / "../out/x"), "link/x", ".git/x", "mine", "\0", 1]
    lines = [json.dumps([name, hashlib.sha256(b"x").hexdigest()]) for name in forged]
    wiki.write({f"../site/{RECORD}": "\n".join([*lines, "null", "{"])})
    wiki.run("render", ".", "-o", "../site")
    assert all((wiki / name).exists() for name in ("../out/x", "../site/.git/x", "../site/mine"))


@pytest.mark.parametrize("output", ["a.log", "x.websed", "pic.png", "Other.md", "link"])
def test_a_report_replaces_none_of_its_sources(wiki, output):
    page = "![](pic.png)\n\n" + block("a.log", "@use x.websed")
    wiki.write({"P.md": page, "a.log": "x", "x.websed": "v=x", "pic.png": "x", "Other.md": "x"})
    (wiki / "link").symlink_to("a.log")
    before = (wiki / output).read_bytes()
    assert "would replace" in wiki.run("render", "P.md", "-o", output, status=2).err
    assert (wiki / output).read_bytes() == before


def test_a_site_replaces_none_of_its_sources(wiki):
    wiki.write({"A.md": "a", "Z.md": block("out/A.html", "v=x"), "out/A.html": "x"})
    wiki.run("render", ".", "-o", "out", status=2)
    assert (names(wiki / "out"), (wiki / "out/A.html").read_text()) == ({"A.html"}, "x")
