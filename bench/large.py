"""Large inputs: the memory of `@compare` and of a JSON list, a long table, and how much of a long page is fetched."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from bench.timing import WEBSED, Bench, block, heading, row, websed

RECORDS = 1_000_000
_PIECE_BYTES = 64 * 1024
_TEST = r"record_line=^(?P<test>\S+) (?P<result>\w+) (?P<time>\S+)"
_CHANGES = "@each where _change != 'same' or result != old(result)\n%(test)s %(time)s %(old(time))s\n@end"


def _log(run: int) -> str:
    lines = []
    for n in range(run, RECORDS + run):
        result = "PASSED" if (n + run) % 1000 else "FAILED"
        lines.append(f"tests/test_{n % 500}.py::test_{n} {result} {n * run % 997 / 100}\n")
    return "".join(lines)


def _list(indent: int | None) -> str:
    tests = [
        {"name": f"tests/test_{n % 500}.py::test_{n}", "status": "passed", "time": n % 997 / 100, "id": n}
        for n in range(RECORDS)
    ]
    return json.dumps(tests, indent=indent)


def _page() -> bytes:
    rows = "".join(f"<tr><td>tests/test_all.py::test_{n}</td><td>ok</td>\n" for n in range(RECORDS))
    summary = "<table><tr><th>Failed<tr><td>0</table>"
    return f"<title>Nightly</title>{summary}<table id=all><tr><th>Name<th>Result\n{rows}</table>".encode()


@contextmanager
def _serving(page: bytes, sent: list[int]) -> Iterator[str]:
    """Notes the size of each piece that it sends."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            with suppress(OSError):
                for start in range(0, len(page), _PIECE_BYTES):
                    sent.append(self.wfile.write(page[start : start + _PIECE_BYTES]))

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def run(bench: Bench) -> None:
    def measure(name: str, spec: list[str], output: str, source: str, sent: list[int] | None = None) -> None:
        usage = bench.usage(websed(spec, output, source))
        row(name, usage.processor_seconds, round(usage.megabytes), round(sum(sent) / 1e6) if sent else "")

    heading("Job", "Processor seconds", "MB held", "MB sent")
    if bench.wants(name := "`@compare`, a million records on each side"):
        for number in (1, 2):
            (bench.scratch / f"{number}.log").write_text(_log(number))
        measure(name, [_TEST, "@compare test"], _CHANGES, "*.log")

    for name, indent in {"a JSON list on one line": None, "a JSON list on many lines": 0}.items():
        if bench.wants(name):
            (bench.scratch / "list.json").write_text(_list(indent))
            measure(name, ["@view json"], "%(name)s %(time)s", "list.json")

    if bench.wants(name := "`render`, a table of 100,000 rows"):
        (bench.scratch / "log").write_text("".join(_log(1).splitlines(keepends=True)[:100_000]))
        (bench.scratch / "Page.md").write_text(block("log", [_TEST], "@table"))
        command = [WEBSED, "render", "Page.md", "-o", "page.html"]
        row(name, bench.time(command).processor_seconds, round(bench.peak_megabytes(command)), "")

    for name, spec, output in [
        ("a page's title", ["@select title", "title=>(.+)<"], "%(title)s"),
        ("a page's first table", ["@view table"], "%(failed)s"),
        ("the first row of a page's long table", ["@select table#all", "@view table", "@first 1"], "%(name)s"),
    ]:
        if bench.wants(name):
            sent: list[int] = []
            with _serving(_page(), sent) as url:
                measure(name, spec, output, url, sent)
