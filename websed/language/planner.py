"""Checks a parsed block, and plans it for one kind of use.

The forward pass, `Checker`, follows the schema from statements through steps to the output, and refuses what cannot
work. Each step is then told where it stands. The backward pass, `_needs_of`, works from the output to what each
document must give, so that nothing else is searched for.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.expressions.nodes import Expression, Name
from websed.language.expressions.placeholders import Placeholder
from websed.language.spec import Draw, Each, Sections, Selection, Spec, Stage, Text, lists_every_field, resolved, walk
from websed.language.steps.base import DATA_FIELDS, OptionalStep, Position, RecordStep, Step
from websed.limits import Limits
from websed.matching.statement import Groups, SearchPlan, Statement
from websed.records.batch import BUILT_IN_FIELDS, Schema, no_field
from websed.records.documents import ALWAYS_INHERITED, of_platform
from websed.records.labels import COMMIT, REPO_FIELD, Label

if TYPE_CHECKING:
    from websed.language.expressions.calls import ExtensionCall


# Gives the `module:attribute` of the operator's function of that name.
FindFunction = Callable[[str], str | None]


class Use(NamedTuple):
    """What a caller wants of a block, beyond its output."""

    lists_records: bool = False  # the records are written in place of the output
    finds_all: bool = False  # every field is found as well, but only what is written can fail the block
    also_lists: tuple[str, ...] = ()  # fields to list even if they are built in or hidden


class Plan(NamedTuple):
    """A block that has been checked, with just the work that its use needs."""

    spec: Spec
    use: Use
    stages: tuple[StagePlan, ...]
    output: Sections
    schema: Schema  # of the records that reach the output
    listed: tuple[str, ...]  # the fields that a listing shows, as far as they are known
    hidden: frozenset[str]
    context: frozenset[str]  # the fields that are needed of whole documents
    unverified: tuple[Unverified, ...]
    extensions: dict[str, str]

    @property
    def can_fail_late(self) -> bool:
        """Whether the block is built to be refused after its records were found."""
        stages = self.spec.stages
        has_check = any(step.sees_every_record for stage in stages for step in stage.steps)
        has_require = any(stage.directives.requires or stage.directives.totals for stage in stages)
        return self.schema.several or has_check or has_require or bool(self.unverified or self.spec.runs.fresh)


class StagePlan(NamedTuple):
    """What one stage searches for, and which of its steps run where."""

    stage: Stage
    several: bool  # whether it may have several documents
    leads_to_gaps: bool  # whether a later stage reports a link that is missing
    search: SearchPlan
    essential: SearchPlan  # the part of that search on which the result depends
    document_steps: tuple[Step, ...]
    local_steps: tuple[RecordStep, ...]  # the first steps, if they can run where the document is read
    steps: tuple[Step, ...]  # the others
    labels: tuple[Label, ...] = ()  # that are looked for in its documents
    may_join_files: bool = False  # whether its records all go into one object, and nothing asks about single files


def make_plan(spec: Spec, several: bool, use: Use, find_function: FindFunction) -> Plan:
    """Checks and plans a block, or raises WrongBlock. `several` says that its sources may name several documents."""
    checker = Checker(several, spec, find_function)
    checker.check_expected(spec)
    labels = _labels_to_find(spec)
    checked = [checker.check_stage(stage) for stage in spec.stages]
    checker.check_hidden(spec.hidden)
    output = checker.check_output(spec)
    schema = checker.schema
    hidden = frozenset(name.text for name in spec.hidden)
    listed = _listed(schema, hidden, use.also_lists)

    essential = _demand_of(output)
    if use.lists_records or lists_every_field(output):
        essential.of_records.update(listed, [DATA_FIELDS])
    checked = _with_positions(spec.stages, checked, essential.of_records | essential.of_documents, use)
    whole = Demand(essential.of_records.union(listed), essential.of_documents | (schema.context - hidden))

    stages: list[StagePlan] = []
    for stage, steps in zip(reversed(spec.stages), reversed(checked)):
        essential_needs = _needs_of(stage, steps, essential)
        needs = _needs_of(stage, steps, whole) if use.finds_all else essential_needs
        leads_to_gaps = any(later.stage.reports_gaps for later in stages)
        stages.append(_stage_plan(stage, several or bool(stage.follow), leads_to_gaps, needs, essential_needs))
        essential, whole = essential_needs.earlier, needs.earlier
        for demand in (essential, whole):
            demand.of_records.update(expected.field for expected in spec.runs.expected)
            demand.of_records.update([REPO_FIELD, *spec.runs.label_names] if labels else ())
    is_about_files = any(label.pattern for label in labels) or bool(essential.of_documents)
    may_join_files = len(stages) == 1 and not is_about_files and _only_gathers(stages[0])
    stages[0] = stages[0]._replace(labels=labels, may_join_files=may_join_files)

    return Plan(
        spec=spec,
        use=use,
        stages=tuple(reversed(stages)),
        output=output,
        schema=schema,
        listed=listed,
        hidden=hidden.difference(use.also_lists),
        context=frozenset(essential.of_documents),
        unverified=tuple(checker.unverified),
        extensions=checker.extensions,
    )


def _only_gathers(plan: StagePlan) -> bool:
    """Whether all that a stage does with its documents is to gather the records of a view."""
    asks_documents = plan.document_steps or any(step.reads_of_documents for step in plan.steps)
    return bool(plan.stage.gatherer) and plan.stage.has_only_view and not asks_documents


def _labels_to_find(spec: Spec) -> tuple[Label, ...]:
    """The labels to look for in the documents of the last stage: none, unless those hold tests."""
    labels = {COMMIT: Label(COMMIT)} | {label.name: label for label in spec.runs.labels}
    if spec.stages[-1].reports_gaps:
        return tuple(labels.values())
    for label in labels.values():
        if label.pattern and label.line is not None:
            mend = f"add @view tests, @runs or @history, or find a plain field with {label.name}=PATTERN"
            raise WrongBlock("@label needs test results", mend, label.line)
    return ()


def _listed(schema: Schema, hidden: frozenset[str], also: Sequence[str]) -> tuple[str, ...]:
    """The fields that a listing shows. `_path` is among them, and first, only where it tells documents apart."""
    names = [name for name in schema.listed if name != "_path" or schema.path_is_data]
    if schema.several and schema.has("_path"):
        names.insert(0, "_path")
    names = [name for name in names if name not in hidden]
    asked_for = [name for name in also if schema.has(name) and name not in names]
    return tuple(dict.fromkeys(asked_for + names))


def _demand_of(output: Sections) -> Demand:
    """The fields that an output needs."""
    demand = Demand(set(), set())
    for section, keys in walk(output):
        for expression in section.repeated():
            demand.of_records.update(expression.inputs())
        for expression in section.once():
            demand.of_documents.update(set(expression.inputs(into_aggregates=False)) - keys)
            aggregates = (node for node in expression.walk() if node.is_aggregate)
            demand.of_records.update(name for aggregate in aggregates for name in aggregate.inputs())
    return demand


def _stage_plan(stage: Stage, several: bool, leads_to_gaps: bool, needs: Needs, essential: Needs) -> StagePlan:
    steps = _guarded(needs.record_steps, essential.record_steps)
    local_steps = []
    for step in steps:
        if not (isinstance(step, RecordStep) and step.is_local()):
            break
        local_steps.append(step)
    return StagePlan(
        stage=stage,
        several=several,
        leads_to_gaps=leads_to_gaps,
        search=needs.search,
        essential=essential.search,
        document_steps=_guarded(needs.document_steps, essential.document_steps),
        local_steps=tuple(local_steps),
        steps=steps[len(local_steps) :],
    )


def _guarded(steps: tuple[Step, ...], essential: tuple[Step, ...]) -> tuple[Step, ...]:
    """The steps, of which only the essential ones can fail the block."""
    if steps == essential:
        return steps
    return tuple(step if step in essential else OptionalStep(step) for step in steps)


class CheckedStep(NamedTuple):
    """A step, where it runs, and the schemas on each side of it."""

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
    """The forward pass. Give it the stages in turn, then the hidden names and the output."""

    def __init__(self, several: bool, spec: Spec, find_function: FindFunction) -> None:
        path_fields, runs = spec.path_fields, spec.runs
        made_of_them = frozenset({"platform"} if of_platform(path_fields, runs.label_names) else ())
        labels = (
            *(label.name for label in runs.labels),
            *(claim.name for claim in runs.given_labels),
            *runs.stored_labels,
        )
        self.schema = Schema(several, has_records=several, listed=path_fields, unlisted=made_of_them, labels=labels)
        self.unverified: list[Unverified] = []
        self.extensions: dict[str, str] = {}
        self._find_function = find_function
        self._ever_listed: set[str] = set()
        self._was_ever_open = False
        self._stage = 0

    def check_stage(self, stage: Stage) -> list[CheckedStep]:
        self._enter(stage)
        placements = _place_steps(stage, self.schema.has_records)
        self._ever_listed.update(self.schema.listed)
        return [self._check_step(step, placement, stage) for step, placement in zip(stage.steps, placements)]

    def _enter(self, stage: Stage) -> None:
        """Brings the schema to the start of a stage's steps."""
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
        """Checks the fields of @expect. Call it first, before a step can drop one."""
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
        """Checks the output, and returns it resolved for the final schema."""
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
        """Wraps an output in an @each, since it names a record's own field and has no listing."""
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


class Placement(NamedTuple):
    """Whether a step runs once on each document, on the records, or both."""

    on_documents: bool
    on_records: bool


_ON_DOCUMENTS = Placement(on_documents=True, on_records=False)
_ON_RECORDS = Placement(on_documents=False, on_records=True)
_ON_BOTH = Placement(on_documents=True, on_records=True)


def _place_steps(stage: Stage, has_records: bool) -> list[Placement]:
    """Decides where each step runs.

    A leading @let or @check that uses only context belongs to the document, since it must work with no record at all.
    """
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


def _with_positions(
    stages: Sequence[Stage], checked: Sequence[Sequence[CheckedStep]], used_by_output: Iterable[str], use: Use
) -> list[list[CheckedStep]]:
    """Tells each step where it stands, once the whole block is known."""
    used_later = frozenset(used_by_output)
    placed: list[list[CheckedStep]] = []
    for index in reversed(range(len(stages))):
        stage = stages[index]
        of_documents = _of_documents(stage, checked[index])
        filled_down = _filled_down(stage)
        steps = []
        for number, each in reversed(list(enumerate(checked[index]))):
            position = Position(each.given, stage.steps[:number], used_later, of_documents, filled_down, use.finds_all)
            steps.append(each._replace(step=each.step.placed(position)))
            used_later = frozenset(each.step.needs(set(used_later), each.given))
        placed.append(steps[::-1])
        used_later |= _searched(stage)
    return placed[::-1]


def _of_documents(stage: Stage, steps: Sequence[CheckedStep]) -> frozenset[str]:
    """The fields that each document has: its own context, and what it inherits, which may be any earlier field."""
    if not steps:
        return frozenset()
    named = {*steps[0].given.names, *(name for each in steps for name in each.step.inputs())}
    view = stage.directives.record_view
    if view and view.fields is None:  # an unknown name is more likely one of this view's
        named = set(steps[0].given.names)
    of_records = {"_line", "_path", "_url", "_time", *stage.record_names, *((view and view.fields) or ())}
    given_later = {name for each in steps for name in each.step.gives} - set(steps[0].given.names)
    return frozenset(named - of_records - given_later) | stage.directives.document_fields


def _filled_down(stage: Stage) -> frozenset[str]:
    """The context fields of which each record has the latest match."""
    if not stage.cuts_records:
        return frozenset()
    return frozenset(name for statement in stage.context if not statement.pick for name in statement.names)


def _searched(stage: Stage) -> set[str]:
    """The fields of earlier stages that this one may read without a step."""
    names = {statement.inside for statement in stage.statements if statement.inside}
    if stage.follow:
        names.add(stage.follow.text)
    return names


class Demand(NamedTuple):
    """The fields that are wanted at one point of a block."""

    of_records: set[str]
    of_documents: set[str]  # context, with its one value for a whole document


class Needs(NamedTuple):
    """What one stage must do to meet a demand."""

    search: SearchPlan
    document_steps: tuple[Step, ...]
    record_steps: tuple[Step, ...]
    earlier: Demand  # what the stage before it must then give


def _needs_of(stage: Stage, steps: Sequence[CheckedStep], demand: Demand) -> Needs:
    """The backward pass over one stage."""
    on_records = [each for each in steps if each.placement.on_records]
    record_steps, (wanted, context) = _needed_steps(on_records, demand)

    # Unless it is cut, the document is the record, and must give all that is wanted of one.
    of_document = context if stage.cuts_records else context | wanted
    on_documents = [each for each in steps if each.placement.on_documents]
    document_steps, (of_document, _) = _needed_steps(on_documents, Demand(of_document, set()))

    search = _search_plan(stage, wanted if stage.cuts_records else set(), of_document)

    # What the stage does not find itself, its records inherit from the one whose link was followed.
    inherited = (wanted | search.record_fields | search.document_fields).difference(stage.names, BUILT_IN_FIELDS)
    if stage.follow:
        inherited.update([stage.follow.text, *ALWAYS_INHERITED])
    if stage.directives.immutable:
        inherited.add(stage.directives.immutable.text)
    return Needs(search, document_steps, record_steps, Demand(inherited, context))


def _needed_steps(steps: Sequence[CheckedStep], demand: Demand) -> tuple[tuple[Step, ...], Demand]:
    """The steps less those that nothing uses, and what the first of them must be given."""
    wanted, context = demand
    needed = []
    for step, _, given, passed_on in reversed(steps):
        if step.only_gives_fields and wanted.isdisjoint(step.gives):
            continue
        if step.makes_new_records:  # these get their context from the document, and not from its records
            context = context | (wanted & passed_on.context)
        context = context | step.reads_of_documents
        wanted = step.needs(wanted, given)
        needed.append(step)
    return tuple(reversed(needed)), Demand(wanted, context)


def _search_plan(stage: Stage, of_records: set[str], of_document: set[str]) -> SearchPlan:
    """The statements that must be searched for, to give these fields."""
    above_records = [[each for each in group if each.names[0] not in stage.record_names] for group in stage.derived]
    document_derived, of_document = _needed_groups(above_records, of_document)
    awaited, of_document = _needed_statements(stage.context, of_document)

    record_derived, of_records = _needed_groups(stage.derived, of_records)
    record, of_records = _needed_statements(stage.record, of_records)
    # With a pick, a context field has one value for all records. Without, each record has the latest match.
    picked = [statement for statement in stage.context if statement.pick]
    constant = tuple(statement for statement in picked if not of_records.isdisjoint(statement.names))
    picked_names = {name for statement in picked for name in statement.names}
    filled_down, _ = _needed_statements(stage.context, of_records - picked_names)

    return SearchPlan(
        context=stage.context,
        awaited=awaited,
        filled_down=filled_down,
        constant=constant,
        record=record,
        record_derived=record_derived,
        document_derived=document_derived,
        record_fields=frozenset(of_records),
        document_fields=frozenset(of_document),
    )


def _needed_statements(statements: Sequence[Statement], wanted: set[str]) -> tuple[tuple[Statement, ...], set[str]]:
    """The statements that give the wanted fields, and those fields with all that they in turn need."""
    wanted = set(wanted)
    needed = []
    for statement in reversed(statements):  # each comes after those that it needs
        if statement.role == "field" and wanted.isdisjoint(statement.names):
            continue
        wanted.update(statement.precursors)
        if statement.inside:
            wanted.add(statement.inside)
        needed.append(statement)
    return tuple(reversed(needed)), wanted


def _needed_groups(groups: Iterable[Sequence[Statement]], wanted: set[str]) -> tuple[Groups, set[str]]:
    needed = []
    for group in reversed(list(groups)):
        statements, wanted = _needed_statements(group, wanted)
        if statements:
            needed.append(statements)
    return tuple(reversed(needed)), wanted
