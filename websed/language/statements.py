"""Parses statements and their settings, and links those of a stage.

Linking gives each setting to its field, checks the precursors, and puts the statements in the order in which they run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.expressions.nodes import Name
from websed.language.pages import Line
from websed.language.spec import Directives, Stage
from websed.language.steps.base import Step, check_new_name, parse_names
from websed.language.using import place_of
from websed.limits import Limits
from websed.matching.pattern import Pattern
from websed.matching.statement import Field, Statement
from websed.records.batch import no_field

_RECORD_ROLES = ("record_line", "record_start", "record_end")
_SETTINGS = ("precursor", "end_pattern", "pick", "default", "in", "as")
_OF_ONE_GROUP = ("end_pattern", "default", "as")  # the others apply to the whole pattern
_CHOICES = {"pick": ("first", "last", "all", "count", "sum"), "as": ("text", "source", "html")}

# Where a statement is searched, in the words of messages. A `.in` statement has a place of its own.
_IN_DOCUMENT = "the whole document"
_IN_RECORD = "each record"


class Setting(NamedTuple):
    """A line such as `total.pick=last`."""

    field: str
    name: str
    value: str
    line: int
    pattern: Pattern | None = None


class StageDraft:
    """The lines of a stage as they were written."""

    def __init__(self, follow: Name | None) -> None:
        self.follow = follow
        self.directives = Directives()
        self.statements: list[Statement] = []
        self.settings: list[Setting] = []
        self.steps: list[Step] = []


def parse_statement(line: Line, nameless: Iterator[int], limits: Limits) -> Statement:
    """Parses a line such as `name=PATTERN`. `nameless` numbers the fields that have no name."""
    if re.search(r"%\(\w+\)[sd]", line.text):
        raise WrongBlock("this line of the spec looks like output", "put a line of just --- above it", line.number)
    name, text = "", line.text
    if found := re.match(r"(\w+)(?:=|\s+=\s*)", line.text):
        name, text = found[1], line.text[found.end() :]
    if not text:
        raise WrongBlock(f"{quoted(name)} has no pattern", "write it after the =", line.number)
    role = "field"
    if name in _RECORD_ROLES:
        role, name = name, ""

    pattern = Pattern(text, line.number, limits)
    fields = _named_fields(name, pattern, line.number)
    if not fields:
        fields = [Field(f"_{next(nameless)}", group) for group in _nameless_groups(role, pattern)]
    return Statement(role, pattern, tuple(fields), line.number)


def parse_setting(line: Line, limits: Limits) -> Setting | None:
    """Parses a setting. None if the line is no setting."""
    found = re.match(r"(\w+)\.(\w+)\s*=", line.text)
    if not found:
        return None
    field, name = found.groups()
    value = line.text[found.end() :].strip()
    if name not in _SETTINGS:
        mend = suggestion(name, _SETTINGS, "settings") + r" (if this line is a pattern, write \. for its dot)"
        raise WrongBlock(f"no setting {quoted(name)}", mend, line.number)
    if name in _CHOICES and value not in _CHOICES[name]:
        mend = suggestion(value, _CHOICES[name], "choices")
        raise WrongBlock(f"{name} cannot be {quoted(value)}", mend, line.number)
    if not value and name != "default":
        raise WrongBlock(f"{field}.{name} has no value", "write it after the =", line.number)
    if name == "end_pattern":
        return Setting(field, name, value, line.number, Pattern(value, line.number, limits))
    return Setting(field, name, value, line.number)


def link_stage(draft: StageDraft, line: int) -> Stage:
    """Makes a stage of its lines. `line` is blamed if it is empty."""
    directives = draft.directives
    if not (draft.statements or directives.give_evidence):
        mend = "add a statement such as name=PATTERN, a @require or a @view"
        raise WrongBlock("nothing here looks at the document", mend, draft.follow.line if draft.follow else line)
    return _Linker(draft).stage()


def _named_fields(name: str, pattern: Pattern, line: int) -> list[Field]:
    groups = pattern.named_groups
    fields = [Field(group, groups[group]) for group in sorted(groups, key=groups.__getitem__)]
    if name and fields:
        fields.insert(0, Field(name, group=0))
    elif name:
        if pattern.groups > 1:
            mend = "write (?:...) for a group that only groups, or name each as (?P<name>...)"
            raise WrongBlock(f"{quoted(name)} has {pattern.groups} groups, and can hold one", mend, line)
        fields = [Field(name, group=pattern.groups)]  # its one group, or else the whole match
    for field in fields:
        check_new_name(field.name, line)
        if field.name in _RECORD_ROLES:
            raise WrongBlock(f"a group cannot be named {field.name}", "choose another name", line)
    return fields


def _nameless_groups(role: str, pattern: Pattern) -> list[int]:
    if role == "record_end":
        return []
    if role == "field" and not pattern.groups:
        return [0]
    return list(range(1, pattern.groups + 1))


def _field_with(field: Field, setting: Setting) -> Field:
    if setting.name == "end_pattern":
        return field._replace(end_pattern=setting.pattern)
    if setting.name == "default":
        return field._replace(default=setting.value)
    return field._replace(form=setting.value)


def _statement_with(statement: Statement, setting: Setting) -> Statement:
    if setting.name in _OF_ONE_GROUP and setting.field not in _RECORD_ROLES:
        fields = (_field_with(each, setting) if each.name == setting.field else each for each in statement.fields)
        return statement._replace(fields=tuple(fields))
    if statement.role != "field":
        mend = "use @from and @to to say where records are, and steps to choose among them"
        raise WrongBlock(f"{statement.role} cannot have the setting {setting.name}", mend, setting.line)
    if setting.name == "precursor":
        names = parse_names(setting.value, "precursor", setting.line)
        return statement._replace(precursors=tuple(dict.fromkeys(statement.precursors + names)))
    if setting.name == "pick":
        _check_agrees(statement.pick, setting)
        return statement._replace(pick=setting.value)
    _check_agrees(statement.inside, setting)
    return statement._replace(inside=setting.value)


def _check_agrees(earlier: str | None, setting: Setting) -> None:
    """Refuses a setting that another group of the same pattern has with another value."""
    if earlier not in (None, setting.value):
        cause = f"{setting.name} is already {quoted(earlier)} for this pattern"
        raise WrongBlock(cause, "it applies to all the pattern's groups; write the pattern twice", setting.line)


class _Linker:
    """Links one stage. Statements are known here by their index, since settings replace them."""

    def __init__(self, draft: StageDraft) -> None:
        self._draft = draft
        view = draft.directives.record_view
        self._has_view = view is not None
        self._text_field = view and view.text_field
        self._statements = list(draft.statements)
        self._owner = {name: index for index, statement in enumerate(draft.statements) for name in statement.names}
        self._first_of_record = self._record_statement()

    def stage(self) -> Stage:
        view_fields = self._apply_settings()
        self._place_below_view()
        self._check_places()
        self._check_totals()
        self._mark_precursors()

        by_place: dict[str, list[Statement]] = {}
        record_names: set[str] = set()
        for index in self._running_order():
            by_place.setdefault(self._place(index), []).append(self._statements[index])
            if self._belongs_to_records(index, record_names):
                record_names.update(self._statements[index].names)
        context = by_place.pop(_IN_DOCUMENT, [])
        record = by_place.pop(_IN_RECORD, [])
        names = [field.name for statement in self._statements for field in statement.fields]
        return Stage(
            follow=self._draft.follow,
            directives=self._draft.directives,
            context=tuple(context),
            record=tuple(record),
            derived=tuple(map(tuple, by_place.values())),
            view_fields=view_fields,
            names=(*self._draft.directives.total_names, *names),
            record_names=frozenset(record_names),
            steps=tuple(self._steps()),
        )

    def _steps(self) -> list[Step]:
        """The steps that were written, and those that the view or one of them adds."""
        steps = self._draft.steps
        view = self._draft.directives.view
        # With @totals, a document that is not whole is a miss, so the view's own steps have nothing to add.
        if view and not self._draft.directives.totals and (extended := view.with_own_steps(steps)):
            return extended
        return next(filter(None, (step.with_own_steps(steps) for step in steps)), steps)

    def _record_statement(self) -> int:
        """The index of record_line or record_start, or one past the end if there is neither."""
        head = self._only("record_line", "record_start")
        end = self._only("record_end")
        if end is not None and (head is None or head > end or self._statements[head].role != "record_start"):
            raise WrongBlock("record_end needs a record_start above it", "add one", self._statements[end].line)
        if head is None:
            return len(self._statements)
        if self._has_view:
            raise WrongBlock("this view gives the records itself", "remove this line", self._statements[head].line)
        return head

    def _only(self, *roles: str) -> int | None:
        indexes = [index for index, statement in enumerate(self._statements) if statement.role in roles]
        if len(indexes) > 1:
            first, second = (self._statements[index] for index in indexes[:2])
            cause = f"there is already a {first.role}, on {place_of(first.line)}"
            raise WrongBlock(cause, "join the two patterns with |", second.line)
        return next(iter(indexes), None)

    def _apply_settings(self) -> tuple[Field, ...]:
        """Gives each setting to its field, and returns the view's fields that have any."""
        view_fields: dict[str, Field] = {}
        seen = set()
        for setting in self._draft.settings:
            name = setting.field
            if (name, setting.name) in seen:
                raise WrongBlock(f"{name}.{setting.name} is set twice", "remove one", setting.line)
            seen.add((name, setting.name))
            if name in self._owner:
                index = self._owner[name]
                self._statements[index] = _statement_with(self._statements[index], setting)
            elif self._has_view and setting.name in ("as", "default"):
                view_fields[name] = _field_with(view_fields.get(name, Field(name)), setting)
            else:
                raise no_field(name, self._owner, setting.line)
        return tuple(view_fields.values())

    def _place(self, index: int) -> str:
        if inside := self._statements[index].inside:
            return f"the field {inside}"
        if index >= self._first_of_record:
            return _IN_RECORD
        return _IN_DOCUMENT

    def _place_below_view(self) -> None:
        """Makes the statements below a view search its text field."""
        view = self._draft.directives.view
        if not view or not self._text_field:
            return
        for index, statement in enumerate(self._statements):
            if statement.line > view.line and not statement.inside:
                self._statements[index] = statement._replace(inside=self._text_field)

    def _check_totals(self) -> None:
        for name in self._draft.directives.total_names:
            if name in self._owner:
                line = self._statements[self._owner[name]].line
                raise WrongBlock(f"{quoted(name)} is already declared, by @totals", "rename this field", line)

    def _check_places(self) -> None:
        """Refuses a statement with no text to search, or whose precursor searches another text."""
        for index, statement in enumerate(self._statements):
            if self._has_view and not self._text_field and not statement.inside:
                mend = f"add {statement.names[0]}.in=FIELD, to search one of its fields"
                raise WrongBlock("this view gives records, and leaves no text to search", mend, statement.line)
            place = self._place(index)
            for name in statement.precursors:
                if name not in self._owner:
                    raise no_field(name, self._owner, statement.line)
                if self._place(self._owner[name]) != place or name == "record_end":
                    cause = f"{statement.names[0]} is searched in {place}, and its precursor {name} is not"
                    mend = "put both on the same side of the record statement, or give both the same .in"
                    raise WrongBlock(cause, mend, statement.line)

    def _mark_precursors(self) -> None:
        precursors = {name for statement in self._statements for name in statement.precursors}
        for index, statement in enumerate(self._statements):
            awaited = tuple(name for name in statement.names if name in precursors)
            self._statements[index] = statement._replace(as_precursor=awaited)

    def _belongs_to_records(self, index: int, record_names: set[str]) -> bool:
        inside = self._statements[index].inside
        if index >= self._first_of_record or inside in record_names or inside == "_line":
            return True
        if inside is None or inside in self._draft.directives.total_names:
            return False
        # With a view, any field that no statement gives is one of the view's.
        return self._has_view and inside not in self._owner and inside not in self._draft.directives.document_fields

    def _needed_by(self, index: int) -> Iterator[int]:
        statement = self._statements[index]
        return (self._owner[name] for name in (*statement.precursors, statement.inside) if name in self._owner)

    def _running_order(self) -> list[int]:
        """The statements as written, but each after those it needs. A chain may be long, so it does not recurse."""
        done: dict[int, None] = {}
        for start in range(len(self._statements)):
            path = {start: self._needed_by(start)}  # each statement on it needs the next
            while path:
                last = next(reversed(path))
                needed = next((index for index in path[last] if index not in done), None)
                if needed is None:
                    path.popitem()
                    done[last] = None
                elif needed in path:
                    raise self._cycle(list(path), needed)
                else:
                    path[needed] = self._needed_by(needed)
        return list(done)

    def _cycle(self, path: list[int], start: int) -> WrongBlock:
        cycle = [self._statements[index] for index in (*path[path.index(start) :], start)]
        chain = " needs ".join(statement.names[0] for statement in cycle)
        return WrongBlock(f"these fields form a cycle: {chain}", "remove one precursor or .in", cycle[0].line)
