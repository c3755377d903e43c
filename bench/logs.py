"""Makes the logs: a test runner's, a build's and a kernel's, each in several forms."""

from __future__ import annotations

import gzip
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

FORMS = ("plain", "coloured", "crlf", "non-ascii", "gzip")
WORDS = [
    "cart",
    "login",
    "search",
    "upload",
    "cache",
    "parser",
    "router",
    "session",
    "billing",
    "export",
    "index",
    "queue",
    "token",
    "report",
]
FOREIGN_WORDS = [*WORDS[:9], "café", "größe", "поиск", "検索", "naïve"]
_DISTINCT_BYTES = 4_000_000

# In the lines below, «c text» is text in the colour c.
Lines = Callable[[Random, list[str], int], Iterator[str]]


def _runner(random: Random, words: list[str], number: int) -> Iterator[str]:
    test = f"tests/test_{random.choice(words)}.py::test_{random.choice(words)}_{number}"
    status = "«31 FAILED»" if number % 100 == 7 else "«33 SKIPPED»" if number % 170 == 3 else "«32 PASSED»"
    yield f"{test} {status} {random.random():.3f}s «32 [{number % 100:3d}%]»"
    if number % 1000 == 500:
        yield f"«31 _______________ test_{random.choice(WORDS)}_{number} _______________»"
        yield from (f"    {random.choice(words)} = load({n})" for n in range(5))
        yield f"«31 E   AssertionError: ticket BUG{random.randrange(1000, 9999)} is back»"
        yield f"tests/test_{random.choice(WORDS)}.py:{random.randrange(900)}: in check"
    if number % 400 == 9:
        yield f"{random.choice(['Timeout', 'TIMEOUT', 'timeout'])} after {random.randrange(99)} seconds"


def _build(random: Random, words: list[str], number: int) -> Iterator[str]:
    file = f"src/{random.choice(words)}/{random.choice(words)}_{number % 977}.cc"
    tool = random.choice(["CXX", "CXX", "CXX", "CC", "AR", "LINK"])
    flags = f"-O2 -g -Wall -Iinclude -Ithird_party/{random.choice(words)} -DNDEBUG"
    yield f"[{number}/99999] «32 {tool}» {file} {flags} -o obj/{file}.o"
    if number % 100 == 7:
        yield f"«1 {file}:{random.randrange(900)}:9:» «35 warning:» unused variable '{random.choice(words)}'"
    if number % 1000 == 500:
        yield f"«31 FAILED:» obj/{random.choice(WORDS)}_{number}.o"
        yield from (f"In file included from include/{random.choice(words)}.h," for _ in range(4))
        yield f"«1 {file}:{random.randrange(900)}:3:» «31 error:» no member named '{random.choice(WORDS)}'"
        yield f"{random.randrange(1, 9)} errors generated"
    if number % 400 == 9:
        yield f"ld: {random.choice(['Deprecated', 'DEPRECATED', 'deprecated'])} symbol {random.choice(WORDS)}"


def _kernel(random: Random, words: list[str], number: int) -> Iterator[str]:
    def stamped(text: str) -> str:
        return f"«32 [{number / 97:12.6f}]» {text}"

    driver = random.choice(["usb", "pci", "eth0", "nvme", "acpi", "audit"])
    state = f"I/O error, sector {random.randrange(10**8)}" if number % 100 == 7 else f"{random.choice(words)} ready"
    yield stamped(f"«33 {driver}:» {state}")
    if number % 1000 == 500:
        yield stamped(f"«31 BUG:» unable to handle page fault at {random.getrandbits(64):016x}")
        yield stamped(f"CPU: {random.randrange(8)} PID: {random.randrange(9999)} Comm: {random.choice(WORDS)}")
        yield stamped(f"RIP: 0010:{random.choice(WORDS)}_probe+0x4c/0x90")
    if number % 400 == 9:
        yield stamped(f"watchdog: soft {random.choice(['lockup', 'LOCKUP', 'Lockup'])} on cpu{random.randrange(8)}")


LOGS: dict[str, tuple[Lines, str]] = {
    "runner": (_runner, "«31 ===== 1204 failed, 98765 passed in 812.04s =====»"),
    "build": (_build, "«32 Build finished:» 4120 targets in 512 seconds"),
    "kernel": (_kernel, "«32 [ 9999.000000]» reboot: Power down after 9999 seconds"),
}


def _in_form(lines: list[str], form: str) -> bytes:
    text = re.sub(r"«(\d+) (.*?)»", "\x1b[\\1m\\2\x1b[0m" if form == "coloured" else r"\2", "\n".join([*lines, ""]))
    return text.replace("\n", "\r\n" if form == "crlf" else "\n").encode()


def body(kind: str, form: str, size: float, seed: int = 1) -> bytes:
    """About `size` bytes of lines, with no summary."""
    random, lines, length = Random(seed), [], 0
    for number in range(1 << 30):
        if length >= size:
            break
        for line in LOGS[kind][0](random, FOREIGN_WORDS if form == "non-ascii" else WORDS, number):
            lines.append(line)
            length += len(line) + (1 + 5 * line.count("«") if form == "coloured" else 1 - 5 * line.count("«"))
    return _in_form(lines, form)


def write_log(path: Path, kind: str, form: str, megabytes: float, ending: bytes | None = None) -> Path:
    """A few MB of distinct lines, repeated up to the size, and then the summary."""
    lines = body(kind, form, min(megabytes * 1e6, _DISTINCT_BYTES))
    copies = max(round(megabytes * 1e6 / len(lines)), 1)
    ending = _in_form([LOGS[kind][1]], form) if ending is None else ending
    if form == "gzip":
        lines, ending = gzip.compress(lines, 6), gzip.compress(ending)
    with path.open("wb") as file:
        file.writelines([*[lines] * copies, ending])
    return path


def write_page(path: Path, megabytes: float) -> Path:
    """A report on one line of HTML."""
    random = Random(1)
    rows = "".join(
        f'<tr class="{"bad" if n % 100 == 7 else "good"}">'
        f"<td>test_{random.choice(WORDS)}_{n}</td><td>{random.random():.3f}</td></tr>"
        for n in range(min(int(megabytes * 1e6 / 60), 50_000))
    )
    path.write_text(
        "<html><body><table>"
        + rows * max(round(megabytes * 1e6 / len(rows)), 1)
        + "</table><p>Total: 42</p></body></html>"
    )
    return path
