"""What `regex` offers that a search over many lines cannot do as a search of each line would."""

from __future__ import annotations

import re

import regex

from websed.errors import WrongBlock
from websed.patterns.outline import Outline
from websed.patterns.tokens import flags_named, tokens

_SPELL_OUT = "list the spellings, as in FAILED|FALED"
# For each flag: what it does, and the mend.
_FLAGS = {
    "r": ("search backwards", "use pick=last"),
    "b": ("look for the best match", _SPELL_OUT),
    "e": ("improve a fuzzy match", _SPELL_OUT),
    "p": ("look for the longest match", "put the longest alternative first"),
    "w": ("use Unicode's breaks of words and lines", r"leave it out: \b and \w know every script"),
}


def refuse_unconfined(outline: Outline, line: int | None) -> None:
    named = flags_named(outline.pattern, outline.end_of_set)
    for flag, (effect, mend) in _FLAGS.items():
        if flag in named:
            raise WrongBlock(f"a pattern cannot {effect} with (?{flag})", mend, line)

    position = 0
    for token in tokens(outline.pattern, outline.end_of_set):
        if token.startswith("{") and _is_fuzzy(outline.pattern[position:], is_verbose="x" in named):
            mend = rf"{_SPELL_OUT}, or write \{{ for a brace"
            raise WrongBlock("a pattern cannot match fuzzily, as with {e<=1}", mend, line)
        position += len(token)


def _is_fuzzy(from_brace: str, is_verbose: bool) -> bool:
    """Whether the braces allow errors, as in `{e<=1}`, and are not plain text, as in `{id}`."""
    if is_verbose:
        from_brace = "".join(from_brace.split())
    constraint = re.match(r"(\{[\d<=+,]*[deis][\d<=+,deis]*)[:}]", from_brace)
    if not constraint:
        return False
    text = "x" + constraint[1] + "}"
    try:
        trial = regex.compile(text)
    except regex.error:
        return False
    matches_own_text = trial.fullmatch(text) is not None
    return not matches_own_text or trial.match("x") is not None
