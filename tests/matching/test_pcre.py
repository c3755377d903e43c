"""PCRE2 is only a shortcut: where it answers at all, it finds what `regex` finds in each line."""

from random import Random

import pytest
import regex

import websed
from tests.support import plain_matcher, random_text
from tests.support.random_blocks import ROUNDS
from websed.matching import pcre
from websed.matching.parse_tree import outline_of

CHARACTERS = [*random_text.WORDS, *random_text.CLASSES[:16], " ", "-", r"\.", "]", "}", r"\t", r"\xe9", "[^ ]", "[é-ü]"]
REPEATS = ["", "", "", *random_text.REPEATS, "*?", "??", "++", "{0,2}?", "{,2}"]


def simple_pattern(random, depth=0):
    parts = []
    for _ in range(random.choice([0, 1, 1, 2, 2, 3])):
        roll = random.random()
        if roll < 0.55 or depth > 1:
            parts.append(random.choice(CHARACTERS) + random.choice(REPEATS))
        elif roll < 0.65:
            parts.append(random.choice(["^", "$", r"\b"]))
        else:
            branches = "|".join(simple_pattern(random, depth + 1) for _ in range(random.choice([1, 1, 2, 3])))
            opening = random.choice(["", "", "?:", "?P<a>", "?<b>"])
            parts.append(f"({opening}{branches}){random.choice(['', '', '', '', '', '?', '?', '?+'])}")
    return "".join(parts)


def rows_of(pattern, lines):
    matcher = pcre.BulkMatcher(outline_of(pattern), regex.compile(pattern).groups)
    rows = matcher.rows("".join(line + "\n" for line in lines).encode())
    return None if rows is None else list(zip(*matcher.columns(rows)))


def expected_rows(pattern, lines):
    return [match.groups() for line in lines if (match := regex.search(pattern, line))]


@pytest.fixture(autouse=True)
def _even_for_a_short_text(monkeypatch):
    monkeypatch.setattr(pcre, "BYTES_FOR_EACH_LISTED", 0)


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_what_regex_finds_in_each_line(seed):
    random = Random(seed)
    with_rows = 0
    for _ in range(3 * ROUNDS):
        start = random.choice(["", "", "^", "(?i)", "(?i)^"])
        pattern = f"{start}{simple_pattern(random)}({simple_pattern(random)}){simple_pattern(random)}"
        if random.random() < 0.2:
            pattern = random_text.pattern(random, "a")
        lines = plain_matcher.lines_of(random_text.log(random) + random_text.log(random) + random_text.log(random))
        rows = rows_of(pattern, lines)
        assert rows in (None, expected_rows(pattern, lines)), (pattern, lines)
        with_rows += bool(rows)
    assert with_rows > ROUNDS / 5


@pytest.mark.parametrize(
    ("pattern", "lines", "rows"),
    [
        (r"^(\w+) (\d+)?", ["a 1", "b ", "-"], [("a", "1"), ("b", None)]),
        (r"^(a*)", ["", "aa"], [("",), ("aa",)]),
        (r"(\w+)", ["🎉 𝐀é\u0301-", "²"], [("𝐀é\u0301",)]),
        (r"(?i)(kiss)", ["\u212aI\u017fS"], [("\u212aI\u017fS",)]),
        (r"^(x)", ["y"] * 100 + ["x"] + ["y"] * 31 + ["x"] + ["y"] * 32 + ["x"], [("x",)] * 3),
        (r"(.+)$", ["a\rb\x85c"], [("a\rb\x85c",)]),
        ("(.)" * 12, ["abcdefghijkl"], [tuple("abcdefghijkl")]),
    ],
)
def test_it_answers_for_the_usual_patterns(pattern, lines, rows):
    assert rows_of(pattern, lines) == rows == expected_rows(pattern, lines)


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (r"(a|b)*c", "abc"),
        (r"(?P<a>x)|(?P<a>y)", "y"),
        (r"(a)(?=b)", "ab"),
        (r"(\w*)\w*\w*[:;]", "a" * 5000),
        (r"(a)?(.)", "\0"),
    ],
)
def test_it_leaves_to_regex_what_is_doubtful_or_slow(pattern, line):
    assert rows_of(pattern, [line]) is None


def test_it_is_not_used_again_once_it_has_been_slow(monkeypatch):
    monkeypatch.setattr(pcre, "SLOW_SECONDS", -1)
    matcher = pcre.BulkMatcher(outline_of("(a)"), 1)
    assert [matcher.rows(b"a\n") for _ in range(2)] == [b"a\n", None]


def test_bad_bytes_cost_only_their_own_chunk():
    matcher = pcre.BulkMatcher(outline_of("(.+)"), 1)
    texts = [b"\xff\n", b"a\xc3\n", b"\xed\xa0\x80\n", b"\xf4\x90\x80\x80\n", "é\n".encode()]
    assert list(map(matcher.rows, texts)) == [None, None, None, None, "é\n".encode()]


def test_a_long_log_takes_the_shortcut_and_a_slow_line_in_it_loses_nothing(monkeypatch):
    answers = []
    rows = pcre.BulkMatcher.rows
    monkeypatch.setattr(pcre.BulkMatcher, "rows", lambda *call: answers.append(rows(*call)) or answers[-1])
    lines = [f"t{number} ok" for number in range(200_000)]
    lines[150_000] = "-" * 5000 + lines[150_000]
    records = websed.compile(r"record_line=t(?P<n>\d+) ").run_text("\n".join(lines)).records
    assert [record["n"] for record in records] == list(map(str, range(200_000)))
    assert (answers[0] is None, answers[-1] is None) == (False, True)
