"""Calls: of WebSed's functions, of the operator's, of aggregates, and `old()`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.aggregates import AGGREGATES
from websed.language.expressions.functions import FUNCTIONS, Arguments, where_present
from websed.language.expressions.nodes import Evaluation, Expression, Name, Rows
from websed.language.expressions.operators import chosen
from websed.records.batch import UNLISTED, Schema
from websed.records.values import Column, Value
from websed.settings import load_extension


class Call(Expression):
    def __init__(self, text: str, line: int, name: str, *arguments: Expression) -> None:
        super().__init__(text, line, *arguments)
        self.name = name


class FunctionCall(Call):
    def check(self, schema: Schema) -> None:
        function = FUNCTIONS[self.name]
        if not function.least <= len(self.operands) <= function.most:
            raise WrongBlock(f"{self.name}() has the wrong number of arguments", f"write {function.usage}", self.line)

    def own_inputs(self) -> Sequence[str]:
        return FUNCTIONS[self.name].also_reads

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        function = FUNCTIONS[self.name]
        columns = [evaluation.of(operand, rows) for operand in self.operands]
        columns += [evaluation.field(name, rows) for name in function.also_reads]
        texts = [operand.text for operand in self.operands]
        return function.apply(Arguments(columns, texts, evaluation.environment, len(rows)))


class ExtensionCall(Call):
    """One of the operator's functions. It is not called with an absent value."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        environment = evaluation.environment
        function = load_extension(environment.extensions[self.name])

        def guarded(*values: Value) -> Value:
            environment.budget.check()
            try:
                result = function(*values)
            except Exception as error:
                raise Miss(f"{self.name}() failed: {type(error).__name__}: {quoted(error, 200)}") from None
            if result is None or isinstance(result, str | int | float | list):
                return result
            return str(result)

        if not self.operands:
            return [guarded()] * len(rows)
        return where_present(guarded, *[evaluation.of(operand, rows) for operand in self.operands])


class AggregateCall(Call):
    """`Totals` works it out over all the records first, and hands it over in a column."""

    is_aggregate = True

    @property
    def column(self) -> str:
        return UNLISTED + self.text

    @property
    def condition(self) -> Expression | None:
        """The second argument, which picks the records."""
        return self.operands[1] if len(self.operands) > 1 and not AGGREGATES[self.name].row_usage else None

    def check(self, schema: Schema) -> None:
        name, line = self.name, self.line
        least = 0 if AGGREGATES[name].takes_condition else 1
        # Python's max(a, b) must not quietly become the largest a where b is not zero.
        is_of_two_values = name in ("min", "max") and self.condition and not self.condition.is_condition
        if usage := AGGREGATES[name].row_usage:
            if len(self.operands) < 2:
                raise WrongBlock(f"{name}() takes two or more arguments", f"write {usage}", line)
        elif is_of_two_values or not least <= len(self.operands) <= 2:
            mend = f"write {name}(x), which works over all records, or add a condition, as in {name}(x, y > 0)"
            raise WrongBlock(f"{name}() takes one argument", mend, line)
        if any(operand.has_aggregate() for operand in self.operands):
            raise WrongBlock(f"{quoted(self.text)} holds another aggregate", "give that a name with @let", line)
        if not self.operands and not schema.has_records:
            raise WrongBlock(f"{name}() has no records to count", "add record_line, or use name.pick=count", line)

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.field(self.column, rows)


class Coalesce(Call):
    """The first argument that is not absent. The later ones are worked out only where they are needed."""

    def check(self, schema: Schema) -> None:
        if len(self.operands) < 2:
            raise WrongBlock("coalesce() has too few arguments", "write coalesce(x, fallback)", self.line)

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        column: Column = [None] * len(rows)
        for operand in self.operands:
            is_absent = [value is None for value in column]
            fallbacks = evaluation.of(operand, list(compress(rows, is_absent)))
            column = chosen(is_absent, fallbacks, [value for value in column if value is not None])
        return column


class Old(Call):
    """`old(x)`, which reads a column that @compare has added."""

    def check(self, schema: Schema) -> None:
        names_one_field = len(self.operands) == 1 and isinstance(self.operands[0], Name)
        if schema.compared is None or not names_one_field:
            raise WrongBlock(f"cannot work out {quoted(self.text)}", "write old(FIELD), below @compare", self.line)
        field = self.operands[0].text
        if schema.has(field) and field not in schema.compared:
            raise WrongBlock(f"{quoted(field)} has no old value", "define it above @compare", self.line)

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.field(old_column(self.operands[0].text), rows)


def old_column(name: str) -> str:
    return f"{UNLISTED}old {name.removeprefix(UNLISTED)}"


def function_names() -> list[str]:
    return [*AGGREGATES, *FUNCTIONS, "coalesce", "old"]


def kind_of_call(name: str) -> type[Call]:
    if name in AGGREGATES:
        return AggregateCall
    if name in FUNCTIONS:
        return FunctionCall
    if name == "coalesce":
        return Coalesce
    if name == "old":
        return Old
    return ExtensionCall  # whether the operator has one of this name is found when the block is planned
