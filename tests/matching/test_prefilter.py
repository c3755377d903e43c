"""Lines really are skipped, and a change in the private parts of `regex` changes no result."""

import re
import subprocess
import sys
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

import websed
from tests.support import random_text
from websed.errors import WrongBlock
from websed.limits import Budget, Limits
from websed.matching import parse_tree
from websed.matching.chunks import Chunk
from websed.matching.pattern import Pattern, _cached_forms
from websed.matching.prefilter import Prefilter
from websed.matching.syntax import Outline, confined

NOISE = "compiling module number 7\n" * 500
COLOURED_NOISE = "\x1b[32mcompiling\x1b[0m module number 7\n" * 500


def compiled(text):
    return Pattern(text, 1, Limits())


@pytest.mark.parametrize(
    ("pattern", "noise", "line", "kept"),
    [
        (r"FAILED (\S+)", NOISE, "FAILED a", "FAILED a"),
        (r"^(\S+) (FAILED|SKIPPED)", NOISE, "a SKIPPED", "a SKIPPED"),
        (r"(?i)timeout", NOISE, "TimeOut", "TimeOut"),
        (r"(?i)skip", NOISE, "s\u212aip", "s\u212aip"),
        (r"[A-Z]{3}\d{4}", NOISE, "see BUG1234", "see BUG1234"),
        (r"größe", NOISE, "größe 5", "größe 5"),
        (r"FAILED (\S+)", COLOURED_NOISE, "\x1b[31mFAILED\x1b[0m a", "FAILED a"),
        (r"FAILED", COLOURED_NOISE, "\x1b[1m".join("FAILED"), "FAILED"),
    ],
    ids=["literal", "alternation", "case", "case twin", "classes", "non-ascii", "coloured", "split by colour"],
)
def test_only_the_lines_that_could_match_are_kept(pattern, noise, line, kept):
    chunk = Chunk(f"{noise}{line}\n{noise}".encode())
    excerpt = Prefilter().excerpt(chunk, [compiled(pattern)])
    assert excerpt.text == kept + "\n"
    assert excerpt.line_numbers([0]) == [501]


def test_following_patterns_keep_lines_only_where_a_leading_one_does():
    chunk = Chunk(f"{NOISE}start\nerror\n".encode())
    assert Prefilter().excerpt(chunk, [compiled("start")], [compiled("error")]).text == "start\nerror\n"
    assert Prefilter().excerpt(chunk, [compiled("begin")], [compiled("error")]).text == ""


def test_a_pattern_is_ruled_out_though_another_needs_every_line():
    common, absent = compiled("module"), compiled("FAILED")
    excerpt = Prefilter().excerpt(Chunk(NOISE.encode()), [common, absent])
    assert (excerpt.text, excerpt.may_match(common), excerpt.may_match(absent)) == (NOISE, True, False)


SPECS = [
    r"record_line=^(?P<test>\S+) (?P<result>FAILED|SKIPPED)",
    r"record_line=(?i)bug(\d{4})(?= is)",
    "v=[^]x]+]\nv.pick=all",
    "v=[[:space:]a-c]+D\nv.pick=all",
    "v=(?V1)[[A-Z]--[F\\n]]{3,}\nv.pick=all",
    "v=(?x) a \\s* FAILED  # a [ comment\nv.pick=count",
    "v=\\((?:[^()]|(?R))*\\)\nv.pick=all",
    "v=^x*$\nv.pick=count",
    "v=(?a)^\\w+ SK",
]
LOG = f"{NOISE}a FAILED\n\nBug1234 is (b(c)\nd) [e] (f(g))\né SKIPPED\nb SKIPPED a\nD cD\n{NOISE}"
PRIVATE_NAMES = sorted(set(re.findall(r"\bcore\.(\w+)", Path(parse_tree.__file__).read_text("utf-8"))))
PRIVATE_ATTRIBUTES = sorted(set(re.findall(r"\b(?:node|_?info)\.(\w+)", Path(parse_tree.__file__).read_text("utf-8"))))


def results():
    _cached_forms.cache_clear()
    return [websed.compile(spec).run_text(LOG).records for spec in SPECS]


@pytest.fixture(scope="module")
def expected():
    return results()


@pytest.fixture
def core(expected, monkeypatch):
    """A copy of the private module that only WebSed sees, so that `regex` itself goes on working."""
    copy = SimpleNamespace(**vars(parse_tree.core))
    monkeypatch.setattr(parse_tree, "core", copy)
    _cached_forms.cache_clear()
    yield copy
    _cached_forms.cache_clear()


@pytest.mark.parametrize("name", PRIVATE_NAMES)
def test_a_private_name_may_go(name, core, expected):
    delattr(core, name)
    assert results() == expected


@pytest.mark.parametrize("name", ["Source", "Info", "_parse_pattern", "parse_set"])
def test_a_private_signature_may_change(name, core, expected):
    setattr(core, name, lambda *, something_new: None)
    assert results() == expected


@pytest.mark.parametrize("attribute", PRIVATE_ATTRIBUTES)
def test_a_private_attribute_may_be_renamed(attribute, core, expected):
    parse = core._parse_pattern

    def rename(holder):
        if attribute in vars(holder):
            holder.renamed = vars(holder).pop(attribute)

    def parse_and_rename(source, info):
        nodes = [parse(source, info)]
        for node in nodes:
            nodes += parse_tree._children(node)
        # The library shares the nodes for escapes such as \d among all patterns.
        shared = [value for table in vars(core).values() if isinstance(table, dict) for value in table.values()]
        shared_ids = set(map(id, shared))
        for holder in [info, *nodes]:
            if id(holder) not in shared_ids:
                rename(holder)
        return nodes[0]

    core._parse_pattern = parse_and_rename
    assert results() == expected


def test_the_private_module_may_go():
    code = (
        "import sys, regex; sys.modules['regex._regex_core'] = None\n"
        "import websed; from websed.matching import parse_tree\n"
        "print(parse_tree.core, websed.compile('n=([0-9]+)').run_text('ran 5').records)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "None [{'n': '5'}]\n", done.stderr


@pytest.mark.parametrize(
    "pattern",
    [
        "(?:(?:a{200}){200}){100}",
        "(?:[)]a{300}){300}",
        "(?V1)(?:a{300}[[a])]){300}",
        "(?x)(?:a{300}) (?#)(?i){3 0 0}",
        "(?:a{300}){e<=1}{300}",
        "(" * 17 + "a" + ")+" * 17,
    ],
)
def test_a_huge_pattern_is_refused_without_the_tree(pattern, core):
    del core.Source
    with pytest.raises(WrongBlock, match="too large"):
        compiled(pattern)


def test_an_ordinary_pattern_is_not_refused_without_the_tree(core):
    del core.Source
    assert compiled(r"(\d{4}-\d{2}-\d{2})T(\d{2}:){2}\d{2} [0-9a-f]{40} (\S+ ){3}.{1,500}").size < 1000


@pytest.mark.parametrize("pattern", ["a)", "(a", "[a", "a**", r"\2", "(?r)a"])
def test_a_wrong_pattern_is_told_alike_without_the_tree(pattern, core):
    with pytest.raises(WrongBlock) as with_tree:
        compiled(pattern)
    del core.Source
    _cached_forms.cache_clear()
    with pytest.raises(WrongBlock) as without_tree:
        compiled(pattern)
    assert without_tree.value.cause == with_tree.value.cause


def test_random_patterns_find_the_same_without_the_tree(core):
    random, budget = Random(0), Budget(Limits())
    texts = [random_text.pattern(random, "a") for _ in range(300)]
    log = Chunk("".join(random_text.log(random) + "\n" for _ in range(4)).encode()).text()

    def first_matches(text):
        found = compiled(text).first_in_each_line(log, budget, exact_ends=False)
        return [(match.start(), match["a"]) for some in found for match in some]

    with_tree = [first_matches(text) for text in texts]
    for text in texts:
        assert confined(Outline(text)) == confined(parse_tree.ParseTree(text))
    del core.Source
    _cached_forms.cache_clear()
    for text, matches in zip(texts, with_tree):
        assert first_matches(text) == matches, text
