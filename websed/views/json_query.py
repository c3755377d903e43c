"""The JMESPath query of `@view json`."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import Any

from websed.errors import Miss, WrongBlock, quoted

_MOST_COPIES = 1000
_STARTS_OF_LIST_QUERY = ("[?", "[]", "[*")


@lru_cache(maxsize=64)
def compile_query(text: str) -> Any:
    """Cached here, so that a view holds only the text and is cheap to send to a worker."""
    import jmespath  # a view without a query need not wait for it

    try:
        query = jmespath.compile(text)
        copies = _count_copies(query.parsed)
    except (ValueError, RecursionError):
        raise WrongBlock(f"bad JMESPath {quoted(text)}", "write it like jobs or data.runs[]") from None
    if copies > _MOST_COPIES:
        raise WrongBlock("this JMESPath copies its input too many times", "select fewer values")
    return query


def _count_copies(node: Any) -> int:
    """How many times over the query can repeat its input. `[@, @][]` doubles it, and nothing can interrupt that."""
    if not isinstance(node, dict):  # the bounds of a slice
        return 1
    copies = [_count_copies(child) for child in node["children"]]
    if node["type"].startswith(("multi_select", "function")):
        # The children stand side by side.
        return max(sum(copies), 1)
    # Each child works on what the one before it gave.
    return prod(copies)


def works_item_by_item(text: str) -> bool:
    """Whether its results for the slices of a list, in a row, are its result for the list."""
    node = compile_query(text).parsed
    while node["type"] in ("projection", "filter_projection", "flatten"):
        node = node["children"][0]
    return node["type"] in ("identity", "current")


def query_each(text: str, values: list[Any]) -> list[Any]:
    """The results for those values in which the query finds something."""
    query = compile_query(text)
    expects_list = text.startswith(_STARTS_OF_LIST_QUERY)
    results = []
    for value in values:
        # A query on a list also suits JSON Lines, each of whose lines is then a list of one.
        if expects_list and isinstance(value, dict):
            value = [value]
        try:
            result = query.search(value)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Miss(f"the JMESPath does not fit the document: {quoted(error, 200)}") from None
        if result is not None:
            results.append(result)
    return results
