"""Holds a parser to a deadline.

Nothing can interrupt a library's C code or one of its regular expressions, and no input is too small to be slow: a
few hundred backticks will do, or a short CSS selector. So under a deadline the work is done in a child process.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import inf
from typing import Any, TypeVar

from websed.errors import WebSedError
from websed.limits import Budget

Result = TypeVar("Result")


def in_time(budget: Budget, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, or the budget's error. The function, its arguments and its result must pickle."""
    if budget.left() == inf:
        return function(*arguments)
    from websed.children import POOL

    result: Result = POOL.call(budget, function, arguments)
    return result


def each_in_time(budget: Budget, generator: Callable[..., Iterator[Result]], *arguments: Any) -> Iterator[Result]:
    """As `in_time`, for a generator. Its error still comes after what it gave first."""
    if budget.left() == inf:
        yield from generator(*arguments)
        return
    results, error = in_time(budget, _until_error, generator, arguments)
    yield from results
    if error:
        raise error


def _until_error(
    generator: Callable[..., Iterator[Result]], arguments: tuple[Any, ...]
) -> tuple[list[Result], WebSedError | None]:
    results: list[Result] = []
    try:
        for result in generator(*arguments):
            results.append(result)
    except WebSedError as error:
        return results, error
    return results, None
