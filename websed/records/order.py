"""Puts runs in order, from oldest to newest: by their names where those tell it, and else by their times."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise

from websed.errors import Miss, WrongBlock, listing, quoted
from websed.records.documents import DAY, Dated, RunOptions
from websed.records.values import natural_key

# What is due in a run is judged from this many, however few are shown.
RECENT_RUNS = 30

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>20\d\d)"
_NAMED_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DAY = r"(?P<day>[12]\d|3[01]|0?[1-9])"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_GAP = r"[-._ ,]{1,2}"
_YEAR_FIRST_FORMS = (
    rf"(?<!\d){_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}(?!\d)",
    rf"(?<![0-9a-f]){_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)(?:\d\d){{0,3}}(?![0-9a-f])",
)
# Those that natural order would get wrong. A weekday in front is part of the date.
_DATE_FORMS = (
    rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
    rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"(?=\d{{8}}){_DAY}{_MONTH}{_YEAR}",
    rf"(?=\d{{8}}){_MONTH}{_DAY}{_YEAR}",
    rf"{_DAY}[-._ ]?{_NAMED_MONTH}[-._ ]?{_YEAR}",
    rf"{_NAMED_MONTH}[-._ ]?{_DAY}{_GAP}{_YEAR}",
    rf"{_YEAR}[-._ ]?{_NAMED_MONTH}[-._ ]?{_DAY}",
)
_WEEKDAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}}{_GAP})?"
_COMMIT = r"[0-9a-f]{7,64}"
_COPY = r"(?i)(?<![a-z])(?:old|bak|backup|copy|orig|saved?|te?mp)(?![a-z])"
# With no zero in front of a number, since 01.02 is a date.
_VERSION = r"""(?xi)
    (?P<prefix> \D*? ) (?: v | (?=\d+\.\d) ) (?P<numbers> (?:0|[1-9]\d*+) (?: \. (?:0|[1-9]\d*+) )*+ )
    (?: [-._~]? (?P<stage> dev|snapshot|alpha|a|beta|b|m|pre|rc ) (?P<step> [-._]? \d[\d.]*+ )? )?
    (?P<build> (?: [-._] post\d++ | -\d++ (?:-g[0-9a-f]++)? | \+[\w.-]++ )? )
"""
_STAGES = {"dev": 0, "snapshot": 0, "alpha": 1, "a": 1, "beta": 2, "b": 2, "m": 2, "pre": 3, "rc": 4, "": 5}
# A checkout or a copy gives its files times as close as this, in any order.
_SAME_COPY_SECONDS = 60
_LONGEST_NAME = 300


def in_order(times: Mapping[str, Dated | None], options: RunOptions) -> list[str]:
    """The runs from oldest to newest. Their times are needed only if `named_order` gives none."""
    names = counted_runs(times, options)
    return named_order(names, options) or _by_time({name: times[name] for name in names}, options)


def counted_runs(names: Iterable[str], options: RunOptions) -> list[str]:
    """Each name once, less `latest`: beside others, that is a copy of one of them."""
    distinct = list(dict.fromkeys(names))
    if options.order == "time":
        return distinct
    return [name for name in distinct if not is_latest(name) or name == options.last_run] or distinct


def is_latest(name: str) -> bool:
    return name.lower() == "latest"


def named_order(names: Collection[str], options: RunOptions) -> list[str] | None:
    """The runs in the order of their names. None if their times must decide."""
    if options.order == "time" and len(names) > 1:
        return None
    return by_name(names) or (sorted(names, key=natural_key) if options.order == "name" else None)


def up_to_last(order: Sequence[str], options: RunOptions) -> Sequence[str]:
    """The runs, less those after the one that the caller has named."""
    if options.last_run is None:
        return order
    if options.last_run not in order:
        raise WrongBlock(f"there is no run {quoted(options.last_run)}", listing(list(order[::-1]), "runs"))
    return order[: order.index(options.last_run) + 1]


def worth_listing(
    names: Sequence[str], options: RunOptions, looks_back: bool, times: Mapping[str, Dated | None] | None = None
) -> Collection[str]:
    """The runs whose documents are needed. With `looks_back`, so are those that `OtherRuns` tells of."""
    order = in_order(times, options) if times else named_order(counted_runs(names, options), options)
    if order is None or options.newest is None or options.last_run not in (None, *order):
        return names if looks_back else counted_runs(names, options)
    most = max(options.newest.most, RECENT_RUNS) + 1 if looks_back else options.newest.most
    wanted = {*up_to_last(order, options)[-most:], order[-1]}
    if looks_back:
        others = rivals(names, options)
        if times:
            others = sorted(others, key=lambda name: (times[name] or Dated(0)).seconds)[-1:]
        wanted.update(others)
    return wanted


def rivals(names: Iterable[str], options: RunOptions) -> list[str]:
    """The runs that may be newer than the last by name: all where names wrap round, and the lowest of a counter."""
    names = list(dict.fromkeys(names))
    order = None if options.order else by_name(counted_runs(names, options))
    if not order:
        return []
    passed_over = [name for name in names if name not in order]
    if _as_versions(order) or all(map(date_in, order)):
        return passed_over
    return passed_over + (order[:-1][:1] if is_counter(order) else order[:-1])


def is_counter(names: Sequence[str]) -> bool:
    """Whether the names differ in just one number, and it is not a month and a day, as in 1231 and 0101."""
    numbers = [re.findall(r"[0-9]+", name) for name in names]
    if len(set(map(len, numbers))) > 1:
        return False
    varying = [place for place in zip(*numbers) if len(set(place)) > 1]
    if len(varying) != 1:
        return False
    are_days = all(re.fullmatch(r"(0[1-9]|1[0-2])[0-3]\d", number) for number in varying[0])
    return not (are_days and min(varying[0]).startswith("0"))  # 1001 and 1002 have not wrapped round, whatever they are


def is_stray(name: str, names: Iterable[str]) -> bool:
    """Whether this run is named by a word or as a copy, as `old` and `41.bak` are, among others that are numbered."""
    if not name or _is_numbered(name):
        return False
    numbered = list(filter(_is_numbered, names))
    return len(numbered) > 1 and by_name(numbered) is not None


def stray_mend(name: str, names: Collection[str]) -> str:
    """Says how to leave a stray folder out of the runs."""
    patterns = {r".*\d.*"}
    if any(re.search("[0-9]", each) and not _is_numbered(each) for each in names):
        patterns = {re.sub("[0-9]+", r"\\d+", re.escape(each)) for each in names if _is_numbered(each)}
    mend = f"write {{run:{patterns.pop()}}} in the source" if len(patterns) == 1 else "move it away from the runs"
    return f"if {quoted(name)} is no run, {mend}"


def _is_numbered(name: str) -> bool:
    return bool(re.search("[0-9]", name)) and not re.search(_COPY, name)


def by_name(names: Collection[str]) -> list[str] | None:
    """The runs in the order that their names tell. None if they tell none."""
    if len(names) < 2:
        return list(names)
    if all(re.fullmatch(_COMMIT, name) for name in names) and not all(map(str.isdecimal, names)):
        return None
    is_year_first = all(any(re.search(form, name) for form in _YEAR_FIRST_FORMS) for name in names)
    orders = set() if is_year_first else {_as_dates(names, form) for form in _DATE_FORMS}
    if dated := [order for order in orders if order]:
        return list(dated[0]) if len(dated) == 1 else None  # 01-02 and 02-01 may be read either way
    if versions := _as_versions(names):
        return versions
    return sorted(names, key=natural_key) if _differ_only_in_numbers(names) else None


@lru_cache(maxsize=1024)
def date_in(name: str) -> float | None:
    """The start of the day that a run is named for, in UTC. Of two ways to read it, the later."""
    if "20" not in name or len(name) > _LONGEST_NAME:
        return None
    days = []
    for form in (*_YEAR_FIRST_FORMS, *(rf"(?i)(?<![0-9a-f]){form}(?![0-9a-f])" for form in _DATE_FORMS)):
        if found := re.search(form, name):
            with suppress(ValueError):
                days.append(datetime(*_date_of(found), tzinfo=UTC).timestamp())
    return max(days, default=None)


def no_later_than_name(dated: Dated | None, run: str, clock: float) -> Dated | None:
    """A document's time, but at most two days after the date that its run is named for: a copy is not a new run."""
    day = date_in(run)
    if day is None:
        return dated
    latest = day + 2 * DAY
    if latest >= (dated.seconds if dated else clock):
        return dated
    return (dated or Dated(0, is_file_time=True))._replace(seconds=latest, has_zone=True)


def _differ_only_in_numbers(names: Iterable[str]) -> bool:
    """A version may have more numbers than another, as 6.1.2 has beside 6.2."""
    return len({re.sub(r"[0-9]+(?:\.[0-9]+)*", "0", name) for name in names}) == 1


def _as_versions(names: Collection[str]) -> list[str] | None:
    keys = {}
    prefixes = set()
    for name in names:
        found = re.fullmatch(_VERSION, name[:_LONGEST_NAME])
        if not found:
            return None
        prefixes.add(found["prefix"])
        numbers = [int(number) for number in re.sub(r"(\.0)+$", "", found["numbers"]).split(".")]
        stage = _STAGES[(found["stage"] or "").lower()]
        keys[name] = numbers, stage, natural_key((found["step"] or "").lstrip("-._")), natural_key(found["build"])
    return sorted(names, key=lambda name: (keys[name], name)) if len(prefixes) == 1 else None


def _as_dates(names: Collection[str], form: str) -> tuple[str, ...] | None:
    dates = {}
    rests = {}
    for name in names:
        found = re.search(rf"(?i){_WEEKDAY}(?<!\d){form}(?!\d)", name)
        if not found:
            return None
        dates[name] = _date_of(found)
        rests[name] = f"{name[: found.start()]} {name[found.end() :]}"
    if not _differ_only_in_numbers(rests.values()):
        return None
    return tuple(sorted(names, key=lambda name: (dates[name], natural_key(rests[name]))))


def _date_of(found: re.Match[str]) -> tuple[int, int, int]:
    month = found["month"].lower()
    return int(found["year"]), _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(found["day"])


def _by_time(times: Mapping[str, Dated | None], options: RunOptions) -> list[str]:
    """A run with no time goes last, so that an older one cannot pass for it. Only the newest must be sure."""
    dated = {name: time for name, time in times.items() if time}
    undated = sorted(times.keys() - dated.keys(), key=natural_key)
    if not dated:
        raise _unordered(undated[0], undated[1], "neither has a time", times)
    order = sorted(dated, key=lambda name: (dated[name].seconds, dated[name].position or 0, natural_key(name)))
    sure_from = len(order) - options.newest.most if options.newest else 0
    groups = [order[:1]]  # of runs whose times cannot be told apart
    for index, (one, other) in enumerate(pairwise(order), 1):
        earlier, later = dated[one], dated[other]
        if not (earlier.is_file_time and later.is_file_time and later.seconds - earlier.seconds < _SAME_COPY_SECONDS):
            groups.append([])
        elif index >= sure_from and None in (earlier.position, later.position):
            raise _unordered(one, other, "their file times are within a minute", times)
        groups[-1].append(other)
    return [name for group in groups for name in sorted(group, key=lambda name: dated[name].position or 0)] + undated


def _unordered(one: str, other: str, why: str, names: Collection[str]) -> Miss:
    cause = f"cannot tell whether the run {quoted(one)} or {quoted(other)} is newer: {why}"
    stray = next((name for name in names if not _is_numbered(name)), "")
    if is_stray(stray, names):
        return Miss(cause, stray_mend(stray, names))
    return Miss(cause, "name the runs by a number or a date, or keep the files' times when you copy them")
