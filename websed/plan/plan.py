"""A block, checked and made ready for one kind of use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from websed.errors import WrongBlock, quoted
from websed.language.model import Node, Parts, Placeholder, Section, Spec, placeholders
from websed.plan.needs import Needs, needs_of, split_steps
from websed.plan.shape import Shape


class Plan(NamedTuple):
    spec: Spec
    stages: tuple[Needs, ...]
    output: tuple[Section, ...]
    several: bool
    listed: tuple[str, ...]  # the fields that a listing of the records shows, as far as they are known
    hidden: frozenset[str]
    is_open: bool  # whether the documents add more
    context: frozenset[str]  # the names needed of whole documents
    unverified: tuple[tuple[Node, int, frozenset[str]], ...]
    extensions: dict[str, str]

    @property
    def can_fail_late(self) -> bool:
        """Whether the block is built to be refused after its records were found."""
        stages = self.spec.stages
        has_check = any(step.kind == "check" for stage in stages for step in stage.steps)
        return self.several or has_check or bool(self.unverified) or any(stage.reading.requires for stage in stages)


def make_plan(spec: Spec, several: bool, wants_all: bool, find_function: Callable[[str], str | None]) -> Plan:
    """`several` says that there may be several documents, and `wants_all` that the caller takes whole records."""
    shape = Shape(several, find_function)
    hidden = frozenset(name for name, _ in spec.hidden)
    declared: set[str] = set()
    splits = []
    for stage in spec.stages:
        shape.enter(stage)
        on_documents, on_records, shape.context = split_steps(stage, shape.has_records, shape.context)
        splits.append((stage, on_documents, on_records))
        for step in stage.steps:
            declared.update(shape.listed)
            shape.apply(step)
            if step.kind == "let" and step not in on_documents:
                shape.context.difference_update(step.targets)
        declared.update(shape.listed)
    for name, line in spec.hidden:
        if name not in declared:
            shape.check_name(name, line)
    output = _checked_output(spec, shape)

    listed = [name for name in shape.listed if name not in hidden and (name != "_path" or shape.path_is_data)]
    if shape.several and shape.has("_path") and "_path" not in hidden:
        listed = list(dict.fromkeys(["_path", *listed]))
    wanted = set(listed) if wants_all or any(_lists_all(section) for section in output) else set()
    context: set[str] = set()
    for section in output:
        wanted.update(section.columns)
        for node, _, is_repeated in expressions(section):
            wanted.update(node.inputs() if is_repeated else (n for each in node.aggregates() for n in each.inputs()))
            context.update(() if is_repeated else node.inputs(into_aggregates=False))
    if wants_all:
        context |= shape.context - hidden
    stages = [needs_of(stage, once, each, wanted, context) for stage, once, each in reversed(splits)]
    return Plan(
        spec, tuple(reversed(stages)), output, shape.several, tuple(listed), hidden, shape.is_open,
        frozenset(context & shape.context), tuple(shape.unverified), shape.extensions,
    )  # fmt: skip


def _lists_all(section: Section) -> bool:
    return section.kind in ("fields", "table") and not section.columns


def expressions(section: Section) -> Iterator[tuple[Node, int, bool]]:
    """Each expression of the section, its line, and whether it is worked out for each record."""
    if section.where:
        yield section.where, section.line, True
    for parts, is_repeated in ((section.parts, section.kind == "each"), (section.otherwise, False)):
        for placeholder in placeholders(parts):
            yield placeholder.expression, placeholder.line, is_repeated


def _checked_output(spec: Spec, shape: Shape) -> tuple[Section, ...]:
    def resolved(parts: Parts) -> Parts:
        return tuple(p if isinstance(p, str) else p._replace(expression=shape.resolved(p.expression)) for p in parts)

    output = [
        each._replace(parts=resolved(each.parts), otherwise=each.otherwise and resolved(each.otherwise))
        for each in spec.output
    ]
    for section in output:
        if section.kind == "each" and not shape.has_records:
            mend = "add record_line, record_start or a @view, or read several documents"
            raise WrongBlock("@each needs records", mend, section.line)
        for name in section.columns:
            shape.check_name(name, section.line)
        for node, line, _ in expressions(section):
            shape.check(node, line)
    loose = (
        (name, line)
        for section in output
        for node, line, is_repeated in expressions(section)
        for name in node.names(into_aggregates=False)
        if not is_repeated and name not in shape.context
    )
    if not (first_loose := next(loose, None)):
        return tuple(output)
    name, line = first_loose
    if [section.kind for section in output] != ["once"]:
        mend = f"put it between @each and @end, or use an aggregate such as first({name})"
        raise WrongBlock(f"{quoted(name)} is a field of each record", mend, line)
    parts = output[0].parts
    if spec.output_is_borrowed and shape.several and shape.has("_path"):  # as grep names the file
        parts = (Placeholder(Node("name", "_path", "_path"), "%s", line), ": ", *parts)
    return (output[0]._replace(kind="each", parts=parts),)
