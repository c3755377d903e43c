"""The operators of expressions: arithmetic, logic and comparisons, and what each makes of an absent value.

A branch of `and`, `or` or `a if c else b` is worked out only for the records that take it. A check or an @if goes
through `decided`, which refuses to guess where a value is absent.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.nodes import Constant, Evaluation, Expression, ListOf, Name, Rows
from websed.records.batch import Batch, Schema
from websed.records.environment import Environment
from websed.records.values import NUMBER_TYPES, Column, Number, Value, number, order_keys, shown, truths

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
_MOST_DIGITS = 150  # the product of two such numbers still fits a float

_RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Arithmetic(Expression):
    """`+ - * / // %`. The result is absent if an operand is, or if it divides by zero."""

    def __init__(self, text: str, line: int, symbol: str, left: Expression, right: Expression) -> None:
        super().__init__(text, line, left, right)
        self._apply = _ARITHMETIC[symbol]
        self._divides = symbol in ("/", "//", "%")

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left, right = (operand.numbers(evaluation, rows) for operand in self.operands)
        try:
            results = present = list(map(self._apply, left, right))
        except (TypeError, ZeroDivisionError):  # rare, so only then is each pair looked at
            results = list(map(self._or_absent, left, right))
            present = list(filter(None, results))

        limits = evaluation.environment.limits
        largest = max(max(present), -min(present)) if present else 0
        if not largest < 10 ** min(limits.number_digits, _MOST_DIGITS):
            raise limits.passed("number_digits", f"{quoted(self.text)} gives too large a number")
        return results

    def _or_absent(self, left: Number | None, right: Number | None) -> Number | None:
        if left is None or right is None or (self._divides and not right):
            return None
        result: Number = self._apply(left, right)
        return result


class Positive(Expression):
    """`+x`, which makes a number of a text."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return self.operands[0].numbers(evaluation, rows)


class Negative(Expression):
    """`-x`. In @sort it reverses the order, of words too."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        # Absent stays absent, and 0.0 does not become -0.0.
        return [value and -value for value in self.operands[0].numbers(evaluation, rows)]


class Not(Expression):
    """`not x`, which is true of an absent value."""

    is_condition = True

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return _negated(evaluation.truths(evaluation.of(self.operands[0], rows)))


class And(Expression):
    """`a and b`: as in Python, `b` where `a` holds, and else `a`."""

    is_condition = True

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left = evaluation.of(self.operands[0], rows)
        holds = evaluation.truths(left)
        right = evaluation.of(self.operands[1], list(compress(rows, holds)))
        return chosen(holds, where_true=right, where_false=compress(left, _negated(holds)))


class Or(Expression):
    """`a or b`: as in Python, `a` where it holds, and else `b`."""

    is_condition = True

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left = evaluation.of(self.operands[0], rows)
        holds = evaluation.truths(left)
        right = evaluation.of(self.operands[1], list(compress(rows, _negated(holds))))
        return chosen(holds, where_true=compress(left, holds), where_false=right)


class Conditional(Expression):
    """`a if c else b`. Its operands are `c`, `a` and `b`."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        condition, if_true, if_false = self.operands
        holds = evaluation.truths(evaluation.of(condition, rows))
        if not any(holds):
            return evaluation.of(if_false, rows)
        if all(holds):
            return evaluation.of(if_true, rows)
        where_true = evaluation.of(if_true, list(compress(rows, holds)))
        where_false = evaluation.of(if_false, list(compress(rows, _negated(holds))))
        return chosen(holds, where_true, where_false)


class Comparison(Expression):
    """What all comparisons share: in a filter an absent value equals nothing, and elsewhere it gives no result."""

    is_condition = True

    def __init__(self, text: str, line: int, symbol: str, left: Expression, right: Expression) -> None:
        super().__init__(text, line, left, right)
        self.symbol = symbol

    def compare(self, left: Column, right: Column, environment: Environment) -> Column:
        """Whether the comparison holds in each row. No value in either column is absent."""
        raise NotImplementedError

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left, right = (evaluation.of(operand, rows) for operand in self.operands)
        if not _has_absent(left) and not _has_absent(right):
            return self.compare(left, right, evaluation.environment)

        present = [a is not None and b is not None for a, b in zip(left, right)]
        if not evaluation.is_filter:
            evaluation.undecided.update(compress(rows, map(operator.not_, present)))
        left, right = list(compress(left, present)), list(compress(right, present))
        results = iter(self.compare(left, right, evaluation.environment))
        if_absent = self.symbol in ("!=", "not in")
        return [next(results) if is_present else if_absent for is_present in present]

    def check_words(self, field: Expression, others: Sequence[Expression], schema: Schema) -> None:
        """Refuses a word that the field never holds: `status == "fail"` would quietly count no failures."""
        name = field.field_name()
        if name is None or name not in schema.words:
            return
        words = schema.words[name]
        for other in others:
            if isinstance(other, Constant) and other.value not in words:
                cause = f"{name} is never {quoted(other.value)}"
                raise WrongBlock(cause, f"it is one of {', '.join(words)}", self.line)


class Ordering(Comparison):
    """`< <= > >=`, which compare as numbers if either side is one, and else in the order of @sort."""

    def compare(self, left: Column, right: Column, environment: Environment) -> Column:
        compare = _RELATIONS[self.symbol]
        self._refuse_list_with_value(left, right)
        if _are_numbers(left) or _are_numbers(right):
            return list(map(compare, *self._as_numbers(left, right, environment)))
        return [compare(*self._keys(a, b, environment)) for a, b in zip(left, right)]

    def _refuse_list_with_value(self, left: Column, right: Column) -> None:
        """Raises Miss if a list meets one value: `results == "failed"` would quietly never hold."""
        if not _has_list(left) and not _has_list(right):
            return
        for a, b in zip(left, right):
            if isinstance(a, list) != isinstance(b, list):
                whole, item = (each.text for each in (self.operands if isinstance(a, list) else self.operands[::-1]))
                mends = {"==": f"write {item} in {whole}", "!=": f"write {item} not in {whole}"}
                mend = mends.get(self.symbol, f"compare one value, such as len({whole})")
                raise Miss(f"{whole} is a list, and cannot be compared with the one value {item}", mend)

    def text_keys(self, texts: Column, environment: Environment) -> Column:
        """What texts are compared by."""
        return order_keys(texts, environment.decimal)

    def _as_numbers(self, left: Column, right: Column, environment: Environment) -> tuple[Column, Column]:
        return environment.numbers(left, self.operands[0].text), environment.numbers(right, self.operands[1].text)

    def _keys(self, left: Value, right: Value, environment: Environment) -> Column:
        if _is_number(left) or _is_number(right):
            return [column[0] for column in self._as_numbers([left], [right], environment)]
        return self.text_keys([shown(left), shown(right)], environment)


class Equality(Ordering):
    """`==` and `!=`, which compare as numbers if either side is one, and else as exact texts."""

    def compare(self, left: Column, right: Column, environment: Environment) -> Column:
        if _are_texts(left) and _are_texts(right):
            return list(map(_RELATIONS[self.symbol], left, right))
        return super().compare(left, right, environment)

    def text_keys(self, texts: Column, environment: Environment) -> Column:
        return texts

    def check(self, schema: Schema) -> None:
        for field, other in (self.operands, self.operands[::-1]):
            self.check_words(field, other.operands if isinstance(other, ListOf) else [other], schema)


class Membership(Comparison):
    """`in` and `not in`, which look for a part of a text or a member of a list."""

    def compare(self, left: Column, right: Column, environment: Environment) -> Column:
        if _has_list(left):
            item = self.operands[0].text
            raise Miss(f"{item} is a list, and only one value can be looked for", f'put it last, as in "a" in {item}')
        within = _contains(left, right, environment.decimal)
        if self.symbol == "not in":
            return list(map(operator.not_, within))
        return within

    def check(self, schema: Schema) -> None:
        field, whole = self.operands
        if isinstance(whole, ListOf):
            self.check_words(field, whole.operands, schema)


COMPARISONS: dict[str, type[Comparison]] = {
    **dict.fromkeys(("==", "!="), Equality),
    **dict.fromkeys(("<", "<=", ">", ">="), Ordering),
    **dict.fromkeys(("in", "not in"), Membership),
}


class Undecided(Exception):
    """A condition compared an absent value. The caller knows how to say why it is absent."""

    def __init__(self, absent: Expression) -> None:
        self.absent = absent


def decided(condition: Expression, batch: Batch, environment: Environment) -> Column:
    """Whether a condition holds for each record, where it must not go either way for lack of a value.

    Raises Undecided if it compares an absent value. A value that is only tested, and not compared, may be absent.
    """
    evaluation = _StrictEvaluation(condition, batch, environment)
    column = condition.evaluated(evaluation)
    if evaluation.undecided:
        row = min(evaluation.undecided)
        raise Undecided(absent_part(condition, batch.slice(row, row + 1), environment))
    return truths(column, environment.decimal)


class _StrictEvaluation(Evaluation):
    """An evaluation in which an absent sum that serves as a condition also leaves its row undecided."""

    def __init__(self, condition: Expression, batch: Batch, environment: Environment) -> None:
        super().__init__(batch, environment)
        self._sums = set(_tested_sums(condition))

    def of(self, node: Expression, rows: Rows) -> Column:
        column = super().of(node, rows)
        if node in self._sums:
            self.undecided.update(row for row, value in zip(rows, column) if value is None)
        return column


def _tested_sums(condition: Expression) -> Iterator[Expression]:
    """The arithmetic that serves as a condition. There, `failed + errors` is a comparison with zero."""
    if isinstance(condition, Arithmetic):
        yield condition
    elif isinstance(condition, And | Or | Not):
        for operand in condition.operands:
            yield from _tested_sums(operand)


def absent_part(expression: Expression, record: Batch, environment: Environment) -> Expression:
    """The field or aggregate for lack of which the expression has no value, or else the expression itself."""
    for node in expression.walk(into_aggregates=False):
        if (isinstance(node, Name) or node.is_aggregate) and node.values(record, environment)[0] is None:
            return node
    return expression


def why_absent(part: Expression) -> str:
    """Says, for a message, why what `absent_part` found has no value."""
    if part.is_aggregate:
        return f"no record has a value for {quoted(part.operands[0].text)}, so {quoted(part.text)} has none"
    if isinstance(part, Name):
        return f"{quoted(part.text)} has no value"
    return f"{quoted(part.text)} has no value: it divides by zero, or a function gave none"


def chosen(holds: list[bool], where_true: Iterable[Value], where_false: Iterable[Value]) -> Column:
    """Makes one column of two: each row takes the next value of its own branch."""
    branches = {True: iter(where_true), False: iter(where_false)}
    return list(map(next, map(branches.__getitem__, holds)))


def _negated(truths: list[bool]) -> list[bool]:
    return list(map(operator.not_, truths))


def _has_absent(column: Column) -> bool:
    return type(None) in set(map(type, column))


def _has_list(column: Column) -> bool:
    return list in set(map(type, column))


def _is_number(value: Value) -> bool:
    return type(value) in NUMBER_TYPES


def _are_numbers(column: Column) -> bool:
    return set(map(type, column)) <= NUMBER_TYPES


def _are_texts(values: Value) -> bool:
    return isinstance(values, list) and all(issubclass(kind, str) for kind in set(map(type, values)))


def _contains(items: Column, wholes: Column, decimal: str) -> Column:
    """Whether each item is in the text or the list beside it."""
    distinct = dict(zip(map(id, wholes), wholes)).values()  # often one list, in every record
    if _are_texts(items) and all(isinstance(whole, str) or _are_texts(whole) for whole in distinct):
        return list(map(operator.contains, wholes, items))

    def equals(item: Value, member: Value) -> bool:
        if _is_number(item) or _is_number(member):
            return number(item, decimal) == number(member, decimal)
        return member is not None and shown(item) == shown(member)

    def is_within(item: Value, whole: Value) -> bool:
        if isinstance(whole, list):
            return any(equals(item, member) for member in whole)
        return shown(item) in shown(whole)

    return list(map(is_within, items, wholes))
