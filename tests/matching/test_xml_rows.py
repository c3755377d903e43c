"""The shortcut through stretches of like elements changes nothing but the speed."""

from random import Random

import pytest

from tests.support.random_blocks import ROUNDS
from websed.errors import Miss
from websed.limits import Budget, Limits
from websed.matching import xml_rows
from websed.results.formats.general.junit import JunitReader

SHAPES = [
    '<testcase classname="{c}" name="{n}" time="0.{t}"/>\n',
    '<testcase classname="{c}" name="{n}" time="0.{t}" />',
    '<testcase name="{n}" classname="{c}" time="{t}" file="a.py">\n    </testcase>\n    ',
    '<testcase name="{n}"></testcase>\n\n',
    '<testcase name="{n}" status="failed"/>\n',
]
NAMES = ["adds", "é", "a&amp;b", "a>b", "", "{}", "a\tb", "x--y", "]]>", "a b"]
WRAPS = [
    ("<!--", "-->"),
    ("<![CDATA[", "]]>"),
    ("<?note ", "?>"),
    ('<testsuite name="inner">', "</testsuite>"),
    ('<testcase name="red"><failure message="no">', "</failure></testcase>"),
    ('<testcase name="red"><failure><![CDATA[', "]]></failure></testcase>"),
    ('<testcase name="loud"><system-out>', "</system-out><error/></testcase>"),
    ("<other>", "</other>"),
    ("<other a='", "'/>"),
    ("</testsuite>", "<testsuite>"),
    ("&am", "p;"),
]
PROLOGS = ["", "", "", '<?xml version="1.0"?>\n', '<!DOCTYPE testsuite [<!ATTLIST testcase status CDATA "fail">]>']


def report(random):
    usual = random.choice(SHAPES)

    def cases():
        shapes = [usual if random.random() < 0.9 else random.choice(SHAPES) for _ in range(random.randrange(6))]
        names = (random.choice(NAMES) if random.random() < 0.1 else f"t{random.randrange(99)}" for _ in shapes)
        return "".join(each.format(c="Cart", n=name, t=random.randrange(9)) for each, name in zip(shapes, names))

    body = "".join(cases().join(random.choice(WRAPS)) if random.random() < 0.3 else cases() for _ in range(6))
    text = f'{random.choice(PROLOGS)}<testsuite name="all">{body}</testsuite>\n'
    return text[: random.randrange(len(text))] if random.random() < 0.2 else text


def read(pieces):
    reader = JunitReader(Budget(Limits()), keeps_output=True)
    error = None
    try:
        for piece in pieces:
            reader.xml.feed(piece)
        reader.xml.close()
    except Miss as miss:
        error = miss.cause
    cases = reader.take()
    outcomes = {row: (each.status, each.message, each.details, each.output) for row, each in cases.outcomes.items()}
    return error, [suite.path for suite in cases.suites], *cases[1:-1], outcomes


@pytest.mark.parametrize("seed", range(4))
def test_stretches_are_read_as_the_parser_reads_them(seed, monkeypatch):
    random = Random(seed)
    stretches = []
    add = JunitReader._add_passes
    monkeypatch.setattr(JunitReader, "_add_passes", lambda *given: stretches.append(add(*given)))
    for _ in range(5 * ROUNDS):
        lines = report(random).encode().splitlines(keepends=True)
        cut = random.randrange(len(lines) + 1)
        pieces = [b"".join(lines[:cut]), b"".join(lines[cut:])]
        monkeypatch.setattr(xml_rows, "_LEAST_BYTES", 10**9)
        expected = read(pieces)
        monkeypatch.setattr(xml_rows, "_LEAST_BYTES", 0)
        assert read(pieces) == expected, pieces
    assert len(stretches) > 2 * ROUNDS
