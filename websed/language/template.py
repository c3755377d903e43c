"""Parses the output of a block into sections of text and placeholders."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from websed.errors import WrongBlock, quoted
from websed.expressions.parser import QUOTED_TEXT, parse_expression
from websed.language.model import Line, Node, Parts, Placeholder, Section
from websed.language.steps import parse_count, parse_names
from websed.limits import Limits

# What the heading of a column or a key in JSON may look like, though no expression could name it.
_ODD_NAME = r"[\w @$:/.+-]+"


def parse_output(lines: Sequence[Line], first_line: int, limits: Limits) -> tuple[Section, ...]:
    if not any(line.text.strip() for line in lines):
        return (Section("fields", first_line),)
    sections: list[Section] = []
    each: Section | None = None
    parts: list[str | Placeholder] = []
    for line in lines:
        command = "@" in line.text and re.fullmatch(r"@(each|else|end|table)(?:\s+(.*))?", line.text.strip())
        if not command:
            parts += _parse_line(line, limits)
            continue
        word, rest = command[1], command[2] or ""
        _check_order(word, rest, each, line.number)
        if each is None:
            sections.append(Section("once", line.number, _merged(parts)))
            if word == "table":
                sections.append(Section("table", line.number, columns=parse_names(rest, "@table", line.number, 0)))
            else:
                each = _parse_each(rest, line.number, limits)
        elif word == "else":
            each = each._replace(parts=_merged(parts), otherwise=())
        else:
            body = _merged(parts)
            sections.append(each._replace(parts=body) if each.otherwise is None else each._replace(otherwise=body))
            each = None
        parts = []
    if each:
        raise WrongBlock("@each is never closed", "add a line @end", each.line)
    sections.append(Section("once", lines[0].number, _merged(parts)))
    return tuple(section for section in sections if section.parts or section.kind != "once")


def _check_order(word: str, rest: str, each: Section | None, line: int) -> None:
    if each and word in ("each", "table"):
        raise WrongBlock(f"@{word} cannot stand inside @each", f"close the @each of line {each.line} with @end", line)
    if not each and word in ("else", "end"):
        raise WrongBlock(f"@{word} has no @each", "add @each above it, or remove it", line)
    if each and word == "else" and each.otherwise is not None:
        raise WrongBlock("this @each already has an @else", "remove one", line)
    if rest and word in ("else", "end"):
        raise WrongBlock(f"@{word} stands alone on its line", f"move {quoted(rest)} to the next line", line)


def _parse_each(text: str, line: int, limits: Limits) -> Section:
    words = text.rsplit(None, 2)
    first = None
    if len(words) >= 2 and words[-2] == "first" and words[-1][0].isalnum():
        text, first = "".join(words[:-2]), parse_count(words[-1], "@each first", line)
    if text and not re.match(r"where\b", text):
        raise WrongBlock(f"cannot read {quoted('@each ' + text)}", "write @each [where CONDITION] [first N]", line)
    where = parse_expression(text.removeprefix("where"), line, limits) if text else None
    return Section("each", line, where=where, first=first)


def _merged(parts: list[str | Placeholder]) -> Parts:
    merged: list[str | Placeholder] = []
    texts: list[str] = []
    for part in [*parts, None]:
        if isinstance(part, str):
            texts.append(part)
            continue
        merged += filter(None, ["".join(texts), part])
        texts = []
    return tuple(merged)


def _parse_line(line: Line, limits: Limits) -> list[str | Placeholder]:
    parts: list[str | Placeholder] = []
    text, position = line.text, 0
    while found := re.compile(r"%[%(]").search(text, position):
        parts.append(text[position : found.start()])
        if found[0] == "%%":
            parts.append("%")
            position = found.end()
        else:
            placeholder, position = _parse_placeholder(line, found.start(), limits)
            parts.append(placeholder)
    return [*parts, text[position:] + "\n"]


def _parse_placeholder(line: Line, start: int, limits: Limits) -> tuple[Placeholder, int]:
    depth = 0
    for found in re.compile(rf"{QUOTED_TEXT}|[()\"']").finditer(line.text, start):
        depth += (found[0] == "(") - (found[0] == ")")
        if not depth or found[0] in "\"'":
            break
    if depth:
        cause = f"the placeholder {quoted(line.text[start:])} is never closed"
        raise WrongBlock(cause, "close its quotes and end it with )s, or write %% for a percent sign", line.number)
    inner = line.text[start + 2 : found.start()].strip()
    # A space is one of Python's flags, but `%(n) days` is far more likely to be a slip than `% d`.
    style = re.compile(r"(?! [a-z]{2})[-+ #0]*+([0-9]*)(?:\.([0-9]*))?[sdifegx]").match(line.text, found.end())
    if not style:
        cause = f"the placeholder {quoted(line.text[start : found.end()])} has no conversion"
        raise WrongBlock(cause, "end it with s, or with one of d i f e g x for a number", line.number)
    if any(len(size) > 9 or int(size) > limits.field_width for size in style.groups() if size):
        raise limits.too_big("field_width", f"the placeholder {quoted('%' + style[0])} is too wide", line.number)
    return Placeholder(_name_or_expression(inner, line.number, limits), "%" + style[0], line.number), style.end()


def _name_or_expression(text: str, line: int, limits: Limits) -> Node:
    """A placeholder that is exactly a field's name is that field, and which names there are is known only later."""
    if not re.fullmatch(_ODD_NAME, text):
        return parse_expression(text, line, limits)
    with suppress(WrongBlock):
        node = parse_expression(text, line, limits)
        return node if node.op == "name" else Node("name or", text, text, (node,))
    return Node("name", text, text)
