"""A one-line job, beside the start of Python with the two modules that any such tool needs."""

import sys

from bench.timing import Bench, heading, row, websed


def run(bench: Bench) -> None:
    (bench.scratch / "log").write_text("5 passed in 0.1s\n")
    floor = bench.time([sys.executable, "-c", "import regex, argparse"], runs=40).seconds
    heading("Job", "Milliseconds", "Times `import regex, argparse`")
    for name, line in {"one field": r"n=(\d+) passed", "a preset": "@use pytest"}.items():
        seconds = bench.time(websed([line], None, "log"), runs=40).seconds
        row(name, round(seconds * 1000), seconds / floor)
