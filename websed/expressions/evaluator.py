"""Works out an expression for every record of a batch."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any

from websed.errors import Miss, WebSedError, quoted
from websed.expressions.functions import FUNCTIONS, Call, call_extension
from websed.language.model import Node
from websed.limits import Budget
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Column, Value, number, order_keys, quick_numbers, shown, truths

_ARITHMETIC = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": operator.truediv, "//": operator.floordiv, "%": operator.mod,
}  # fmt: skip
_ORDER = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

Rows = Sequence[int]


def total_column(aggregate: Node) -> str:
    """The column in which an aggregate's value is handed to the evaluator."""
    return UNLISTED + aggregate.text


def old_column(name: str) -> str:
    return f"{UNLISTED}old {name.removeprefix(UNLISTED)}"


class Evaluator:
    def __init__(self, decimal: str, budget: Budget, extensions: Mapping[str, str]) -> None:
        self.decimal = decimal
        self.budget = budget
        self.extensions = extensions

    def values(self, node: Node, batch: Batch, line: int, in_filter: bool = False) -> Column:
        evaluation = _Evaluation(self, batch, in_filter)
        try:
            column = evaluation.of(node, range(batch.size))
        except WebSedError as error:
            raise error.at(line) from None
        if evaluation.unknown:
            return [None if row in evaluation.unknown else value for row, value in enumerate(column)]
        return column

    def holds(self, node: Node, batch: Batch, line: int) -> Column:
        """As a filter: something true or false for each record."""
        return truths(self.values(node, batch, line, in_filter=True), self.decimal)

    def numbers(self, column: Column, what: str) -> Column:
        """Absent values stay absent; any other that is no number is an error."""
        if (numbers := quick_numbers(column, self.decimal)) is not None:
            return numbers
        numbers = [value if value is None else number(value, self.decimal) for value in column]
        if numbers.count(None) > column.count(None):
            bad = next(value for value, converted in zip(column, numbers) if converted is None and value is not None)
            raise Miss(f"{what} is {quoted(shown(bad))}, which is not a number", self._number_mend(bad))
        return numbers

    def _number_mend(self, value: Value) -> str:
        if number(value, "," if self.decimal == "." else ".") is not None:
            return "if the comma is its decimal mark, add '@decimal ,'" if self.decimal == "." else "remove @decimal"
        if isinstance(value, list):
            return "use len() or sum(), or another pick"
        return "capture only the digits, or leave such values out with @where"


class _Evaluation:
    """Each method gives a value for each of `rows`, so that a branch is worked out only where it is taken."""

    def __init__(self, evaluator: Evaluator, batch: Batch, in_filter: bool) -> None:
        self._evaluator = evaluator
        self._batch = batch
        self._in_filter = in_filter
        self.unknown: set[int] = set()  # rows in which an absent value was compared

    def of(self, node: Node, rows: Rows) -> Column:
        self._evaluator.budget.check()
        op = node.op
        if op == "constant":
            return [node.value] * len(rows)
        if op == "name" or (op == "name or" and self._batch.find(node.value) is not None):
            return self._field(node.value, rows)
        if op == "name or":
            return self.of(node.args[0], rows)
        if op == "call":
            return self._call(node, rows)
        if op in _ARITHMETIC:
            return self._arithmetic(node, rows)
        if op in ("and", "or", "if"):
            return self._choice(node, rows)
        if op == "not":
            return list(map(operator.not_, self._truths(self.of(node.args[0], rows))))
        if op == "sign":
            numbers = self._numbers(node.args[0], rows)
            return numbers if node.value == "+" else [value and -value for value in numbers]
        if op == "list":
            return self._list(node, rows)
        return self._comparison(node, rows)

    def _field(self, name: str, rows: Rows) -> Column:
        column = self._batch.column(name)
        return column if len(rows) == self._batch.size else list(map(column.__getitem__, rows))

    def _truths(self, column: Column) -> Column:
        return truths(column, self._evaluator.decimal)

    def _numbers(self, node: Node, rows: Rows) -> Column:
        if node.op == "constant":
            return self._evaluator.numbers([node.value], node.text) * len(rows)
        return self._evaluator.numbers(self.of(node, rows), node.text)

    def _list(self, node: Node, rows: Rows) -> Column:
        items = [self.of(item, rows) for item in node.args]
        if any(list in set(map(type, item)) for item in items):  # lists of lists could double with each @let
            raise Miss(f"{quoted(node.text)} would hold another list", "make that a text with join()")
        return list(map(list, zip(*items))) or [[]] * len(rows)

    def _call(self, node: Node, rows: Rows) -> Column:
        if node.is_aggregate:
            return self._field(total_column(node), rows)
        if node.value == "old":
            return self._field(old_column(node.args[0].value), rows)
        call = Call(node, [self.of(arg, rows) for arg in node.args], self._field("_url", rows), self._evaluator)
        return FUNCTIONS[node.value].apply(call) if node.value in FUNCTIONS else call_extension(call)

    def _arithmetic(self, node: Node, rows: Rows) -> Column:
        left, right = (self._numbers(arg, rows) for arg in node.args)
        apply = _ARITHMETIC[node.op]
        limits = self._evaluator.budget.limits
        try:
            result = present = list(map(apply, left, right))
        except (TypeError, ZeroDivisionError):
            divides = node.op in ("/", "//", "%")
            result = [
                None if a is None or b is None or (divides and not b) else apply(a, b) for a, b in zip(left, right)
            ]
            present = list(filter(None, result))
        if present and not max(max(present), -min(present)) < 10 ** min(limits.number_digits, 150):
            raise limits.passed("number_digits", f"{quoted(node.text)} gives too large a number")
        return result

    def _choice(self, node: Node, rows: Rows) -> Column:
        first = self.of(node.args[0], rows)
        is_true = list(map(bool, self._truths(first)))
        is_false = list(map(operator.not_, is_true))
        # The branch for rows where the first part holds, and for the others. None keeps the first part's value.
        branches = {"if": node.args[1:], "and": (node.args[1], None), "or": (None, node.args[1])}[node.op]
        yes, no = (
            iter(self.of(branch, list(compress(rows, taken))) if branch else compress(first, taken))
            for branch, taken in zip(branches, (is_true, is_false))
        )
        return list(map(next, map((no, yes).__getitem__, is_true)))

    def _comparison(self, node: Node, rows: Rows) -> Column:
        left, right = (self.of(arg, rows) for arg in node.args)
        if _is_whole(left) and _is_whole(right):
            return self._compared(node, left, right)
        present = [a is not None and b is not None for a, b in zip(left, right)]
        if not self._in_filter:
            self.unknown.update(compress(rows, map(operator.not_, present)))
        results = iter(self._compared(node, list(compress(left, present)), list(compress(right, present))))
        return [next(results) if is_present else node.op in ("!=", "not in") for is_present in present]

    def _compared(self, node: Node, left: Column, right: Column) -> Column:
        decimal = self._evaluator.decimal
        if node.op in ("in", "not in"):
            within = _contains(left, right, decimal)
            return within if node.op == "in" else list(map(operator.not_, within))
        compare = _ORDER[node.op]
        kinds = [set(map(type, column)) for column in (left, right)]
        if node.op in ("==", "!=") and kinds[0] == kinds[1] == {str}:
            return list(map(compare, left, right))
        if any(each <= {int, float} for each in kinds):
            numbers = (self._evaluator.numbers(column, arg.text) for column, arg in zip((left, right), node.args))
            return list(map(compare, *numbers))
        return [self._compared_pair(node, compare, a, b) for a, b in zip(left, right)]

    def _compared_pair(self, node: Node, compare: Callable[[Any, Any], bool], a: Value, b: Value) -> bool:
        if type(a) in (int, float) or type(b) in (int, float):
            return compare(*(self._evaluator.numbers([value], arg.text)[0] for value, arg in zip((a, b), node.args)))
        pair = [shown(a), shown(b)]
        return compare(*(pair if node.op in ("==", "!=") else order_keys(pair, self._evaluator.decimal)))


def _is_whole(column: Column) -> bool:
    return type(None) not in set(map(type, column))


def _contains(items: Column, wholes: Column, decimal: str) -> Column:
    distinct = dict(zip(map(id, wholes), wholes)).values()  # often one list, in every record
    if _is_texts(items) and all(isinstance(whole, str) or _is_texts(whole) for whole in distinct):
        return list(map(operator.contains, wholes, items))

    def equal(a: Value, b: Value) -> bool:
        if type(a) in (int, float) or type(b) in (int, float):
            return number(a, decimal) == number(b, decimal)
        return b is not None and shown(a) == shown(b)

    return [
        any(equal(item, member) for member in whole) if isinstance(whole, list) else shown(item) in shown(whole)
        for item, whole in zip(items, wholes)
    ]


def _is_texts(value: Value) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str}
