"""Parses the steps, which reshape records."""

from __future__ import annotations

import re
from collections.abc import Callable

from websed.errors import WrongBlock, quoted
from websed.expressions.parser import parse_expression, parse_list
from websed.language.model import Step
from websed.limits import Limits


def parse_count(text: str, what: str, line: int) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise WrongBlock(f"{what} needs a whole number, not {quoted(text)}", f"write {what} 10", line)
    return int(text)


def parse_names(text: str, what: str, line: int, least: int = 1) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(",")) if text else ()
    if len(names) < least or not all(re.fullmatch(r"\w+", name) for name in names):
        raise WrongBlock(f"{what} needs names of fields, not {quoted(text)}", "put commas between them", line)
    return names


def check_new_name(name: str, line: int) -> None:
    if name.startswith("_"):
        raise WrongBlock(f"the name {quoted(name)} starts with _", "such names are WebSed's own; choose another", line)


def _where(kind: str, text: str, line: int, limits: Limits) -> Step:
    return Step(kind, line, expressions=(parse_expression(text, line, limits),))


def _let(kind: str, text: str, line: int, limits: Limits) -> Step:
    (target, node), *more = parse_list(text, line, limits)
    if not target or more:
        raise WrongBlock(f"cannot read {quoted('@let ' + text)}", "write @let name = EXPRESSION", line)
    check_new_name(target, line)
    return Step(kind, line, expressions=(node,), targets=(target,))


def _unnamed(text: str, line: int, limits: Limits) -> Step:
    targets, nodes = zip(*parse_list(text, line, limits))
    if any(targets):
        raise WrongBlock(f"unexpected '=' in {quoted(text)}", "write == to compare", line)
    return Step("", line, expressions=nodes)


def _check(kind: str, text: str, line: int, limits: Limits) -> Step:
    condition, *rest = _unnamed(text, line, limits).expressions
    if len(rest) > 1 or (rest and not (rest[0].op == "constant" and isinstance(rest[0].value, str))):
        raise WrongBlock(f"cannot read {quoted('@check ' + text)}", 'write @check CONDITION, "what went wrong"', line)
    message = rest[0].value if rest else f"@check {quoted(condition.text)} does not hold"
    return Step(kind, line, expressions=(condition,), message=message)


def _sort(kind: str, text: str, line: int, limits: Limits) -> Step:
    return _unnamed(text, line, limits)._replace(kind=kind)


def _counted(kind: str, text: str, line: int, limits: Limits) -> Step:
    return Step(kind, line, number=parse_count(text, "@" + kind, line))


def _keyed(kind: str, text: str, line: int, limits: Limits) -> Step:
    keys = parse_names(text, "@" + kind, line)
    if (form := {"pivot": "row, column, value", "follow": "link"}.get(kind)) and len(keys) != len(form.split()):
        raise WrongBlock(f"@{kind} has the wrong number of fields", f"write @{kind} {form}", line)
    return Step(kind, line, keys)


def _group(kind: str, text: str, line: int, limits: Limits) -> Step:
    items = parse_list(text, line, limits)
    for target, node in items:
        if target:
            check_new_name(target, line)
        elif node.op != "name":
            raise WrongBlock(f"{quoted(node.text)} needs a name in @group", f"write name={node.text}", line)
    names = [target or node.value for target, node in items]
    if len(set(names)) < len(names):
        raise WrongBlock("@group gives one name twice", "rename one", line)
    keys = tuple(node.value for target, node in items if not target)
    named = {target: node for target, node in items if target}
    return Step(kind, line, keys, tuple(named.values()), tuple(named))


STEPS: dict[str, Callable[[str, str, int, Limits], Step]] = {
    "where": _where,
    "let": _let,
    "check": _check,
    "sort": _sort,
    "first": _counted,
    "last": _counted,
    "unique": _keyed,
    "group": _group,
    "compare": _keyed,
    "pivot": _keyed,
    "follow": _keyed,
}
