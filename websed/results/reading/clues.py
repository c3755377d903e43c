"""Describes the lines of a failed log by general features, from which a small model tells the cause.

A line is described by its wording, by how rare it is, by the lines around it, and by its place among the job's steps.
No pattern here knows a project. After any change, train the model again with `bench/train_why.py`.
"""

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

# Parts of patterns.
_START = r"^ *+(?:\[[\w:. -]{1,24}\] *+){0,2}"  # an indent, and a logger's clock or level
_BULLET = r"(?:[^\w\s]{1,4} ?)?"
_PLACE = r"[\w./\\@+-]\.[A-Za-z]\w{0,9}(?:: ?\d+| ?\(\d+(?:,\d+)?\)|:\[\d+,\d+\])"  # the end of a path, and a line


def _words(words: str) -> str:
    """A pattern for any of these words, in any case, where it is not part of a path, an option or a name."""
    return rf"(?<![\w./=-])(?i:{words})(?![\w/=-]|\.\w)"


class Wording(NamedTuple):
    """A kind of line. One line may be of several kinds."""

    loudness: int  # how strongly it suggests a cause, or speaks against one
    patterns: tuple[str, ...]


def _wording(loudness: int, *patterns: str) -> Wording:
    return Wording(loudness, patterns)


_WORDINGS = {
    # A compiler's or a linter's error, with its place or its code.
    "diagnostic": _wording(
        6,
        rf"(?:{_PLACE}\S*|^ *+\d+:\d+|: line \d+:) +(?:- )?(?i:(?:fatal |syntax |parse )?error)\b",
        rf"^ *+(?:\[(?i:error)\]|e:|ERROR:? ?) ?\S+{_PLACE}",
        rf"\berror(?:\[[\w-]+\]| [A-Z]+\d+):|{_PLACE}\S* [A-Z]{{1,4}}\d{{3,4}}\b",
        r"undefined (?:reference to|symbol)|multiple definition of|^Undefined symbols|^CMake Error",
        r" : error [A-Z]+\d|^[A-Z]{1,4}\d{3,4} .*\n *+--> ",
    ),
    "crash": _wording(
        5,
        r"Segmentation fault|SIG(?:SEGV|ABRT|BUS|ILL|KILL|FPE)|core dumped|\bKilled\b|terminate called",
        r"\bpanic(?::|ked| -)|Sanitizer:|DATA RACE|\bOops\b|\bBUG[: ]|Unable to handle kernel|protection fault",
        r"(?i:out of memory|cannot allocate memory|stack overflow|\bcrashed\b|fatal (?:\w+ )?error|no space left)",
        "blocked for more than",
    ),
    "error_label": _wording(
        4,
        rf"{_START}(?:[\w./+-]+: ){{0,2}}{_BULLET}(?:\w+ )?(?i:error|fatal)(?: ?[:!\]]| (?:at|in|near|on) )",
        r"^ *+(?:E: |E   |ERROR |FATAL |\*\* \(|!!! |! [A-Z]|error [^C])",
        r"(?<![\w./=-])(?:ERROR|[Ee]rror|[Ff]atal|FATAL): ",
        r"^\S+: (?:line )?\d+: .*: |^curl: \(\d+\)|: \*\*\* [^\[W]|\bERR_[A-Z_]+\b",
    ),
    "exception": _wording(
        4, r"\w(?:Error|Exception|Failure|Fault)(?: ?\[\w+\])?(?::(?!:)|\)? *$|\) )|Exception in thread|^Caused by"
    ),
    "failed_test": _wording(
        4,
        _words(r"(?-i:FAIL(?:ED|URE)?|ERROR *$|Failed *$)|failed test|failed (?:on|at) line"),
        r"^ *+not ok\b|\*\*\*(?:Fail|Time|Exce)|^ *+(?:Failure|Error):$|^_{3,} .* _{3,}$|\[Fail\]|Failure/Error",
        "✗|✘|✕|×|✖|❌|● ",
    ),
    "missing": _wording(
        3,
        r"(?i:not found|no such |(?:could|can|did|does|do|was|is|are)(?: ?not|n?'t) |unable to |failed to )",
        r"(?i:no match|no rule to|\bno \w+ (?:\w+ )?(?:found|named|available)|nothing provides|unmet dep)",
        r"(?i:not (?:available|in scope))",
        r"(?i:undefined(?::| var| meth| name)|\bun(?:resolved|declared)\b|\bdenied\b|\brefused\b|timed out)",
        r"(?i:\bnot (?:allowed|permitted|supported|defined|installed|satisf|met\b|used)|never (?:used|defined))",
    ),
    "assertion": _wording(
        2,
        _words("assert(?:ion|ing)?|expected|expecting|actual|received|but (?:was|got|found)"),
        r"\b(?i:got|want|left|right):|\bexpect\(|Assert\w* failed",
    ),
    "complaint": _wording(
        1,
        _words("invalid|unexpected(?:ly)?|missing|unknown|illegal|incompatible|unsupported|unrecogni[sz]ed|undefined"),
        _words("conflict(?:s|ing)?|mismatch(?:ed)?|forbidden|unauthorized|bad|wrong|broken|must|should|never|would"),
        _words("too (?:many|long|few|large)|exceed(?:s|ed)?|timeout|unused|duplicate|violations?|issues?|problems?"),
        _words("abort(?:ed|ing)?|required?s?|outdated|out of date|differs?|vulnerabilit(?:y|ies)|40[0134]|50[0234]"),
        _words("rejected|expired|corrupt(?:ed)?|malformed|incorrect|insufficient|unreachable|threshold|incomplete"),
    ),
    "error_word": _wording(1, _words("errors?|fail(?:s|ed|ures?|ing)?|fatal|exception")),
    "place": _wording(1, rf"^ *+(?:\[\w+\] +|--> )?[^\s(]*{_PLACE}|^ *+\d+:\d+ |\b(?:on|at) line \d|^In \S+ line \d+:"),
    "heading": _wording(
        1,
        r"(?i:what went wrong|the following \w+|there (?:was|were) \d+ |^ *+\d+ failing|summary of )",
        r"(?i:^[^\w\n]*(?:failures|errors|failed tests|tests in error|issues)[^\w\n]*$)",
    ),
    "numbered": _wording(0, rf"{_START}\d{{1,3}}[).](?: |$)"),
    "diff": _wording(0, r"^ *+(?:[-+](?![-+]) *\S|--- \S|\+\+\+ \S|@@ )|^diff |^Diff in "),
    "rule": _wording(0, rf"{_START}[-=_*#~+. ]{{8,}}$|^[-=*#]{{4,}} .* [-=*#]{{4,}}$"),
    "totals": _wording(
        -1,
        r"(?i:\b\d+ (?:tests?|examples?|specs?|errors?|problems?|fail\w+|passed|passing|runs|offenses?|warnings?)\b)",
        r"(?i:\b(?:tests?(?: run)?|failures|errors|suites): +\d|total time|^ *+time:|finished (?:at|in))",
    ),
    "note": _wording(
        -2, rf"{_START}(?:= )?(?i:note|help|hint|info|debug|notice)\b|: note: |\[(?i:info|debug)\]| (?:INFO|DEBUG) "
    ),
    # What a program that is under test writes to its own log.
    "logged": _wording(
        -2,
        r"^(?:ERROR|CRITICAL)(?::[\w.]+:|  +[\w.]+:)|\d\d:\d\d:\d\d\S* .{0,30}\b(?:ERROR|error)\b",
        r"console\.\w+| LOG: ",
    ),
    "progress": _wording(
        -2,
        rf"{_START}{_BULLET}(?:[A-Z][a-z]+ing|Downloaded|Installed|Finished|Fetched|Task|Get:\d+|CC|Requirement)\b",
        r"^(?:remote:|checking|copying|creating|-- |\[\d+/\d+\])|\d% |(?:Entering|Leaving) directory| -[IDW]\w",
        r"^[-dl][-rwx]{9}|^ *+[A-Z][A-Z_0-9]+(?:=|: )(?<!ERROR: |FAIL: |FATAL: |FAILED: |SUMMARY: |BUG: )",
    ),
    "frame": _wording(
        -3,
        rf'{_START}(?:at \S|File ".*", line \d|#\d+ +\S|from \S+:\d|\d+: +(?:0x|\S+::)|\.\.\. \d+ more|# \S+:\d+)',
        r":\d+:in [`']|\+0x[0-9a-f]++(?!\):)|^Traceback |(?i:stack ?trace|backtrace|call stack|call trace)",
    ),
    "snippet": _wording(-3, rf"{_START}(?:>? *+\d*+ *+(?:\||│)|[~ ]*+\^[~^ -]*+$|> {{3}})"),
    "advice": _wording(
        -4,
        r"(?i:for (?:more|further|full) (?:info|detail|help)|for documentation|re-?run |run with |try running)",
        r"(?i:\bsee (?:above|also|https?:|full|the )|complete log)",
        r"(?i:^[^\w\n]*(?:please|try|you (?:can|may|might)|to see|visit|get more)\b|, you can )",
        r"(?i:in most cases|this (?:may|might|could|error originate))",
    ),
    "warning": _wording(
        -4,
        _words(r"warn(?:ing)?s?|deprecat\w+|retrying|ignor(?:ed|ing)|continuing|falling back|non-fatal"),
        r"\wWarning\b|^[Ww]: ",
    ),
    "command": _wording(
        -4, r"^(?:\$|\++|\[command\]) ?[\w./\"'\[]|^> [a-z@]|^Run \S", r"^#\d+ \[.*\] RUN |^Step \d+/\d+ :"
    ),
    "passed": _wording(
        -5,
        rf"{_START}(?:ok\b|✓|✔|√|PASS|\[ *OK *\]|SKIP)|\bXFAIL\b",
        r"[Ss]uccessfully(?<!not complete successfully)|ucceeded",
        r"\b(?:PASS(?:ED)?|SKIPPED|ok|OK|Passed|[Dd]one|SUCCESS|yes)\b[ .\d()\[\]%msec]*$",
        r"\b(?:0|[Nn]o) (?:errors|failures|failed)|Failures: 0, Errors: 0|Failed: +0,",
        r"^[= ]*\d+ pass(?:ed|ing)\b(?!.*(?:fail|error))",
    ),
    # What a build tool or a CI server says of a command that failed.
    "last_words": _wording(
        -6,
        r"make(?:\[\d+\])?: (?:\*\*\* (?:\[.*\] Error|Waiting)|Target )|build stopped|ld returned|errors occurred!",
        r"^npm (?:ERR!|error)(?: (?:code|errno|path|command|cwd|argv|node|npm|Linux|Darwin|Failed at) |$)",
        r"^npm ERR! (?:Test failed|This is|\S+@\S+ \S+: |Make sure|If you|not with)",
        r"^npm ERR! (?:Tell the|There is|You can|Or if|   )",
        r"(?i:exit(?:ed)?(?: with)?(?: (?:code|status|value))?:? '?-?\d|non-?zero (?:exit|code|status)|bad exit)",
        r"(?i:(?:build|job|compilation) fail(?:ed|ure)[^\w\n]*(?:$|in |with )|(?:command|recipe|script) .{0,80}failed)",
        r"ELIFECYCLE|aborting due to|could not compile|errors? generated|aborted!$|\*\* \w+ FAILED \*\*|Job failed",
        r"^FAIL(?: +\S+ +[\d.]+s)?$|^Finished: FAILURE|subprocess-exited-with-error",
        r"There are test failures|were failing tests|\[Help \d\] http",
    ),
}
_BIT = {name: 1 << number for number, name in enumerate(_WORDINGS)}
_LOUD = 3

# What CI servers write: GitHub, Azure, Travis, GitLab, Jenkins, Buildkite and CircleCI; also rpmbuild.
_STEP_START = (
    r"##\[group\]Run |##\[section\]Starting: |^travis_time:start|section_start:\d+:",
    r"\[Pipeline\] (?:sh|bat|powershell)$|^\[[\w -]+\] \$ |^(?:~~~|---|\+\+\+) (?::\w+:|Running )|^Executing\(%\w+\)",
)
_STEP_FAILURE = (
    r"Process completed with exit code [^0]|##\[error\]The (?:process|job|action) |The operation was canceled",
    r"(?:Bash|Cmd\.exe|PowerShell) exited with code|The command exited with status|^Exited with code",
    r'" (?:failed and )?exited with [1-9]|^No output has been received|^The job exceeded the maximum',
    r"marked build as failure|skipped due to earlier failure|Bad exit status from",
)
# GitLab and Jenkins say that a step failed only once they have cleaned up after it.
_LATE_FAILURE = r"ERROR: Job failed|script returned exit code"
_CLEAN_UP = (
    r"Post job cleanup\.|Running after.script|Uploading artifacts for failed job",
    r"Cleaning up (?:project dir|file based)",
    r"Declarative: Post Actions|^travis_fold:start:after_(?:failure|script)|Running \w+ (?:post-command|pre-exit) hook",
    # A last stage with such a name.
    r"\[Pipeline\] \{ \((?i:clean|post|tear ?down|notif)(?=.*\n(?:(?!.*\[Pipeline\] \{ \().*\n){0,300}+\Z)",
)
_ANNOTATION = r"##\[error\]|::error[ :]"
_SCRIPT = r"##\[group\]Run .*\n(?:(?!.*##\[).*\n){0,300}+.*##\[endgroup\]"  # GitHub echoes a step before it runs it
_UNSHOWN = r"travis_(?:time|fold):|section_(?:start|end):\d|##\[endgroup\]|\[Pipeline\] "
_SPELT_COLOUR = r"\^\[\[[0-9;]*[mK]"  # as `gh run view --log` writes it

# What differs between two runs of one job, beside digits: hashes, addresses, temporary paths and the names in dates.
_VARIABLE = (
    rb"\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b0x[0-9a-f]+|/tmp\w*/\S+"
    rb"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"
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
    return bytes(fast_pattern(_VARIABLE).sub(b"", data)).translate(None, b"0123456789 \t").split(b"\n")[:-1]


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
        for name, wording in _WORDINGS.items():
            for index in self._text.lines_with(*wording.patterns):
                self._wordings[index] |= _BIT[name]
        by_wording = {bits: _loudness(bits) for bits in set(self._wordings)}
        self.loudness = [by_wording[bits] for bits in self._wordings]
        self._failures = self._failed_steps()
        self._annotations = set(self._raw.lines_with(_ANNOTATION)).difference(self._raw.lines_with(*_STEP_FAILURE))
        for index in self._annotations:
            self.loudness[index] = max(self.loudness[index], 0) + _LOUD
        for index, is_usual in enumerate(self.is_usual):
            if is_usual or index in self._is_script:
                self.loudness[index] = min(self.loudness[index], 0)

        self._starts = self._raw.lines_with(*_STEP_START)
        self._filled = list(accumulate(map(bool, self.texts)))  # distances leave out empty lines
        self._loud = [index for index, loudness in enumerate(self.loudness) if loudness >= _LOUD]

    def is_after_failure(self, index: int) -> bool:
        """Whether a line comes after the last failed step, as those of a job's clean-up do."""
        return index > self._failures[-1]

    def ends_in_trouble(self) -> bool:
        """Whether an error follows the last totals of tests, as when a linter or a deployment fails after them."""
        passes = [index for index in self._worded("totals") if re.search(r"(?i)pass|^Ran |\b0 fail", self.texts[index])]
        errors = [*self._worded("diagnostic", "error_label", "crash"), *self._annotations]
        return bool(passes) and any(index > passes[-1] and self.loudness[index] >= _LOUD for index in errors)

    def _failed_steps(self) -> list[int]:
        """The line that ends each failed step. The log's end stands in, if nothing marks one."""
        ends = [index for index in self._raw.lines_with(*_STEP_FAILURE) if index not in self._is_script]
        return (
            ends
            or self._raw.lines_with(r"##\[error\]")[-1:]
            or self._raw.lines_with(*_CLEAN_UP, _LATE_FAILURE)[:1]
            or [len(self.texts)]
        )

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
        stretches += [(other - 100, other + 1) for other in self._failures[1:4]]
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
            "passes_after": self._count_until(self._worded("passed"), ends),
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

    def lines_with(self, *patterns: str) -> list[int]:
        """The index of each line in which a match starts."""
        return [bisect_right(self._ends, found.start()) for found in self._matches("|".join(patterns))]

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
    weights = sorted(wording.loudness for name, wording in _WORDINGS.items() if wordings & _BIT[name])
    raising = [weight for weight in weights if weight > 0]
    return sum(raising[-2:]) + min([0, *weights])
