import compileall
import gc
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.browser import chromium  # noqa: F401
from tests.support.forking import ForkServer
from tests.support.hosts import running_trac
from tests.support.servers import Server

PROJECT = Path(__file__).parent.parent
FIXTURES = PROJECT / "fixtures"
COMMAND = [sys.executable, "-m", "websed"]
LIBRARIES = [
    "dateutil.parser",
    "difflib",
    "hyperscan",
    "importlib.metadata",
    "pcre2",
    "selectolax.lexbor",
    "w3lib.encoding",
]
# Two take turns, so that runs which a test compares have different hash seeds.
FORK_SERVERS = itertools.cycle([ForkServer("websed", "websed.*", *LIBRARIES) for _ in range(2)])
NOTIFYING = ForkServer("websed", "websed.*", "apprise.plugins.*")  # apart, since a larger process forks more slowly


def pytest_configure(config):
    """Compiles the code as an install does. Under PYTHONDONTWRITEBYTECODE, each command would compile it again."""
    if not hasattr(config, "workerinput"):
        for package in ("websed", "wiki_plugin"):
            compileall.compile_dir(PROJECT / package, quiet=2)


def pytest_collection_finish():
    """Collects garbage as rarely as the command does, and never scans the thousands of collected tests."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Apart from the tests' own folders, all of which pytest lists whenever it makes another."""
    return tmp_path_factory.mktemp("homes")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since some test is always waiting for a browser or a deadline."""
    return (yield) + 1


@pytest.fixture(autouse=True)
def own_home(homes, monkeypatch):
    """No test sees the user's settings, cache, logins or proxies."""
    home = Path(tempfile.mkdtemp(dir=homes))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("WEBSED_CONFIG", "NETRC", "NO_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("HOME", str(home))
    return home


class Folder:
    """A scratch wiki, in which the command runs."""

    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        return self.path / name

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, *arguments, stdin="", status=0, **options):
        """Runs the command to its end. A `status` of None allows any."""
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        server = NOTIFYING if "--notify" in arguments else next(FORK_SERVERS)
        done = server.run(arguments, cwd=self.path, input=data, **options)
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert "Traceback (most recent call last)" not in done.err, done.err
        assert status in (done.returncode, None), done.err
        return done

    def start(self, *arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=self.path, **pipes | options)


@pytest.fixture
def wiki(tmp_path, monkeypatch):
    (tmp_path / "wiki").mkdir()
    monkeypatch.chdir(tmp_path / "wiki")
    return Folder(tmp_path / "wiki")


@pytest.fixture
def new_server():
    servers = []

    def start(**options):
        servers.append(Server(**options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def server(new_server):
    return new_server()


def spec(*lines):
    """Lines of a spec as arguments of the command."""
    return [argument for line in lines for argument in ("-e", line)]


def block(source, *lines, output=""):
    return "\n".join(["<<<#!WebSed", source, *lines, "---", output, ">>>\n"])


@pytest.fixture(scope="session")
def trac(tmp_path_factory):
    with running_trac(tmp_path_factory.mktemp("trac")) as started:
        yield started
