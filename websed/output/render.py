"""Makes the whole output of a block from its stream of records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from websed.errors import Miss, quoted
from websed.expressions.totals import Totals
from websed.language.model import Node, Parts, Section, placeholders
from websed.output.fill import Filler
from websed.output.listings import LISTINGS, Fields, Listing
from websed.plan.plan import Plan, expressions
from websed.records.batch import Batch, check_columns, spooled
from websed.records.values import Value
from websed.spool import Spool
from websed.steps.run import with_totals


class Records(Protocol):
    """A block as it runs."""

    def batches(self) -> Iterator[Batch]: ...

    def finish(self) -> None:
        """Reads whatever else decides the result, once no more records are wanted. Raises if the block fails."""

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]: ...

    def why_absent(self, name: str) -> str: ...

    def no_records(self) -> Miss | None:
        """The miss to report, if the record statement matched nothing."""


def listed_names(plan: Plan, batches: Iterator[Batch], filler: Filler) -> tuple[Sequence[str], Iterator[Batch]]:
    """The fields of a listing, and the batches again. Where documents bring fields, all must be seen first."""
    if not plan.is_open:
        return plan.listed, batches
    spool = spooled(batches)
    names = dict.fromkeys(["_path"] if "_path" in plan.listed else [])
    for batch in spool:
        names |= dict.fromkeys(name for name in batch.listed() if name not in plan.listed)
        check_columns(len(names), filler.evaluator.budget.limits)
    # @pivot's row comes before the columns that it makes; a view's columns come before the block's own fields.
    pivots = [step for stage in plan.spec.stages for step in stage.steps if step.kind == "pivot"]
    first = [name for name in plan.listed if pivots and name == pivots[-1].keys[0]]
    return [name for name in dict.fromkeys([*first, *names, *plan.listed]) if name not in plan.hidden], iter(spool)


class _Repeater:
    """A section that is written for each record."""

    def __init__(self, section: Section, names: Sequence[str], filler: Filler) -> None:
        self.section = section
        self.listing: Listing | None = None
        if section.kind != "each":
            self.listing = LISTINGS[section.kind](section.columns or names, filler)
        self.count = 0
        self.text: Spool[str] = Spool()
        self._filler = filler

    @property
    def is_full(self) -> bool:
        return self.count == self.section.first

    def rows(self, batch: Batch) -> str:
        section = self.section
        if section.where and not self.is_full:
            batch = batch.keep(self._filler.evaluator.holds(section.where, batch, section.line))
        if section.first is not None:
            batch = batch.slice(0, section.first - self.count)
        self.count += batch.size
        if not batch.size:
            return ""
        return self.listing.rows(batch) if self.listing else self._filler.filled(section.parts, batch)


def render(plan: Plan, records: Records, filler: Filler, format: str = "text") -> Iterator[str]:
    """The output in pieces. None is given until the block has succeeded, unless nothing in it is built to fail late."""
    sections = plan.output if format == "text" else (Section(format, plan.spec.line),)
    used = [entry for section in sections for entry in expressions(section)]
    totals = Totals(((node, line) for node, line, _ in used), filler.evaluator)
    needs_two_passes = any(node.aggregates() for node, _, is_repeated in used if is_repeated)
    batches = with_totals(records.batches(), totals) if needs_two_passes else records.batches()
    names: Sequence[str] = ()
    if any(section.kind in LISTINGS and not section.columns for section in sections):
        names, batches = listed_names(plan, batches, filler)
    repeaters = {
        section: _Repeater(section, names, filler) for section in dict.fromkeys(sections) if section.kind != "once"
    }
    streams = len(sections) == len(repeaters) == 1 and not plan.can_fail_late and sections[0].kind != "table"

    seen = 0
    streamed = ""
    while (totals or not all(each.is_full for each in repeaters.values())) and (batch := next(batches, None)):
        seen += batch.size
        if not needs_two_passes:
            totals.add(batch)
        for repeater in repeaters.values():
            if (text := repeater.rows(batch)) and streams:
                yield ("" if streamed or not repeater.listing else repeater.listing.opening()) + text
                streamed = text
            elif text:
                repeater.text.append(text, len(text))
    records.finish()

    whole = _Whole(records, totals.values(), filler)
    texts: list[Iterable[str]] = []
    for section in sections:
        if section.kind == "once":
            texts.append([whole.filled(section.parts)])
            continue
        repeater = repeaters[section]
        if section.otherwise is not None and not repeater.count:
            texts.append([whole.filled(section.otherwise)])
        else:
            if format == "text":
                _check_found(repeater, records, seen)
            listing = repeater.listing
            texts += [[listing.opening()] if listing and not streamed else [], repeater.text]
            texts += [[listing.closing()]] if listing else []
    for each in texts:
        yield from each


def _check_found(repeater: _Repeater, records: Records, seen: int) -> None:
    if not seen and (miss := records.no_records()):
        raise miss
    if isinstance(repeater.listing, Fields) and seen and not repeater.listing.has_found:
        names = [name for name in repeater.listing.names if name != "_path"]
        if not names:
            raise Miss(
                "there is no field to print", "put a group in the pattern, or write an output", repeater.section.line
            )
        raise Miss("nothing was found: " + records.why_absent(names[0]), "--explain shows what matched where")


class _Whole:
    """Fills the parts that stand once, where an absent value is a miss."""

    def __init__(self, records: Records, totals: dict[str, Value], filler: Filler) -> None:
        self._records, self._totals, self._filler = records, totals, filler

    def filled(self, parts: Parts) -> str:
        values = dict(self._totals)
        for placeholder in placeholders(parts):
            values |= self._records.context(placeholder.line, placeholder.expression.inputs(into_aggregates=False))
        batch = Batch(1, {}).plus_constants(values)
        for placeholder in placeholders(parts):
            if self._value(placeholder.expression, batch, placeholder.line) is None:
                cause = self._why_absent(placeholder.expression, batch, placeholder.line)
                raise Miss(
                    cause, "--explain shows what matched where; a default or `or` gives a fallback", placeholder.line
                )
        return self._filler.filled(parts, batch)

    def _value(self, node: Node, batch: Batch, line: int) -> Value:
        return self._filler.evaluator.values(node, batch, line)[0]

    def _why_absent(self, node: Node, batch: Batch, line: int) -> str:
        for part in node.walk(into_aggregates=False):
            if part.op == "name" and self._value(part, batch, line) is None:
                return self._records.why_absent(part.value)
            if part.is_aggregate and self._value(part, batch, line) is None:
                return f"no record has a value for {quoted(part.args[0].text)}, so {quoted(part.text)} has none"
        return f"{quoted(node.text)} has no value: it divides by zero, or a function gave none"
