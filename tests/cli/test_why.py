"""`websed why`."""

import gzip
import io
import json
import zipfile

ERROR = "net.c:41:9: error: 'mtu' undeclared"
LOG = f"{ERROR}\n"
TEXT = f"{ERROR}\n\n1  {ERROR}\n"
PASSAGE = {"line": 1, "text": ERROR, "headline": ERROR}
GREEN = "error: could not reach the cache\nFinished: SUCCESS\n"


def test_standard_input(wiki):
    assert wiki.run("why", stdin=LOG).out == TEXT
    assert json.loads(wiki.run("why", "--format", "json", stdin=LOG).out) == [PASSAGE]


def test_a_job_that_succeeded(wiki):
    assert wiki.run("why", stdin=GREEN).out == "Nothing in the log shows a failure.\n"
    assert json.loads(wiki.run("why", "--format", "json", stdin=GREEN).out) == []


def test_packed_logs_other_encodings_and_urls(wiki, server):
    server.routes["/a.log"] = lambda handler: handler.reply(LOG)
    wiki.write({"a.log.gz": gzip.compress(LOG.encode()), "wide.log": LOG.encode("utf-16")})
    for source in ("a.log.gz", "wide.log", f"{server.url}/a.log"):
        assert wiki.run("why", source).out == TEXT


def test_several_logs(wiki):
    wiki.write({"a.log": LOG, "b.log": GREEN})
    assert wiki.run("why", "*.log").out == f"a.log: {TEXT}\nb.log: Nothing in the log shows a failure.\n"
    assert json.loads(wiki.run("why", "a.log", "b.log", "--format", "json").out) == [{"_path": "a.log", **PASSAGE}]


def test_an_archive(wiki):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.txt", LOG)
        archive.writestr("b.txt", GREEN)
    wiki.write({"logs.zip": packed.getvalue()})
    [passage] = json.loads(wiki.run("why", "logs.zip", "--format", "json").out)
    assert passage["_path"].endswith("a.txt")


def test_a_log_that_cannot_be_read_does_not_stop_the_others(wiki):
    wiki.write({"a.log.gz": gzip.compress(LOG.encode())[:-9], "b.log": LOG})
    done = wiki.run("why", "a.log.gz", "b.log", status=3)
    assert done.out == f"b.log: {TEXT}"
    assert done.err.startswith("websed: a.log.gz: ")


def test_against(wiki):
    wiki.write({"bad.log": f"the ledger is missing a page\n{LOG}", "good.log": LOG.replace("41", "43")})
    assert wiki.run("why", "bad.log").out.startswith(ERROR)
    assert wiki.run("why", "bad.log", "--against", "good.log").out.startswith("the ledger is missing a page\n")
    assert "absent.log" in wiki.run("why", "bad.log", "--against", "absent.log", status=3).err
    assert "both" in wiki.run("why", "--against", "-", status=2).err


def test_a_log_cannot_drive_the_terminal(wiki):
    log = "error: a\x08b\x9b2Jc\u202ed\x1b]0;title\x07e\x07\n"
    assert wiki.run("why", stdin=log).out.split("\n")[0] == "error: a\ufffdb\ufffd2Jc\ufffdde\ufffd"
    assert wiki.run("why", "--format", "json", stdin=log).out.replace("\n", "").isprintable()


def test_secrets(wiki):
    log = "fatal: could not read from https://bob:S3CRET@git.invalid/shop.git\n"
    for format in ("text", "json"):
        out = wiki.run("why", "--format", format, stdin=log).out
        assert "bob:***@git.invalid" in out
        assert "S3CRET" not in out
