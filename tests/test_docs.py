"""Runs the examples of the manual, in a copy of the example wiki.

A `console` fence is a session. A `websed` fence gives the `output` fence after it. A `pycon` fence is a doctest. A
fence with a file name after its language is written to that file.
"""

import doctest
import mimetypes
import os
import re
import shutil
import socketserver
import subprocess
import threading

import pytest

import websed
from tests.conftest import FIXTURES, PROJECT
from tests.support.hosts import BIN
from tests.support.manual import fences, prose_of
from websed.limits import COMMAND_LIMITS, Limits

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]


class Rates(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.readline().strip() + b" 1.08\n")


@pytest.fixture
def examples(wiki, server, monkeypatch):
    def file(handler):
        path = wiki / (handler.path[1:] + "index.html" * handler.path.endswith("/"))
        kind = mimetypes.guess_type(path)[0] or "text/plain"
        return handler.reply(path.read_bytes(), Content_Type=kind) if path.exists() else handler.reply("", 404)

    shutil.copytree(FIXTURES / "wiki", wiki.path, dirs_exist_ok=True, copy_function=shutil.copy)  # so none is stale
    server.routes["*"] = file
    with socketserver.TCPServer(("127.0.0.1", 0), Rates) as rates:
        threading.Thread(target=rates.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RATES_PORT", str(rates.server_address[1]))
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
        monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("LC_ALL", "C")
        yield
        rates.shutdown()


def check_session(session):
    for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session):
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
        assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), done.stdout
        is_red_report = done.returncode == 4 and expected.startswith(("✗ Failed", "⚠ Broken"))
        assert is_red_report or bool(done.returncode) == bool(re.search("websed: (?!hint)", expected)), command


RUNNING = [
    page for page in PAGES if any(name or kind in ("console", "websed", "pycon") for kind, name, _ in fences(page))
]


@pytest.mark.parametrize("page", RUNNING, ids=lambda page: page.name)
def test_examples(page, wiki, server, examples):
    found = fences(page)
    for index, (kind, name, text) in enumerate(found):
        local = text.replace("https://ci.example.org", server.url)
        if name:
            wiki.write({name: text})
        if kind == "toml":
            assert websed.load_settings(name) != websed.Settings()
        elif kind == "console":
            check_session(local)
        elif kind == "websed":
            assert ("output", "", wiki.run("--escape", "none", stdin=local).out) == found[index + 1]
        elif kind == "pycon":
            example = doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0)
            assert doctest.DocTestRunner().run(example).failed == 0


def test_each_recipe_has_ten_lines_of_spec_or_fewer():
    specs = [
        text.partition("---\n")[0] for kind, _, text in fences(PROJECT / "docs/guides/cookbook.md") if kind == "websed"
    ]
    assert (len(specs), max(spec.count("\n") for spec in specs) <= 10) == (12, True)


def test_the_table_of_limits_is_true():
    rows = re.findall(
        r"(?m)^\| `(\w+)` \| ([\d,]+) \| ([\d,]+|inf) \|", (PROJECT / "docs/reference/operator.md").read_text()
    )
    stated = {name: tuple(float(value.replace(",", "")) for value in values) for name, *values in rows}
    assert stated == dict(zip(Limits._fields, zip(Limits(), COMMAND_LIMITS)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose_of(target))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page():
    linked = {PROJECT / file for file in re.findall(r"\]\((docs/[^)#]+\.md)", prose_of(PAGES[0]))}
    assert linked == set(PAGES[1:])
