"""What ten times as much of each thing costs, within one process, so that start-up hides nothing."""

from collections.abc import Callable
from functools import partial

import websed
from bench.logs import body
from bench.timing import Bench, block, heading, row

ROWS = r"record_line=^(?P<test>\S+) (?P<result>[A-Z]+) (?P<time>[\d.]+)s"
Job = Callable[[], object]


def _on(text: str | bytes, *spec: str) -> Job:
    return partial(websed.compile("\n".join(spec)).run_text, text)


def _log(scale: int) -> bytes:
    return body("runner", "plain", scale * 5e6)


def run(bench: Bench) -> None:
    def page(text: str) -> Job:
        return partial(websed.process_page, text, root=bench.scratch, settings=websed.load_settings(trusted=True))

    def documents(scale: int) -> Job:
        for number in range(300 * scale):
            (bench.scratch / f"{scale}-{number}.log").write_text("ran 5\n")
        return page(block(f"{scale}-*.log", [r"n=ran (\d+)"]))

    (bench.scratch / "log").write_text("ran 5\n")
    things: dict[str, Callable[[int], Job]] = {
        "lines": lambda n: _on(_log(n), ROWS),
        "line length": lambda n: _on(
            "<li><b>name</b> 12 " * 20_000 * n, "record_start=<li>", r"name=<b>(\w+)", r"n=(\d+)"
        ),
        "lines of one value": lambda n: _on(_log(n), "v=^(tests.*)", "v.end_pattern=^never"),
        "records, grouped": lambda n: _on(_log(n), ROWS, "@group test, n=count()"),
        "records, sorted": lambda n: _on(_log(n), ROWS, "@sort -time"),
        "records, with an aggregate in each": lambda n: _on(_log(n), ROWS, "---", "%(time / sum(time))s"),
        "fields": lambda n: (
            lambda: _on(
                "".join(f"k{i} {i}\n" for i in range(20)), *(rf"f{i}=k{i % 20} (\d+)" for i in range(150 * n))
            )()
        ),
        "fields in a chain of precursors": lambda n: (
            lambda: _on("a\n" * 3000, "f0=(a)", *(f"f{i + 1}=(a)\nf{i + 1}.precursor=f{i}" for i in range(150 * n)))()
        ),
        "placeholders": lambda n: lambda: _on("5\n", "n=(5)", "---", "%(n)s %(n + 1)d " * 500 * n)(),
        "blocks": lambda n: page(block("log", [r"n=ran (\d+)"]) * 600 * n),
        "blocks on one line": lambda n: page("`a` {{{#!WebSed log (5) }}} " * 300 * n),
        "documents": documents,
    }
    heading("Ten times the", "Milliseconds before", "Times as long")
    for name, job in things.items():
        if bench.wants(name):
            small, large = (bench.best(job(scale)) for scale in (1, 10))
            row(name, round(small * 1000), large / small)
