"""Each view beside a script written for just that document on the same library, and on a tenth of the input."""

import json
import sys
from collections.abc import Callable
from typing import NamedTuple

from bench.timing import Bench, heading, row, websed


class View(NamedTuple):
    spec: list[str]
    output: str
    rows: int
    document: Callable[[range], str]
    script: str  # sets `rows` to pairs


def _table(rows: range) -> str:
    body = "".join(f'<tr><td class="name"><a href="{n}.log">test_{n}</a></td><td>{n % 97}</td></tr>\n' for n in rows)
    return f"<table><thead><tr><th>Name</th><th>Time</th></tr></thead><tbody>{body}</tbody></table>"


def _feed(rows: range) -> str:
    entry = "<entry><id>{0}</id><title>build {0}</title><updated>2026-01-02T03:04:05Z</updated></entry>\n"
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(map(entry.format, rows))}</feed>'


def junit_report(rows: range) -> str:
    failure = '<failure message="no">line one\nline two</failure>'
    cases = (
        f'<testcase classname="a.B" name="test_{n}" time="0.{n % 97}">{failure * (n % 50 == 0)}</testcase>\n'
        for n in rows
    )
    return f'<testsuite name="all">{"".join(cases)}</testsuite>'


_HTML = "from selectolax.lexbor import LexborHTMLParser; tree = LexborHTMLParser(open(path).read())\n"
_CELLS = _HTML + "rows = ([cell.text(strip=True) for cell in row.iter()] for row in tree.css('tbody tr'))"
VIEWS = {
    "select": View(
        ["@select td.name a", 'record_line=href="(?P<a>[^"]*)">(?P<b>[^<]*)'], "%(a)s %(b)s", 200_000, _table,
        _HTML + "rows = ((a.attributes['href'], a.text()) for a in tree.css('td.name a'))",
    ),
    "text": View(["@view text", r"record_line=^(?P<a>\S+)\t(?P<b>\d+)"], "%(a)s %(b)s", 200_000, _table, _CELLS),
    "table": View(["@view table"], "%(name)s %(time)s", 200_000, _table, _CELLS),
    "csv": View(
        ["@view csv"], "%(name)s %(time)s", 1_000_000,
        lambda rows: "Name,Time,Note\n" + "".join(f'test_{n},{n % 97},"a, b"\n' for n in rows),
        "import csv; file = csv.reader(open(path, newline='')); next(file); rows = ((r[0], r[1]) for r in file if r)",
    ),
    "feed": View(
        ["@view feed"], "%(id)s %(title)s", 10_000, _feed,
        "import feedparser\n"
        "rows = ((e.id, e.title) for e in feedparser.parse(open(path, 'rb'), sanitize_html=False).entries)",
    ),
    "json": View(
        ["@view json runs"], "%(name)s %(time)s", 500_000,
        lambda rows: json.dumps({"runs": [{"name": f"test_{n}", "time": n % 97, "ok": True} for n in rows]}, indent=1),
        "import json, jmespath\n"
        "rows = ((r['name'], r['time']) for r in jmespath.search('runs', json.load(open(path))))",
    ),
    "json lines": View(
        ["@view json"], "%(name)s %(time)s", 500_000,
        lambda rows: "".join(json.dumps({"name": f"test_{n}", "time": n % 97, "ok": True}) + "\n" for n in rows),
        "import json; rows = ((r['name'], r['time']) for r in map(json.loads, open(path)))",
    ),
    "junit": View(
        ["@view junit"], "%(name)s %(status)s", 500_000, junit_report,
        "from xml.etree.ElementTree import iterparse\n"
        "def cases():\n"
        "    for _, e in iterparse(path):\n"
        "        if e.tag == 'testcase':\n"
        "            yield e.get('name'), 'passed' if e.find('failure') is None else 'failed'; e.clear()\n"
        "rows = cases()",
    ),
}  # fmt: skip
_SCRIPT = "import sys; path = sys.argv[1]\n{}\nopen(1, 'w').writelines(f'{{a}} {{b}}\\n' for a, b in rows)"


def run(bench: Bench) -> None:
    heading("View", "Seconds", "Times the script's time", "Times that of a tenth of the input")
    for name, view in VIEWS.items():
        if bench.wants(name):
            path = bench.scratch / "document"
            path.write_text(view.document(range(view.rows // 10)))
            tenth = bench.time(websed(view.spec, view.output, path))
            path.write_text(view.document(range(view.rows)))
            ours = bench.time(websed(view.spec, view.output, path))
            speed = bench.ratio(ours, [sys.executable, "-c", _SCRIPT.format(view.script), path])
            row(name, ours.seconds, 1 / float(speed), ours.seconds / tenth.seconds)
