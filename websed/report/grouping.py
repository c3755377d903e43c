"""Tells which failures very likely have one cause, whether a failure has changed, and where its test is.

Each failure gives a few clues, and failures that share a clue are joined, so no two are ever compared. A wrong merge
hides a failure: every clue needs more than one thing in common, and those from names yield to what the messages say.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from websed.report.tracebacks import FILE_AND_LINE, SOURCE_FILE, Frame, Traceback, split_exception
from websed.results.model import BROKEN, UNNAMED

_LONGEST_MESSAGE = 1000  # at which the readers cut one
_LONGEST_WORDING = 200  # characters of a message, or of a name, that are split into words
_FEW_TESTS = 4
_MASK = "\0"

_TEMPORARY_PATH = re.compile(
    r"(?:(?<![\w.])(?:/private)?(?:/var)?/(?:tmp|folders)|/_temp|[\\/]Temp)[\\/][^\s'\"`,;:)\]>]*"
)
# What changes from one run to the next. The first choice keeps the label of a port or an id.
_VOLATILE = re.compile(
    r"""\b(?=\w)(?:
      ((?:[Pp]ort|PORT|[ptu]id|PID|[Ii][Dd]|[a-z]{1,20}(?:_id|Id)|[Pp]rocess|[Tt]hread|goroutine)
        ["']?[ =:\#-]{1,3}["']?)
        (?=[\w-]{0,40}\d)[\w-]+
    | (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?:[A-Z][a-z]{2}\ +\d\d?|\d\d?\ [A-Z][a-z]{2})\b
    | (?=[A-Za-z]{0,12}\d|[a-f]{8}-)(?:
        [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
      | \d{4}[-/]\d\d[-/]\d\d(?:[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?
      | (?<!:)\d\d?:\d\d:\d\d(?:[.,]\d+)?
      | \d{1,3}(?:\.\d{1,3}){3}(?::\d+|',\ \d+)?
      | (?:\d+h)?(?:\d+m)?\d+(?:\.\d+)?\ ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|minutes?)\b
      | 1[5-9]\d{8}(?:\d{3}|\.\d+)?\b
      | 0x[0-9a-fA-F]{7,}
      | (?=\d*[a-f])[0-9a-f]{7,}\b
      | (?=[A-Za-z0-9]{10})(?:[A-Za-z]*\d+(?=[A-Za-z])){3}\w+
    ))
    | (?<=\w@)[0-9a-f]{5,8}\b(?!\.\w) | (?<=at\ )0x[0-9a-fA-F]+ | (?<=[a-z\]]:)\d{4,5}\b | (?<=host',\ )\d+""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d(?:(?<![A-Za-z]\d)|\d\d)[\d.]*")  # not the 8 of utf8
_LONG_NUMBER = re.compile(r"[1-9]\d\d[1-9]|\d{5}(?<!000)")
_VALUE = re.compile(r"""<.*>|<\S.*|\[.*\]|\{.*\}|(?<!\w)'[^']*'|"[^"]*\"""", re.DOTALL)
_COMPARED = re.compile(r"""[2-9'"\[]|\d\d|<(?!true|false)\w""")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_TICKET = re.compile(r"(?i:bug|issue|ticket|\bgh|_gh)[ _#-]?(\d{2,})|(?:[A-Z]{2})[_-]?(\d{3,})")
_PARAMETERS = re.compile(r"(?<=\S)[\[(]| \(.*\)$| with data set |(?<=\w)/(?=\d+$)")
_LAST_TITLE = re.compile(r"::| [›>] ")
_ASSERTION = re.compile(r"Assert|Comparison|Expectation|^(?:Test)?Fail(?:ed|ure)$")
_TEST_FILE = re.compile(r"(?:\b|_)(?:tests?|specs?)(?:\b|_)|(?:Tests?|Spec|IT)\.|\bTest[A-Z]|\.(?:t|feature|bats)$")

# What assertions, runners and runtimes say of any failure. A message with no other word tells nothing of its cause.
_COMMON_WORDS = frozenset(
    _WORD.findall("""
    an and are as at be been but by can cannot did do does for from had has have if in instead is it its no not of on or
    should than that the these this to was were when which while with must
    actual assert asserting assertion assertions be called calls check comparison condition contain contains deep
    deeply diff differ empty eq equal equality equals equivalent expect expectation expected expecting falsy fn found
    get got greater identical jest left less match matches ok operator received right same strict strictly truthy
    unexpected value values want wanted where
    false nil none null true undefined
    aborted code crashed ended error errors exception exceeded exit exited fail failed failure failures fatal killed
    marked ms non note outcome output panic passed raise raised recovered returned runtime shown sigabrt signal sigsegv
    status test tests tfail threw throw thrown time timed timeout zero segfault segmentation fault
    collecting collection hook omitted run setup stack subtest suite teardown trace
    address array bounds class dereference divide division index instance int invalid java lang length list memory
    module named nonetype object option out pointer range reference set size str string type unwrap
    """)
)
# These say nothing of what a test is about.
_FILLERS = frozenset(
    _WORD.findall("""
    test tests testing spec case cases bug issue should can does not the and for with without when then from that has
    are its into works returns return get set new fail fails failed failing failure error errors bad good one two
    """)
)


class Failure(NamedTuple):
    """A failed test on one platform, or a broken record."""

    test: str
    suite: str
    name: str
    platform: str
    message: str
    details: str
    since: str  # the run in which its streak began; "" if unknown


def groups_of(failures: Sequence[Failure]) -> list[int]:
    """A number for each failure, which it shares with those that very likely fail for the same reason.

    The numbers count from 0, and do not depend on the order of the failures.
    """
    order = sorted(range(len(failures)), key=failures.__getitem__)
    evidence = [_Evidence(failures[index]) for index in order]
    groups = _Groups(len(evidence))
    first_with: dict[Hashable, int] = {}
    for index, each in enumerate(evidence):
        for clue in each.clues():
            groups.join(first_with.setdefault(clue, index), index)
    _join_namesakes(evidence, groups)
    numbers: dict[int, int] = {}
    result = [0] * len(order)
    for index, position in enumerate(order):
        result[position] = numbers.setdefault(groups.find(index), len(numbers))
    return result


class _Groups:
    """Disjoint sets of indexes, each known by one of its members."""

    def __init__(self, size: int) -> None:
        self._parents = list(range(size))

    def find(self, index: int) -> int:
        parents = self._parents
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    def join(self, one: int, other: int) -> None:
        """The set of `one` takes in that of `other`."""
        if one != other:
            self._parents[self.find(other)] = self.find(one)


class _Evidence:
    """What one failure says of its cause."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure
        traceback = Traceback(failure.details or failure.message)
        exception, text = split_exception(_without_cut_word(failure.message[:_LONGEST_MESSAGE]))
        self.exception = exception or traceback.exception()
        self.is_raised = bool(self.exception) and not (_ASSERTION.search(self.exception) or text.startswith("expect("))
        self.origin = next(traceback.own_frames(failure.suite), None)
        self.function = _function_of(failure.name or failure.test)
        self.subject = _subject_of(self.function, failure.suite)

        self.message = " ".join([word if word.isalpha() else _without_numbers(word) for word in text.split()])
        wording = first_line = steady(text[:_LONGEST_WORDING])
        words = _telling_words(first_line)
        self.is_telling = bool(words)
        # Bare is `assert 0`. Telling is a message that another failure is unlikely to have by chance.
        self.is_bare = not (self.is_raised and self.origin) and not _has_values(text)
        if not self.is_telling or text.endswith(":"):
            # The numbers are all that `assert 404 == 200` has to say, so they stay.
            rest = steady(traceback.lines_after(failure.message))
            self.message = f"{steady(text)}\n{rest}".strip()
            self.is_bare &= not _has_values(rest)
            self.is_telling = bool(_telling_words(rest) or _LONG_NUMBER.search(_without_places(self.message)))
            self.is_telling |= bool(words) and not rest.strip()
            if self.is_raised:
                wording = self.message[:_LONGEST_WORDING]
        wording = _VALUE.sub(" ", wording)
        self.form = _NUMBER.sub(_MASK, wording)  # the message without its values
        self.gist = words if wording == first_line else _telling_words(wording)

    def clues(self) -> Iterator[Hashable]:
        """Each is enough to join the failures that have it."""
        failure, exception, origin = self.failure, self.exception, self.origin
        since, suite = failure.since, failure.suite
        if failure.test == BROKEN:
            if failure.message:
                yield "broken", steady(failure.message[:_LONGEST_MESSAGE])
            return
        file = _short_path(origin.file) if origin else ""
        place = (file, origin.line or origin.function) if origin else None
        if failure.test != UNNAMED:
            yield "test", failure.test, exception, self.message
            if place:
                yield "platforms", since, failure.test, exception, place
            yield "function", since, suite, self.function, exception, place, self.gist
        if self.is_telling:
            yield "message", since, exception, self.message
        if origin and self.is_raised:
            words = _WORD.findall(self.form)
            opening = tuple(words[: 3 if len(words) > 3 else 2])
            function = origin.function if origin.function.isidentifier() else origin.line
            yield "raiser", since, exception, file, function, opening
            if self.is_telling:
                yield "whenever it began", exception, self.message, place
        elif origin:
            yield "helper", since, suite, exception, place, self.gist
        if len(self.subject) > 1:  # one test, which several suites inherit
            yield "inherited", since, self.function, exception, self.message

    def topics(self) -> Iterator[Hashable]:
        """What its name is about. The fewer words two names share, the more else the tests must have in common."""
        words, suite = self.subject, self.failure.suite
        is_long_sentence = len(words) > 3 and " " in self.function
        if not (is_long_sentence or self.is_bare):
            raiser = _short_path(self.origin.file) if self.origin and self.is_raised else None
            for word in words:
                yield suite, word, self.exception, self.form, raiser
        if len(words) <= 6:
            for pair in pairwise(words):
                yield suite, pair
        for triple in zip(words, words[1:], words[2:]):
            yield suite, triple
            yield self.exception, self.gist, triple
        for ticket in _TICKET.finditer(self.function, 0, _LONGEST_WORDING):
            yield ticket[1] or (suite, ticket[2])

    def complaint(self) -> Hashable:
        """What went wrong, to tell it from another error. None for an assertion, as each test words its own."""
        if self.is_raised or (self.gist and not self.exception):
            return self.exception, self.gist
        return None


@dataclass
class _Traits:
    """What the failures of one group have."""

    complaints: set[Hashable] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)

    def agree_with(self, other: _Traits) -> bool:
        if bool(self.complaints) == bool(other.complaints):
            return not self.complaints or not self.complaints.isdisjoint(other.complaints)
        # An error that strikes many tests, as an outage does, says nothing of an assertion that fails beside it.
        return len((self if self.complaints else other).tests) <= _FEW_TESTS


def _join_namesakes(evidence: Sequence[_Evidence], groups: _Groups) -> None:
    """Joins the tests that began to fail together and are named for one thing, unless their errors disagree."""
    traits: dict[int, _Traits] = defaultdict(_Traits)
    for index, each in enumerate(evidence):
        group = traits[groups.find(index)]
        group.tests.add(each.failure.test)
        if complaint := each.complaint():
            group.complaints.add(complaint)
    first_with: dict[Hashable, int] = {}
    for index, each in enumerate(evidence):
        if each.failure.test in (BROKEN, UNNAMED) or not each.failure.suite:
            continue
        for topic in each.topics():
            if (first := first_with.setdefault((each.failure.since, topic), index)) == index:
                continue
            small, large = sorted(map(groups.find, (first, index)), key=lambda group: len(traits[group].tests))
            if small != large and traits[small].agree_with(traits[large]):
                groups.join(large, small)
                traits[large].complaints |= traits[small].complaints
                traits[large].tests |= traits[small].tests


def steady(text: str) -> str:
    """The text with its times, ports, ids, addresses and temporary paths masked."""
    if "/" in text or "\\" in text:
        text = _TEMPORARY_PATH.sub(_MASK, text)
    return _VOLATILE.sub(lambda found: (found[1] or "") + _MASK, text)


@lru_cache(maxsize=4096)
def _without_numbers(word: str) -> str:
    return _NUMBER.sub(_MASK, steady(word))


def _without_places(text: str) -> str:
    if not FILE_AND_LINE.search(text):
        return text
    return " ".join(word for word in text.split() if not FILE_AND_LINE.search(word))


def _telling_words(text: str) -> tuple[str, ...]:
    words = map(str.lower, _WORD.findall(_without_places(text[:_LONGEST_WORDING])))
    return tuple([word for word in words if word not in _COMMON_WORDS and len(word) > 1])


def _has_values(text: str) -> bool:
    """Whether it shows what was compared, as `assert 0` and `expected true, got false` do not."""
    return bool(_COMPARED.search(_without_places(text[:_LONGEST_WORDING])))


def _function_of(name: str) -> str:
    """A test's name without its parameters."""
    if name.startswith("Test") and " " not in name:
        name = name.partition("/")[0]  # Go's subtests
    found = _PARAMETERS.search(name, 0, _LONGEST_WORDING)
    return name[: found.start()] if found else name


def _subject_of(function: str, suite: str) -> list[str]:
    """The words of a test's name that its suite and its enclosing titles do not have."""
    *titles, title = _LAST_TITLE.split(function[-_LONGEST_WORDING:])
    last = SOURCE_FILE.sub("", suite[-_LONGEST_WORDING:]).rpartition("/")[2].rpartition(".")[2]
    known = set(map(str.lower, _WORD.findall(" ".join([last, *titles]))))
    words = map(str.lower, _WORD.findall(title))
    return [word for word in words if len(word) > 2 and word not in _FILLERS and word not in known]


def _short_path(path: str) -> str:
    """The file and its folder, which are the same on every platform."""
    return "/".join(path.replace("\\", "/").rsplit("/", 2)[-2:])


def _is_cut(message: str) -> bool:
    return len(message) >= _LONGEST_MESSAGE or message.endswith(("...", "…"))


def _without_cut_word(message: str) -> str:
    return message.rpartition(" ")[0] if message.endswith(("...", "…")) else message


def differs(message: str, before: str) -> bool:
    """Whether a test fails with another message than before, but for times, ports, ids, addresses and temporary paths.

    A message that was cut is compared as far as it goes.
    """
    one, other = (steady(each[:_LONGEST_MESSAGE].removesuffix("...").removesuffix("…")) for each in (message, before))
    if one == other:
        return False
    return not ((_is_cut(message) and _is_start_of(one, other)) or (_is_cut(before) and _is_start_of(other, one)))


def _is_start_of(cut: str, whole: str) -> bool:
    """The cut may have fallen inside something that is masked only when it is whole."""
    shared = sum(takewhile(bool, map(eq, cut, whole)))
    return shared == len(cut) or (" " not in cut[shared:] and _MASK in whole[max(shared - 1, 0) : shared + 1])


def place_of(failure: Failure) -> tuple[str | None, int | None]:
    """The file and line of the test's own code, as far as its name or its details tell them."""
    suite = failure.suite.rpartition(" › ")[2].removeprefix("./")
    named = suite if SOURCE_FILE.search(suite) and ("/" in suite or _TEST_FILE.search(suite)) else None
    traceback = Traceback(failure.details or failure.message)
    frames = list(traceback.own_frames(failure.suite))
    function = _function_of(failure.name).rpartition("::")[2]
    in_test = _frames_of_test(frames, failure, named)
    # Go and C print a place before each line of output, and so the message has its own.
    before_message = traceback.line_with(failure.message).lstrip().partition(" ")[0]
    beside = [frame for frame in Traceback(before_message).own_frames() if not named or _is_file(frame, named)]
    in_function = [frame for frame in frames if function and frame.function.rpartition(".")[2] == function]
    if not (found := in_function or beside or in_test[::-1]):
        return named, None
    frame = found[0]
    if named and _is_file(frame, named):
        return named, frame.line
    return (frame.file.removeprefix("./"), frame.line) if SOURCE_FILE.search(frame.file) else (named, None)


def _frames_of_test(frames: list[Frame], failure: Failure, named: str | None) -> list[Frame]:
    """Those in the file that the suite names, or else in any file of tests."""
    if named:
        return [frame for frame in frames if _is_file(frame, named)]
    parts = set(re.split(r"[.\\/$+]", failure.suite))
    files = [(frame, _short_path(frame.file)) for frame in frames]
    of_tests = [(frame, file) for frame, file in files if _TEST_FILE.search(file)]
    of_suite = [frame for frame, file in of_tests if file.rpartition("/")[2].partition(".")[0] in parts]
    if of_tests:
        return of_suite or [frame for frame, file in of_tests if file == of_tests[0][1]]
    # Rust, C and Mocha have tests in files of any name. A panic that is no assertion may be in the code under test.
    return [] if "panicked at" in failure.details and "assert" not in failure.message else frames[-1:]


def _is_file(frame: Frame, path: str) -> bool:
    one, other = ("/" + each.replace("\\", "/").removeprefix("./").lstrip("/") for each in (frame.file, path))
    return one.endswith(other) or other.endswith(one)
