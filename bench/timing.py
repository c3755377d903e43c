"""Times whole processes, checks that they agree, and prints rows."""

from __future__ import annotations

import hashlib
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

WEBSED = str(Path(sys.executable).with_name("websed"))
Command = Sequence[str | Path]
# A run that takes longer than this is not repeated: noise hardly counts in it.
LONG_SECONDS = 2.5
_MEASURE = """import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status > 0)"""


class Timing(NamedTuple):
    seconds: float
    digest: str
    processor_seconds: float  # over all its processes, in the same run


class Usage(NamedTuple):
    processor_seconds: float
    megabytes: float


class Bench(NamedTuple):
    scratch: Path
    megabytes: int
    runs: int
    only: str

    def wants(self, *words: str) -> bool:
        return re.search(self.only, " ".join(words)) is not None

    def best(self, action: Callable[[], object], runs: int | None = None) -> float:
        times: list[float] = []
        while len(times) < (runs or self.runs) and not (times and times[0] > LONG_SECONDS):
            started = time.perf_counter()
            action()
            times.append(time.perf_counter() - started)
        return min(times)

    def time(self, command: Command, runs: int | None = None) -> Timing:
        output = self.scratch / "output"
        runs_made: list[tuple[float, float]] = []

        def run() -> None:
            output.unlink(missing_ok=True)
            started, used = time.perf_counter(), _processor_seconds()
            with output.open("wb") as file:
                subprocess.run(
                    command, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE, cwd=self.scratch, check=True
                )
            runs_made.append((time.perf_counter() - started, _processor_seconds() - used))

        try:
            self.best(run, runs)
        except subprocess.CalledProcessError as error:
            raise SystemExit(f"{command} failed: {error.stderr.decode()}") from None
        seconds, processor_seconds = min(runs_made)
        with output.open("rb") as file:
            return Timing(seconds, hashlib.file_digest(file, "md5").hexdigest(), processor_seconds)

    def ratio(self, ours: Timing, peer: Command | None) -> str:
        """Our speed as a multiple of the peer's."""
        if peer is None:
            return ""
        theirs = self.time(peer)
        if theirs.digest != ours.digest:
            raise SystemExit(f"the output of {peer} differs from WebSed's")
        return f"{theirs.seconds / ours.seconds:.2f}"

    def peak_megabytes(self, command: Command) -> float:
        return self.usage(command).megabytes

    def usage(self, command: Command) -> Usage:
        """Memory is the largest process's. A child's peak starts at its parent's size, so a small parent starts it."""
        arguments = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(
            arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=self.scratch, check=True
        )
        seconds, kilobytes = done.stderr.split()[-2:]
        return Usage(float(seconds), int(kilobytes) * 1024 / 1e6)


def _processor_seconds() -> float:
    if sys.platform == "win32":
        raise OSError("the benchmarks need a Unix")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def websed(spec: Sequence[str], output: str | None, *arguments: str | Path) -> list[str | Path]:
    lines = [argument for line in spec for argument in ("-e", line)]
    return [WEBSED, *lines, *(["-t", output] if output else []), *arguments]


def heading(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def block(source: object, spec: Sequence[str], output: str = "") -> str:
    return "\n".join(["<<<#!WebSed", str(source), *spec, "---", output, ">>>\n\n"])


def on_page(page: Path, *options: str) -> Command:
    return ["sh", "-c", f'exec "$0" {" ".join(options)} < "$1"', WEBSED, page]
