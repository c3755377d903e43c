"""The tree of an expression: what every node can do, the simplest nodes, and how quoted text is written.

An expression is worked out a column at a time, for a whole batch of records. Every block loads this module. Operators
and calls are in modules of their own, which are loaded only with the parser.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from websed.errors import Miss, WebSedError, quoted
from websed.records.batch import Batch, Schema
from websed.records.environment import Environment
from websed.records.values import Column, Value, truths

Rows = Sequence[int]

QUOTED_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}


class Expression:
    """A node of a parsed expression. Callers use `values` or `holds`, and each kind of node defines `evaluate`."""

    # The arguments of an aggregate are worked out over all records, and not for the one at hand.
    is_aggregate: ClassVar[bool] = False
    # Whether it is written as a condition, and not as a value that may serve as one.
    is_condition: ClassVar[bool] = False

    def __init__(self, text: str, line: int, *operands: Expression) -> None:
        self.text = text  # as it was written
        self.line = line
        self.operands = operands

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        """A value for each of `rows`, so that a branch is worked out only where it is taken."""
        raise NotImplementedError

    def check(self, schema: Schema) -> None:
        """Raises WrongBlock if this node could never work on such records. Its operands are checked in turn."""

    def resolved(self, schema: Schema) -> Expression:
        """What the expression means, once it is known which fields there are."""
        return self

    def field_name(self) -> str | None:
        """The field whose values this node gives unchanged, if there is one."""
        return None

    def own_names(self) -> Sequence[str]:
        """The fields that this node names itself."""
        return ()

    def own_inputs(self) -> Sequence[str]:
        """The fields that this node reads, whether or not it names them."""
        return self.own_names()

    def walk(self, into_aggregates: bool = True) -> Iterator[Expression]:
        """Yields this node and all those below it."""
        yield self
        if into_aggregates or not self.is_aggregate:
            for operand in self.operands:
                yield from operand.walk(into_aggregates)

    def names(self, into_aggregates: bool = True) -> list[str]:
        """The fields that the whole expression names."""
        return [name for node in self.walk(into_aggregates) for name in node.own_names()]

    def inputs(self, into_aggregates: bool = True) -> list[str]:
        """The fields that the whole expression reads, whether or not it names them."""
        return [name for node in self.walk(into_aggregates) for name in node.own_inputs()]

    def unknown_names(self, known: set[str]) -> list[str]:
        return [name for name in self.names() if name not in known]

    def has_aggregate(self) -> bool:
        return any(node.is_aggregate for node in self.walk())

    def values(self, batch: Batch, environment: Environment) -> Column:
        """A value for each record. It is absent where an absent value was compared."""
        evaluation = Evaluation(batch, environment)
        column = self.evaluated(evaluation)
        if not evaluation.undecided:
            return column
        return [None if row in evaluation.undecided else value for row, value in enumerate(column)]

    def holds(self, batch: Batch, environment: Environment) -> Column:
        """Whether each record passes this expression as a filter. An absent value equals nothing."""
        column = self.evaluated(Evaluation(batch, environment, is_filter=True))
        return truths(column, environment.decimal)

    def evaluated(self, evaluation: Evaluation) -> Column:
        """The value for each record of the evaluation's batch. An error gets this expression's line."""
        try:
            return evaluation.of(self, range(evaluation.batch.size))
        except WebSedError as error:
            raise error.at(self.line) from None

    def numbers(self, evaluation: Evaluation, rows: Rows) -> Column:
        """The value for each of `rows` as a number. One that is not a number is a miss."""
        return evaluation.environment.numbers(evaluation.of(self, rows), self.text)


class Evaluation:
    """One expression being worked out for one batch."""

    def __init__(self, batch: Batch, environment: Environment, is_filter: bool = False) -> None:
        self.batch = batch
        self.environment = environment
        self.is_filter = is_filter
        self.undecided: set[int] = set()  # outside a filter, the rows in which an absent value was compared

    def of(self, node: Expression, rows: Rows) -> Column:
        """The values of a node for these rows, if the time limit has not passed."""
        self.environment.budget.check()
        return node.evaluate(self, rows)

    def field(self, name: str, rows: Rows) -> Column:
        """The values of a field for these rows."""
        column = self.batch.column(name)
        if len(rows) == self.batch.size:
            return column
        return list(map(column.__getitem__, rows))

    def truths(self, column: Column) -> list[bool]:
        return list(map(bool, truths(column, self.environment.decimal)))


class Constant(Expression):
    """A number or a quoted text."""

    def __init__(self, text: str, line: int, value: Value) -> None:
        super().__init__(text, line)
        self.value = value

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return [self.value] * len(rows)

    def numbers(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.environment.numbers([self.value], self.text) * len(rows)


class Name(Expression):
    """A field. `text` is its name."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.field(self.text, rows)

    def field_name(self) -> str | None:
        return self.text

    def own_names(self) -> Sequence[str]:
        return (self.text,)


class NameOrExpression(Expression):
    """A placeholder such as `%(build-id)s`: the field of that name if there is one, and else its one operand."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        if evaluation.batch.find(self.text) is not None:
            return evaluation.field(self.text, rows)
        return evaluation.of(self.operands[0], rows)

    def resolved(self, schema: Schema) -> Expression:
        if schema.has(self.text):
            return Name(self.text, self.line)
        expression = self.operands[0]
        names = expression.names()
        has_known_fields = bool(names) and all(map(schema.has, names))
        if schema.is_open and not has_known_fields:
            return self  # only the data can tell
        return expression

    def own_names(self) -> Sequence[str]:
        return (self.text,)

    def unknown_names(self, known: set[str]) -> list[str]:
        if self.text in known:
            return []
        return self.operands[0].unknown_names(known)


class ListOf(Expression):
    """A list, such as `("a", "b")`."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        columns = [evaluation.of(item, rows) for item in self.operands]
        if not columns:
            return [[]] * len(rows)
        # Lists of lists could double in size with each @let.
        if any(list in set(map(type, column)) for column in columns):
            raise Miss(f"{quoted(self.text)} would hold another list", "make that a text with join()")
        return list(map(list, zip(*columns)))


class Call(Expression):
    """A name with arguments in brackets. Its kinds are in `calls.py` and `aggregates.py`."""

    def __init__(self, text: str, line: int, name: str, *arguments: Expression) -> None:
        super().__init__(text, line, *arguments)
        self.name = name


def unquoted(text: str) -> str:
    """The text that a match of QUOTED_TEXT stands for, without its quotes and escapes."""
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), text[1:-1])


def outside_brackets(pattern: str, text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Yields the matches of `pattern` that stand in neither brackets nor quotes."""
    depth = 0
    for found in re.compile(rf"(?P<wanted>{pattern})|{QUOTED_TEXT}|[()\"']").finditer(text, start):
        if found["wanted"] and not depth:
            yield found
        elif found[0] in ('"', "'"):  # a quote that is never closed
            return
        elif found[0] == "(":
            depth += 1
        elif found[0] == ")":
            depth -= 1
