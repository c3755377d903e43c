"""The language's matching rules, written as plainly as they can be: one line at a time, with no shortcut.

A position is (line, column). A range that takes in a line's end stops at column 0 of the next line.
"""

import re
from dataclasses import dataclass, field

import regex

ESCAPE_SEQUENCE = r"\x1b(?:\[8mha:[^\x1b]*\x1b\[0m|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])"


@dataclass
class Field:
    """A statement with one named group, which is also called `name`."""

    name: str
    pattern: str
    pick: str | None = None
    precursors: list = field(default_factory=list)
    end_pattern: str | None = None
    default: str | None = None


@dataclass
class Spec:
    context: list
    subs: list = field(default_factory=list)
    require: str | None = None
    start: str | None = None
    stop: str | None = None
    role: str | None = None
    head: Field | None = None
    record_end: str | None = None
    own: list = field(default_factory=list)


@dataclass
class Hit:
    start: tuple
    end: tuple
    value: str | None


def lines_of(text):
    lines = re.split(r"\r\r\n|\r\n|\r|\n", re.sub("[\0\ufeff]", "", text))
    return [re.sub(ESCAPE_SEQUENCE, "", line) for line in (lines if lines[-1] else lines[:-1])]


def matches(pattern, lines, start, end):
    for number in range(start[0], min(end[0] + (end[1] > 0), len(lines))):
        line, column = lines[number], start[1] if number == start[0] else 0
        if number < end[0] and column <= len(line):
            yield from ((number, match) for match in regex.finditer(pattern, line, pos=column))
        elif number == end[0] and column <= end[1]:  # the range stops within the line, so not at its end
            cut = pattern.replace("$", "(?!)").replace(r"\Z", "(?!)")
            yield from ((number, match) for match in regex.finditer(cut, line, pos=column, endpos=end[1]))


def first(pattern, lines, start, end):
    return next(matches(pattern, lines, start, end), None)


def text_between(lines, start, end):
    whole = "".join(line + "\n" for line in lines[start[0] : end[0]]) + "".join(lines[end[0] : end[0] + 1])[: end[1]]
    return whole[start[1] :]


def hit_of(statement, lines, number, match, end):
    own_start = (number, match.start())
    if not statement.end_pattern or match[statement.name] is None:
        return Hit(own_start, (number, match.end()), match[statement.name])
    value_start = (number, match.start(statement.name))
    stop = first(statement.end_pattern, lines, value_start, end)
    if stop and (stop[0], stop[1].start()) == own_start:
        stop = first(statement.end_pattern, lines, (number, match.start() + 1), end)
    value_end = (stop[0], stop[1].start()) if stop else (end[0], end[1], "no end pattern")
    value = re.sub(r"\A\s*\n", "", text_between(lines, value_start, value_end).rstrip())
    return Hit(own_start, value_end, value)


def hits_of(statement, lines, start, end):
    if not statement.end_pattern:
        return [hit_of(statement, lines, *found, end) for found in matches(statement.pattern, lines, start, end)]
    hits = []
    while len(start) == 2 and (found := first(statement.pattern, lines, start, end)):
        hits.append(hit_of(statement, lines, *found, end))
        start = max(hits[-1].end, (hits[-1].start[0], hits[-1].start[1] + 1))
    return hits


def search(statements, lines, start, end, known=None):
    """The hits of each statement, or None for one that was never searched for."""
    found = dict(known or {})
    for statement in statements:
        firsts = [found[name][0].end if found[name] else None for name in statement.precursors]
        is_armed = all(position and len(position) == 2 for position in firsts)
        found[statement.name] = hits_of(statement, lines, max([start, *firsts]), end) if is_armed else None
    return found


def picked(statement, hits):
    if hits is None:
        return None
    if statement.pick == "count":
        return len(hits)
    values = [hit.value for hit in hits]
    value = [each for each in values if each is not None] or None
    if statement.pick != "all":
        value = values[-1 if statement.pick == "last" else 0] if values else None
    return statement.default if value is None else value


def context_at(statements, found, position):
    """Replays every match before the position, in order."""
    order = {statement.name: index for index, statement in enumerate(statements)}
    events = [(hit.start, order[name], name, hit) for name, hits in found.items() for hit in hits or ()]
    current = {}

    def clear_below(name):
        for statement in statements:
            if name in statement.precursors:
                current.pop(statement.name, None)
                clear_below(statement.name)

    for start, _, name, hit in sorted(events, key=lambda event: event[:2]):
        if start < position:
            current[name] = hit
            clear_below(name)
    values = {}
    for statement in statements:
        hits = [current[statement.name]] if statement.name in current else None
        hits = hits or ([] if all(name in current for name in statement.precursors) else None)
        values[statement.name] = picked(statement, found[statement.name] if statement.pick else hits)
    return values


def record_ranges(spec, lines):
    """For each record: its statement's match, its range, and the position before which its context starts."""
    heads = list(matches(spec.head.pattern, lines, (0, 0), (len(lines), 0)))
    if spec.role == "record_line":
        for number, match in sorted(dict(reversed(heads)).items()):
            yield number, match, (number, 0), (number + 1, 0), (number + 1, 0)
        return
    starts = [(number, match.start()) for number, match in heads]
    for (number, match), start, end in zip(heads, starts, [*starts[1:], (len(lines), 0)]):
        if spec.record_end and (stop := first(spec.record_end, lines, (number, match.end()), end)):
            line, column = stop[0], stop[1].end()
            end = min(end, (line + 1, 0) if column == len(lines[line]) else (line, column))
        yield number, match, start, end, start


def prepared(spec, text):
    """The lines to match, and the number of the first. None if the document is a miss."""
    lines, first_line = lines_of(text), 1
    for pattern, replacement in spec.subs:
        lines = [part for line in lines for part in regex.sub(pattern, replacement, line).split("\n")]
    if spec.require and not first(spec.require, lines, (0, 0), (len(lines), 0)):
        return None
    if spec.start:
        if not (found := first(spec.start, lines, (0, 0), (len(lines), 0))):
            return None
        lines, first_line = [lines[found[0]][found[1].start() :], *lines[found[0] + 1 :]], found[0] + 1
    if spec.stop and (found := first(spec.stop, lines, (0, int(bool(spec.start))), (len(lines), 0))):
        lines = lines[: found[0]] + [lines[found[0]][: found[1].start()]] * (found[1].start() > 0)
    return lines, first_line


def records(spec, text):
    """The records, each with its line as `at`. None if the document is a miss."""
    if not (ready := prepared(spec, text)):
        return None
    lines, first_line = ready
    found = search(spec.context, lines, (0, 0), (len(lines), 0))
    rows = []
    for number, match, start, end, context_end in record_ranges(spec, lines) if spec.head else ():
        head = [hit_of(spec.head, lines, number, match, end)]
        own = search(spec.own, lines, start, end, {spec.head.name: head, spec.role: head})
        values = {statement.name: picked(statement, own[statement.name]) for statement in [spec.head, *spec.own]}
        rows.append(context_at(spec.context, found, context_end) | values | {"at": first_line + number})
    if not (rows or spec.require or any(found.values())):
        return None
    return rows if spec.head else [{each.name: picked(each, found[each.name]) for each in spec.context}]
