"""Symbolic and hard links in a folder, a tar and a zip: followed, broken or passed over, and never a false green."""

import os
import shutil
import subprocess
import tarfile

import pytest

import websed
from tests.conftest import spec
from tests.support.archives import header, tarred
from websed.limits import Limits

GREEN = "1..1\nok 1 opens\n"
RED = "1..1\nnot ok 1 pays\n"
PACKERS = {
    "out": "true",
    "out.tar": "tar cf out.tar -C out .",
    "pax.tgz": "tar czf pax.tgz --format=pax -C out .",
    "out.zip": "cd out && zip -qry ../out.zip .",
}


@pytest.fixture(params=PACKERS)
def found(request, wiki):
    """Makes `out` of some files and links, packs it, and gives its records."""
    if request.param == "out.zip" and not shutil.which("zip"):
        pytest.skip("zip is not installed")

    def read(files, links, rest="", line="%(status)s %(test)s"):
        wiki.write({f"out/{name}": content for name, content in files.items()})
        for name, target in links.items():
            (wiki / "out" / name).parent.mkdir(parents=True, exist_ok=True)
            (wiki / "out" / name).symlink_to(target)
        subprocess.run(PACKERS[request.param], shell=True, check=True)
        return sorted(wiki.run(*spec("@view tests"), "-t", line, request.param + rest).out.splitlines())

    read.is_archive = request.param != "out"
    return read


@pytest.mark.parametrize("rest", ["", "/"])
@pytest.mark.parametrize(
    ("file", "links"),
    [
        ("node_modules/a/b.log", {"system.log": "node_modules/a/b.log"}),
        ("node_modules/a/b.log", {"system": "node_modules/a"}),
        ("x" * 120 + ".html", {"logs/system.log": "../between.css", "between.css": "x" * 120 + ".html"}),
    ],
)
def test_a_link_to_what_the_search_leaves_out_is_followed(found, file, links, rest):
    assert found({"unit.log": GREEN, file: RED}, links, rest) == ["failed pays", "passed opens"]


@pytest.mark.parametrize("rest", ["", "/"])
def test_a_link_to_what_the_search_finds_counts_once(found, rest):
    links = {"latest.log": "a/unit.log", "b": "a", "a/top": "..", "a/here": "."}
    assert found({"a/unit.log": GREEN}, links, rest) == ["passed opens"]


@pytest.mark.parametrize("rest", ["", "/"])
@pytest.mark.parametrize(
    "links",
    [
        {"system.log": "gone.log"},
        {"system.log": "../unit.log"},
        {"system.log": "/no/such/unit.log"},
        {"system.log": "/dev/shm/no/such.log"},
        {"system.log": "system.log"},
        {"arm": "/no/such/folder"},
        {"latest.log": "/no/such/9.log"},
    ],
)
def test_a_link_that_is_not_followed_is_broken(found, links, rest):
    assert found({"unit.log": GREEN}, links, rest) == ["failed (run)", "passed opens"]


@pytest.mark.parametrize("rest", ["", "/"])
def test_a_link_that_cannot_be_to_results_is_passed_over(found, rest):
    links = {
        "server.log": "/dev/null",
        "index.html": "gone",
        "shot": "/no/such/a.png",
        "env/bin/python": "/no/such/bin/python3",
        "libz.so.1": "libz.so.1.3",
        "profile/SingletonLock": "ci-123",
        "db.sock": "/no/such/x",
        "latest.log": "/no/such/out/unit.log",
        "node_modules": "/no/such/modules",
    }
    assert found({"unit.log": GREEN}, links, rest) == ["passed opens"]


def test_a_link_to_an_empty_folder_is_passed_over(found, wiki):
    (wiki / "out" / "empty").mkdir(parents=True)
    assert found({"unit.log": GREEN}, {"logs": "empty"}) == ["passed opens"]


@pytest.mark.parametrize("rest", ["/{run}/", "/{run}/unit.log"])
def test_runs_and_their_links(found, rest):
    files = {"1/unit.log": GREEN, "2/x.html": RED}
    links = {"2/unit.log": "x.html", "newest": "2", "3": "/no/such/3"}
    assert found(files, links, rest, "%(run)s %(test)s") == ["1 opens", "2 pays", "3 (run)"]


def test_a_name_leads_through_a_link(found):
    assert found({"9/unit.log": RED}, {"last": "9"}, "/last/*.log") == ["failed pays"]


def test_a_glob_in_an_archive_reads_a_file_once(found):
    assert found({"9/unit.log": RED}, {"last": "9"}, "/*/*.log") == ["failed pays"] * (1 if found.is_archive else 2)


@pytest.mark.parametrize("first", ["a.html", ".cache/a", "x" * 120 + ".html"])
@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_hard_link_in_a_tar_is_a_file(wiki, first, form):
    wiki.write({"unit.log": GREEN, first: RED})
    os.link(first, "system.log")
    subprocess.run(["tar", "cf", "a.tar", f"--format={form}", "unit.log", first, "system.log"], check=True)
    assert "pays" in wiki.run("report", "a.tar", status=4).out


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_a_later_link_replaces_a_file_and_says_where_it_leads(wiki, kind):
    link = header("unit.log", type=kind, linkname="gone.log")
    wiki.write({"a.tar": tarred({"unit.log": GREEN.encode()})[:-1024] + link + bytes(1024)})
    assert "gone.log" in wiki.run("report", "a.tar", status=4).out


def test_links_cannot_multiply_an_archive_past_its_limit(wiki):
    links = b"".join(header(f"{n}.log", type=tarfile.LNKTYPE, linkname="a.log") for n in range(20))
    wiki.write({"a.tar": tarred({"a.log": b"x" * 10_000})[:-1024] + links + bytes(1024)})
    settings = websed.Settings(limits=Limits(archive_bytes=100_000))
    with pytest.raises(websed.LimitExceeded, match="archive_bytes"):
        websed.compile("a.tar\n@view tests", settings=settings).run()


def test_folders_cannot_nest_without_end(wiki):
    wiki.write({"a.tar": tarred({"a/" * 100_000 + "b.log": b""})})
    assert "deep" in wiki.run(*spec("@view tests"), "a.tar").out


def test_in_a_wiki_a_link_that_leads_out_is_broken_and_not_read(wiki):
    wiki.write({"out/unit.log": GREEN, "../outside.log": RED})
    (wiki / "out/system.log").symlink_to("../../outside.log")
    (wiki / "out/python").symlink_to("/bin/sh")
    records = websed.compile("out/\n@view tests").run().records
    assert sorted(record["test"] for record in records) == ["(run)", "opens"]
