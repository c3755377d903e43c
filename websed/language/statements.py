"""Parses statements and their settings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.lines import Line
from websed.limits import Limits
from websed.match.statement import Field, Statement
from websed.patterns.pattern import Pattern
from websed.steps.arguments import check_new_name, parse_names
from websed.tuples import NamedTuple

_RECORD_ROLES = ("record_line", "record_start", "record_end")
_SETTINGS = ("precursor", "end_pattern", "pick", "default", "in", "as")
_OF_ONE_GROUP = ("end_pattern", "default", "as")  # the others apply to the whole pattern
_CHOICES = {"pick": ("first", "last", "all", "count", "sum"), "as": ("text", "source", "html")}


class Setting(NamedTuple):
    field: str
    name: str
    value: str
    line: int
    pattern: Pattern | None = None


def parse_setting(line: Line, limits: Limits) -> Setting | None:
    """None if the line is no setting."""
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


def parse_statement(line: Line, nameless: Iterator[int], limits: Limits) -> Statement:
    """`nameless` numbers the fields that have no name."""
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


def field_with(field: Field, setting: Setting) -> Field:
    if setting.name == "end_pattern":
        return field._replace(end_pattern=setting.pattern)
    if setting.name == "default":
        return field._replace(default=setting.value)
    return field._replace(form=setting.value)


def statement_with(statement: Statement, setting: Setting) -> Statement:
    if setting.name in _OF_ONE_GROUP and setting.field not in _RECORD_ROLES:
        fields = (field_with(each, setting) if each.name == setting.field else each for each in statement.fields)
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
    """Another group of the same pattern may have been given this setting."""
    if earlier not in (None, setting.value):
        cause = f"{setting.name} is already {quoted(earlier)} for this pattern"
        raise WrongBlock(cause, "it applies to all the pattern's groups; write the pattern twice", setting.line)
