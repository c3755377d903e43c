"""A site of 1,000 pages that each take 20 ms, beside `wget -r`."""

import json

from bench.server import slow_site
from bench.timing import WEBSED, Bench, heading, row


def run(bench: Bench) -> None:
    with slow_site() as url:
        start = url + "/20/site/"
        ours = bench.time([WEBSED, "crawl", start], runs=1).seconds
        paths = {json.loads(line)["_path"] or "index.html" for line in (bench.scratch / "output").open()}
        theirs = bench.time(["wget", "-q", "-r", "-l", "inf", "-np", "-nd", "-P", "mirror", start], runs=1).seconds
    if paths != {file.name for file in (bench.scratch / "mirror").iterdir()}:
        raise SystemExit("wget found other pages")
    heading("Pages", "Seconds", "wget's seconds", "Times as fast")
    row(len(paths), ours, theirs, theirs / ours)
