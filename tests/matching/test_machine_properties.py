"""No shortcut changes a result: the machine equals the plain matcher, however the text is cut and skipped."""

import os
from random import Random

import pytest
import regex

import websed
from tests.support import plain_matcher, random_text
from tests.support.plain_matcher import Field, Spec
from websed.limits import Budget, Limits
from websed.matching import cutters, edits, prefilter
from websed.matching import parse_tree as tree
from websed.matching import pattern as patterns
from websed.matching import pcre as bulk
from websed.matching import prefilter as needles
from websed.matching import state_machine as search
from websed.sources import document

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "150"))


def random_fields(random, prefix, count, precursors):
    fields = []
    for number in range(count):
        name = f"{prefix}{number}"
        earlier = [*precursors, *(each.name for each in fields)]
        fields.append(
            Field(
                name,
                random_text.pattern(random, name),
                random.choice([None, None, None, "first", "last", "all", "count"]),
                random.sample(earlier, min(random.choice([0, 0, 1, 2]), len(earlier))),
                random_text.pattern(random) if random.random() < 0.25 else None,
                "none" if random.random() < 0.3 else None,
            )
        )
    return fields


def random_spec(random):
    def sometimes(chance):
        return random_text.pattern(random) if random.random() < chance else None

    role = random.choice([None, "record_line", "record_start"])
    spec = Spec(
        random_fields(random, "c", random.randrange(not role, 4), []),
        [],
        sometimes(0.2),
        sometimes(0.1),
        sometimes(0.1),
    )
    if (pattern := sometimes(0.15)) and not pattern.startswith("(?s)"):
        spec.subs = [(pattern, random.choice(["", "ok", r"\g<0>:", r"\n"]))]
    if role:
        spec.role, spec.head = role, Field("head", random_text.pattern(random, "head"), end_pattern=sometimes(0.1))
        spec.record_end = sometimes(0.4) if role == "record_start" else None
        spec.own = random_fields(random, "r", random.choice([0, 0, 1, 2, 3]), [role])
    return spec


def written(spec, with_lines):
    def statement(field, prefix=""):
        settings = {
            "pick": field.pick,
            "precursor": ",".join(field.precursors),
            "end_pattern": field.end_pattern,
            "default": field.default,
        }
        # In a group, a pattern that starts with a word and = is not taken for a named statement.
        text = (
            prefix + field.pattern
            if prefix or not regex.match(r"\w+(?:\.\w+)?\s*=", field.pattern)
            else f"(?:){field.pattern}"
        )
        return [text, *(f"{field.name}.{key}={value}" for key, value in settings.items() if value)]

    lines = ["-", *(f"@sub /{pattern}/{replacement}/" for pattern, replacement in spec.subs)]
    lines += [
        f"@{word} {each}"
        for word, each in {"require": spec.require, "from": spec.start, "to": spec.stop}.items()
        if each
    ]
    lines += [line for field in spec.context for line in statement(field)]
    if spec.head:
        lines += statement(spec.head, spec.role + "=") + [f"record_end={spec.record_end}"] * bool(spec.record_end)
        lines += [line for field in spec.own for line in statement(field)] + ["@let at = _line"] * with_lines
    return "\n".join([*lines, "---", "done"])


def choose_shortcuts(random, monkeypatch):
    monkeypatch.setattr(document, "PIECE_BYTES", random.choice([1, 7, 40, 150, 10_000]))
    monkeypatch.setattr(edits, "CHUNK_CHARACTERS", random.choice([1, 30, 10_000]))
    monkeypatch.setattr(prefilter, "SMALLEST_CHUNK", random.choice([0, 0, 0, 10_000]))
    monkeypatch.setattr(prefilter, "BYTES_FOR_EACH_LINE_KEPT", random.choice([1, 1, 40]))
    monkeypatch.setattr(needles, "LINE_COST", random.choice([0, 8000]))
    monkeypatch.setattr(patterns, "MATCHES_AT_ONCE", random.choice([1, 3, 4096]))
    monkeypatch.setattr(cutters, "LEAST_FOR_BULK", random.choice([0, 10_000]))
    monkeypatch.setattr(bulk, "BYTES_FOR_EACH_LISTED", 0)
    monkeypatch.setattr(search, "LAST_CHARACTERS", random.choice([5, 2000]))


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
        found = patterns.Pattern(text, 1, Limits()).matches(whole, 0, len(whole), budget)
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


def test_the_skip_ahead_knows_every_character_that_stands_for_an_ascii_one():
    others = "".join(chr(code) for code in range(128, 0x110000) if not 0xD800 <= code < 0xE000)
    assert {digit.encode()[:1] for digit in regex.findall(r"\d", others)} <= set(tree.DIGIT_LEADS)
    twins = {letter: "".join(regex.findall("(?i)" + letter, others)) for letter in "abcdefghijklmnopqrstuvwxyz"}
    for letter, found in twins.items():
        assert set(found + "".join(regex.findall("(?i)" + letter.upper(), others))) <= set(
            tree.CASE_TWINS.get(letter, "")
        )
