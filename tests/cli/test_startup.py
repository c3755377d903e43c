"""Start-up is most of a small job, so a block loads only what it uses."""

import subprocess
import sys

import pytest

LIST_MODULES = """
import sys
before = set(sys.modules)
from websed.cli.scrape import main
status = main(sys.argv[1:])
print(*set(sys.modules) - before, file=sys.stderr)
sys.exit(status)
"""
LIBRARIES = """
    apprise dataclasses difflib inspect json datetime tomllib sqlite3 ssl socket zipfile tarfile tempfile shutil xml
    markdown orjson pickle zlib
"""
OUR_OWN = """
    api crawler hosts notifying report engine.explain engine.runs engine.workers language.expressions.calls
    language.expressions.parser matching.cutters matching.xml records.drawings
    records.order sources.archive_members sources.http.client sources.walk
"""
NEVER = {*LIBRARIES.split(), *(f"websed.{name}" for name in OUR_OWN.split())}


@pytest.mark.parametrize(
    ("line", "also_unused"),
    [(r"n=(\d+) passed", {"websed.results"}), ("@use pytest", {"websed.results.formats.python.unittest"})],
)
def test_a_plain_block_does_not_load_what_it_does_not_use(wiki, line, also_unused):
    wiki.write({"log": "=== 5 passed in 0.1s ===\n"})
    done = subprocess.run([sys.executable, "-c", LIST_MODULES, "log", "-e", line], capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert (done.returncode, "websed.engine.execute" in loaded) == (0, True)
    assert loaded & (NEVER | also_unused) == set()
