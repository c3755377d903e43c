"""The base classes of the formats: `LogFormat` for a console log, and those for a report file of XML or JSON.

A log's format is a set of rules: methods that `on` marks with a pattern for a line. Other tools may have written to the
log as well. A rule may hand the next lines to a follower, which keeps them from every rule. `JsonLines`, `SpecLog` and
`UnmarkedRuns` add what several tools need.

A format's file may hold both kinds, so nothing here loads a parser until a report is read.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

from websed.limits import Budget
from websed.results.model import Findings, Problem, Test, ToolRun, Totals

if TYPE_CHECKING:
    from websed.matching.xml import XmlStream


Result = Literal["passed", "failure", "error", "skipped"]

# A pattern sees only this much of a line, so that no line can make it slow.
LONGEST_MATCHED = 4000

Found = re.Match[str]
Event = dict[str, Any]  # one line of JSON
Handler = TypeVar("Handler", bound=Callable[[Any, Found], None])
# Is given each line in turn. It returns False for the first that is not its own, which the rules then see.
Follower = Callable[[str], bool]

# Is given the number of each row's last line, and then a list for each group of a `Stretch`. A format that follows its
# lines may return the indexes of rows that it has left. Its follower is given those in order, and cannot look back.
Taker = Callable[..., Sequence[int] | None]

_LARGEST_NUMBER = 10**15  # in an event

# For `UnmarkedRuns`: a row of progress, perhaps cut in its percentage. The second form is Mocha's.
_MARKS = r"(?:[.FEsSxXRu*]+(?: +\[[ \d%]*)?|  [.․,!]+)$"
_RED_MARKS = rf"(?=.*[FE!])(?=.*[.․]|FF|EE){_MARKS}"
_RED_LITERALS = ("..F", "..E", "..!", "F..", "E..", "!..", "․!", "!․", "FF\n", "EE\n")
_SHORT_RED_LITERALS = tuple(pair + end for mark in "FE!" for pair in (f".{mark}", f"{mark}.") for end in ("\n", "  "))
_MOST_ROWS = 20  # that are looked through for what came before them

_RUNNERS = (
    "pytest", "py.test", "-m unittest", "manage.py test", "rspec", "mocha", "jest", "vitest", "phpunit", "prove",
    "go test", "cargo test", "cargo nextest run", "dotnet test", "npm test", "yarn test",
)  # fmt: skip
_LAUNCHER = r"(?:(?:uv|poetry|pipenv|pdm|coverage) run |bundle exec |npx |python[\d.]* (?:-m )?)"
_FOLDER = r"(?:[^\s=]*/)?"
# As a CI server or `set -x` echoes it. One whose output goes elsewhere rightly shows none.
_COMMAND = (
    rf"(?:\$|\++) (?:\w+=\S* ){{0,20}}(?:{_FOLDER}{_LAUNCHER}){{0,3}}{_FOLDER}(?:{'|'.join(_RUNNERS)})(?: [^>|&]*)?$"
)
_COMMAND_LITERALS = tuple(before + runner for runner in _RUNNERS for before in (" ", "bin/", " ./"))


class Format:
    """Reads one document. Derive from `LogFormat`, `XmlFormat` or `JsonFormat`."""

    # How the tool is called in a sentence.
    title: ClassVar[str]
    # Whether a pass with no name may stand for a whole package or task.
    counts_groups: ClassVar[bool] = False

    def __init__(self, name: str, findings: Findings, budget: Budget) -> None:
        self.name = name
        self.findings = findings
        self.budget = budget


class LogRules:
    """A class whose `rules` are its methods that are marked with `on`, in the order that they are written."""

    rules: ClassVar[tuple[LogRule, ...]] = ()

    def __init_subclass__(cls) -> None:
        own = [rule for member in vars(cls).values() for rule in getattr(member, "rules", ())]
        cls.rules = (*cls.rules, *own)


class LogFormat(Format, LogRules):
    """A format that is read from the lines of a log. One log may hold many of its runs."""

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget)
        self.log = log
        self.run: ToolRun | None = None  # the latest, whether or not it has ended
        self.reset()

    def reset(self) -> None:
        """Sets up what the format keeps for one run. It is called before the first line, and by `begin`."""

    def close(self) -> None:
        """Finishes what is left at the end of the log."""

    @property
    def cut_short(self) -> str:
        """The message for a run that never ends."""
        return f"The log ends before {self.title}'s summary."

    @property
    def is_running(self) -> bool:
        return self.run is not None and not self.run.has_ended and not self.run.is_discarded

    def begin(self) -> ToolRun:
        """Starts a run at this line. If the last one has not ended, it stays cut short."""
        self.run = self.findings.begin(self.name, self.log.number, self.log.text, self.cut_short)
        self.reset()
        return self.run

    def running(self) -> ToolRun:
        """The run that this line is part of. One is begun if need be, since a quiet mode may mark no start."""
        if self.run and self.is_running:
            return self.run
        return self.begin()

    def problem(self, message: str) -> Problem:
        """A problem that this line shows."""
        return Problem(message, self.log.number, self.log.text)


class Log(Protocol):
    """The log, at the line that is being read. Each line is without its CI prefix, colour and trailing space."""

    number: int
    text: str

    def follow(self, follower: Follower) -> None:
        """Gives a follower the next lines, and keeps them from every rule: a test's output is never a result."""

    def expect(self, stretch: Stretch, take: Taker, follower: Follower | None = None) -> None:
        """Says that a stretch may come next, which `take` can read at once to the same effect as line by line.

        `follower` is the format's own, if it has one now. No stretch is taken from any other.
        """

    def keep(self, lines: list[str], line: str) -> None:
        """Adds the line to the list, and counts it towards the limit on what is held."""

    def forget(self, lines: list[str]) -> None:
        """Empties a list that `keep` has filled."""

    def strip_label(self, label: str) -> None:
        """Takes a label off the start of this line, which the rules then see again, and of every later one."""

    def lines_before(self) -> Iterator[str]:
        """The earlier lines, nearest first, for about a megabyte. A tool may print before it shows what it is."""


class Stretch(NamedTuple):
    """The commonest lines of a verbose log, which come by the thousand. They are only ever printable ASCII and tabs.

    `pattern` is PCRE2's, and matches one row: a whole line as a rule sees it, or several with line feeds between them.
    `literals` are those of any format's rules that most rows hold, and no other rule with one of them may match a row.
    A line that is wanted by a rule with another literal ends the stretch. Leave them out if a follower takes every row.
    """

    pattern: str
    literals: tuple[str, ...] = ()


def on(pattern: str, *literals: str, only_passes: bool = False) -> Callable[[Handler], Handler]:
    """Makes a method a rule, which is called for each line whose start matches the pattern.

    Of one format's rules, only the first that matches is called. Every such line must hold one of the `literals`. They
    are looked for at the speed of memory, and Python runs only for the lines that have one, so choose texts that are
    rare in other tools' output.

    Set `only_passes` for a rule that names only passes and skips, which the totals count anyway. It is left out if only
    failures are wanted, and until some run has begun.
    """

    def mark(handler: Handler) -> Handler:
        rules = vars(handler).setdefault("rules", [])
        rules.insert(0, LogRule(pattern, literals, only_passes, handler))  # decorators are applied from the bottom up
        return handler

    return mark


class LogRule:
    """A pattern for a line, the literals of which such a line holds one, and the method to call for it."""

    def __init__(
        self, pattern: str, literals: tuple[str, ...], only_passes: bool, handler: Callable[..., None]
    ) -> None:
        self.literals = literals
        self.only_passes = only_passes
        self.handler = handler
        self._pattern = pattern

    @cached_property
    def match(self) -> Callable[[str, int, int], Found | None]:
        """Matches a line. It is compiled only once one of its literals is seen, which for most rules is never."""
        return re.compile(self._pattern).match


def match(pattern: str, line: str) -> Found | None:
    """Matches as a rule does: from the start of the line, and on no more of it than is safe."""
    return _compiled(pattern).match(line, 0, LONGEST_MATCHED)


_compiled = lru_cache(maxsize=512)(re.compile)  # several times as quick as the cache in `re`


class XmlFormat(Format):
    """A format that is one XML file, which is read as it streams past.

    Derive from `ElementFormat`, unless files are so large that each element's cost matters.
    """

    # The names that its root element may have.
    roots: ClassVar[tuple[str, ...]] = ()
    # Whether a test is final once it is added. If so, a large file is never held whole.
    streams: ClassVar[bool] = True

    run: ToolRun
    xml: XmlStream

    def open(self, root: str) -> None:
        """Prepares to read a file with this root element. It must call `begin_run`, and set `xml`."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends the run. It is called only once the file has proved whole."""
        raise NotImplementedError

    def begin_run(self, root: str) -> None:
        """Starts the file's one run."""
        cut_short = f"The {self.title} file is cut short."
        self.run = self.findings.begin(self.name, 1, f"the root element <{root}>", cut_short)

    def problem(self, message: str, evidence: str | None = None) -> Problem:
        """A problem at the line that is being parsed."""
        return Problem(message, self.xml.line, evidence)


class ElementFormat(XmlFormat):
    """An XML format that is shown each element as it opens and as it closes. Only the open ones are held."""

    # The elements whose text is read, as "parent/tag".
    texts: ClassVar[tuple[str, ...]] = ()
    # The tags of the elements that keep the texts within them.
    holders: ClassVar[tuple[str, ...]] = ()
    # A test is added as soon as its result is known, so that it shows even if the file is cut before its details.
    streams = False

    def open(self, root: str) -> None:
        from websed.matching.xml import XmlStream

        self.begin_run(root)
        self.xml = XmlStream(self._start, self._end, self.budget)
        self.stated = Totals()  # by the file's own summary
        self._element = Element("", {}, 1, 0)
        self._depth = 0
        self._reds = 0

    def opened(self, element: Element) -> None:
        """Reads an element's start, when its attributes are known."""
        raise NotImplementedError

    def closed(self, element: Element) -> None:
        """Reads an element's end, when its texts are known."""
        raise NotImplementedError

    def close(self) -> None:
        # Summaries also count attempts, or a test beside its rows. So one matters only for what no test shows.
        if not self.run.tests:
            self.run.end(self.stated)
        elif any(test.status == "failed" for test in self.run.tests):
            self.run.end()
        else:
            self.run.end(self.stated._replace(passed=0, skipped=0))

    def add(self, element: Element, result: Result, test: str | None) -> Test:
        """Adds the test that an element stands for, and keeps it as `element.test`."""
        element.test = self.run.add(Test(test, "passed", element.line))
        self.set_result(element.test, result)
        return element.test

    def set_result(self, test: Test, result: Result) -> None:
        """Sets a test's status and kind."""
        if result == "passed" or result == "skipped":
            test.status, test.kind = result, None
        else:
            test.status, test.kind = "failed", result
            self._reds += 1

    def holds_failure(self, element: Element) -> bool:
        """Whether a test has failed since the element began."""
        return self._reds > element.reds_before

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self.xml.check_depth(self._depth)
        parent = self._element
        element = self._element = Element(tag, attributes, self.xml.line, self._reds)
        element.parent = parent
        element.holder = parent if parent.tag in self.holders else parent.holder
        if element.path in self.texts:
            self.xml.collect_text()
        self.opened(element)

    def _end(self, tag: str) -> None:
        element = self._element
        path = element.path
        if path in self.texts:
            element.texts[path] = self.xml.take_text().strip()
            element.holder.texts.setdefault(path, element.texts[path])
        self.closed(element)
        self._element = element.parent
        self._depth -= 1


class Element:
    """An open element of XML, with the texts that its format has asked for."""

    __slots__ = ("attributes", "holder", "line", "parent", "reds_before", "tag", "test", "texts")

    def __init__(self, tag: str, attributes: dict[str, str], line: int, reds_before: int) -> None:
        self.tag = tag
        self.attributes = attributes
        self.line = line
        self.reds_before = reds_before  # the tests that had failed when it began
        # Above the root stands an element with no tag, which is its own parent and holder.
        self.parent = self
        self.holder = self  # the nearest element around it that is one of the format's `holders`
        self.texts: dict[str, str] = {}  # by path: its own text, or the first of each that it holds
        self.test: Test | None = None

    @property
    def path(self) -> str:
        """Its parent's tag and its own, as in `failure/message`."""
        return f"{self.parent.tag}/{self.tag}"

    def get(self, attribute: str) -> str:
        """An attribute's value, or an empty text."""
        return self.attributes.get(attribute, "")

    def text(self, *paths: str) -> str:
        """The texts that it has at these paths, one below the other."""
        return "\n".join(filter(None, map(self.texts.get, paths)))


class JsonFormat(Format):
    """A format that is one JSON object or list, which is parsed whole."""

    # A regex that the start of such a file holds, and that of no other.
    signature: ClassVar[str]
    # Its first character: "[" if the report is a list.
    opener: ClassVar[str] = "{"
    # If set, the document may be several reports with this between them. Each is read, and freed, in turn.
    separator: ClassVar[bytes | None] = None
    # Of the report that is being read, if it is one of several.
    file_name = ""

    @classmethod
    def evidence_in(cls, head: str) -> str | None:
        """The words that show a document with this start to be of this format."""
        found = re.search(cls.signature, head) if head.startswith(cls.opener) else None
        return " ".join(found[0].split()) if found else None

    def read(self, report: Any, run: ToolRun) -> None:
        """Adds the tests, numbered from 1 as their lines, and ends the run.

        Where the report is not of the shape that is expected, any lookup or type error means that it is broken.
        """
        raise NotImplementedError

    def close(self, run: ToolRun) -> None:
        """Finishes after the last report. A format with a `separator` ends its run here."""


class JsonLines(LogFormat):
    """A format whose tool prints one JSON object on each line. A rule calls `read_events` at what may be one."""

    def take(self, event: Event) -> bool:
        """Reads one event. Returns False if the object is not one of this tool's."""
        raise NotImplementedError

    def note_unreadable(self) -> None:
        """Deals with a line that a rule matched, and that is not whole JSON."""
        raise NotImplementedError

    def read_events(self) -> None:
        """Gives `take` this line, and the next ones for as long as they are events."""
        event = _parsed(self.log.text)
        if event is None:
            self.note_unreadable()
        elif self.take(event):
            self.log.follow(self.read_event)  # events quote what tests print, which no other rule may see

    def read_event(self, text: str) -> bool:
        """Follows the events."""
        event = _parsed(text)
        return event is not None and self.take(event)


def _parsed(text: str) -> Event | None:
    if not text.startswith("{"):
        return None
    import json

    try:
        event: Event = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return event


def text_at(event: Event, key: str) -> str:
    """An event's text under this key, or an empty one."""
    value = event.get(key)
    return value if isinstance(value, str) else ""


def number_at(event: Event, key: str) -> float | None:
    """An event's number under this key, unless it is negative or absurd."""
    value = event.get(key)
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST_NUMBER else None


def object_at(event: Event, key: str) -> Event:
    """An event's object under this key, or an empty one."""
    value = event.get(key)
    return value if isinstance(value, dict) else {}


class SpecLog(LogFormat):
    """What Jest, Vitest, Mocha and RSpec share: runs that may go on side by side, and errors that tests may share."""

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        self.unended: list[ToolRun] = []  # several, if they run side by side
        self.details: dict[Test, list[list[str]]] = {}
        super().__init__(name, findings, budget, log)

    def begin(self) -> ToolRun:
        run = super().begin()
        self.unended.append(run)
        return run

    def end(self, totals: Totals | None = None) -> ToolRun:
        """Ends the latest run. What follows is part of the one before it, if that has not ended."""
        run = self.running()
        run.end(totals)
        self.unended.pop()
        if self.unended:
            self.run = self.unended[-1]
        return run

    def discard(self) -> None:
        """Drops the run that is open, which has turned out to be another tool's."""
        if self.is_running:
            self.end().discard()

    def fail_to_start(self, message: str) -> None:
        """Ends the run as one that failed before any test."""
        self.end().fail(self.problem(message))

    def add_details(self, test: Test, lines: list[str]) -> None:
        """Gives a test these lines as details. The list may still grow, and other tests may share it."""
        self.details.setdefault(test, []).append(lines)

    def message_of(self, lines: list[str]) -> str | None:
        """The message in a failure's details. None stands for their first line."""
        return None

    def close(self) -> None:
        from textwrap import dedent

        worded: dict[tuple[int, ...], tuple[str, str | None]] = {}  # thousands of tests may share one long error
        for test, parts in self.details.items():
            key = tuple(map(id, parts))
            if key not in worded:
                self.budget.check()
                lines = [line for part in parts for line in part]
                worded[key] = dedent("\n".join(lines)), self.message_of(lines)
            test.details, test.message = worded[key]


def indent_of(line: str) -> int:
    """The number of spaces that a line starts with."""
    return len(line) - len(line.lstrip(" "))


def counts_in(summary: str) -> dict[str, int]:
    """The numbers in a summary such as "1 failed, 2 passed", by their words."""
    return {word: int(number) for number, word in re.findall(r"\b([0-9]{1,9}) (?:tests? )?([a-z]+)", summary)}


class UnmarkedRuns(LogFormat):
    """A format whose tool may print only dots until its summary.

    It notices that a log ends in such a run, whose start nothing has marked, after another run has ended.
    """

    _unmarked_start: Problem | None = None
    _unmarked_end = 0  # the last line of what may be such a run
    _last_run_end: int | None = None
    _red_row: Problem | None = None  # the last that is surely of a new run of this tool

    def close(self) -> None:
        super().close()
        runs = self.findings.runs
        if runs and self._red_row and runs[-1].line < self._red_row.line:
            runs[-1].fail(self._red_row)
        if runs and self._unmarked_start and self._unmarked_end == self.log.number:
            if runs[-1].has_ended:
                runs[-1].die(self._unmarked_start)
            else:  # the marks may be its own, and then it has a better reason to give
                runs[-1].fail(self._unmarked_start)

    @on(_RED_MARKS, *_RED_LITERALS, *_SHORT_RED_LITERALS)
    def _red_marks(self, found: Found) -> None:
        for distance, line in enumerate(islice(self.log.lines_before(), _MOST_ROWS), 1):
            if self.log.number - distance == self._last_run_end or (self.name in line and match(_COMMAND, line)):
                self._red_row = self.problem("Another run of tests shows a failure, and has no summary.")
                break
            if not _is_calm(line):
                break
        self._hint_of_run(found)

    @on(_COMMAND, *_COMMAND_LITERALS)
    def _hint_of_run(self, found: Found) -> None:
        self._note_unmarked_start()
        self.log.follow(self._read_marks)

    def follow_marks(self) -> None:
        """Takes any row of dots that comes next for another run's. Call it at a run's last line."""
        self._unmarked_start = None
        self._last_run_end = self.log.number
        self.log.follow(self._read_marks)

    def _read_marks(self, line: str) -> bool:
        if not _is_calm(line):
            return False
        if line not in ("", "...") and not self._unmarked_start:
            self._note_unmarked_start()
        self._unmarked_end = self.log.number
        return True

    def _note_unmarked_start(self) -> None:
        self._unmarked_start = self.problem("Another run of tests starts, and the log ends before its summary.")
        self._unmarked_end = self.log.number


def _is_calm(line: str) -> bool:
    """Whether a line is empty, or a row of marks that shows no failure."""
    return not line or (bool(match(_MARKS, line)) and not match(_RED_MARKS, line))
