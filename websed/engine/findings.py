"""What a block has learnt from its documents, beside their records."""

from __future__ import annotations

from collections.abc import Iterable

from websed.engine.reader import Summary
from websed.errors import Miss, WrongBlock, listing, quoted, suggestion
from websed.language.model import BUILT_IN_FIELDS, Node
from websed.plan.plan import Plan
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Value

_DIFFERS = object()
_MOST_WARNINGS = 20


class Findings:
    def __init__(self, plan: Plan) -> None:
        self.warnings = dict.fromkeys(plan.spec.warnings)
        self.notices: dict[str, None] = {}
        self._plan = plan
        self._context: dict[str, Value] = {}
        self._unmatched: set[str] = set()
        self._seen_names: dict[str, None] = {}

    def forget_built_in_fields(self) -> None:
        for name in BUILT_IN_FIELDS:
            self._context.pop(name, None)

    def note(self, summary: Summary) -> None:
        for name in self._plan.context & summary.values.keys():
            if self._context.setdefault(name, summary.values[name]) != summary.values[name]:
                self._context[name] = _DIFFERS
        self._unmatched |= summary.unmatched
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings |= dict.fromkeys(summary.warnings)
        self.notices |= dict.fromkeys(filter(None, [summary.notice]))

    def note_names(self, batch: Batch) -> Batch:
        self._seen_names |= dict.fromkeys(batch.columns)
        return batch

    def with_context(self, batch: Batch) -> Batch:
        """@group and @pivot drop every other field, but what is true of the whole document can still be named."""
        agreed = {UNLISTED + name: value for name, value in self._context.items() if value is not _DIFFERS}
        return batch.plus_constants(agreed) if agreed else batch

    def verify_names(self, before: int | None = None) -> None:
        """Refuses a name that only a document could have given, and none did."""
        seen = {name.removeprefix(UNLISTED) for name in self._seen_names}

        def unknown(node: Node, known: frozenset[str]) -> list[str]:
            if node.op == "name or":
                return [] if node.value in seen else unknown(node.args[0], known)
            return [name for name in node.names() if name not in seen and name not in known]

        listed = [name for name in self._seen_names if not name.startswith(UNLISTED)]
        for node, line, known in self._plan.unverified:
            if listed and (before is None or line <= before) and (names := unknown(node, known)):
                near, whole = suggestion(names[0], listed, "fields"), listing(listed, "fields")
                raise WrongBlock(f"no field {quoted(names[0])}", whole if near == whole else f"{near} ({whole})", line)

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        values = {name: self._context.get(name) for name in names}
        for name, value in values.items():
            if value is _DIFFERS:
                mend = f"use it between @each and @end, or write first({name}) or last({name})"
                raise Miss(f"{quoted(name)} differs from one document to another", mend, line)
        return values

    def why_absent(self, name: str) -> str:
        for stage in self._plan.spec.stages:
            for step in reversed(stage.steps):
                if name in step.targets:
                    absent = [each for each in step.names() if each != name and self._context.get(each) is None]
                    known = [each for each in absent if each in stage.names]
                    return f"{quoted(name)} has no value" + (f": {self._why_unmatched(known[0])}" if known else "")
        return self._why_unmatched(name)

    def _why_unmatched(self, name: str) -> str:
        statements = [each for stage in self._plan.spec.stages for each in stage.statements]
        statement = next((each for each in statements if name in each.names), None)
        if statement and (waiting := [each for each in statement.precursors if each in self._unmatched]):
            return f"{quoted(name)} was never searched for: its precursor {quoted(waiting[0])} never matched"
        if statement and statement.inside in self._unmatched:
            return f"{quoted(name)} was never searched for: {quoted(statement.inside)}, which it is in, matched nothing"
        return f"{quoted(name)} matched nothing" + (f" in {statement.inside}" if statement and statement.inside else "")
