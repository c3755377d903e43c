"""`websed serve` under load, and what the extension costs a page with no block."""

import http.client
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import markdown

from bench.logs import write_log
from bench.server import live_wiki, slow_site
from bench.timing import Bench, block, heading, row

CLIENTS = 20
REQUESTS = 1000


def _client(url: str, count: int) -> int:
    """Returns the number of bad answers."""
    connection, bad = http.client.HTTPConnection(url.split("/")[2]), 0
    for _ in range(count):
        connection.request("GET", "/" + url.split("/")[3])
        response = connection.getresponse()
        bad += response.read().count(b"<strong>") != 10 or response.status != 200
    return bad


def _megabytes(process: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024 // 10**6


def run(bench: Bench) -> None:
    heading(
        "Ten blocks on", "Requests a second", "Errors", f"MB after {REQUESTS:,} requests", f"After {3 * REQUESTS:,}"
    )
    with slow_site() as site, live_wiki(bench.scratch) as (url, process), ThreadPoolExecutor(CLIENTS) as clients:
        sources = {"files": [write_log(bench.scratch / f"{n}.log", "runner", "plain", 0.02).name for n in range(10)]}
        sources["URLs"] = [f"{site}/300/log/{n}" for n in range(10)]
        for name, each in sources.items():
            blocks = (f"## Part\n\n{block(source, [r'n=([0-9]+) passed'], '**%(n)s** tests pass.')}" for source in each)
            (bench.scratch / f"{name}.md").write_text("".join(blocks))
            errors, memory = _client(f"{url}/{name}", 1), []
            started = time.perf_counter()
            for _ in range(3):
                errors += sum(clients.map(_client, [f"{url}/{name}"] * CLIENTS, [REQUESTS // CLIENTS] * CLIENTS))
                memory.append(_megabytes(process))
            row(name, round(3 * REQUESTS / (time.perf_counter() - started)), errors, memory[0], memory[2])
    print()
    heading("Page with no block", "Milliseconds", "Extra with the extension")
    for size in (2_000, 50_000):
        part = "## Heading\n\nSome *words*, a [link](a.md) and `code`.\n\n* one\n* two\n\n"
        text = part * (size // len(part))
        renders = [partial(markdown.markdown, text, extensions=names) for names in ([], ["websed"])]
        plain, extended = map(min, zip(*([bench.best(each, 1) for each in renders] for _ in range(60))))
        row(f"{size // 1000} KB", plain * 1000, f"{extended / plain - 1:.1%}")
