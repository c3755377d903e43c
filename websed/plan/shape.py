"""Follows which fields the records have from statement to step to output, and refuses what could never work."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from websed.errors import WrongBlock, quoted, suggestion
from websed.expressions.functions import FUNCTIONS
from websed.expressions.parser import parse_expression
from websed.language.linker import no_field
from websed.language.model import AGGREGATES, BUILT_IN_FIELDS, Node, Stage, Step
from websed.limits import Limits

CHANGES = ("new", "same", "gone")


class Shape:
    """What is known of the records at one point of the block."""

    def __init__(self, several: bool, find_function: Callable[[str], str | None]) -> None:
        self.several = several
        self.has_records = several
        self.listed: dict[str, None] = {}
        self.is_open = False  # whether the document adds names of its own
        self.path_is_data = False  # whether `_path` may be a key of JSON
        self.context: set[str] = set()  # names with one value for the whole document
        self.unverified: list[tuple[Node, int, frozenset[str]]] = []  # uses of names that only the document can give
        self.extensions: dict[str, str] = {}
        self._unlisted: set[str] = set()
        self._words: dict[str, tuple[str, ...]] = {}
        self._old: set[str] | None = None
        self._find_function = find_function

    @property
    def names(self) -> list[str]:
        return [*self.listed, *sorted(self._unlisted - self.listed.keys())]

    def has(self, name: str) -> bool:
        return name in self.listed or name in self._unlisted

    def enter(self, stage: Stage) -> None:
        if stage.follow:
            self._check_names(stage.follow)
            self.several = True
        self.has_records = self.several or stage.cuts_records
        self._unlisted.update(BUILT_IN_FIELDS)
        self.context -= set(BUILT_IN_FIELDS)
        if stage.reading.gives_records and stage.reading.view:
            view = stage.reading.view
            self.is_open |= view.fields is None
            self.path_is_data = "_path" not in stage.reading.document_fields
            self.listed |= dict.fromkeys(view.fields or ())
            self._words |= view.words
            for cell in stage.cells:
                self.check_name(cell.name, stage.reading.view.line)
        self.listed |= dict.fromkeys(stage.names)
        for statements in stage.derived:
            self.check_name(statements[0].inside or "", statements[0].line)
        if stage.cuts_records or not self.several:
            self.context |= set(stage.names) - stage.record_names
        if not self.several:
            self.context |= stage.reading.document_fields | (set() if self.has_records else {"_line"})

    def check_name(self, name: str, line: int) -> None:
        self.check(Node("name", name, name), line)

    def _check_names(self, step: Step) -> None:
        for name in step.keys:
            self.check_name(name, step.line)
        for node in step.expressions:
            self.check(node, step.line)

    def apply(self, step: Step) -> None:
        if not self.has_records and step.kind not in ("let", "check"):
            mend = "add record_line, record_start or a @view, or read several documents"
            raise WrongBlock(f"@{step.kind} needs records", mend, step.line)
        self._check_names(step)
        if step.kind == "let":
            self.listed[step.targets[0]] = None
            self._words.pop(step.targets[0], None)
        elif step.kind == "group":
            self._check_group(step)
            self._keep_only([*step.keys, *step.targets], step.keys, is_open=False)
        elif step.kind == "pivot":
            self._keep_only(step.keys[:1], step.keys[:1], is_open=True)
        elif step.kind == "compare":
            if not self.several or not self.has("_path"):
                mend = "name them by a glob or with @source, and keep _path in any @group above"
                raise WrongBlock("@compare needs the records of several documents", mend, step.line)
            self._old = set(self.names)
            self.listed["_change"] = None
            self._words["_change"] = CHANGES

    def _check_group(self, step: Step) -> None:
        for node in step.expressions:
            if loose := [name for name in node.names(into_aggregates=False) if name not in step.keys]:
                mend = f"use an aggregate such as first({loose[0]}), or group by it"
                raise WrongBlock(f"{quoted(loose[0])} has many values in a group", mend, step.line)

    def _keep_only(self, names: Iterable[str], unchanged: Iterable[str], is_open: bool) -> None:
        self.listed = dict.fromkeys(names)
        self.context -= self.listed.keys() | set(BUILT_IN_FIELDS)
        self._unlisted = set(self.context)
        self._words = {name: self._words[name] for name in unchanged if name in self._words}
        self.is_open, self._old = is_open, None

    def resolved(self, node: Node) -> Node:
        """A placeholder as the field that it names, or else as an expression."""
        if node.op != "name or":
            return node
        if self.has(node.value):
            return Node("name", node.text, node.value)
        names = node.args[0].names()
        return node if self.is_open and not (names and all(map(self.has, names))) else node.args[0]

    def check(self, node: Node, line: int) -> None:
        unknown = [name for name in node.names() if not self.has(name)]
        if unknown and self.is_open:
            self.unverified.append((node, line, frozenset(self.names)))
        elif unknown:
            if not re.fullmatch(r"\w+", unknown[0]):
                parse_expression(unknown[0], line, Limits())  # to say why it is no expression either
            raise no_field(unknown[0], self.names, line)
        for part in node.walk():
            if part.op == "call":
                self._check_call(part, line)
            elif part.op in ("==", "!=", "in", "not in"):
                self._check_words(part, line)

    def _check_call(self, node: Node, line: int) -> None:
        name, count = node.value, len(node.args)
        if node.is_aggregate:
            if count > 1 or (count == 0 and name != "count"):
                raise WrongBlock(f"{name}() takes one argument", f"write {name}(x): it works over all records", line)
            if count and node.args[0].aggregates():
                raise WrongBlock(f"{quoted(node.text)} holds another aggregate", "give that a name with @let", line)
            if not count and not self.has_records:
                raise WrongBlock("count() has no records to count", "add record_line, or use name.pick=count", line)
        elif name == "old":
            if self._old is None or count != 1 or node.args[0].op != "name":
                raise WrongBlock(f"cannot work out {quoted(node.text)}", "write old(FIELD), below @compare", line)
            if self.has(node.args[0].value) and node.args[0].value not in self._old:
                raise WrongBlock(f"{quoted(node.args[0].value)} has no old value", "define it above @compare", line)
        elif function := FUNCTIONS.get(name):
            if not function.least <= count <= function.most:
                raise WrongBlock(f"{name}() has the wrong number of arguments", f"write {function.usage}", line)
        elif target := self._find_function(name):
            self.extensions[name] = target
        else:
            mend = suggestion(name, [*AGGREGATES, *FUNCTIONS, "old"], "functions")
            raise WrongBlock(f"no function {quoted(name)}", mend, line)

    def _check_words(self, comparison: Node, line: int) -> None:
        """`status == "fail"` would quietly count no failures."""
        for field, other in (comparison.args, comparison.args[::-1]):
            field = field.args[0] if field.op == "call" and field.value == "old" and field.args else field
            words = self._words.get(field.value) if field.op == "name" else None
            if not words or (comparison.op in ("in", "not in") and other.op != "list"):
                continue
            for word in other.args if other.op == "list" else [other]:
                if word.op == "constant" and word.value not in words:
                    cause = f"{field.value} is never {quoted(word.value)}"
                    raise WrongBlock(cause, f"it is one of {', '.join(words)}", line)
