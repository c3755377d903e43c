"""A run in a fork, as most tests make them, gives what a new Python gives."""

import pytest

from tests.support.forking import ForkServer

PROGRAM = """
import atexit, os, sys, threading
atexit.register(print, "at exit")
if sys.argv[1] == "pass":
    threading.Timer(0.01, print, ["from a thread"]).start()
sys.stderr.write(f"{sys.argv} {os.getcwd()} {os.environ['WORD']} {sys.stdin.read()}")
sys.stderr.flush()
exec(sys.argv[1])
"""
SERVER = ForkServer("program")


@pytest.mark.parametrize("end", ["pass", "sys.exit(3)", "sys.exit('no')", "os.kill(os.getpid(), 15)"])
def test_it_ends_alike(wiki, monkeypatch, end):
    wiki.write({"program.py": PROGRAM})
    monkeypatch.setenv("WORD", end)
    forked = SERVER.run([end], input=b"more than a pipe holds" * 10_000)
    monkeypatch.setenv("WEBSED_NO_FORK", "1")
    assert vars(forked) == vars(SERVER.run([end], input=b"more than a pipe holds" * 10_000))
    assert end.encode() in forked.stderr


def test_an_error_is_a_traceback(wiki):
    wiki.write({"program.py": "1 / 0"})
    done = SERVER.run([])
    assert (done.returncode, done.stderr.startswith(b"Traceback (most recent call last)")) == (1, True)


def test_a_variable_that_python_reads_as_it_starts_has_its_effect(wiki, monkeypatch):
    wiki.write({"program.py": "print(__debug__)"})
    assert SERVER.run([]).stdout.strip() == b"True"
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    assert SERVER.run([]).stdout.strip() == b"False"
