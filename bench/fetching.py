"""A page of 20 blocks over 10 sources that each take 300 ms."""

import requests

from bench.server import slow_site
from bench.timing import Bench, block, heading, on_page, row


def run(bench: Bench) -> None:
    with slow_site() as url:
        page = bench.scratch / "page.md"
        page.write_text("".join(block(f"{url}/300/log/{n % 10}", [r"n=(\d+) passed"]) for n in range(20)))
        seconds = bench.time(on_page(page)).seconds
        heading("Seconds", "Requests")
        row(seconds, int(requests.get(url + "/count").text) // bench.runs)
