"""Describes the lines of a failed log by general features, from which a small model tells the cause.

A line is described by its wording, by how rare it is, by the lines around it, and by its place among the job's steps.
No pattern here knows a project. After any change, train the model again with `bench/train_why.py`.
"""

# ruff: noqa: E501
from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from math import log2
from typing import NamedTuple

from websed.masking import without_credentials
from websed.matching.chunks import fast_pattern
from websed.results.model import Test
from websed.results.reading.log_reader import Part, without_prefix

LONGEST_LINE = 300
MOST_TAIL_LINES = 40_000  # a megabyte may hold a million

_MOST_CANDIDATES = 1000
_MOST_OF_A_TEST = 2000  # characters of its details
_FAR = 1000  # the distance to what is not there

# What may stand before a tool's own words: an indent, and a logger's clock or level.
_START = r"^ *(?:\[[\w:. -]{1,24}\] *){0,2}"
_PLACE = r"[\w./\\@+-]\.[A-Za-z]\w{0,9}(?:: ?\d+|\(\d+(?:,\d+)?\)|:\[\d+,\d+\])"
_ALONE = r"(?<![\w./=-])"  # and not part of a path, an option or a name
_WORD_END = r"(?![\w/=-]|\.\w)"

# The kinds of wording. A line may be of several.
_WORDINGS = {
    "diagnostic": rf"(?:{_PLACE}\S*|^ *\d+:\d+|: line \d+:) +(?:- )?(?i:(?:fatal |syntax |parse )?error)\b"
    rf"|^ *(?:\[(?i:error)\]|e:|ERROR:?) +\S+{_PLACE}|\berror(?:\[\w+\]| [A-Z]+\d+):|{_PLACE}\S* [A-Z]{{1,4}}\d{{3,4}}\b",
    "error_label": rf"{_START}(?:[\w./+-]+: ){{0,2}}(?:[^\w\s]{{1,4}} ?)?(?:\w+ )?(?i:error|fatal)(?: ?[:!\]]| at | in )"
    rf"|^ *(?:E: |E   |ERROR |FATAL |\*\* \()|{_ALONE}(?:ERROR|[Ee]rror|[Ff]atal|FATAL): ",
    "exception": r"\w(?:Error|Exception|Failure|Fault)(?: ?\[\w+\])?(?::(?!:)|\)? *$|\) )|Exception in thread|^Caused by",
    "crash": r"Segmentation fault|SIG(?:SEGV|ABRT|BUS|ILL|KILL|FPE)|core dumped|\bpanic(?::|ked| -)|Sanitizer:|\bOops\b"
    r"|\bBUG:|(?i:out of memory|stack overflow|fatal (?:\w+ )?error|no space left)|\bKilled\b|terminate called|DATA RACE",
    "failed_test": rf"{_ALONE}(?:FAIL(?:ED|URE)?|ERROR *$|Failed *$){_WORD_END}|^ *not ok\b|\*\*\*(?:Fail|Time|Exce)"
    r"|✗|✘|✕|×|✖|❌|● |^ *(?:Failure|Error):$|^_{3,} .* _{3,}$|\[(?:FAIL|Fail)\]",
    "numbered": rf"{_START}\d{{1,3}}[).](?: |$)",
    "assertion": rf"{_ALONE}(?i:assert(?:ion|ing)?|expected|expecting|actual|received|but (?:was|got|found))\b"
    r"|\b(?:got|want|left|right|Got|Want):|\bexpect\(",
    "missing": r"(?i:not found|no such |(?:could|can|did|does|do|was|is|are)(?: ?not|n?'t) |unable to |no match|no rule to"
    r"|undefined (?:ref|sym|var|meth|name)|\bunresolved\b|\bundeclared\b|\bdenied\b|\brefused\b|timed out|failed to "
    r"|\bno \w+ (?:\w+ )?(?:found|named|available)|nothing provides|multiple definition|unmet dep)",
    "complaint": rf"{_ALONE}(?i:invalid|unexpected(?:ly)?|missing|unknown|illegal|incompatible|unsupported|conflict(?:s|ing)?"
    r"|mismatch(?:ed)?|unrecogni[sz]ed|forbidden|unauthorized|bad|wrong|broken|must|should|never|too (?:many|long|few|large)"
    r"|exceed(?:s|ed)?|timeout|unused|duplicate|violations?|issues?|problems?|undefined|abort(?:ed|ing)?|required?s?"
    rf"|outdated|differs?|would|vulnerabilit(?:y|ies)|40[0134]|50[0234]){_WORD_END}",
    "error_word": rf"{_ALONE}(?i:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception){_WORD_END}",
    "place": rf"^ *(?:\[\w+\] +|--> )?[^\s(]*{_PLACE}|^ *\d+:\d+ |\bon line \d|^ *\d+ +\S.* \[?[a-z]+[-/][a-z/-]+\]?$",
    "warning": rf"{_ALONE}(?i:warn(?:ing)?s?|deprecat\w+){_WORD_END}|\wWarning\b|^W: |^w: |\(ignored\)|[Rr]etrying",
    "note": rf"{_START}(?:= )?(?i:note|help|hint|info|debug|notice)\b|: note: |\[(?i:info|debug)\]| (?:INFO|DEBUG) ",
    "frame": rf'{_START}(?:at \S|File ".*", line \d|#\d+ +\S|from \S+:\d|\d+: +(?:0x|\S+::)|\.\.\. \d+ more|# \S+:\d+)'
    r"|:\d+:in [`']|\+0x[0-9a-f]+|^Traceback |(?i:stack ?trace|backtrace|call stack|call trace)",
    "snippet": rf"{_START}(?:>? *\d* +(?:\||│)|[~^ ]*\^[~^ -]*$|> {{3}})",
    "diff": r"^ *(?:[-+](?![-+]) *\S|--- \S|\+\+\+ \S|@@ )|^diff |^Diff in ",
    "passed": rf"{_START}(?:ok\b|✓|✔|√|PASS|\[ *OK *\]|SKIP)|\b(?:PASS(?:ED)?|SKIPPED|ok|OK|Passed|[Dd]one|SUCCESS|yes)\b"
    r"[ .\d()\[\]%msec]*$|(?i:successfully|succeeded)|\b(?:0|[Nn]o) (?:errors|failures|failed)|Failures: 0, Errors: 0",
    "progress": rf"{_START}(?:[^\w\s]{{1,4}} ?)?(?:[A-Z][a-z]+ing|Downloaded|Installed|Finished|Fetched|Task|Get:\d+|CC"
    r"|remote:|checking|copying|creating|Requirement)\b|\d% |^\[\d+/\d+\]|^-- |(?:Entering|Leaving) directory| -[IDW]\w",
    "totals": r"(?i:\b\d+ (?:tests?|examples?|specs?|errors?|problems?|fail\w+|passed|passing|runs|offenses?|warnings?)\b"
    r"|\b(?:tests?(?: run)?|failures|errors|suites): +\d|total time|^ *time:|finished (?:at|in))",
    # What a build tool says of a command that failed, and the advice that it adds.
    "last_words": r"make(?:\[\d+\])?: (?:\*\*\* (?:\[|Waiting)|Target )|^npm (?:ERR!|error) (?:code|errno|path|command|cwd|$)"
    r"|ELIFECYCLE|^npm ERR! (?:Test failed|Failed at|This is|\S+@\S+ \S+: |Make sure|If you|not with|Tell the|There is|   )"
    r"|(?i:exit(?:ed)?(?: with)?(?: (?:code|status|value))?:? '?-?\d|non-?zero (?:exit|code|status)|build fail(?:ed|ure)"
    r"|bad exit status|(?:command|recipe|job|script|compilation) .{0,80}failed)|build stopped|aborting due to"
    r"|could not compile|errors? generated|errors occurred!|aborted!$|^FAIL(?: +\S+ +[\d.]+s)?$|ld returned",
    "advice": r"(?i:for (?:more|further|full) (?:info|detail|help)|re-?run |run with |\bsee (?:above|also|https?:|full|the )"
    r"|complete log|^[^\w\n]*(?:please|try|you (?:can|may|might)|to see|visit|get more)\b|\[Help \d\]|for documentation)",
    "heading": r"(?i:what went wrong|^[^\w\n]*(?:failures|errors|failed tests|tests in error|issues)[^\w\n]*$|the following \w+"
    r"|there (?:was|were) \d+ |^ *\d+ failing|summary of )",
    "rule": rf"{_START}[-=_*#~+. ]{{8,}}$|^[-=*#]{{4,}} .* [-=*#]{{4,}}$",
    "command": r"^(?:\$|\++|>|\[command\]) ?[\w./\"'\[]|^Run \S|^#\d+ \[.*\] RUN |^Step \d+/\d+ :",
}  # fmt: skip
_BIT = {name: 1 << number for number, name in enumerate(_WORDINGS)}
_LOUDNESS = {
    "diagnostic": 6, "crash": 5, "error_label": 4, "exception": 4, "failed_test": 4, "missing": 3, "assertion": 2,
    "error_word": 1, "complaint": 1, "place": 1, "heading": 1,
    "warning": -4, "passed": -5, "last_words": -4, "advice": -3, "command": -4, "frame": -3, "note": -2, "progress": -2,
    "totals": -1, "snippet": -3,
}  # fmt: skip
_LOUD = 3

# What CI servers write: GitHub, Azure, Travis, GitLab, Jenkins and Buildkite; also Docker and rpmbuild.
_STEP_START = (
    r"##\[group\]Run |##\[section\]Starting: |^travis_time:start|section_start:\d+:|\[Pipeline\] (?:sh|bat|powershell)$"
    r"|^(?:~~~|---|\+\+\+) (?::\w+:|Running )|^Executing\(%\w+\)|^\[[\w -]+\] \$ "
)
_STEP_FAILURE = (
    r'Process completed with exit code [^0]|" (?:failed and )?exited with [1-9]|ERROR: Job failed|script returned exit code'
    r"|marked build as failure|The command exited with status|(?:Bash|Cmd\.exe|PowerShell) exited with code|^Exited with code"
    r"|^No output has been received|^The job exceeded the maximum|The operation was canceled|Bad exit status from"
    r"|##\[error\]The (?:process|job|action) |skipped due to earlier failure"
)
_CLEAN_UP = (
    r"Post job cleanup\.|Running after.script|Uploading artifacts for failed job|Cleaning up (?:project dir|file based)"
    r"|Declarative: Post Actions|^travis_fold:start:after_(?:failure|script)|Running \w+ (?:post-command|pre-exit) hook"
)
_ANNOTATION = r"##\[error\]|::error[ :]"
_SCRIPT = r"##\[group\]Run .*\n(?:(?!.*##\[).*\n){0,300}+.*##\[endgroup\]"  # GitHub echoes a step before it runs it
_UNSHOWN = r"travis_(?:time|fold):|section_(?:start|end):\d|##\[endgroup\]|\[Pipeline\] "

_SPELT_COLOUR = r"\^\[\[[0-9;]*[mK]"  # as `gh run view --log` writes it

_DIGITS = b"0123456789"
_HASH = (
    rb"\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b0x[0-9a-f]+|/tmp\w*/\S+|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [\d ]*[A-Z][a-z]{2}\b"
)


class Known(NamedTuple):
    """What the readers of test formats have found in the log."""

    lines: Collection[int] = ()  # of failed tests, and of what broke the log
    texts: Collection[str] = ()  # the lines of the failed tests' messages and details, stripped

    @classmethod
    def of(cls, failed: Sequence[Test], death: int | None) -> Known:
        """From the failed tests, and the line at which a run died."""
        texts = (f"{test.message or ''}\n{test.details or ''}"[:_MOST_OF_A_TEST] for test in failed)
        lines = {test.line for test in failed} | ({death} if death else set())
        return cls(lines, {line.strip() for text in texts for line in text.split("\n")})


def shapes_of(data: bytes) -> list[bytes]:
    """Each of these unwrapped lines without its numbers, hashes, times and spaces."""
    return bytes(fast_pattern(_HASH).sub(b"", data)).translate(None, _DIGITS + b" \t").split(b"\n")[:-1]


def unwrapped(data: bytes) -> list[str]:
    """Clean lines as they are shown: without wrappings, cut to length, and empty if they are a CI server's marks."""
    is_unshown = re.compile(_UNSHOWN).match
    lines = (without_prefix(line[: 4 * LONGEST_LINE])[:LONGEST_LINE] for line in _lines_of(data))
    return ["" if is_unshown(line) else line for line in lines]


class Clues:
    """The lines of some parts of a log, and their features. A line is known by its index in `texts`."""

    def __init__(self, parts: Sequence[Part], known: Known, usual: Collection[bytes] = ()) -> None:
        """`usual` are the shapes of lines that a good log has too."""
        self.numbers = [number for part in parts for number in part.numbers]
        data = without_credentials(b"".join(part.data for part in parts).decode(errors="replace")).encode()
        self.texts = unwrapped(data)
        self._known = known
        self._raw = _Searchable(line[: 4 * LONGEST_LINE] for line in _lines_of(data))
        self._text = _Searchable(text.replace("\t", " ") for text in self.texts)
        self.shapes = shapes_of(self._text.data)
        self.is_usual = [shape in usual for shape in self.shapes]

        self._is_script = self._raw.covered_by(_SCRIPT)
        self._wordings = [0] * len(self.texts)
        for name, pattern in _WORDINGS.items():
            for index in self._text.lines_with(pattern):
                self._wordings[index] |= _BIT[name]
        by_wording = {bits: _loudness(bits) for bits in set(self._wordings)}
        self.loudness = [by_wording[bits] for bits in self._wordings]
        self._failures = self._failed_steps()
        self._annotations = set(self._raw.lines_with(_ANNOTATION)).difference(self._raw.lines_with(_STEP_FAILURE))
        for index in self._annotations:
            self.loudness[index] = max(self.loudness[index], 0) + _LOUD
        for index, is_usual in enumerate(self.is_usual):
            if is_usual or index in self._is_script:
                self.loudness[index] = min(self.loudness[index], 0)

        self._starts = self._raw.lines_with(_STEP_START)
        self._filled = list(accumulate(map(bool, self.texts)))  # distances leave out empty lines
        self._loud = [index for index, loudness in enumerate(self.loudness) if loudness >= _LOUD]

    def ends_in_trouble(self) -> bool:
        """Whether an error follows the last summary, as when a linter fails after the tests have passed."""
        summaries = [index for index in self._worded("totals") if self.loudness[index] < 0 and self._has_passes(index)]
        return bool(summaries) and max(self.loudness[summaries[-1] :]) > _LOUD

    def _has_passes(self, index: int) -> bool:
        return bool(self._wordings[index] & _BIT["passed"] or re.search(r"(?i)pass|^Ran ", self.texts[index]))

    def _failed_steps(self) -> list[int]:
        """The line that ends each failed step. The log's end stands in, if nothing marks one."""
        ends = [index for index in self._raw.lines_with(_STEP_FAILURE) if index not in self._is_script]
        ends = ends or self._raw.lines_with(r"##\[error\]")[-1:]
        clean_up = self._raw.lines_with(_CLEAN_UP)[:1]
        if clean_up and (not ends or clean_up[0] < ends[0]):
            return clean_up
        return ends or [len(self.texts)]

    @cached_property
    def candidates(self) -> list[int]:
        """The lines that are worth a score: those near a failed step's end, and near the loudest lines."""
        end = self._failures[0]
        seen: Counter[bytes] = Counter()
        ranks = {}
        for index in self._loud:
            seen[self.shapes[index]] += 1
            ranks[index] = (
                self.loudness[index] + 4 * self._is_in_failed_step(index) - 2 * log2(seen[self.shapes[index]])
            )
        marked = [index for index, number in enumerate(self.numbers) if number in self._known.lines]
        stretches = [(end - 150, end + 5), (len(self.texts) - 30, len(self.texts))]
        stretches += [(other - 50, other + 1) for other in self._failures[1:4]]
        stretches += [(index - 8, index + 25) for index in marked[:5] + sorted(ranks, key=lambda index: -ranks[index])]
        stretches.append((end - _MOST_CANDIDATES // 2, end))
        chosen: set[int] = set()
        for start, stop in stretches:
            if len(chosen) < _MOST_CANDIDATES:
                chosen.update(index for index in range(max(start, 0), min(stop, len(self.texts))) if self.texts[index])
        return sorted(chosen) or [index for index, text in enumerate(self.texts) if text][-_MOST_CANDIDATES:]

    def features(self) -> dict[str, Sequence[float]]:
        """Each feature's value for each candidate."""
        return self._of_wording() | self._of_rarity() | self._of_place() | self._of_surroundings()

    def _of_wording(self) -> dict[str, Sequence[float]]:
        lines = self.candidates
        texts = [self.texts[index] for index in lines]
        wordings = [self._wordings[index] for index in lines]
        return {
            **{name: [bool(bits & bit) for bits in wordings] for name, bit in _BIT.items()},
            "loudness": [self.loudness[index] for index in lines],
            "annotation": [index in self._annotations for index in lines],
            "script": [index in self._is_script for index in lines],
            "in_failed_test": [text.strip() in self._known.texts for text in texts],
            "length": [len(text.strip()) for text in texts],
            "is_indented": [text[0].isspace() for text in texts],
        }

    def _of_rarity(self) -> dict[str, Sequence[float]]:
        lines = self.candidates
        shapes = self.shapes
        repeats = Counter(shapes)
        alike = Counter(shape[:10] for shape in shapes)
        first = {shape: index for index, shape in reversed(list(enumerate(shapes)))}
        return {
            "repeats": [repeats[shapes[index]] for index in lines],
            "is_repeat": [first[shapes[index]] < index for index in lines],
            "starts_alike": [alike[shapes[index][:10]] for index in lines],
        }

    def _of_place(self) -> dict[str, Sequence[float]]:
        lines = self.candidates
        in_step = [index for index in self._loud if self._is_in_failed_step(index)]
        loudest = max((self.loudness[index] for index in in_step or self._loud), default=0)
        peaks = [index for index in in_step or self._loud if self.loudness[index] >= loudest - 1]
        # What is left of a step once the tools' last words are taken off.
        closing = ("last_words", "advice", "frame", "rule", "totals")
        said = [index for index, text in enumerate(self.texts) if text and not self._wordings[index] & _bits(closing)]
        ends = [self._next(self._failures, index) for index in lines]
        marked = [index for index, number in enumerate(self.numbers) if number in self._known.lines]
        return {
            "in_failed_step": list(map(self._is_in_failed_step, lines)),
            "failed_steps_before": [bisect_left(self._failures, index) for index in lines],
            "to_step_end": self._to_next(self._failures),
            "said_after": self._count_until(said, ends),
            "loud_after": self._count_until(self._loud, ends),
            "commands_after": self._count_until(self._worded("command"), ends),
            "work_after": self._count_until(self._worded("progress", "passed"), ends),
            "loud_before": [bisect_left(in_step, index) for index in lines],
            "loud_in_step": [len(in_step)] * len(lines),
            "below_loudest": [loudest - self.loudness[index] for index in lines],
            "peaks_before": [bisect_right(peaks, index) for index in lines],
            "from_peak": self._from_previous(peaks),
            "to_peak": self._to_next(peaks),
            "from_first_peak": self._from_previous(peaks[:1]),
            "from_last_peak": self._from_previous(peaks[-1:]),
            "from_known": self._from_previous(marked),
            "to_known": self._to_next(marked),
        }

    def _of_surroundings(self) -> dict[str, Sequence[float]]:
        lines, loudness = self.candidates, self.loudness
        breaks = [index for index, text in enumerate(self.texts) if not text]
        paragraphs = [(self._previous(breaks, index) + 1, self._next(breaks, index)) for index in lines]
        loudest_in = {(start, end): max(loudness[start:end]) for start, end in set(paragraphs)}
        heads = [index for index, text in enumerate(self.texts) if text and not text[0].isspace()]
        features: dict[str, Sequence[float]] = {
            "from_loud": self._from_previous(self._loud),
            "to_loud": self._to_next(self._loud),
            "last_loudness": [self._loudness_at(self._previous(self._loud, index)) for index in lines],
            "head_loudness": [self._loudness_at(self._previous(heads, index)) for index in lines],
            "paragraph_loudness": [loudest_in[paragraph] for paragraph in paragraphs],
            "paragraph_length": [end - start for start, end in paragraphs],
            "loudness_above": [self._loudness_at(index - 1) for index in lines],
            "loudness_below": [self._loudness_at(index + 1) for index in lines],
            "loudness_around": [sum(loudness[max(index - 4, 0) : index + 5]) for index in lines],
        }
        for name in ("diagnostic", "failed_test", "numbered", "heading", "warning", "command", "last_words", "totals"):
            features[f"from_{name}"] = self._from_previous(self._worded(name))
        for name in ("assertion", "frame", "last_words", "totals"):
            features[f"to_{name}"] = self._to_next(self._worded(name))
        features["from_work"] = self._from_previous(self._worded("progress", "passed"))
        return features

    def _is_in_failed_step(self, index: int) -> bool:
        return index <= self._failures[-1] and self._next(self._starts, index + 1) >= self._next(self._failures, index)

    def _worded(self, *names: str) -> list[int]:
        wanted = _bits(names)
        return [index for index, bits in enumerate(self._wordings) if bits & wanted]

    def _loudness_at(self, index: int) -> int:
        return self.loudness[index] if 0 <= index < len(self.texts) else 0

    def _previous(self, marks: list[int], index: int) -> int:
        """The last of the marked lines up to this one, or -1."""
        place = bisect_right(marks, index)
        return marks[place - 1] if place else -1

    def _next(self, marks: list[int], index: int) -> int:
        """The first of the marked lines from this one on, or the log's end."""
        place = bisect_left(marks, index)
        return marks[place] if place < len(marks) else len(self.texts)

    def _from_previous(self, marks: list[int]) -> list[int]:
        filled = self._filled
        found = ((self._previous(marks, index), index) for index in self.candidates)
        return [min(filled[index] - filled[mark], _FAR) if mark >= 0 else _FAR for mark, index in found]

    def _to_next(self, marks: list[int]) -> list[int]:
        filled = [*self._filled, self._filled[-1] + 1]
        last = marks[-1] if marks else -1
        return [
            min(filled[self._next(marks, index)] - filled[index], _FAR) if index <= last else _FAR
            for index in self.candidates
        ]

    def _count_until(self, marks: list[int], ends: list[int]) -> list[int]:
        """How many marked lines lie between each candidate and its end."""
        return [bisect_left(marks, end) - bisect_right(marks, index) for index, end in zip(self.candidates, ends)]


class _Searchable:
    """Lines, joined so that a pattern goes through them all in one call."""

    def __init__(self, lines: Iterable[str]) -> None:
        encoded = [line.encode() + b"\n" for line in lines]
        self.data = b"".join(encoded)
        self._ends = list(accumulate(map(len, encoded)))

    def lines_with(self, pattern: str) -> list[int]:
        """The index of each line in which a match starts."""
        return [bisect_right(self._ends, found.start()) for found in self._matches(pattern)]

    def covered_by(self, pattern: str) -> set[int]:
        """The indexes of the lines that the matches run over."""
        spans = ([bisect_right(self._ends, edge) for edge in found.span()] for found in self._matches(pattern))
        return {index for first, last in spans for index in range(first, last + 1)}

    def _matches(self, pattern: str) -> Iterable[re.Match[bytes]]:
        matches: Iterable[re.Match[bytes]] = fast_pattern(f"(?m)(?:{pattern}).*".encode()).finditer(self.data)
        return matches


def _lines_of(data: bytes) -> list[str]:
    return re.sub(_SPELT_COLOUR, "", data.decode(errors="replace")).split("\n")[:-1]


def _bits(names: Iterable[str]) -> int:
    return sum(_BIT[name] for name in names)


def _loudness(wordings: int) -> int:
    """How strongly a line's own words suggest a cause."""
    weights = sorted(weight for name, weight in _LOUDNESS.items() if wordings & _BIT[name])
    raising = [weight for weight in weights if weight > 0]
    return sum(raising[-2:]) + min([0, *weights])
