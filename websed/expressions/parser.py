"""Parses the small part of Python's syntax that expressions use."""

from __future__ import annotations

import re
from typing import NamedTuple

from websed.errors import WrongBlock, quoted
from websed.language.model import Node
from websed.limits import Limits

QUOTED_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_TOKEN = (
    rf"\s*+(?:(?P<text>{QUOTED_TEXT})|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))"
    r"|(?P<mark>not\s+in\b|(?:and|or|not|in|if|else)\b|[=!<>]=|//|\*\*|\W)|(?P<name>\w+))"
)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
_POWER = {
    "if": 1, "or": 2, "and": 3, **dict.fromkeys(COMPARISONS, 5), "+": 6, "-": 6, "*": 7, "/": 7, "//": 7, "%": 7,
}  # fmt: skip
_NOT_POWER, _SIGN_POWER = 4, 8
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_MENDS = {
    "=": "write == to compare",
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
    ".": "fields have no attributes",
    **dict.fromkeys("\"'", "close the quoted text"),
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "use straight quotes"),
}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def parse_expression(text: str, line: int, limits: Limits) -> Node:
    parser = _Parser(text, line, limits)
    node = parser.expression()
    parser.expect("")
    return node


def parse_list(text: str, line: int, limits: Limits) -> list[tuple[str | None, Node]]:
    """Expressions between commas, each perhaps after `name =`."""
    parser = _Parser(text, line, limits)
    items = [(parser.target(), parser.expression())]
    while parser.accept(","):
        items.append((parser.target(), parser.expression()))
    parser.expect("")
    return items


class _Parser:
    def __init__(self, text: str, line: int, limits: Limits) -> None:
        self._text, self._line, self._limits = text, line, limits
        self._tokens = [
            _Token(kind, " ".join(found[kind].split()) if kind == "mark" else found[kind], *found.span(kind))
            for found in re.finditer(_TOKEN, text.rstrip())
            if (kind := found.lastgroup)
        ]
        self._tokens.append(_Token("mark", "", len(text), len(text)))
        self._index = 0
        self._depth = 0

    @property
    def _next(self) -> _Token:
        return self._tokens[self._index]

    def accept(self, mark: str) -> bool:
        found = self._next.text == mark
        self._index += found and bool(mark)
        return found

    def expect(self, mark: str) -> None:
        if not self.accept(mark):
            raise self._unexpected(f"{mark!r} is missing" if mark else "an operator is missing before it")

    def target(self) -> str | None:
        if self._next.kind != "name" or self._tokens[self._index + 1].text != "=":
            return None
        self._index += 2
        return self._tokens[self._index - 2].text

    def expression(self, least_power: int = 0) -> Node:
        depth, start = self._depth, self._next.start
        self._deeper()
        left = self._operand()
        compared: Node | None = None
        while (power := _POWER.get(self._next.text, 0)) > least_power:
            self._deeper()
            op = self._next.text
            self._index += 1
            if op == "if":
                condition = self.expression(power)
                self.expect("else")
                left = self._node("if", start, None, condition, left, self.expression())
                continue
            right = self.expression(power)
            if op in COMPARISONS and compared:  # a < b < c
                left = self._node("and", start, None, left, self._node(op, start, None, compared, right))
            else:
                left = self._node(op, start, None, left, right)
            compared = right if op in COMPARISONS else None
            if compared and self._next.text in COMPARISONS and self._compares(compared):
                raise WrongBlock("a chain of comparisons cannot hold another", "join them with 'and'", self._line)
        self._depth = depth
        return left

    @staticmethod
    def _compares(middle: Node) -> bool:
        """The middle of a chain is worked out twice, so chains within chains would double the work each time."""
        return any(node.op in COMPARISONS for node in middle.walk(into_aggregates=False))

    def _operand(self) -> Node:
        token = self._next
        if self.accept("not"):
            return self._node("not", token.start, None, self.expression(_NOT_POWER))
        if self.accept("-") or self.accept("+"):
            return self._node("sign", token.start, token.text, self.expression(_SIGN_POWER))
        if self.accept("("):
            items = self._until_closed()
            is_list = len(items) != 1 or self._tokens[self._index - 2].text == ","
            return self._node("list", token.start, None, *items) if is_list else items[0]
        if token.kind == "mark":
            raise self._unexpected("a field, a number or a quoted text belongs there")
        self._index += 1
        if token.kind == "text":
            value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), token.text[1:-1])
            return Node("constant", token.text, value)
        if token.kind == "number":
            return Node("constant", token.text, self._number(token.text))
        if self.accept("("):
            return self._node("call", token.start, token.text, *self._until_closed())
        return Node("name", token.text, token.text)

    def _number(self, digits: str) -> int | float:
        if len(digits) > self._limits.number_digits or not float(digits) < 10 ** min(self._limits.number_digits, 300):
            raise self._limits.too_big("number_digits", f"the number {quoted(digits)} is too large", self._line)
        return int(digits) if digits.isdigit() else float(digits)

    def _until_closed(self) -> list[Node]:
        items = []
        while not self.accept(")"):
            items.append(self.expression())
            if not self.accept(","):
                self.expect(")")
                break
        return items

    def _node(self, op: str, start: int, value: object, *args: Node) -> Node:
        return Node(op, self._text[start : self._tokens[self._index - 1].end], value, args)

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > min(self._limits.expression_depth, 150):  # Python's own stack sets the ceiling
            raise self._limits.too_big("expression_depth", "the expression nests too deeply", self._line)

    def _unexpected(self, mend: str) -> WrongBlock:
        token = self._next.text
        what = f"unexpected {quoted(token)}" if token else "unexpected end"
        return WrongBlock(f"{what} in {quoted(self._text.strip())}", _MENDS.get(token, mend), self._line)
