"""How each status, kind, verdict and change looks."""

from __future__ import annotations

from websed.tuples import NamedTuple


class Look(NamedTuple):
    tone: str  # names its colour in the style sheet
    symbol: str
    emoji: str  # the only colour that plain Markdown has
    cell: str  # in a strip; from Latin-1, so that it has one width in any monospaced font


PASSED = Look("good", "✓", "✅", ".")
FAILED = Look("bad", "✗", "❌", "×")
UNSURE = Look("warn", "⚠", "⚠️", "!")
SKIPPED = Look("quiet", "○", "⚪", "o")
NOTHING = Look("none", "–", "➖", "\u00a0")
UNKNOWN = Look("none", "?", "❔", "?")

_WORDS = {
    PASSED: "passed pass passing ok success successful succeeded fixed",
    FAILED: "failed fail failing failure error errored regressed",
    UNSURE: "broken stale missing unstable aborted cancelled canceled timeout crashed warning",
    Look("warn", "≈", "🔀", "~"): "flaky",
    SKIPPED: "skipped skip ignored disabled pending xfail xfailed",
    NOTHING: "none gone",
    Look("info", "+", "🆕", "+"): "added",
}
LOOKS = {word: look for look, words in _WORDS.items() for word in words.split()} | {"not ok": FAILED}


def look_of(word: str) -> Look | None:
    return LOOKS.get(word.strip().lower())
