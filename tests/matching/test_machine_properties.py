"""No shortcut changes a result: the machine equals the plain matcher, however the text is cut and skipped."""

from random import Random

import pytest
import regex

import websed
from tests.support import plain_matcher, random_text
from tests.support.random_blocks import ROUNDS, choose_shortcuts, random_spec, written
from websed.limits import Budget, Limits
from websed.matching import parse_tree
from websed.matching.pattern import Pattern


@pytest.mark.parametrize("seed", range(10))
def test_the_machine_equals_the_plain_matcher(seed, monkeypatch):
    random = Random(seed)
    with_values = 0
    for _ in range(ROUNDS):
        spec, with_lines = random_spec(random), random.random() < 0.5
        block = websed.compile(written(spec, with_lines))
        for _ in range(3):
            text = random_text.log(random)
            choose_shortcuts(random, monkeypatch)
            expected = plain_matcher.records(spec, text)
            for row in expected if expected and not with_lines else ():
                row.pop("at", None)
            try:
                actual = block.run_text(text).records
            except websed.Miss:
                actual = None
            assert actual == expected, (written(spec, with_lines), text)
            with_values += bool(expected and any(expected[0].values()))
    assert with_values > ROUNDS / 2


@pytest.mark.parametrize("seed", range(4))
def test_a_pattern_over_many_lines_finds_what_it_finds_in_each(seed):
    random, budget = Random(seed), Budget(Limits())
    for _ in range(3 * ROUNDS):
        text, lines = random_text.pattern(random, "a"), plain_matcher.lines_of(random_text.log(random))
        whole = "".join(line + "\n" for line in lines)
        found = Pattern(text, 1, Limits()).matches(whole, 0, len(whole), budget)
        actual = [(whole.count("\n", 0, match.start()), match[0], match["a"]) for some in found for match in some]
        expected = [(n, match[0], match["a"]) for n, line in enumerate(lines) for match in regex.finditer(text, line)]
        assert actual == expected, (text, lines)


@pytest.mark.parametrize(
    ("pattern", "text", "values"),
    [
        (r"x{=d}", "x{=d}\n", ["x{=d}"]),
        (r"\((?:[^()]|(?R))*\)", "(a(b)\nc)\n(d(e))\n", ["(b)", "(d(e))"]),
        (r"(?x) a \s* b  # a [ comment", "a\nb\na  b\n", ["a  b"]),
        (r"\G\d", "12a3\n45\n", ["1", "2", "4", "5"]),
        (r"(?a:[\s,])\w", "a\x85b\u2028c,d\ne\n", [",d"]),
        (r"(?V1)[[a-z]--[b\n]]+", "abc\nd\n", ["a", "c", "d"]),
        (r"a(?#[)\s*b", "a\nb\nab\n", ["ab"]),
    ],
)
def test_rare_syntax_stays_within_its_line(pattern, text, values):
    assert websed.compile(f"v={pattern}\nv.pick=all").run_text(text).records == [{"v": values}]


def test_the_prefilter_knows_every_character_that_stands_for_an_ascii_one():
    others = "".join(chr(code) for code in range(128, 0x110000) if not 0xD800 <= code < 0xE000)
    assert {digit.encode()[:1] for digit in regex.findall(r"\d", others)} <= set(parse_tree.DIGIT_LEADS)
    twins = {letter: "".join(regex.findall("(?i)" + letter, others)) for letter in "abcdefghijklmnopqrstuvwxyz"}
    for letter, found in twins.items():
        assert set(found + "".join(regex.findall("(?i)" + letter.upper(), others))) <= set(
            parse_tree.CASE_TWINS.get(letter, "")
        )
