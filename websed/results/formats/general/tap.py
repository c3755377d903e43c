"""The lines of TAP itself, in versions 12 to 14, and of the kernel's KTAP."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from textwrap import dedent

from websed.results.format import LONGEST_MATCHED, Found, LogFormat, match, on
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import DEEPEST, MOST_LINES_BEFORE, number_repeats, seconds, telling_line

# After a `#` that starts a word, so not in `Array#skip`. SKIP and TODO are TAP's, and the rest are its dialects'.
_DIRECTIVE = (
    r"(?i)(?<!\S)#\s*"
    r"(?P<word>skip\w*|todo\b|xfail\b|xpass\b|timeout\b|error\b|exit=|time=|in (?=\d+ ?ms$))[:\s]*(?P<rest>.*)"
)

# A subtest is indented or, by kselftest's runner, put in a comment.
_MARGIN = r"(?P<margin>(?:# )*[ \t]*)"
_RESULT = r"(?P<not>not )?ok(?: +(?P<number>[0-9]{1,9}))?(?P<dash> +-)?(?: +(?P<text>[^\t ].*)|$)"
_STRUCTURE = _MARGIN + r"(?:(?:not )?ok(?: |$)|1\.\.[0-9]|K?TAP version|selftests: )"
_KERNEL_VERSIONS = ("KTAP version 1", "TAP version 14")


class TapStreams(LogFormat):
    """The rules for TAP's own lines. A log may hold many streams, and each is a run unless a harness says otherwise."""

    stream: Stream | None = None

    def close(self) -> None:
        self.finish_stream()

    def run_for_stream(self) -> ToolRun:
        return self.begin()

    def finish_stream(self) -> None:
        stream, self.stream = self.stream, None
        if stream:
            _drop_timings(stream.tree.root.points)
            _drop_needless_headings(stream.tree.root.points)
            self.report(stream)

    def report(self, stream: Stream) -> None:
        run, tree = stream.run, stream.tree
        if not stream.is_sure:
            run.discard()
            return
        run.tests += tree.tests()
        number_repeats(run.tests)
        if stream.skip_reason is not None:
            run.add(Test(None, "skipped", run.line, message=stream.skip_reason))

        last_line = stream.last.line if stream.last else run.line
        if fault := tree.root.fault() or tree.subtest_fault:
            run.die(Problem(fault, last_line))
        elif not stream.is_whole:
            run.die(Problem("The log ends before the run does: no plan accounts for its last tests.", last_line))
        run.end(Totals(failed=stream.stated_failures))

    def _start(self, version: str | None = None) -> Stream:
        self.finish_stream()
        self.stream = Stream(self.run_for_stream(), version)
        return self.stream

    def _unfinished(self, is_indented: bool = False) -> Stream | None:
        if self.stream and (not self.stream.tree.root.is_full or (is_indented and self.stream.braces)):
            return self.stream
        return None

    def _depth(self, margin: str) -> int | None:
        """None for a line that only looks like TAP: it is in a comment, or indented with no run around it."""
        if len(margin.expandtabs()) < 2:
            return 0
        stream = self._unfinished(is_indented=True)
        if stream is None or (margin.startswith("#") and not stream.is_in_selftest):
            return None
        return len(margin.expandtabs())

    @on(r" ?(?P<version>K?TAP version [0-9]{1,2})$", "TAP version ")
    def _version(self, found: Found) -> None:
        stream = self.stream
        if stream and stream.has_only_headings and not (stream.version and stream.has_announced_more):
            stream.version = stream.version or found["version"]
            stream.has_announced_more = False
        else:
            self._start(found["version"])
        self._follow_comments()

    @on(r"# selftests: \S+: \S", "# selftests: ")
    def _selftest(self, found: Found) -> None:
        stream = self._unfinished() or self._start()
        stream.is_in_selftest = stream.has_announced_more = True
        self._follow_comments()

    @on(r"(?P<margin>[ \t]*)# Subtest(?::|$)", "# Subtest")
    def _subtest(self, found: Found) -> None:
        stream = self._unfinished(is_indented=bool(found["margin"])) or self._start()
        stream.has_announced_more |= not (found["margin"] and stream.braces)
        stream.subtest_margin = found["margin"]
        self._follow_comments()

    @on(_MARGIN + r"1\.\.(?P<plan>[0-9]{1,9})(?: *#\s*(?P<skip>(?i:skip)\S*)?\s*(?P<reason>.*))?$", "1..")
    def _plan(self, found: Found) -> None:
        depth = self._depth(found["margin"])
        if depth is None:
            return
        plan = int(found["plan"])
        stream = self.stream
        if stream is None or (depth == 0 and not _takes_plan(stream, plan)):
            stream = self._start()
        if not found["margin"].startswith("#"):  # a selftest is judged by its exit status, and many miscount
            level = stream.tree.level(depth)
            level.set_plan(plan)
            # KUnit indents a suite's heading with its cases, and gives no totals for a suite of one case.
            is_suite = found["margin"] == stream.subtest_margin and not level.plan_is_last
            level.is_counted |= is_suite and stream.version in _KERNEL_VERSIONS
        if depth == plan == 0 and found["skip"]:
            stream.skip_reason = found["reason"]
        self._follow_comments()

    @on(_MARGIN + _RESULT, "ok ", "ok\n")
    def _result(self, found: Found) -> None:
        depth = self._depth(found["margin"])
        if depth is None:
            return
        stream = self.stream if depth else self._stream_of_result(found)
        if stream is None:
            return
        text = found["text"] or ""
        number = int(found["number"]) if found["number"] else None
        point = Point(not found["not"], number, text.removesuffix(" {"), self.log.number)
        if point.status == "failed" and not (stream.last and stream.last.comments):
            point.before = self._lines_since_result()
        # The kernel's tests say what is wrong before the result, so what follows it is about the next test.
        is_bare = stream.version is not None and not found["dash"]
        is_kunit = stream.version == "TAP version 14" and any(f"# {point.name}: " in line for line in point.before)
        explains_first = stream.is_in_selftest or is_bare or is_kunit
        if is_bare and stream.version == "TAP version 13" and not depth and stream.tree.root.plan is None:
            point.heading = self._tape_heading(stream)
        stream.tree.add(point, depth)
        if stream.version == "KTAP version 1" and not stream.is_in_selftest:
            stream.tree.level(depth).is_counted = True
        stream.last, stream.last_depth = point, depth
        stream.braces = [outer for outer in stream.braces if outer < depth]
        if text == "{" or text.endswith(" {"):
            stream.braces.append(depth)
        stream.has_sure_result |= number == 1 or bool(found["not"] and (number or found["dash"]))
        if depth == 0:
            stream.is_in_selftest = stream.has_announced_more = False
        self._follow_comments(point, is_explained=point.status == "failed" and not explains_first)

    def _tape_heading(self, stream: Stream) -> str | None:
        """tape gives a test's name as a comment, and then a result for each of its assertions."""
        last = stream.last
        if not last or last.line < self.log.number - 1:
            for line in reversed(self._lines_since_result()):
                if line.startswith("# "):
                    return line[2:]
        return last.heading if last else None

    def _stream_of_result(self, found: Found) -> Stream | None:
        number = int(found["number"] or 0)
        if stream := self._unfinished():
            follows_strays = number == 1 and not stream.is_sure
            if not follows_strays:
                return stream
        elif self.stream and self._is_beyond_plan(self.stream, found):
            return self.stream
        if number or found["not"] or found[0].startswith("ok - "):
            return self._start()
        return None

    def _is_beyond_plan(self, stream: Stream, found: Found) -> bool:
        """Of a result after the plan was met. Else it starts another run, or is some program's `ok 200`."""
        root = stream.tree.root
        is_next_line = self.log.number == stream.last_line + 1
        if not found["number"]:
            has_no_numbers = stream.last is not None and stream.last.number is None
            return bool(found["not"]) or (is_next_line and has_no_numbers and not root.plan_is_last)
        number = int(found["number"])
        return number != 1 and (is_next_line or bool(found["dash"]) or 0 < number <= len(root.points) + 1)

    def _takes_brace(self, stream: Stream, line: str) -> bool:
        """Subtests may also follow their parent: `ok 1 - cart {`, the subtests, and `}`. After YAML, `{` is alone."""
        brace, depth = line.lstrip(), len(line.expandtabs()) - 1
        if brace == "{" and stream.last and stream.last.yaml and depth == stream.last_depth:
            stream.braces.append(depth)
            return True
        if brace == "}" and stream.braces[-1:] == [depth]:
            stream.braces.pop()
            if parents := stream.tree.level(depth).points:
                stream.tree.adopt(parents[-1], depth)
            return True
        return False

    @on(r"[ \t]*Bail out!\s*(?P<reason>.*)", "Bail out!")
    def _bail_out(self, found: Found) -> None:
        stream = self.stream or self._start()
        stream.run.die(self.problem(f"The tests gave up: {found['reason'] or 'no reason is given.'}"))

    @on(r"# Looks like your test exited with (?P<code>[0-9]{1,9})", "# Looks like your test")
    def _exited(self, found: Found) -> None:
        stream = self.stream or self._start()
        stream.run.fail(self.problem(f"The test program ended with exit code {found['code']}."))
        stream.has_announced_more |= stream.last is None

    # KUnit, after the cases of a suite or the parameters of a case.
    @on(r"[ \t]*# (?!Totals:)\S+: pass:\d+ fail:\d+ skip:\d+ total:\d+$", " total:")
    def _kunit_totals(self, found: Found) -> None:
        if self.stream:
            self.stream.tree.innermost.is_counted = True

    @on(r"# (?:fail|cancelled) +(?P<count>[0-9]{1,9})$", "# fail ", "# cancelled ")
    def _stated_failures(self, found: Found) -> None:
        if self.stream and self.stream.tree.root.is_full:
            self.stream.stated_failures += int(found["count"])

    def _follow_comments(self, point: Point | None = None, is_explained: bool = False) -> None:
        """Comments and YAML hold what the tests print. If the point `is_explained`, they are its details."""
        stream = self.stream
        if stream is None:
            return
        stream.last_line = self.log.number

        def take(line: str) -> bool:
            text = line.lstrip()
            is_indented = line != text
            if point and text == "---" and is_indented and not point.yaml:
                self._follow_yaml(point, line.removesuffix(text))
                return True
            if text in ("{", "}") and self._takes_brace(stream, line):
                self._follow_comments()
                return True
            # Mocha gives the error as indented lines, and Perl starts it with an empty one.
            is_comment = text.startswith("#") or (is_explained and (is_indented or not line))
            if not is_comment or self._has_rule_for(line):
                if stream.is_in_braces:  # no rule looks for the closing one
                    self._follow_comments()
                return False
            stream.last_line = self.log.number
            if point and is_explained:
                self.log.keep(point.comments, line)
            return True

        self.log.follow(take)

    def _has_rule_for(self, comment: str) -> bool:
        is_in_selftest = self.stream is not None and self.stream.is_in_selftest
        if not is_in_selftest and re.match(r"# +(?:not ok|ok|1\.\.)", comment):
            return False
        return any(rule.match(comment, 0, LONGEST_MATCHED) for rule in TapStreams.rules)

    def _follow_yaml(self, point: Point, indent: str) -> None:
        def take(line: str) -> bool:
            if line == indent + "...":
                self._follow_comments()
                return True
            if line and not line.startswith(indent):
                return False
            self.log.keep(point.yaml, line)
            return True

        self.log.follow(take)

    def _lines_since_result(self) -> list[str]:
        """Back to the last result, plan or heading."""
        lines: list[str] = []
        for line in self.log.lines_before():
            if len(lines) == MOST_LINES_BEFORE or line.strip() == "...":
                break
            if match(_STRUCTURE, line):
                break
            if not line.lstrip().startswith("# Subtest"):
                lines.append(line)
        return lines[::-1]


def _takes_plan(stream: Stream, plan: int) -> bool:
    """Else the plan is the start of another run."""
    root = stream.tree.root
    if root.plan is not None:
        return False
    return stream.is_sure or (len(root.points) == plan and not any(point.number for point in root.points))


def _drop_needless_headings(points: list[Point]) -> None:
    names = Counter(point.name for point in points)
    for point in points:
        if not point.name or names[point.name] == 1:
            point.heading = None


def _drop_timings(points: list[Point]) -> None:
    """`bats --timing` ends every name with one: `ok 1 adds in 12ms`."""
    ran = [point for point in points if point.status != "skipped"]
    if not all(re.search(r" in [0-9]{1,9}ms$", point.name) for point in ran):
        return
    for point in points:
        if found := re.search(r" in ([0-9]{1,9})ms$", point.name):
            point.name = point.name[: found.start()]
            point.duration = seconds(found[1], 1000)


class Stream:
    """One stream of TAP, and what is needed to tell whether it is whole."""

    def __init__(self, run: ToolRun, version: str | None) -> None:
        self.run = run
        self.version = version
        self.tree = PointTree()
        self.last: Point | None = None
        self.last_depth = 0
        self.last_line = 0  # of the last result, or of the plan, comments or YAML that follow it
        self.braces: list[int] = []  # the depth of each that is open
        self.subtest_margin: str | None = None  # of the last `# Subtest`
        self.has_sure_result = False
        self.is_in_selftest = False
        self.has_announced_more = False
        self.skip_reason: str | None = None
        self.stated_failures = 0

    @property
    def is_sure(self) -> bool:
        """Any program may print `ok 200` or `not ok`."""
        has_plan = self.tree.root.plan is not None
        return bool(self.version or has_plan or self.has_sure_result or self.has_announced_more or self.run.death)

    @property
    def has_only_headings(self) -> bool:
        return not self.last and self.tree.root.plan is None and not self.is_in_selftest and not self.run.death

    @property
    def is_in_braces(self) -> bool:
        """A test's name may end in a brace too, so a subtest must have followed."""
        return bool(self.braces) and self.tree.is_in_subtest

    @property
    def is_whole(self) -> bool:
        root = self.tree.root
        if self.is_in_braces:
            return False
        if self.has_announced_more and not root.plan_is_last:
            return False
        if root.plan is not None:
            return len(root.points) >= root.plan or root.plan_is_last
        # KTAP may leave out its plan, and before Linux 5.10 KUnit had one only for each suite.
        is_kernel = self.version in _KERNEL_VERSIONS and bool(root.points)
        return is_kernel and all(point.subtests_had_plan_first and point.duration is None for point in root.points)


class PointTree:
    """A stream's results with their subtests, and whether they meet their plans."""

    def __init__(self) -> None:
        self.root = Level(0)
        self.subtest_fault: str | None = None
        self._open = [self.root]

    @property
    def innermost(self) -> Level:
        return self._open[-1]

    @property
    def is_in_subtest(self) -> bool:
        return len(self._open) > 1

    def level(self, depth: int) -> Level:
        """The one that a line at this depth belongs to. It is opened if it is new."""
        for index, level in enumerate(self._open):
            if level.depth == depth or index == DEEPEST:
                return level
            if level.depth > depth:  # its first subtest had subtests, and they came first
                break
        else:
            index = len(self._open)
        self._open.insert(index, Level(depth))
        return self._open[index]

    def add(self, point: Point, depth: int) -> None:
        self.adopt(point, depth)
        self.level(depth).points.append(point)

    def adopt(self, point: Point, depth: int) -> None:
        """All that is open deeper than the point becomes its subtests."""
        while self.innermost.depth > depth:
            level = self._open.pop()
            point.subtests[:0] = level.points
            point.counts_subtests = level.is_counted
            point.subtests_had_plan_first = level.plan is not None and not level.plan_is_last
            if point.status == "passed" and (fault := level.fault()):
                self.subtest_fault = self.subtest_fault or f"In the subtests of {point.label}: {fault}"

    def tests(self, suite: str | None = None) -> Iterator[Test]:
        for point in self.root.points:
            yield from _tests_of(point, " > ".join(filter(None, [suite, point.heading])) or None)
        for level in self._open[1:]:  # the log ends before their parent's result
            for point in level.points:
                yield from (test for test in _tests_of(point, suite) if test.status == "failed")


class Level:
    """The results at one indent, so far."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.points: list[Point] = []
        self.plan: int | None = None
        self.plan_is_last = False
        self.is_counted = False  # the tool counts these subtests, so each is a test in its own right

    @property
    def is_full(self) -> bool:
        return self.plan_is_last or (self.plan is not None and len(self.points) >= self.plan)

    def set_plan(self, plan: int) -> None:
        self.plan = plan
        self.plan_is_last = bool(self.points)

    def fault(self) -> str | None:
        if self.plan is None:
            return None
        if len(self.points) != self.plan:
            return f"The plan is for {self.plan} tests, but the log has results for {len(self.points)}."
        numbers = [point.number for point in self.points if point.number is not None]
        if len(set(numbers)) < len(numbers) or not all(1 <= number <= self.plan for number in numbers):
            return "The tests' numbers do not fit the plan: one is repeated, or another is missing."
        return None


def _tests_of(point: Point, suite: str | None, depth: int = 0) -> Iterator[Test]:
    """Subtests count as their tool counts them. Where it does not, those that failed stand for their parent."""
    path = " > ".join(filter(None, [suite, point.label]))
    subtests = point.subtests if depth < DEEPEST else []
    inner = [test for subtest in subtests for test in _tests_of(subtest, path, depth + 1)]
    failures = [test for test in inner if test.status == "failed"]
    fails_by_itself = point.status == "failed" and not failures

    if point.is_from_node:
        yield from inner
        if not point.is_suite or fails_by_itself:
            yield point.as_test(suite)
    elif point.counts_subtests and inner:
        yield from inner
        if fails_by_itself:
            yield point.as_test(suite)
    elif failures and not point.is_todo:
        yield from failures
    else:
        yield point.as_test(suite)


class Point:
    """One `ok` or `not ok`, and the text that belongs to it."""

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
            self.duration = seconds(rest, 1000)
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
            test.duration = seconds(self._value("duration_ms"), 1000)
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
