"""The forward pass: follows the schema from statements through steps to the output, and refuses what cannot work."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.expressions.nodes import Expression, Name
from websed.language.spec import Draw, Each, Placeholder, Sections, Selection, Spec, Stage, Text, resolved, walk
from websed.language.steps.base import Step
from websed.limits import Limits
from websed.records.batch import BUILT_IN_FIELDS, Schema, no_field
from websed.records.documents import of_platform

if TYPE_CHECKING:
    from websed.language.expressions.calls import ExtensionCall
# Decides which steps run once on each document, and which on the records.
#
# A leading @let or @check that uses only context belongs to the document, since it must work with no record at all.


class Placement(NamedTuple):
    on_documents: bool
    on_records: bool


_ON_DOCUMENTS = Placement(on_documents=True, on_records=False)
_ON_RECORDS = Placement(on_documents=False, on_records=True)
_ON_BOTH = Placement(on_documents=True, on_records=True)


def place_steps(stage: Stage, has_records: bool) -> list[Placement]:
    context = _Context(stage)
    placements = []
    for step in stage.steps:
        if step.needs_records:
            break
        if stage.cuts_records:
            placements.append(context.place(step))
        elif has_records and step.has_aggregate():  # it is over all the documents
            break
        else:
            placements.append(_ON_DOCUMENTS)  # the document is the record
    return placements + [_ON_RECORDS] * (len(stage.steps) - len(placements))


class _Context:
    """The fields of a document that is cut into records, followed from step to step."""

    def __init__(self, stage: Stage) -> None:
        built_in = stage.directives.document_fields
        # These have a value for the whole document.
        self._of_document = set(stage.context_names | built_in)
        # These have that same value in every record, too.
        self._constant = {*built_in, *stage.directives.total_names}
        for statement in stage.context:
            if statement.pick or stage.directives.record_view:
                self._constant.update(statement.names)
        for statements in stage.derived:
            for statement in statements:
                if statement.inside in self._constant and statement.names[0] in self._of_document:
                    self._constant.update(statement.names)

    def place(self, step: Step) -> Placement:
        is_constant = step.reads_only(self._constant)
        if not step.gives:  # a check: what holds for the document then holds for each record
            return _ON_DOCUMENTS if is_constant else _ON_RECORDS
        is_of_document = step.reads_only(self._of_document)
        _mark(self._constant, step.gives, is_constant)
        _mark(self._of_document, step.gives, is_of_document)
        return _ON_BOTH if is_of_document else _ON_RECORDS


def _mark(members: set[str], names: tuple[str, ...], are_members: bool) -> None:
    if are_members:
        members.update(names)
    else:
        members.difference_update(names)


# The forward pass: follows the schema from statements through steps to the output, and refuses what cannot work.

# Gives the `module:attribute` of the operator's function of that name.
FindFunction = Callable[[str], str | None]


class CheckedStep(NamedTuple):
    step: Step
    placement: Placement
    given: Schema
    passed_on: Schema


class Unverified(NamedTuple):
    """An expression with a name that only the data can give."""

    expression: Expression
    known: frozenset[str]  # the names that need no verifying there
    stage: int


class Checker:
    """Give it the stages in turn, then the hidden names and the output."""

    def __init__(self, several: bool, path_fields: tuple[str, ...], find_function: FindFunction) -> None:
        made_of_them = frozenset({"platform"} if of_platform(path_fields) else ())
        self.schema = Schema(several, has_records=several, listed=path_fields, unlisted=made_of_them)
        self.unverified: list[Unverified] = []
        self.extensions: dict[str, str] = {}
        self._find_function = find_function
        self._ever_listed: set[str] = set()
        self._was_ever_open = False
        self._stage = 0

    def check_stage(self, stage: Stage) -> list[CheckedStep]:
        self._enter(stage)
        placements = place_steps(stage, self.schema.has_records)
        self._ever_listed.update(self.schema.listed)
        return [self._check_step(step, placement, stage) for step, placement in zip(stage.steps, placements)]

    def _enter(self, stage: Stage) -> None:
        version = stage.directives.immutable
        if stage.follow:
            self._check(stage.follow)
            if version:
                self._check(version)
            self._stage += 1
        elif version:
            raise WrongBlock("@immutable needs a @follow above it", "for a source, use @cache", version.line)
        several = self.schema.several or stage.follow is not None
        self.schema = self.schema._replace(
            several=several,
            has_records=several or stage.cuts_records,
            unlisted=self.schema.unlisted.union(BUILT_IN_FIELDS),
            context=self.schema.context.difference(BUILT_IN_FIELDS) | _context_of(stage, several),
        )
        if view := stage.directives.record_view:
            schema = self.schema.listing(view.fields or ()).with_words(view.words)
            is_open = schema.is_open or view.fields is None
            self.schema = schema._replace(is_open=is_open, path_is_data=view.shadows_built_ins)
            for field in stage.view_fields:
                self._check(Name(field.name, view.line))
        self.schema = self.schema.listing(stage.names)
        for first, *_ in stage.derived:
            self._check(Name(first.inside or "", first.line))

    def _check_step(self, step: Step, placement: Placement, stage: Stage) -> CheckedStep:
        given = self.schema
        self._was_ever_open |= given.is_open
        if step.needs_records:
            given.require_records(f"@{step.name}", step.line)
        for expression in step.reads or ():
            self._check(expression)
        schema = step.schema(given)
        if placement.on_documents:
            # Where each of several documents is a record, a new field is that record's own, and no context.
            is_context = stage.cuts_records or not given.has_records
            context = {name for name in step.gives if is_context or name in given.context}
            schema = schema._replace(context=schema.context | context)
        self.schema = schema
        self._ever_listed.update(schema.listed)
        return CheckedStep(step, placement, given, schema)

    def check_expected(self, spec: Spec) -> None:
        """Before the steps that would drop the field."""
        for expected in spec.runs.expected:
            field, _, line = expected
            if not any(stage.reports_gaps for stage in spec.stages):
                raise WrongBlock("@expect needs test results", "add @view tests, @runs or @history", line)
            if len(spec.stages) > 1 or expected.least_tests is not None:  # the data may bring it, or it is no field
                continue
            if not self.schema.names:
                mend = f"put {{{field}}} in the source's name, where the names of its values stand"
                raise WrongBlock(f"no field {quoted(field)} for @expect", mend, line)
            self._check(Name(field, line))

    def check_hidden(self, names: Iterable[Name]) -> None:
        if self._was_ever_open and not self.schema.is_open:
            return  # any of them may be the data's, and dropped by a step
        for name in names:
            if name.text not in self._ever_listed:  # a later step may have dropped it
                self._check(name)

    def check_output(self, spec: Spec) -> Sections:
        output = resolved(spec.output, self.schema)
        gatherer = spec.stages[-1].gatherer
        for section, _ in walk(output):
            if isinstance(section, Draw) and not (gatherer and gatherer.can_draw):
                raise WrongBlock("@draw has nothing to draw", "put a @part above it", section.line)
            for expression in (*section.repeated(), *section.once()):
                self._check(expression)
        for section, keys in walk(output):
            for expression in section.once():
                for name in expression.names(into_aggregates=False):
                    if name not in self.schema.context and name not in keys:
                        return (self._repeated(output, spec, Name(name, expression.line)),)
        return output

    def _repeated(self, output: Sections, spec: Spec, field: Name) -> Each:
        """An output that names a record's own field, and has no listing, repeats as a whole."""
        if any(section.is_listing for section, _ in walk(output)):
            mend = f"put it between @each and @end, or use an aggregate such as first({field.text})"
            raise WrongBlock(f"{quoted(field.text)} is a field of each record", mend, field.line)
        line = output[0].line
        if not spec.has_own_output and self.schema.several and self.schema.has("_path"):
            path = Placeholder(Name("_path", field.line), "%s")
            output = (Text(line, (path, ": ")), *output)  # as grep names the file
        return Each(line, output, Selection(), otherwise=None)

    def _check(self, expression: Expression) -> None:
        self._check_names(expression)
        if isinstance(expression, Name):
            return
        from websed.language.expressions.calls import ExtensionCall

        for node in expression.walk():
            node.check(self.schema)
            if isinstance(node, ExtensionCall):
                self._find_extension(node)

    def _check_names(self, expression: Expression) -> None:
        unknown = [name for name in expression.names() if not self.schema.has(name)]
        if not unknown:
            return
        if self.schema.is_open:
            self.unverified.append(Unverified(expression, frozenset(self.schema.names), self._stage))
            return
        if not re.fullmatch(r"\w+", unknown[0]):
            from websed.language.expressions.parser import parse_expression

            parse_expression(unknown[0], expression.line, Limits())  # to say why it is no expression either
        raise no_field(unknown[0], self.schema.names, expression.line)

    def _find_extension(self, call: ExtensionCall) -> None:
        target = self._find_function(call.name)
        if not target:
            from websed.language.expressions.calls import function_names

            mend = suggestion(call.name, function_names(), "functions")
            raise WrongBlock(f"no function {quoted(call.name)}", mend, call.line)
        self.extensions[call.name] = target


def _context_of(stage: Stage, several: bool) -> frozenset[str]:
    """The stage's fields that can be named outside any record."""
    if several:
        return stage.context_names if stage.cuts_records else frozenset()
    context = stage.context_names | stage.directives.document_fields
    return context if stage.cuts_records else context | {"_line"}
