"""Start-up is most of a small job, so a block loads only what it uses."""

import pickle
import subprocess
import sys
from typing import NamedTuple

import pytest

LIST_MODULES = """
import sys
before = set(sys.modules)
from websed.cli.scrape import main
status = main(sys.argv[1:])
print(*set(sys.modules) - before, file=sys.stderr)
sys.exit(status)
"""
LIBRARIES = "dataclasses inspect json datetime tomllib sqlite3 ssl socket zipfile tarfile tempfile shutil xml markdown"
OUR_OWN = """
    api crawler hosts engine.explain engine.kept engine.selection engine.workers expressions.calls expressions.decisions
    expressions.parser http.client language.listing_options match.cutters records.drawings runs.order runs.review
    sources.archives.contents sources.walking steps.guarding text.xml_stream
"""
NEVER = {*LIBRARIES.split(), *(f"websed.{name}" for name in OUR_OWN.split())}


@pytest.mark.parametrize(
    ("line", "also_unused"),
    [(r"n=(\d+) passed", {"websed.results"}), ("@use pytest", {"websed.results.formats.python.unittest"})],
)
def test_a_plain_block_does_not_load_what_it_does_not_use(wiki, line, also_unused):
    wiki.write({"log": "=== 5 passed in 0.1s ===\n"})
    done = subprocess.run([sys.executable, "-c", LIST_MODULES, "-e", line, "log"], capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert (done.returncode, "websed.engine.execute" in loaded) == (0, True)
    assert loaded & (NEVER | also_unused) == set()


class Share(NamedTuple):
    """A part of a whole."""

    part: int
    whole: int = 100

    @property
    def fraction(self):
        return self.part / self.whole


def test_the_quick_named_tuple_is_like_the_usual_one():
    share = pickle.loads(pickle.dumps(Share(25)))
    assert (share, share._replace(whole=50).fraction, Share.__doc__) == ((25, 100), 0.5, "A part of a whole.")
    with pytest.raises(AttributeError):
        share.other = 1
    with pytest.raises(TypeError, match="no default"):

        class Wrong(NamedTuple):
            first: int = 1
            second: int
