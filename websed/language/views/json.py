"""`@view json`: one JSON value, or JSON Lines, perhaps through a JMESPath query.

JSON Lines are read as a stream. One long list is cut into *slices*, which are shorter lists, so that its values need
not all be held at once.
"""

from __future__ import annotations

import json
import marshal
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, repeat
from math import prod
from operator import itemgetter
from typing import Any, TypeVar

import stringzilla

from websed.errors import Miss, WebSedError, WrongBlock, listing, quoted
from websed.language.views.base import Selector, View, ViewInput, selected_texts
from websed.language.views.kinds import HEAD_SIZE, JSON, wrong_kind
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk, count_lines, fast_pattern, gather_document
from websed.matching.edits import chunks_of
from websed.records.batch import ROWS_AT_ONCE, UNLISTED, Batch, Spool, check_columns
from websed.records.values import Column, with_exact_floats

_MOST_COPIES = 1000  # that a query may make of its input
_STARTS_OF_LIST_QUERY = ("[?", "[]", "[*")

LONG_LIST_BYTES = 4_000_000
SLICE_BYTES = 64 * 1024
_LONGEST_GUESS = 2 * SLICE_BYTES

# This only finds where to cut. The JSON parser judges each slice, and accepts none that was cut within an item.
_ITEMS = rb"""(?xs)
    (?: (?: [^"\[\]{},]++ | (?&string) | (?&nested) )++ , )++
    (?(DEFINE)
        (?<string> " [^"\\]*+ (?: \\. [^"\\]*+ )*+ " )
        (?<nested> [\[{] (?: [^"\[\]{}]++ | (?&string) | (?&nested) )*+ [\]}] )
    )
"""

# NaN and Infinity are read as absent, and a string may hold raw control characters.
_decode = json.JSONDecoder(parse_constant=lambda _: None, strict=False).raw_decode
_find_start = re.compile(r"\S").search
_MOST_BYTES_OF_CHARACTER = 6  # as an escape
_SURROGATE_ESCAPE = r"""(?ix)
    (?P<harmless>
        \\\\                                # an escaped backslash, which starts no escape
      | \\ud[89ab]\w\w \\ud[c-f]\w\w        # both halves of a character
    )
  | \\ud[89a-f]\w\w
"""

_Values = list[Any]
_Digest = TypeVar("_Digest")

# A number of records, and their columns.
_Table = tuple[int, dict[str, Column]]


class JsonView(View):
    """Reads a record from each object of the document, or of what its query finds."""

    shadows_built_ins = True
    _query = ""

    def parse_argument(self, argument: str) -> None:
        try:
            _compile_query(argument)
        except WrongBlock as error:
            raise error.at(self.line) from None
        self._query = argument

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        if not select:
            yield from chunks
            return
        texts = selected_texts(chunks, select, budget)
        if len(texts) > 1:
            texts = list(map(_on_one_line, texts))
        yield from chunks_of("\n".join(texts))

    def records(self, given: ViewInput) -> Iterator[Batch]:
        line = 1
        for result in self._results(given):
            tables: Iterable[_Table]
            if isinstance(result, Spool):
                tables = _joined(map(marshal.loads, result))
            else:
                tables = _tables(result, given.budget.limits)
            for size, columns in tables:
                columns = {name: with_exact_floats(column) for name, column in columns.items()}
                columns[UNLISTED + "_line"] = list(range(line, line + size))
                yield Batch(size, columns)
                line += size

    def _spooled(self, slices: Iterator[_Values], limits: Limits) -> Spool[bytes]:
        """Puts the records of a long list aside until its end.

        Otherwise a block that takes only the first ones would not notice that the list was cut short.
        """
        spool: Spool[bytes] = Spool()
        names: set[str] = set()
        count = 0
        for values in slices:
            if self._query:
                values = _query_each(self._query, [values])
            tables = list(_tables(values, limits, count))
            values.clear()  # marshal is far quicker with what nothing else refers to
            for size, columns in tables:
                count += size
                names.update(columns)
                packed = marshal.dumps((size, columns))  # it is faster than pickle, and nests as deeply as JSON
                spool.append(packed, len(packed))
            check_columns(len(names), limits)  # short slices must not get round the limit
        return spool

    def _results(self, given: ViewInput) -> Iterator[_Values | Spool[bytes]]:
        """The document's values, or what the query finds in them."""
        first_value: Any = None
        has_result = False
        can_slice = not self._query or _works_item_by_item(self._query)
        digest = partial(self._spooled, limits=given.budget.limits) if can_slice else None
        for values in _read_values(given.chunks, given.budget, digest):
            if isinstance(values, Spool):
                first_value, has_result = [], True
                yield values
                continue
            if first_value is None:
                first_value = values[0]
            if self._query:
                found = _query_each(self._query, values)
                if given.is_paged and len(found) < len(values):  # such as an error where a later page should be
                    raise self._matched_nothing(values[-1])
                values = found
            elif not isinstance(first_value, dict | list):
                raise Miss(f"it holds only the value {quoted(first_value)}, and no records", "check the source")
            if values:
                has_result = True
                yield values
        if not has_result:
            raise self._matched_nothing(first_value)

    def _matched_nothing(self, first_value: Any) -> Miss:
        cause = f"the JMESPath {quoted(self._query)} matched nothing"
        if isinstance(first_value, dict):
            return Miss(cause, listing(list(first_value), "keys at its top"))
        return Miss(cause, "it is a list, so start with []")


def _on_one_line(text: str) -> str:
    """Puts a JSON value on one line, so that several read as JSON Lines. Any other text is left as it is."""
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return text
    return text.replace("\n", " ")


def _tables(values: _Values, limits: Limits, rows_before: int = 0) -> Iterator[_Table]:
    """Turns values into columns, in tables that end at each multiple of ROWS_AT_ONCE."""
    objects = _objects(values)
    for start in range(-(rows_before % ROWS_AT_ONCE), len(objects), ROWS_AT_ONCE):
        if rows := objects[max(start, 0) : start + ROWS_AT_ONCE]:
            yield len(rows), _columns(rows, limits)


def _joined(tables: Iterable[_Table]) -> Iterator[_Table]:
    """Joins the tables of slices into those that the whole list would give.

    A block that stops early lists only the fields that it has seen, so the cuts must not show.
    """
    size = 0
    columns: dict[str, Column] = {}
    for rows, part in tables:
        for name in columns | part:
            if name not in columns:
                columns[name] = [None] * size
            columns[name] += part.get(name) or [None] * rows
        size += rows
        if size == ROWS_AT_ONCE:
            yield size, columns
            size, columns = 0, {}
    if size:
        yield size, columns


def _objects(values: list[Any]) -> list[dict[str, Any]]:
    """The values as objects: lists are opened, and a bare value becomes the field `value`."""
    # The set of types shows, with no Python for each value, that as a rule there is nothing to do.
    types = set(map(type, values))
    while list in types:
        values = _flattened(values)
        types = set(map(type, values))
    if types <= {dict}:
        return values

    objects = []
    for value in values:
        if type(value) is dict:
            objects.append(value)
        elif value is not None:
            objects.append({"value": value})
    return objects


def _flattened(values: list[Any]) -> list[Any]:
    """Opens one level of lists."""
    flat = []
    for value in values:
        if type(value) is list:
            flat += value
        else:
            flat.append(value)
    return flat


def _columns(objects: list[dict[str, Any]], limits: Limits) -> dict[str, Column]:
    """A column for each key of the objects.

    A key loses any leading UNLISTED, so that a document cannot pass its fields off as WebSed's own.
    """
    # As a rule all have the same keys, and then they need not be gathered from each.
    first = objects[0]
    if set(map(len, objects)) == {len(first)}:
        check_columns(len(first), limits)
        with suppress(KeyError):  # as many keys, but other ones
            return {key.lstrip(UNLISTED): list(map(itemgetter(key), objects)) for key in first}

    keys = dict.fromkeys(chain.from_iterable(objects))
    check_columns(len(keys), limits)
    return {key.lstrip(UNLISTED): list(map(dict.get, objects, repeat(key))) for key in keys}


@lru_cache(maxsize=64)
def _compile_query(text: str) -> Any:
    """Compiles JMESPath, or raises WrongBlock.

    Cached here, so that a view holds only the text and is cheap to send to a worker.
    """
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


def _works_item_by_item(text: str) -> bool:
    """Whether the query's results for the slices of a list, in a row, are its result for the list."""
    node = _compile_query(text).parsed
    while node["type"] in ("projection", "filter_projection", "flatten"):
        node = node["children"][0]
    return node["type"] in ("identity", "current")


def _query_each(text: str, values: list[Any]) -> list[Any]:
    """Runs the query on each value, and returns the results of those in which it finds something."""
    query = _compile_query(text)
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


def _read_values(
    chunks: Iterator[Chunk], budget: Budget, digest: Callable[[Iterator[_Values]], _Digest] | None
) -> Iterator[_Values | _Digest]:
    """Yields the values of each chunk while they end within it, and after that those of all the rest at once.

    In place of a long list comes what `digest` makes of its slices.
    """
    head = ""
    lines_before = 0
    has_values = False
    for chunk in chunks:
        data = chunk.clean().data
        if not head:
            head = _text_of(data[: _MOST_BYTES_OF_CHARACTER * HEAD_SIZE])[:HEAD_SIZE]

        try:
            values = _digested(data, digest) or _parse_unless_cut(_text_of(data))
            if values is None:
                data = gather_document(chain([data], (later.clean().data for later in chunks)), budget.limits)
                values = _digested(data, digest) or _parse(_text_of(data))
        except json.JSONDecodeError as error:
            raise wrong_kind(JSON, head, f"{error.msg} at its line {lines_before + error.lineno}") from None
        except (ValueError, RecursionError):
            raise Miss("the JSON nests too deeply, or holds a number that is too long") from None

        lines_before += count_lines(data)
        if values:
            has_values = True
            yield values
    if not has_values:
        raise wrong_kind(JSON, head)


def _digested(data: bytes, digest: Callable[[Iterator[_Values]], _Digest] | None) -> _Digest | None:
    """What `digest` makes of the slices of one long list.

    None if the data is anything else, or has a fault. The parse of the whole then finds the first one.
    """
    if not digest or not _is_long_list(data):
        return None
    try:
        return digest(slices(data, _items))
    except (ValueError, RecursionError, WebSedError):
        return None


def _items(data: bytes) -> _Values:
    """Parses one slice, or raises ValueError."""
    lists: list[_Values] = _parse(_text_of(data))
    [items] = lists
    if not items:
        raise ValueError("a comma with no item")
    return items


def _text_of(data: bytes) -> str:
    return _without_lone_surrogates(data.decode(errors="replace"))


def _parse_unless_cut(text: str) -> list[Any] | None:
    """Parses the values in a text. None if it ends in the middle of one."""
    try:
        return _parse(text)
    except json.JSONDecodeError as error:
        if error.pos < len(text.rstrip()):
            raise
        return None


def _parse(text: str) -> list[Any]:
    values = []
    position = 0
    while start := _find_start(text, position):
        value, position = _decode(text, start.start())
        values.append(value)
    return values


def _without_lone_surrogates(text: str) -> str:
    """Replaces each escape of half a character, which nothing could later write out."""
    # The search for one character is by far the quickest, and as a rule settles it.
    if "\\" not in text:
        return text
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return re.sub(_SURROGATE_ESCAPE, lambda found: found["harmless"] or "\\ufffd", text)


def _is_long_list(data: bytes) -> bool:
    return len(data) > LONG_LIST_BYTES and _starts_as_list(data)


def _starts_as_list(data: bytes) -> bool:
    return re.match(rb"\s*\[", data) is not None


def slices(data: bytes, parse: Callable[[bytes], list[Any]]) -> Iterator[list[Any]]:
    """Yields the items of a JSON list, some at a time.

    `parse` must raise ValueError for all but one list that has an item.
    """
    find_comma = _likely_comma
    start = data.index(b"[") + 1
    size = SLICE_BYTES
    while start + size < len(data):
        window = data[start : start + size]
        comma = find_comma(window)
        if comma < 0:
            size *= 2
            if size > _LONGEST_GUESS:
                find_comma = _exact_comma
            continue
        try:
            items = parse(b"[%b]" % window[:comma])
        except ValueError:
            if find_comma is _exact_comma:
                raise
            find_comma = _exact_comma
            continue
        yield items
        start += comma + 1
        size = SLICE_BYTES
    yield parse(b"[" + data[start:])


def _likely_comma(window: bytes) -> int:
    """Guesses where to cut: the comma before the last outer object or list, or -1.

    It is quick, but a bracket in a string can mislead it.
    """
    opener, closer = (b"[", b"]") if _starts_as_list(window) else (b"{", b"}")
    end = window.rfind(opener)
    if end < 0:
        return window.rfind(b",")
    depth = stringzilla.count(window[:end], opener) - stringzilla.count(window[:end], closer)
    while depth > 0:
        previous = window.rfind(opener, 0, end)
        depth += window.count(closer, previous, end) - 1
        end = previous
    return window.rfind(b",", 0, end)


def _exact_comma(window: bytes) -> int:
    """Finds the last comma between two items, or -1. It takes as long as the parse itself."""
    import pcre2

    try:
        items = fast_pattern(_ITEMS).match(window)
    except pcre2.LibraryError:  # an item nests too deeply for it
        return -1
    return items.end() - 1 if items else -1
