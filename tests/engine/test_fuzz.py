"""Mangled pages, blocks and documents give a result or one of WebSed's own errors, and nothing else."""

import os
import tomllib
from contextlib import suppress
from random import Random

import pytest

import websed
from tests.conftest import FIXTURES
from tests.support.views import FEEDS, KINDS
from websed.engine.nested import WikiSession
from websed.engine.page import fill_page
from websed.hosts.site.try_routes import try_block
from websed.language.expressions.parser import parse_expression
from websed.language.presets import preset_names, preset_text
from websed.limits import Limits
from websed.output.escaping.hosts import HostEscaper
from websed.sources.wiki import Folder

ROUNDS = int(os.environ.get("WEBSED_FUZZ", "3000"))
SEEDS = 4
# No host is allowed, so no mangled source can reach one.
SETTINGS = websed.Settings(only=(), limits=Limits(pattern_seconds=0.2))
SCRAPS = [
    *"()[]{}<>%@#!=,.:*+?|\\'\"`-_^$ \n\r\t\0é\ufdd0\ufeff\udce9\u0663\u00b2", "---\n", "%(", ")s", ")d", ").2f", ")x",
    "(?P<a>", "(?i)", "\\K", "{9}", "0",
    "9" * 30, "1e999", "@each\n", "@else\n", "@end\n", "@table\n", "@where ", "@let a = ", "@sort -", "@group ",
    "@first ", "@follow a\n", "@compare a\n",
    "@pivot a, t, n\n", "@view json\n", "@view csv\n", "@view table\n", "@view text\n", "@use Page\n", "@source *\n",
    "@hide a\n", "@check a\n", "@gate a\n", "@if a\n", "@if ", "@each by a\n", " where ", " first 1", '"A"=',
    "median(", "distinct(", "percent(", "plural(", "duration(", "thousands(", "coalesce(", "age(", "now()",
    "day_and_time(",
    ".pick=all\n", ".pick=sum\n", ".in=", ".as=html\n", ".end_pattern=", ".precursor=", "record_start=", "_path",
    "_line", "count(", "max(", "all(", "date(",
    "seconds(", "round(", "url(", "spark(", "bar(", "join(", "old(", " if ", " else ", " in ", " not ", " / ",
    "http://", "a:b@", "<<<#!WebSed ", ">>>", "}}}",
]  # fmt: skip


def samples():
    for file in sorted(FIXTURES.glob("cases/*.toml")):
        for case in tomllib.loads(file.read_text("utf-8"))["case"]:
            given = list(zip(case.get("args", []), case.get("args", [])[1:]))
            lines = (
                [value for flag, value in given if flag == "-e"]
                + ["---"]
                + [value for flag, value in given if flag == "-t"]
            )
            body = case["block"].partition("\n")[2] if "block" in case else "\n".join(lines) + "\n"
            page = f"<<<#!WebSed\ndoc\n{body}>>>\n" if "block" in case or given else case["stdin"]
            yield page, next(iter(case.get("files", {}).values()), case.get("stdin", ""))
    for name in preset_names():
        log = FIXTURES / f"runners/{name.split('-')[0]}-mixed.log"
        yield f"<<<#!WebSed\ndoc\n{preset_text(name)}>>>\n", log.read_text("utf-8") if log.exists() else "{}"
    for view, (document, _) in [*KINDS.items(), *(("feed", (feed, "")) for feed in FEEDS)]:
        yield (
            f"<<<#!WebSed\nd*\n@source doc\n@view {view}\n@sort -_line\n---\n`%(last(_path))s`\n@table\n>>>\n",
            document,
        )
    yield (
        "<<<#!WebSed\nme:pw@http://host.invalid:80/a?b#c\n@header A: b\n@post x\n@cache 1m\n@timeout 1s\n(a)\n>>>\n",
        "",
    )
    yield (
        "<<<#!WebSed\ndoc\nrecord_line=(?P<a>.+)\n---\n[%(date(a))s](%(url(a))s) %(seconds(a) or 0)d\n>>>\n",
        "2026-01-02 03:04:05 +01:00\n",
    )
    yield (
        "<<<#!WebSed\ndoc\n@view json\n@let b = round(a * 2, a)\n"
        "---\n%(a)d %(bar(a, b))s %(spark(a))s %(max(a))s\n>>>\n",
        '{"a": 1e9}\n{"a": 2}',
    )


def mangled(random, text, others):
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at = random.randrange(len(text) + 1)
        at = text.rfind("\n", 0, at) + 1 if random.random() < 0.3 else at
        line = random.choice(random.choice(others).splitlines(keepends=True) or [""])
        text = (
            text[:at]
            + random.choice(["", random.choice(SCRAPS), random.choice(SCRAPS), line])
            + text[at + random.choice([0, 0, 0, 1, 5]) :]
        )
    return text


@pytest.mark.parametrize("seed", range(SEEDS))
def test_only_its_own_errors(seed, wiki):
    random, cases = Random(seed), list(samples())
    pages, documents = zip(*cases)
    statuses = set()
    for _ in range(ROUNDS // SEEDS):
        page, document = random.choice(cases)
        if random.random() < 0.4:
            document = mangled(random, document, documents)
        if random.random() < 0.8:
            page = mangled(random, page, pages)
        wiki.write(
            {
                name: text.encode(errors="surrogateescape")
                for name, text in {"doc": document, "log": document, "Page.md": page}.items()
            }
        )
        way = random.randrange(8)
        if way < 4:
            statuses.add(
                websed.process_page(page, settings=SETTINGS, escape=[None, None, "markdown", "html"][way]).status
            )
        elif way < 6:
            escaper = HostEscaper()
            escaper.rendered(fill_page(page, WikiSession(SETTINGS, Folder()), escaper).text, str)
        elif way == 6:
            try_block(page, document, Folder(), SETTINGS)
        else:
            with suppress(websed.WebSedError):
                assert isinstance(websed.compile(page, settings=SETTINGS).run_text(document).records, list)
    assert {0, 1, 2, 3} <= statuses <= {0, 1, 2, 3, 4}


def test_arithmetic_and_logic_parse_as_in_python():
    random = Random(0)

    def expression(depth):
        if not depth or random.random() < 0.2:
            return str(random.randrange(1, 9))
        a, b, c = (expression(depth - 1) for _ in range(3))
        operator = random.choice(["+", "-", "*", "//", "%", "<", "==", ">=", "and", "or"])
        return random.choice([f"{a} {operator} {b}"] * 4 + [f"({a})", f"-{a}", f"(not {a})", f"({a} if {b} else {c})"])

    compared = 0
    for _ in range(1000):
        text = expression(3)
        with suppress(ZeroDivisionError, websed.WrongBlock):
            expected = int(eval(text))
            assert parse_expression(text, 1, Limits()).text in text
            compared += 1
            with suppress(websed.Miss):  # Python stops a chain of comparisons before it divides by zero
                assert websed.compile(f"@require ^\n---\n%({text})d").run_text("x").output == f"{expected}\n", text
    assert compared > 700
