"""Many documents at once give the output that one process gives."""

import json
import os
import pty
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.conftest import COMMAND, spec
from tests.support.keeping import GREEN, junit
from tests.support.servers import free_port, is_listening, running, wait_for
from websed.cli import report

# The operator's function notes which process read the document, and can hold a worker up.
MODULE = """
import os, time

def note(path):
    folder = os.environ["NOTES"]
    open(f"{folder}/{os.getpid()}", "w").close()
    while path.endswith("-300.log") and os.path.exists(f"{folder}/../hold"):
        open(f"{folder}/../held-{os.getpid()}", "w").close()
        time.sleep(0.05)
    return 1
"""
JOB = [
    "--config",
    "../c.toml",
    *spec("@require ^done", "@check note(_path)", r"record_line=^FAILED (?P<t>\w+)"),
    "-t",
    "%(_path)s %(t)s %(_line)s",
]
EXPECTED = "".join(f"b-{n}.log t{n} 2\n" for n in range(600))


@pytest.fixture
def archive(wiki, monkeypatch):
    wiki.write({f"b-{n}.log": f"ok\nFAILED t{n}\ndone\n" for n in range(600)})
    wiki.write({"../lib/noting.py": MODULE, "../c.toml": '[functions]\nnote = "noting:note"'})
    notes = wiki.path.parent / "notes"
    notes.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(wiki.path.parent / "lib"))
    monkeypatch.setenv("NOTES", str(notes))
    return notes


@pytest.mark.parametrize(
    ("jobs", "glob", "files", "uses_pool"),
    [("2", "b-*.log", 600, True), ("1", "b-*.log", 600, False), ("2", "b-?.log", 10, False)],
)
def test_a_large_glob_uses_a_pool_and_keeps_its_order(wiki, archive, jobs, glob, files, uses_pool):
    with wiki.start(*JOB, "--jobs", jobs, glob) as process:
        out = process.communicate()[0].decode()
    assert (process.returncode, out.splitlines()) == (0, EXPECTED.splitlines()[:files])
    assert (str(process.pid) not in os.listdir(archive)) == uses_pool


def test_the_first_bad_document_is_the_one_reported(wiki, archive):
    wiki.write({"b-77.log": "Killed\n", "b-500.log": "Killed\n"})
    done = wiki.run(*JOB, "--jobs", "2", "b-*.log", status=1)
    assert (done.out, "b-77.log" in done.err, done.err.count("\n")) == ("", True, 1)


def test_a_document_with_many_records_is_streamed_in_its_turn(wiki, archive):
    wiki.write({"b-5.log": "FAILED x\n" * 200_000 + "done\n"})
    assert wiki.run(*JOB, "--jobs", "2", "b-*.log").out == wiki.run(*JOB, "--jobs", "1", "b-*.log").out


def test_long_work_shows_progress_on_a_terminal(wiki, archive):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "20"}
    wiki.write({"../lib/noting.py": "import time\ndef note(path): return time.sleep(0.1) or 1"})
    subprocess.run([*COMMAND, *JOB, "b-?.log"], stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True)
    os.set_blocking(ours, False)
    assert b"/10 [" in os.read(ours, 4000)
    os.close(ours), os.close(theirs)


@pytest.fixture
def cluster(wiki, archive):
    """The address of a Dask scheduler on loopback, and its two workers by their ids."""
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard"]
    with ExitStack() as stack:

        def start(*arguments):
            return stack.enter_context(running([*dask, *arguments], stderr=subprocess.DEVNULL, cwd=wiki.path.parent))

        start("scheduler", *local, "--port", port, "--dashboard-address", "127.0.0.1:0")
        wait_for(lambda: is_listening(port))
        workers = [start("worker", address, *local, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        yield address, {worker.pid: worker for worker in workers}


def test_a_dask_cluster_survives_a_killed_worker(wiki, archive, cluster):
    address, workers = cluster
    scratch = wiki.path.parent
    (scratch / "hold").touch()
    with running([*COMMAND, *JOB, "--cluster", address, "b-*.log"], stdout=subprocess.PIPE) as job:
        [held] = wait_for(lambda: list(scratch.glob("held-*")))
        workers[int(held.name.removeprefix("held-"))].kill()
        (scratch / "hold").unlink()
        assert (job.communicate(timeout=120)[0].decode(), job.returncode) == (EXPECTED, 0)
    assert set(map(int, os.listdir(archive))) == set(workers)


def test_a_report_is_read_on_a_cluster(wiki, cluster, monkeypatch, capfd):
    for run in (1, 2, 3):
        wiki.write({f"lab/{run}/java/TEST-{n}.xml": junit(f"t{n}" + "!" * (n == run)) for n in range(40)})
        wiki.write({f"lab/{run}/arm/run.log": GREEN if run < 3 else GREEN + "Killed\n"})
    arguments = ["lab/{run}/{board}/", "--format", "json"]
    alone = wiki.run("report", *arguments, "--jobs", "1", status=4).out
    assert ([each["failed"] for each in json.loads(alone)["runs"]], "Killed" in alone) == ([1, 1, 2], True)

    # So that only the workers can read.
    monkeypatch.setattr("websed.report.view.TestsView._read", None)
    monkeypatch.setattr("websed.report.joining._Joining", None)
    assert (report.main([*arguments, "--cluster", cluster[0]]), capfd.readouterr().out) == (4, alone)


def test_a_cluster_that_is_not_there_leaves_no_old_report_up(wiki):
    wiki.write({"1.log": GREEN, "2.log": GREEN})
    wiki.run("report", "{run}.log", "-o", "status.md")
    done = wiki.run("report", "{run}.log", "-o", "status.md", "--cluster", "nothing://127.0.0.1", status=3)
    assert ("cannot reach the cluster" in done.err, "cannot reach" in (wiki / "status.md").read_text()) == (True, True)
