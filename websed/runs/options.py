"""What a block's @newest, @fresh and @expect say."""

from __future__ import annotations

import math
import re

from websed.errors import WrongBlock, quoted
from websed.limits import Limits
from websed.tuples import NamedTuple


class Newest(NamedTuple):
    most: int
    only_runs: bool  # if false, and there is no `run`, it counts documents
    line: int
    stage: int = 0  # in which it is written


class Fresh(NamedTuple):
    seconds: float
    line: int


class Expected(NamedTuple):
    field: str
    values: tuple[str, ...]
    line: int


class RunOptions(NamedTuple):
    newest: Newest | None = None
    fresh: Fresh | None = None
    expected: tuple[Expected, ...] = ()

    def over(self, defaults: RunOptions) -> RunOptions:
        return RunOptions(
            self.newest or defaults.newest, self.fresh or defaults.fresh, self.expected or defaults.expected
        )


def parse_newest(text: str, line: int, limits: Limits) -> Newest:
    found = re.fullmatch(r"([1-9][0-9]{0,17})(\s+runs?)?", text)
    if not found:
        raise WrongBlock(f"@newest needs a whole number above 0, not {quoted(text)}", "write @newest 10", line)
    return Newest(int(found[1]), bool(found[2]), line)


def parse_fresh(text: str, line: int, limits: Limits) -> Fresh:
    from websed.records.times import seconds

    if text.lower() == "never":
        return Fresh(math.inf, line)
    length = seconds(text)
    if not length or length < 0 or text.isdecimal():  # a bare 26 is surely not meant as seconds
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 26h or 8d, or write never", line)
    return Fresh(length, line)


def parse_expected(text: str, line: int, limits: Limits) -> Expected:
    field, _, listed = (part.strip() for part in text.partition("="))
    values = tuple(value.strip().strip("\"'") for value in listed.split(","))
    if not re.fullmatch(r"\w+", field) or not all(values):
        raise WrongBlock(f"cannot read {quoted('@expect ' + text)}", "write @expect platform = linux, mac", line)
    return Expected(field, values, line)
