"""Parses statements and their settings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.model import Line
from websed.language.steps import check_new_name, parse_names
from websed.limits import Limits
from websed.match.statement import Field, Statement
from websed.patterns.pattern import Pattern

RECORD_ROLES = ("record_line", "record_start", "record_end")
SETTINGS = ("precursor", "end_pattern", "pick", "default", "in", "as")
CHOICES = {"pick": ("first", "last", "all", "count", "sum"), "as": ("text", "source", "html")}


class Setting(NamedTuple):
    field: str
    name: str
    value: str
    line: int
    pattern: Pattern | None = None


def parse_setting(line: Line, limits: Limits) -> Setting | None:
    if not (found := re.match(r"(\w+)\.(\w+)\s*=", line.text)):
        return None
    field, name, value = found[1], found[2], line.text[found.end() :].strip()
    if name not in SETTINGS:
        mend = suggestion(name, SETTINGS, "settings") + r" (if this line is a pattern, write \. for its dot)"
        raise WrongBlock(f"no setting {quoted(name)}", mend, line.number)
    if name in CHOICES and value not in CHOICES[name]:
        raise WrongBlock(f"{name} cannot be {quoted(value)}", suggestion(value, CHOICES[name], "choices"), line.number)
    if not value and name != "default":
        raise WrongBlock(f"{field}.{name} has no value", "write it after the =", line.number)
    pattern = Pattern(value, line.number, limits) if name == "end_pattern" else None
    return Setting(field, name, value, line.number, pattern)


def parse_statement(line: Line, nameless: Iterator[int], limits: Limits) -> Statement:
    """`nameless` numbers the fields that have no name."""
    if re.search(r"%\(\w+\)[sd]", line.text):
        raise WrongBlock("this line of the spec looks like output", "put a line of just --- above it", line.number)
    found = re.match(r"(\w+)(?:=|\s+=\s*)", line.text)
    name, text = (found[1], line.text[found.end() :]) if found else (None, line.text)
    if not text:
        raise WrongBlock(f"{quoted(name)} has no pattern", "write it after the =", line.number)
    pattern = Pattern(text, line.number, limits)
    role = name if name in RECORD_ROLES else "field"
    name = name if role == "field" else None
    fields = [Field(group, number) for group, number in sorted(pattern.named_groups.items(), key=lambda item: item[1])]
    if name and not fields and pattern.groups > 1:
        mend = "write (?:...) for a group that only groups, or name each as (?P<name>...)"
        raise WrongBlock(f"{quoted(name)} has {pattern.groups} groups, and can hold one", mend, line.number)
    if name:
        fields.insert(0, Field(name, 0 if fields else pattern.groups))
    for field in fields:
        check_new_name(field.name, line.number)
        if field.name in RECORD_ROLES:
            raise WrongBlock(f"a group cannot be named {field.name}", "choose another name", line.number)
    if not fields and role != "record_end":
        groups = range(1, pattern.groups + 1) or [0] * (role == "field")
        fields = [Field(f"_{next(nameless)}", group) for group in groups]
    return Statement(role, pattern, tuple(fields), line.number)


def field_with(field: Field, setting: Setting) -> Field:
    if setting.name == "end_pattern":
        return field._replace(end_pattern=setting.pattern)
    return field._replace(default=setting.value) if setting.name == "default" else field._replace(form=setting.value)


def statement_with(statement: Statement, setting: Setting) -> Statement:
    if setting.name in ("end_pattern", "default", "as") and setting.field not in RECORD_ROLES:
        fields = (field_with(each, setting) if each.name == setting.field else each for each in statement.fields)
        return statement._replace(fields=tuple(fields))
    if statement.role != "field":
        mend = "use @from and @to to say where records are, and steps to choose among them"
        raise WrongBlock(f"{statement.role} cannot have the setting {setting.name}", mend, setting.line)
    if setting.name == "precursor":
        names = parse_names(setting.value, "precursor", setting.line)
        return statement._replace(precursors=tuple(dict.fromkeys(statement.precursors + names)))
    key = "pick" if setting.name == "pick" else "inside"
    if getattr(statement, key) not in (None, setting.value):
        cause = f"{setting.name} is already {quoted(getattr(statement, key))} for this pattern"
        raise WrongBlock(cause, "it applies to all the pattern's groups; write the pattern twice", setting.line)
    return statement._replace(pick=setting.value) if key == "pick" else statement._replace(inside=setting.value)
