"""`@group a, b, n=count()`."""

from __future__ import annotations

from websed.errors import WrongBlock, quoted
from websed.expressions.base import Expression
from websed.expressions.operands import Name
from websed.expressions.parser import parse_list
from websed.expressions.totals import Totals
from websed.limits import Limits
from websed.records.batch import Batch, Origin, check_held
from websed.records.schema import Schema
from websed.records.values import Value
from websed.steps.arguments import check_new_name
from websed.steps.base import Batches, Step, StepContext
from websed.steps.keys import Groups


class Group(Step):
    makes_new_records = True

    def parse(self, text: str, limits: Limits) -> None:
        items = parse_list(text, self.line, limits)
        self._keys: list[str] = []
        self._results: dict[str, Expression] = {}
        for target, expression in items:
            if target:
                check_new_name(target, self.line)
                self._results[target] = expression
            elif isinstance(expression, Name):
                self._keys.append(expression.text)
            else:
                cause = f"{quoted(expression.text)} needs a name in @group"
                raise WrongBlock(cause, f"write name={expression.text}", self.line)
        if len({*self._keys, *self._results}) < len(items):
            raise WrongBlock("@group gives one name twice", "rename one", self.line)
        self.reads = tuple(expression for _, expression in items)
        self.gives = tuple(self._results)

    def schema(self, given: Schema) -> Schema:
        for expression in self._results.values():
            for name in expression.names(into_aggregates=False):
                if name not in self._keys:
                    mend = f"use an aggregate such as first({name}), or group by it"
                    raise WrongBlock(f"{quoted(name)} has many values in a group", mend, self.line)
        return given.only(self._keys).setting(self.gives)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        environment = context.environment
        totals = Totals(self._results.values(), environment)
        groups = Groups(self._keys, context.has_one_document)
        for batch in batches:
            totals.add(batch, groups.add(batch))
            check_held(len(groups), environment.limits)

        keys, origins = self._with_empty_groups(groups, context)
        records = Batch(len(keys), groups.columns(keys), origins)
        operands = records.plus(totals.columns(keys))
        results = {name: expression.values(operands, environment) for name, expression in self._results.items()}
        yield from records.plus(results).in_parts()

    def _with_empty_groups(self, groups: Groups, context: StepContext) -> tuple[list[Value], list[Origin]]:
        """A total over everything, or for each document, stands even where it has no records."""
        if not self._keys and not groups:
            return [()], [()]
        if self._keys == ["_path"]:
            context.finish_documents()
            origins = {document.path: (document.number,) for document in context.documents}
            if origins.keys() >= set(groups.keys()):  # in JSON, a key named _path need not be a document's path
                return list(origins), list(origins.values())
        return groups.keys(), groups.origins()
