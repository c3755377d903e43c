"""Every feature through every interface: milliseconds for a 50 KB log, then for a large one (a tenth of the usual)."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import markdown
import requests

import websed as api
from bench.logs import write_log
from bench.server import live_wiki
from bench.timing import Bench, block, heading, row, websed
from bench.views import VIEWS

SUMMARY = r"failed=(\d+) failed, "
SOME = r"record_line=^(?P<test>\S+) FAILED (?P<time>[\d.]+)s"
EVERY = r"record_line=^(?P<file>[^:]+)::(?P<test>\S+) (?P<result>[A-Z]+) (?P<time>[\d.]+)s"
COUNT = "%(count())d"


class Feature(NamedTuple):
    spec: list[str]
    output: str = ""
    options: tuple[str, ...] = ()  # the command's alone
    view: str = ""


FEATURES = {
    "one field": Feature([SUMMARY]),
    "`@sub`, rare": Feature(["@sub /FAILED/failed/", SUMMARY]),
    "`@sub`, every line": Feature(["@sub /^tests.//", SUMMARY]),
    "`@require`": Feature([r"@require \d+ passed in", SOME], COUNT),
    "`@from`, `@to`": Feature(["@from ^tests", "@to passed in", SOME], COUNT),
    "`pick=last`": Feature([r"test=(\S+) PASSED", "test.pick=last"]),
    "`pick=count`": Feature(["n= PASSED", "n.pick=count"]),
    "precursor": Feature([SUMMARY, r"n=(\d+)", "n.precursor=failed"]),
    "end pattern": Feature([r"trace=( = load.*)", r"trace.end_pattern=^\S+: in", "trace.pick=last"]),
    "context": Feature([r"file=^([^:]+)::\S+ SKIPPED", SOME], "%(last(file))s"),
    "context, every line": Feature([r"limit=(?i)timeout after (\d+)", EVERY], "%(count(limit))d"),
    "fields in every line": Feature(["record_start=^tests", r"time= ([\d.]+)s"], "%(sum(time))d"),
    "`.in`": Feature([EVERY, r"n=_(\d+)$", "n.in=test"], "%(max(n))s"),
    "`_line`": Feature([SOME], "%(last(_line))s"),
    "aggregates": Feature([EVERY], '%(count(result == "FAILED"))d %(sum(time))d'),
    "`@where`": Feature([EVERY, '@where result == "FAILED" and time > 0.5'], COUNT),
    "`@let`": Feature([EVERY, "@let ms = 1000 * time"], "%(max(ms))d"),
    "`@sort`, `@first`": Feature([EVERY, "@sort -time", "@first 10"]),
    "`@last`": Feature([EVERY, "@last 10"]),
    "`@unique`": Feature([EVERY, "@unique file"]),
    "`@group`": Feature([EVERY, "@group file, n=count(), t=sum(time)"]),
    "`@pivot`, `@table`": Feature([EVERY, "@unique file, result", "@pivot file, result, time"], "@table"),
    "`@compare`": Feature(["@source {log}", SOME, "@compare test"], COUNT),
    "`@follow`": Feature(["link=^(tests)", '@let next = "{log}"', "@follow next", SUMMARY]),
    "`seconds()`": Feature([r"record_line= (?P<time>[\d.]+s) \["], "%(sum(seconds(time)))d"),
    "`@each`": Feature([SOME], "* %(test)s took %(time).1f"),
    "a preset": Feature(["@use pytest"]),
    **{f"view: {name}": Feature(view.spec, COUNT, view=name) for name, view in VIEWS.items()},
    **{f"`--format {name}`": Feature([EVERY], options=("--format", name)) for name in ("text", "json", "jsonl", "csv")},
    **{
        f"`--escape {name}`": Feature([EVERY], "| %(test)s | %(time)s |", ("--escape", name))
        for name in ("markdown", "html")
    },
    "`-o FILE.db`": Feature([EVERY], options=("-o", "records.db", "--key", "file")),
    "`--explain`": Feature([SUMMARY, SOME], COUNT, ("--explain",)),
}


def each_interface(bench: Bench, feature: Feature, source: str, url: str) -> list[float | None]:
    """Seconds for the command, the API, the extension and `serve`."""
    spec = [line.replace("{log}", source) for line in feature.spec]
    page = block(source, spec, feature.output)
    if feature.options:
        return [bench.time(websed(spec, feature.output, *feature.options, source)).seconds, None, None, None]
    (bench.scratch / "Page.md").write_text(page)

    def checked(html: str) -> None:
        if 'class="websed-error"' in html:
            raise SystemExit(html[-600:])

    def view() -> None:
        (bench.scratch / "Page.md").touch()  # or `serve` would show the page that it has just made
        checked(requests.get(url + "/Page").text)

    extension = {"extensions": ["websed", "tables"], "extension_configs": {"websed": {"root": str(bench.scratch)}}}
    render = partial(markdown.markdown, page, **extension)  # type: ignore[arg-type]
    return [
        bench.time(websed([], None, "-f", "Page.md")).seconds,
        bench.best(api.compile(page, root=bench.scratch).run),
        bench.best(lambda: checked(render())),
        bench.best(view),
    ]


def print_row(name: str, small: list[float | None], large: list[float | None]) -> None:
    row(name, *(f"{a * 1000:.1f} / {b * 1000:.0f}" if a and b else "" for a, b in zip(small, large)))


def run(bench: Bench) -> None:
    heading("Feature", "Command", "API", "Extension", "serve")
    sizes = {"small": 0.05, "large": bench.megabytes / 10}
    for name, megabytes in sizes.items():
        write_log(bench.scratch / name, "runner", "plain", megabytes)
    with live_wiki(bench.scratch) as (url, _):
        for name, feature in FEATURES.items():
            if not bench.wants(name):
                continue
            if view := VIEWS.get(feature.view):
                (bench.scratch / "small.view").write_text(view.document(range(200)))
                (bench.scratch / "large.view").write_text(view.document(range(view.rows // 4)))
            print_row(name, *(each_interface(bench, feature, size + ".view" * bool(view), url) for size in sizes))
