"""Runs the suites that are named, and prints a Markdown table for each."""

import argparse
import compileall
import os
import tempfile
from importlib import import_module
from pathlib import Path

import websed
from bench.timing import Bench

SUITES = (
    "peers",
    "startup",
    "features",
    "nights",
    "scaling",
    "memory",
    "large",
    "presets",
    "results",
    "report",
    "lab",
    "history",
    "views",
    "fetching",
    "hosts",
    "crawl",
    "cores",
)

parser = argparse.ArgumentParser("python -m bench", description=__doc__)
parser.add_argument("suites", nargs="+", choices=SUITES)
parser.add_argument("--megabytes", type=int, default=200, help="the size of a large log (default: 200)")
parser.add_argument("--runs", type=int, default=3, help="the best of this many runs counts (default: 3)")
parser.add_argument("--only", default="", metavar="PATTERN", help="run only the rows that match")
options = parser.parse_args()

compileall.compile_dir(Path(websed.__file__).parent, quiet=1)  # as an install does
for suite in options.suites:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CACHE_HOME=scratch, XDG_CONFIG_HOME=scratch, no_proxy="*")
        print(f"\n## {suite}\n")
        import_module(f"bench.{suite}").run(Bench(Path(scratch), options.megabytes, options.runs, options.only))
