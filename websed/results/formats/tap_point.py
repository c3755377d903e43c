"""One `ok` or `not ok` of TAP, and the text that belongs to it."""

from __future__ import annotations

import re
from textwrap import dedent

from websed.results.formats.telling_line import telling_line
from websed.results.model import Status, Test

# After a `#` that starts a word, so not in `Array#skip`. SKIP and TODO are TAP's, and the rest are its dialects'.
_DIRECTIVE = (
    r"(?i)(?<!\S)#\s*"
    r"(?P<word>skip\w*|todo\b|xfail\b|xpass\b|timeout\b|error\b|exit=|time=|in (?=\d+ ?ms$))[:\s]*(?P<rest>.*)"
)


class Point:
    def __init__(self, is_ok: bool, number: int | None, text: str, line: int) -> None:
        self.number = number
        self.line = line
        self.status: Status = "passed" if is_ok else "failed"
        self.is_todo = False
        self.heading: str | None = None  # tape's, if it takes that to tell this from another of its name
        self.reason: str | None = None
        self.duration: float | None = None
        self.before: list[str] = []  # what was printed since the last result
        self.comments: list[str] = []  # those that follow it
        self.yaml: list[str] = []
        self.subtests: list[Point] = []
        self.counts_subtests = False
        self.subtests_had_plan_first = False

        if "#" in text and (directive := re.search(_DIRECTIVE, text)):
            self._obey(directive)
            text = text[: directive.start()].rstrip()
        if "\\" in text:
            text = re.sub(r"\\([#\\])", r"\1", text)
        self.name = text

    def _obey(self, directive: re.Match[str]) -> None:
        word, rest = directive["word"].lower(), directive["rest"]
        self.is_todo = word in ("todo", "xfail")
        if word in ("time=", "in "):
            self.duration = _seconds(rest)
        elif word.startswith("skip") or word == "xfail" or (self.is_todo and self.status == "failed"):
            self.status = "skipped"
            self.reason = rest
        elif self.status == "failed":
            self.reason = directive[0].lstrip("# ")

    @property
    def label(self) -> str:
        return self.name or f"test {self.number or 'with no name'}"

    @property
    def is_from_node(self) -> bool:
        return bool(self.yaml) and self.yaml[0].lstrip().startswith("duration_ms: ")

    @property
    def is_suite(self) -> bool:
        return self._value("type") == "suite"

    def as_test(self, suite: str | None) -> Test:
        test = Test(self.name or None, self.status, self.line, suite, duration=self.duration, message=self.reason)
        if suite:
            test.test = f"{suite} > {self.label}"
            test.name = self.label
        if self.is_from_node:
            test.duration = _seconds(self._value("duration_ms") or "")
            if self.is_todo:  # Node counts it so even if it passes
                test.status = "skipped"
        if test.status == "failed":
            self._explain(test)
        return test

    def _explain(self, test: Test) -> None:
        after = [_uncommented(line) for line in self.comments]
        before = [_uncommented(line) for line in self.before]
        test.details = "\n".join([*before, *after, dedent("\n".join(self.yaml))])

        # Node reports a file that could not be loaded as a test with an exit code, and its error as comments.
        if self.is_from_node and (self.is_suite or self._value("exitCode")):
            test.kind = "error"
            test.message = telling_line(before)
        test.message = (
            test.message
            or self._yaml_message()
            or _comment_message(after)
            or telling_line(before)
            or self.reason
            or "Failed"
        )

    def _yaml_message(self) -> str | None:
        if message := self._value("message") or self._value("error"):
            return message
        expected = self._value("expected") or self._value("wanted")
        actual = self._value("actual") or self._value("found")
        if expected and actual:
            return f"expected {expected}, got {actual}"
        return None

    def _value(self, key: str) -> str | None:
        """The first line of a YAML value. Tools write YAML that no parser accepts, so none is used."""
        for line, next_line in zip(self.yaml, [*self.yaml[1:], ""]):
            name, colon, value = line.strip().partition(":")
            if colon and name == key:
                value = value.strip()
                if value in ("", "|", "|-", "|+", ">", ">-", ">+"):
                    return next_line.strip()
                return _unquoted(value)
        return None


def perl_message(lines: list[str]) -> str | None:
    """What Test::More says after `Failed test 'adds'` and `at calc.t line 2.`, or else those."""
    texts = [" ".join(line.split()) for line in lines if line.strip()]
    reasons = [text for text in texts if not text.startswith(("Failed test", "at ", "Looks like "))]
    return " ".join(reasons[:3] or texts[:2]) or None


def _comment_message(lines: list[str]) -> str | None:
    first = next((line.strip() for line in lines if line.strip()), "")
    if first.startswith("Failed test"):
        return perl_message(lines)
    if first.startswith(("(in test file", "(from function")):  # bats says where, and then what
        return telling_line([line for line in lines if "`" in line and "' failed" in line]) or first
    if re.match(r"(?:tests|pass|fail|failed|Looks like)\b.* [0-9]", first):  # the totals
        return None
    return telling_line(lines) or first or None


def _uncommented(line: str) -> str:
    return re.sub(r"^\s*(?:#(?: |$))+", "", line)


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return text


def _seconds(milliseconds: str) -> float | None:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,20})?) ?(ms|s)?", milliseconds)
    if not found:
        return None
    if found[2] == "s":
        return float(found[1])
    return round(float(found[1]) / 1000, 9)
