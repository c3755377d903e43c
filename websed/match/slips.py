r"""Catches `RESULT=(\w+)` where `RESULT=` was meant as text to find, and not as the name of a field.

Such a statement gets a twin, which does look for the name. Both are searched alike, in the same document or record.
Where the twin finds another value, the field's own is a bad value.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from websed.errors import Miss, quoted
from websed.limits import Limits
from websed.match.search_plan import SearchPlan
from websed.match.statement import Field, Statement
from websed.patterns.pattern import Pattern
from websed.records.batch import UNLISTED, Batch, failure_column
from websed.records.values import Value, shown

_TWIN = UNLISTED + "="  # before a field's name, that of its twin

# A pattern with no words of its own to go by: one group or repeated class, and at most a unit or an anchor after it.
_IN_GROUP = r"\\.|\[(?:\\.|[^]\\])*+\]|[^()\\]"
_GROUP = rf"\((?!\?(?!P?<\w|:))(?:{_IN_GROUP}|\((?:{_IN_GROUP})*+\))*+\)"
_REPEATED_CLASS = r"(?:\\[wdS]|\[[^]]*+\])[+*]"
_BARE_VALUE = rf"(?:{_GROUP}|{_REPEATED_CLASS})(?:\$|\\b|(?P<unit>[\w%,;]{{1,3}}\$?))?"


class Slips:
    """The twins of one plan's statements."""

    def __init__(self, plan: SearchPlan, limits: Limits) -> None:
        self._twins: dict[int, Statement] = {}  # by the id of the statement
        self._statements: dict[str, Statement] = {}  # by the name that may be a slip
        for statement in (*_needed_context(plan), *plan.record):
            field = _named_field(statement)
            if field and (bare := re.fullmatch(_BARE_VALUE, statement.pattern.text)):
                self._twins[id(statement)] = _twin(statement, field, bool(bare["unit"]), limits)
                self._statements[field.name] = statement

    def with_twins(self, plan: SearchPlan) -> SearchPlan:
        """That plan, or a part of it. It waits for the twins of its context, since the name may come in any line."""
        if not self._twins:
            return plan
        return plan._replace(
            context=(*plan.context, *self._twins_of(plan.context)),
            awaited=(*plan.awaited, *self._twins_of(_needed_context(plan))),
            filled_down=(*plan.filled_down, *self._twins_of(plan.filled_down)),
            record=(*plan.record, *self._twins_of(plan.record)),
        )

    def _twins_of(self, statements: Iterable[Statement]) -> list[Statement]:
        return [self._twins[id(statement)] for statement in statements if id(statement) in self._twins]

    def checked(self, batch: Batch) -> Batch:
        """Without the twins' columns, and with a failure wherever one found another value."""
        twins = {name: _TWIN + name for name in self._statements if _TWIN + name in batch.columns}
        if not twins:
            return batch
        failures = {}
        for name, twin in twins.items():
            statement = self._statements[name]
            pairs = list(zip(batch.column(name), batch.columns[twin]))
            if any(_differ(statement, *pair) for pair in pairs):
                column = [_miss(statement, name, *pair) if _differ(statement, *pair) else None for pair in pairs]
                failures[failure_column(name)] = column
        return batch.plus(failures).without(frozenset([*twins.values(), *map(failure_column, twins.values())]))

    def names_in_context(self, plan: SearchPlan) -> list[str]:
        """The names that may be slips, in the context that the plan needs."""
        needed = set(map(id, _needed_context(plan)))
        return [name for name, statement in self._statements.items() if id(statement) in needed]


def _needed_context(plan: SearchPlan) -> list[Statement]:
    needed = set(map(id, (*plan.awaited, *plan.filled_down, *plan.constant)))
    return [statement for statement in plan.context if id(statement) in needed]


def _named_field(statement: Statement) -> Field | None:
    """The field that is named before the statement's `=`."""
    if statement.role != "field":
        return None
    for field in statement.fields:
        if not field.name.startswith("_") and field.name not in statement.pattern.named_groups:
            return field
    return None


def _twin(statement: Statement, field: Field, has_unit: bool, limits: Limits) -> Statement:
    whole_name = rf"(?<!\w)(?<!\w-){re.escape(field.name)}=(?!=)"
    value = rf"""["' ]*?\K{statement.pattern.text}"""
    if not has_unit:  # a value that the pattern would not take is another value too
        value = rf"(?|{value}|\K(\S*))"
    pattern = Pattern(whole_name + value, statement.line, limits)
    twin_field = field._replace(name=_TWIN + field.name, default=None)
    return statement._replace(pattern=pattern, fields=(twin_field,), as_precursor=(), is_twin=True)


def _differ(statement: Statement, found: Value, meant: Value) -> bool:
    if found is None or meant is None:
        return False
    if statement.pick == "count" and not (found and meant):
        return False
    return bool(found != meant)


def _miss(statement: Statement, name: str, found: Value, meant: Value) -> Miss:
    cause = (
        f"{name}= names the field and is not searched for, so it gives {quoted(shown(found))}, "
        f"though {name}= in the text gives {quoted(shown(meant))}"
    )
    mend = f"to find that, write {name.lower()}={name}={statement.pattern.text}; otherwise give the field another name"
    return Miss(cause, mend, statement.line)
