"""Packs a report for its page's script, which draws it and judges nothing. static/data.js gives the types.

A month of a large lab has millions of results, so they travel in columns. Tests with equal results share one *course*,
and durations are the leading bytes of their doubles. Only a failure, a retry or a skip is listed one by one.
"""

from __future__ import annotations

import re
import sys
from array import array
from base64 import b64encode
from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from zlib_ng import zlib_ng

from websed.errors import WebSedError
from websed.masking import without_credentials
from websed.matching.chunks import Chunk
from websed.records.drawings import web_url
from websed.records.labels import COMMIT
from websed.records.times import day_and_time_text
from websed.records.values import shown, texts
from websed.records.wording import cut, percent
from websed.report import parts
from websed.report.causes import Cause, message_of, place_of
from websed.report.columns import as_json
from websed.report.histories import Timeline
from websed.report.labels import commit_url, short_commit
from websed.report.model import NO_NAMES, RETRIED, SKIPPED, Course, Results, Run, Summary, TestHistory
from websed.report.records import time_of
from websed.report.report import Report
from websed.report.tracebacks import essential_details

_LONGEST_DETAILS = 65_536
_SHORTEST_DETAILS = 400  # however many tests fail
_DETAILS_OF_JUDGED_RUN = 8_000_000  # characters
_DETAILS_OF_EARLIER_RUNS = 2_000_000  # in all
_FAILURES_OF_EARLIER_RUNS = 20_000  # in all. To find their causes takes a few seconds
_LEFT_OUT = "To keep the page small, {} of this run are left out. Its logs have them."
_EXACT_DURATIONS = 200_000  # the newest, which have three bytes and so four digits. The others are within 3%
_MOST_AROUND = 1000  # failures that show the lines around their place
_LINES_AROUND = 4
_LONGEST_LINE = 300
_NO_LOGS = (".xml", ".trx", ".json", ".jsonl")
_ATTACHMENT = r"\[\[ATTACHMENT\|([^]|\n]{1,2000})"
_MOST_ATTACHMENTS = 50  # of one result
_MOST_OPENED = 2000  # attachments that are looked for, in all
_LARGEST_PICTURE = 2_000_000  # bytes
_ALL_PICTURES = 10_000_000
# By its first bytes. An SVG is not among them, since it can hold a script.
_PICTURE = rb"(?s)(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)"
_LETTERS = "nsprf"  # by a result's code
_CHANGES = ("fixed", "gone", "added")
# The parts that each tab stands for.
_TABS = {
    "runs": ("platforms", "trend"),
    "tests": ("grid",),
    "flaky": ("flaky",),
    "slow": ("slow",),
    "coverage": ("trend",),
}

Json = dict[str, Any]
Key = TypeVar("Key", bound=Hashable)


class _Numbers(dict[Key, int], Generic[Key]):
    """Gives each key the next number when it is first asked for."""

    def __missing__(self, key: Key) -> int:
        return self.setdefault(key, len(self))


class _Pictures:
    """Reads the pictures that failures have attached, for as long as the page has room."""

    def __init__(self, report: Report) -> None:
        self.urls: _Numbers[str] = _Numbers()  # equal pictures share one
        self._report = report
        self._room = _ALL_PICTURES
        self._tries_left = _MOST_OPENED

    def attachments(self) -> dict[TestHistory, Json]:
        """Those of each failure of the judged run. An earlier run's files may have been written over."""
        found = {}
        for test in _in_order_of_reading(self._report):
            if attachments := _attachments_in(shown(test.value("details"))):
                own = [each if each["url"] else each | self._picture(test, each["text"]) for each in attachments]
                found[test] = {"attachments": own}
        return found

    def _file(self, test: TestHistory, name: str) -> str | None:
        results, row = test.last_named()
        kept = self._report.kept_sources.get((results.run, results.platform), {})
        if source := kept.get(shown(test.value("_path"))):
            return source.attached_file(name)
        return self._report.attached_file(results.documents_of(row)[-1].number, name)

    def _picture(self, test: TestHistory, name: str) -> Json:
        """The number of the picture, or a note on why there is none."""
        self._tries_left -= 1
        if self._tries_left < 0:
            return {"note": "left out, to keep the page small"}
        if not (path := self._file(test, name)):
            return {"note": "not found in a folder of the results"}
        try:
            with open(path, "rb") as file:
                if not (kind := re.match(_PICTURE, file.peek())):
                    return {"note": "not a PNG, JPEG, GIF or WebP"}
                data = file.read(_LARGEST_PICTURE + 1)
        except OSError as error:
            return {"note": f"cannot be read: {error.strerror}"}
        if len(data) > _LARGEST_PICTURE:
            return {"note": f"left out, as it is over {_LARGEST_PICTURE // 1_000_000} MB"}
        url = f"data:image/{kind.lastgroup};base64,{b64encode(data).decode()}"
        if url not in self.urls:
            if len(data) > self._room:
                return {"note": "left out, to keep the page small"}
            self._room -= len(data)
        return {"picture": self.urls[url]}


class PageData:
    """All that the page shows. page.jinja draws the top from the last of `runs`."""

    def __init__(self, report: Report, part_names: Collection[str]) -> None:
        self._report = report
        self._tabs = [tab for tab, own in _TABS.items() if any(name in part_names for name in own)]
        self._names: _Numbers[str] = _Numbers()
        self._texts: _Numbers[str] = _Numbers({"": 0})
        self.logs: _Numbers[tuple[str, str | None]] = _Numbers()  # the path and the URL of each
        self._courses: _Numbers[tuple[str, Course]] = _Numbers()
        self._places = {timeline.platform: index for index, timeline in enumerate(report.timelines)}
        self._run_indexes = {run.name: index for index, run in enumerate(report.runs)}
        self._by_platform = parts.verdicts_by_platform(report.summaries_by("platform"), report)
        self._pictures = _Pictures(report)
        self._room = _DETAILS_OF_EARLIER_RUNS
        self._failures_left = _FAILURES_OF_EARLIER_RUNS
        self.platforms = list(map(self._platform, report.timelines))
        # The newest first, so that it is the oldest that find no room for their details.
        self.runs = [self._run(index) for index in reversed(range(len(report.runs)))][::-1]

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def counts(self) -> dict[str, int]:
        """How many tests are in each state that the top counts, if any are."""
        report = self._report
        counts = {change: len(tests) for change, tests in self.runs[-1]["changes"].items()}
        counts["flaky"] = len({test.test for test in report.tests if test.course.flakiness})
        counts["slower"] = len({test.test for test in report.slowdowns})
        return {state: counts[state] for state in ("fixed", "flaky", "slower", "added", "gone") if counts.get(state)}

    def packed_json(self) -> str:
        report = self._report
        has_content = {
            "runs": len(report.runs) > 1,
            "tests": True,
            "flaky": any(course.flakiness for _, course in self._courses),
            "slow": report.summary.duration or report.slowdowns,
            "coverage": any(each and each["coverage"] is not None for run in self.runs for each in run["platforms"]),
        }
        slowdowns = [
            {"test": self._names[test.test], "platform": self._places[test.platform]}
            | {"since": self._run_indexes[rise.since.name], "before": rise.before, "now": rise.now}
            for test, rise in report.slowdowns.items()
        ]
        data = {
            "title": parts.project_of(report),
            "tabs": [tab for tab in self._tabs if has_content[tab]],
            "keywords": dict(self._keywords()),
            "names": self.names,
            "texts": list(self._texts),
            "pictures": list(self._pictures.urls),
            "logs": [path for path, _ in self.logs],
            "courses": [_course(*each) for each in self._courses],
            "platforms": self.platforms,
            "runs": self.runs,
            "slowdowns": slowdowns,
        }
        return b64encode(zlib_ng.compress(as_json(data), 6)).decode()

    def packed_durations(self) -> str:
        """For each platform and run: the first byte of each test's duration, then the second, and perhaps the third."""
        packer = zlib_ng.compressobj(3)
        packed = []
        for timeline in self._report.timelines:
            for run, seconds in zip(self.runs, timeline.grid.seconds):
                doubles = array("d", seconds)
                if sys.byteorder == "little":
                    doubles.byteswap()
                whole = doubles.tobytes()
                packed += [packer.compress(whole[byte::8]) for byte in range(run["durationBytes"])]
        return b64encode(b"".join([*packed, packer.flush()])).decode()

    def _platform(self, timeline: Timeline) -> Json:
        numbers: _Numbers[bytes] = _Numbers()
        own = list(map(numbers.__getitem__, timeline.by_test))
        courses = []
        for codes in numbers:
            course = timeline.course(codes)
            # A pass that only a quiet log implies has a letter of its own.
            letters = (
                "i" if not code and status == "passed" else _LETTERS[code]
                for code, status in zip(codes, course.statuses)
            )
            courses.append(self._courses["".join(letters), course])
        tests = list(map(self._names.__getitem__, timeline.tests))
        return {"name": timeline.platform, "tests": tests, "courses": list(map(courses.__getitem__, own))}

    def _keywords(self) -> Iterator[tuple[int, str]]:
        """Each test's suite, unless its name says it, and what a table of known failures says of it."""
        for results in self._report.runs[-1].platforms.values():
            for test, suite, known in zip(*map(results.table.column, ("test", "suite", "_lookup"))):
                if test in self._names and (known or (suite and shown(suite) not in test)):
                    yield self._names[test], f"{shown(suite)} {shown(known)}"

    def _run(self, index: int) -> Json:
        report = self._report
        summary = report.summaries[index]
        later = len(report.runs) - 1 - index
        moment = time_of(summary)
        tests = sum(len(timeline.tests) for timeline in report.timelines)
        run = self._summary(summary) | {
            "name": summary.run.name,
            "title": "the base" if summary.run.is_unnamed_base else "",
            "time": day_and_time_text(moment) if moment else "",
            "news": parts.news_of(summary),
            "facts": parts.facts_of(summary),
            "labels": [_label(name, value, report.repo) for name, value in summary.labels.items()],
            "platforms": [each and self._summary(each) for each in self._summaries_by_platform(index)],
            "durationBytes": 3 if later * tests < _EXACT_DURATIONS else 2,
        }
        if not later:
            return run | self._findings(report)
        if summary.failed > self._failures_left:
            nothing = {"causesText": "", "results": [], "causes": [], "changes": {}}
            return run | nothing | {"problems": summary.problems, "leftOut": _LEFT_OUT.format("the failures")}
        self._failures_left -= summary.failed
        return run | self._findings(report.news_as_of(index))

    def _findings(self, report: Report) -> Json:
        """The causes, the changes and the telling results of a report's last run."""
        is_judged = report is self._report
        results = list(self._failures(report, is_judged))
        results += self._remarks(report.runs[-1], (RETRIED, SKIPPED) if is_judged else (RETRIED,))
        changes: dict[str, dict[int, None]] = {change: {} for change in _CHANGES}
        for test in report.tests:
            if test.course.change in changes:
                changes[test.course.change][self._names[test.test]] = None
        causes, start = [], 0
        for cause in report.causes:
            causes.append(self._cause(cause, report) | {"results": list(range(start, start + len(cause.tests)))})
            start += len(cause.tests)
        # A broken record is shown as a cause.
        said = {shown(test.value("message")) for test in report.cause_of if test.is_broken_record}
        return {
            "causesText": parts.tally_of(report).removesuffix("."),
            "problems": [each for each in report.summary.problems if not {each, each.partition(": ")[2]} & said],
            "results": results,
            "causes": causes,
            "changes": {change: list(tests) for change, tests in changes.items() if tests},
            "leftOut": _LEFT_OUT.format("some details") if any(each["details"] < 0 for each in results) else "",
        }

    def _summaries_by_platform(self, index: int) -> list[Summary | None]:
        return [self._by_platform[platform][index] for platform in self._places]

    def _summary(self, summary: Summary) -> Json:
        brief = f"{parts.thousands(summary.failed)} failed" if summary.failed else summary.verdict
        if summary.failed and summary.broken:
            brief += ", broken"
        if summary.coverage is not None:
            brief += f" · {percent(summary.coverage, 100, 1, '.')} covered"
        results = summary.run.platforms.get(shown(summary.keys.get("platform")))
        only = results.newest_document if results and results.files == 1 else None
        return {
            "verdict": summary.verdict,
            "failed": summary.failed,
            "counts": parts.counts_of(summary),
            "brief": brief,
            "coverage": summary.coverage,
            "log": self.logs[only.path, only.url] if only else -1,
        }

    def _cause(self, cause: Cause, report: Report) -> Json:
        word = parts.word_of(cause) if len(report.runs) == 1 and cause.state == "new" else cause.state
        since = parts.since_of(cause, report, "since run")
        known = "; ".join(list(dict.fromkeys(filter(None, map(parts.known_of, cause.tests))))[:3])
        rows = list(dict.fromkeys(map(self._report.known_row, cause.tests)))[:3]
        remarks = [remark for remark in parts.remarks_on(cause) if remark != word]
        return {
            "number": cause.number,
            "state": word,
            "size": parts.size_of(cause, report),
            "messages": cause.messages or ["No message"],
            "since": since,
            "known": known,
            "issues": [{"text": row.issue, "url": web_url(row.url), "beside": row.beside_issue} for row in rows if row],
            "aside": " · ".join(filter(None, (*remarks, since, known, *(each.text for each in cause.differences)))),
            "lastGood": cause.last_good and self._run_indexes[cause.last_good.name],
            "differences": [{"text": each.text, "url": each.url} for each in cause.differences],
        }

    def _failures(self, report: Report, is_judged: bool) -> Iterator[Json]:
        """Cause by cause. The first of each is what a reader opens, so it is the last to lose its details."""
        share = max(_DETAILS_OF_JUDGED_RUN // (len(report.cause_of) or 1), _SHORTEST_DETAILS)
        of_first = max(_DETAILS_OF_JUDGED_RUN // (len(report.causes) or 1), _SHORTEST_DETAILS)
        around = _lines_around(report) if is_judged else {}
        attached = self._pictures.attachments() if is_judged else {}
        for test, cause in report.cause_of.items():
            is_first = test is cause.tests[0]
            most = min(of_first if is_first else share, _LONGEST_DETAILS)
            result = self._result(*test.last_named(), most, is_judged) | {"cause": cause.number}
            if test.is_broken_record and message_of(test) != (problem := shown(test.value("message"))):
                result |= {"message": self._texts[message_of(test)], "problem": problem}
                result["line"] = _line_of_headline(test) or result["line"]
            if is_judged and (is_first or share > _LONGEST_DETAILS // 4):
                result["place"] = ":".join(map(str, filter(None, place_of(test))))
            yield result | around.get(test, {}) | attached.get(test, {})

    def _remarks(self, run: Run, codes: Sequence[int]) -> Iterator[Json]:
        """The results of those codes that have a message, such as the reason for a skip."""
        for results in run.platforms.values():
            for code in filter(results.codes.__contains__, codes):
                for row in results.rows_with(code):
                    if results.table.value("message", row) and results.table.value("test", row):
                        yield self._result(results, row, _LONGEST_DETAILS, is_judged=False)

    def _result(self, results: Results, row: int, most: int, is_judged: bool) -> Json:
        name, message, path, url = texts(
            [results.table.value(each, row) for each in ("test", "message", "_path", "_url")]
        )
        details, text = -1, ""
        if is_judged or self._room > 0:
            text = essential_details(shown(results.table.value("details", row)), most)
            self._room -= 0 if is_judged or text in self._texts else len(text)
            details = self._texts[text]
        return {
            "platform": self._places[results.platform],
            "test": -1 if name in NO_NAMES else self._names[name],
            "message": self._texts[message],
            "details": details,
            "log": self.logs[path, url or None] if path else -1,
            "line": results.table.value("_line", row),
            "attachments": _attachments_in(text),
        }


def names_by_urgency(report: Report) -> list[str]:
    """The name of each test: those that fail, then those that have failed or are flaky, and then the rest."""
    unsteady = (test for test in report.tests if test.course.flakiness or "failed" in test.course.statuses)
    names = dict.fromkeys(test.test for test in (*_in_order_of_reading(report), *unsteady))
    for timeline in report.timelines:
        names |= dict.fromkeys(timeline.tests)
    return [name for name in names if name not in NO_NAMES]


def _attachments_in(details: str) -> list[Json]:
    names = list(dict.fromkeys(re.findall(_ATTACHMENT, details)))
    return [{"text": name, "url": web_url(name)} for name in names[:_MOST_ATTACHMENTS]]


def _in_order_of_reading(report: Report) -> list[TestHistory]:
    """The failures, with the first of each cause before all the others."""
    return sorted(report.failures, key=lambda test: test is not report.cause_of[test].tests[0])


def _line_of_headline(broken: TestHistory) -> int | None:
    """The passages in a broken record's details have their lines' numbers."""
    headline = re.escape(message_of(broken).strip())
    found = re.search(rf"(?m)^ *(\d+)  .*{headline}", shown(broken.value("details")))
    return int(found[1]) if found else None


def _lines_around(report: Report) -> dict[TestHistory, Json]:
    """The lines of its log around each failure's place. Each log is read once more, as far as its last failure."""
    places: dict[int, list[tuple[int, TestHistory]]] = {}  # by the number of the document
    for test in _in_order_of_reading(report)[:_MOST_AROUND]:
        results, row = test.last_named()
        document = results.documents_of(row)[-1]
        if test.value("_line") and not document.path.lower().endswith(_NO_LOGS):
            places.setdefault(document.number, []).append((test.value("_line"), test))
    found = {}
    for number, own in places.items():
        wanted = sorted({line + step for line, _ in own for step in range(-_LINES_AROUND, _LINES_AROUND + 1)})
        with suppress(WebSedError):  # it is gone, or time is up, and the details must do
            lines = dict(_numbered_lines(report.read_again(number), wanted))
            for line, test in own:
                near = [each for each in range(line - _LINES_AROUND, line + _LINES_AROUND + 1) if each in lines]
                if line in lines:
                    found[test] = {"around": {"first": near[0], "text": "\n".join(map(lines.__getitem__, near))}}
    return found


def _numbered_lines(chunks: Iterable[Chunk], wanted: Sequence[int]) -> Iterator[tuple[int, str]]:
    """The lines of those numbers, which are in order, with their credentials masked."""
    before = b""
    for chunk in chunks:
        data, first = chunk.clean().data, chunk.first_line
        end = first + data.count(b"\n") + (not data.endswith(b"\n"))
        if own := wanted[bisect_left(wanted, first) : bisect_left(wanted, end)]:
            # A private key may have begun in the chunk before.
            lines = without_credentials((before + data).decode(errors="replace")).split("\n")[before.count(b"\n") :]
            yield from ((number, cut(lines[number - first], _LONGEST_LINE)) for number in own)
        if end > wanted[-1]:
            return
        before = data


def _course(letters: str, course: Course) -> Json:
    """A course, with the states by which a reader can choose its tests."""
    status = course.statuses[-1]
    states = {
        "new": course.change == "regressed" and len(letters) > 1,
        "flaky": course.flakiness,
        "has failed": "f" in letters and status != "failed" and not course.is_gone,
        "no result": status == "none" and not course.is_gone,
        status: status != "none",
        course.change: course.change in _CHANGES,
    }
    flakes, passes_needed = course.flakiness or (0, 0)
    held = [state for state, holds in states.items() if holds]
    return {"cells": letters, "states": held, "flakes": flakes, "passesNeeded": passes_needed}


def _label(name: str, value: str, repo: str | None) -> Json:
    if name == COMMIT:
        return {"text": f"commit {short_commit(value)}", "url": commit_url(repo, value)}
    return {"text": f"{name} {value}", "url": None}
