"""Random blocks for the plain matcher, their text for WebSed, and random settings for its shortcuts."""

import os

import regex

from tests.support import random_text
from tests.support.plain_matcher import Field, Spec
from websed.matching import cutters, edits, pattern, pcre, prefilter, state_machine
from websed.sources import document

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "60"))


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
    if (replaced := sometimes(0.15)) and not replaced.startswith("(?s)"):
        spec.subs = [(replaced, random.choice(["", "ok", r"\g<0>:", r"\n"]))]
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

    lines = ["-", *(f"@sub /{old}/{new}/" for old, new in spec.subs)]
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
    monkeypatch.setattr(prefilter, "LINE_COST", random.choice([0, 8000]))
    monkeypatch.setattr(pattern, "MATCHES_AT_ONCE", random.choice([1, 3, 4096]))
    monkeypatch.setattr(cutters, "LEAST_FOR_BULK", random.choice([0, 10_000]))
    monkeypatch.setattr(pcre, "BYTES_FOR_EACH_LISTED", 0)
    monkeypatch.setattr(state_machine, "LAST_CHARACTERS", random.choice([5, 2000]))
