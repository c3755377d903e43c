"""Links the statements of a stage: settings to fields, precursors to their sides, each in the order it must run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from websed.errors import WrongBlock, quoted, suggestion
from websed.language.model import Reading, Stage, Step
from websed.language.statements import Setting, field_with, statement_with
from websed.match.statement import Field, Statement

Key = TypeVar("Key")


def build_stage(
    follow: Step | None, reading: Reading, statements: list[Statement], settings: list[Setting], steps: list[Step]
) -> Stage:
    head = _record_statement(statements, reading)
    owner = {name: index for index, statement in enumerate(statements) for name in statement.names}
    statements, cells = _with_settings(statements, settings, owner, reading)
    if reading.gives_records and (loose := next((each for each in statements if not each.inside), None)):
        mend = f"add {loose.names[0]}.in=FIELD, to search one of its fields"
        raise WrongBlock("this view gives records, and leaves no text to search", mend, loose.line)

    # Statements that search the same text can be each other's precursors.
    places = [
        f"the field {each.inside}" if each.inside else "each record" if index >= head else "the whole document"
        for index, each in enumerate(statements)
    ]
    _check_precursors(statements, owner, places)
    gates = {name for statement in statements for name in statement.precursors}
    statements = [each._replace(gates=tuple(name for name in each.names if name in gates)) for each in statements]

    def needs(index: int) -> list[int]:
        statement = statements[index]
        return [owner[name] for name in (*statement.precursors, statement.inside) if name in owner]

    order = _ordered(range(len(statements)), needs, lambda cycle: _cycle([statements[index] for index in cycle]))
    searching: dict[str, list[Statement]] = {}
    record_names: set[str] = set()
    for index in order:
        statement = statements[index]
        searching.setdefault(places[index], []).append(statement)
        of_view = reading.gives_records and statement.inside not in (*owner, *reading.document_fields)
        if index >= head or of_view or statement.inside in (*record_names, "_line"):
            record_names.update(statement.names)
    context, record = searching.pop("the whole document", []), searching.pop("each record", [])
    return Stage(
        follow,
        reading,
        tuple(context),
        tuple(record),
        tuple(map(tuple, searching.values())),
        cells,
        tuple(field.name for statement in statements for field in statement.fields),
        frozenset(record_names),
        tuple(steps),
    )


def _record_statement(statements: list[Statement], reading: Reading) -> int:
    """The index of the record statement, or one past the end if there is none."""
    heads = [index for index, each in enumerate(statements) if each.role in ("record_line", "record_start")]
    ends = [index for index, each in enumerate(statements) if each.role == "record_end"]
    for twice in (heads, ends):
        if len(twice) > 1:
            cause = f"there is already a {statements[twice[0]].role}, on line {statements[twice[0]].line}"
            raise WrongBlock(cause, "join the two patterns with |", statements[twice[1]].line)
    if ends and not (heads and heads[0] < ends[0] and statements[heads[0]].role == "record_start"):
        raise WrongBlock("record_end needs a record_start above it", "add one", statements[ends[0]].line)
    if heads and reading.gives_records:
        raise WrongBlock("this view gives the records itself", "remove this line", statements[heads[0]].line)
    return heads[0] if heads else len(statements)


def _with_settings(
    statements: list[Statement], settings: list[Setting], owner: dict[str, int], reading: Reading
) -> tuple[list[Statement], tuple[Field, ...]]:
    statements = list(statements)
    cells: dict[str, Field] = {}
    seen = set()
    for setting in settings:
        if setting[:2] in seen:
            raise WrongBlock(f"{setting.field}.{setting.name} is set twice", "remove one", setting.line)
        seen.add(setting[:2])
        if setting.field in owner:
            statements[owner[setting.field]] = statement_with(statements[owner[setting.field]], setting)
        elif reading.gives_records and setting.name in ("as", "default"):
            cells[setting.field] = field_with(cells.get(setting.field, Field(setting.field)), setting)
        else:
            raise no_field(setting.field, owner, setting.line)
    return statements, tuple(cells.values())


def no_field(name: str, known: Iterable[str], line: int | None) -> WrongBlock:
    return WrongBlock(f"no field {quoted(name)}", suggestion(name, known, "fields"), line)


def _check_precursors(statements: list[Statement], owner: dict[str, int], places: list[str]) -> None:
    for statement, place in zip(statements, places):
        for name in statement.precursors:
            if name not in owner:
                raise no_field(name, owner, statement.line)
            if places[owner[name]] != place or name == "record_end":
                cause = f"{statement.names[0]} is searched in {place}, and its precursor {name} is not"
                mend = "put both on the same side of the record statement, or give both the same .in"
                raise WrongBlock(cause, mend, statement.line)


def _cycle(statements: list[Statement]) -> WrongBlock:
    chain = " needs ".join(statement.names[0] for statement in [*statements, statements[0]])
    return WrongBlock(f"these fields form a cycle: {chain}", "remove one precursor or .in", statements[0].line)


def _ordered(
    keys: Iterable[Key], needs: Callable[[Key], Sequence[Key]], refuse: Callable[[list[Key]], WrongBlock]
) -> list[Key]:
    """The keys as given, except that each follows those it needs."""
    done: dict[Key, None] = {}
    for key in keys:
        path = {key: iter(needs(key))}
        while path:
            last = next(reversed(path))
            needed = next((each for each in path[last] if each not in done), None)
            if needed is None:
                done[path.popitem()[0]] = None
            elif needed in path:
                raise refuse(list(path)[list(path).index(needed) :])
            else:
                path[needed] = iter(needs(needed))
    return list(done)
