"""Decides which documents of a stage are read, and in what order, before any is fetched."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from websed.engine.jobs import Job
from websed.errors import Miss, quoted
from websed.records.documents import Dated, text_of
from websed.records.values import natural_key

# Puts runs in order, from oldest to newest.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>20\d\d)"
_NAMED_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DAY = r"(?P<day>[12]\d|3[01]|0?[1-9])"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_GAP = r"[-._ ,]{1,2}"
_YEAR_FIRST = rf"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}|20\d\d(?:0[1-9]|1[0-2])[0-3]\d"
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
# A checkout or a copy gives its files times as close as this, in any order.
_SAME_COPY_SECONDS = 60


def without_latest(names: Iterable[str]) -> list[str]:
    """Beside others, `latest` is a copy of one of them."""
    distinct = list(dict.fromkeys(names))
    return [name for name in distinct if not is_latest(name)] or distinct


def is_latest(name: str) -> bool:
    return name.lower() == "latest"


def by_name(names: Collection[str]) -> list[str] | None:
    """None if the names do not tell their order."""
    if len(names) < 2:
        return list(names)
    if all(re.fullmatch(_COMMIT, name) for name in names) and not all(map(str.isdecimal, names)):
        return None
    is_year_first = all(re.search(rf"(?<!\d)(?:{_YEAR_FIRST})", name) for name in names)
    orders = set() if is_year_first else {_as_dates(names, form) for form in _DATE_FORMS}
    dated = [order for order in orders if order]
    if dated:
        return list(dated[0]) if len(dated) == 1 else None  # 01-02 and 02-01 may be read either way
    if _differ_only_in_numbers(names):
        return sorted(names, key=natural_key)
    return None


def _differ_only_in_numbers(names: Iterable[str]) -> bool:
    """A version may have more numbers than another, as 6.1.2 has beside 6.2."""
    return len({re.sub(r"[0-9]+(?:\.[0-9]+)*", "0", name) for name in names}) == 1


def _as_dates(names: Collection[str], form: str) -> tuple[str, ...] | None:
    dates = {}
    rests = {}
    for name in names:
        found = re.search(rf"(?i){_WEEKDAY}(?<!\d){form}(?!\d)", name)
        if not found:
            return None
        month = found["month"].lower()
        month_number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
        dates[name] = int(found["year"]), month_number, int(found["day"])
        rests[name] = f"{name[: found.start()]} {name[found.end() :]}"
    if not _differ_only_in_numbers(rests.values()):
        return None
    return tuple(sorted(names, key=lambda name: (dates[name], natural_key(rests[name]))))


def by_time(times: Mapping[str, Dated | None], newest: int | None) -> list[str]:
    """A run with no time goes last, so that an older one cannot pass for it. Only the `newest` must be sure."""
    undated = [name for name, time in times.items() if time is None]
    if len(undated) == len(times):
        raise _unordered(undated[0], undated[1], "neither has a time")
    dated = sorted((time, natural_key(name), name) for name, time in times.items() if time)
    deciding = dated[-newest - 1 :] if newest else dated
    for (earlier, _, one), (later, _, other) in pairwise(deciding):
        if earlier.is_file_time and later.is_file_time and later.seconds - earlier.seconds < _SAME_COPY_SECONDS:
            raise _unordered(one, other, "their file times are within a minute")
    return [name for _, _, name in dated] + sorted(undated, key=natural_key)


def _unordered(one: str, other: str, why: str) -> Miss:
    cause = f"cannot tell whether the run {quoted(one)} or {quoted(other)} is newer: {why}"
    return Miss(cause, "name the runs by a number or a date, or keep the files' times when you copy them")


# Decides which documents of a stage are read, and in what order, before any is fetched.

# Reads the documents, only to say when each run was made.
FindTimes = Callable[[list[Job]], dict[str, Dated]]


def runs_worth_listing(names: list[str], newest: int | None) -> Collection[str]:
    names = without_latest(names)
    in_order = by_name(names)
    if in_order is None or newest is None:
        return names
    return in_order[-newest:]


def in_runs(jobs: Sequence[Job], newest: int | None, find_times: FindTimes | None) -> list[Job]:
    """Without `find_times`, runs whose names and inherited times do not order them stay as they are."""
    runs: dict[str, list[Job]] = {}
    for job in jobs:
        runs.setdefault(text_of(job.inherited, "run"), []).append(job)
    runs = {name: _last_attempts(runs[name]) for name in without_latest(runs)}
    names = by_name(runs) or _by_time(runs, newest, find_times)
    if newest:
        names = names[-newest:]
    return [job for name in names for job in runs[name]]


def _last_attempts(jobs: list[Job]) -> list[Job]:
    """Shard by shard, or to run one again would hide what failed in the others."""
    parts = [(text_of(job.inherited, "platform"), text_of(job.inherited, "shard")) for job in jobs]
    attempts = [natural_key(text_of(job.inherited, "attempt")) for job in jobs]
    highest = dict(sorted(zip(parts, attempts)))
    return [job for job, part, attempt in zip(jobs, parts, attempts) if attempt == highest[part]]


def _by_time(runs: dict[str, list[Job]], newest: int | None, find_times: FindTimes | None) -> list[str]:
    times: dict[str, Dated] = {}
    for name, jobs in runs.items():
        if inherited := [job.time for job in jobs if job.time is not None]:
            times[name] = Dated(max(inherited), is_file_time=False)
    if undated := [job for name, jobs in runs.items() if name not in times for job in jobs]:
        if not find_times:
            return list(runs)
        times |= find_times(undated)
    return by_time({name: times.get(name) for name in runs}, newest)
