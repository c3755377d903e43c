"""Parses the small part of Python's syntax that expressions use, by precedence climbing."""

from __future__ import annotations

import re
from typing import NamedTuple

from websed.errors import WrongBlock, quoted
from websed.language.expressions.calls import kind_of_call
from websed.language.expressions.nodes import QUOTED_TEXT, Constant, Expression, ListOf, Name, unquoted
from websed.language.expressions.operators import (
    COMPARISONS,
    And,
    Arithmetic,
    Comparison,
    Conditional,
    Negative,
    Not,
    Or,
    Positive,
)
from websed.limits import Limits

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w)"
_SYMBOL = r"not\s+in\b|(?:and|or|not|in|if|else)\b|[=!<>]=|//|\*\*|\W"
_TOKEN = rf"\s*+(?:(?P<text>{QUOTED_TEXT})|(?P<number>{_NUMBER})|(?P<symbol>{_SYMBOL})|(?P<name>\w+))"
_END = ""

# How tightly each operator binds, as in Python.
_PRECEDENCE = {
    "if": 1,
    "or": 2,
    "and": 3,
    **dict.fromkeys(COMPARISONS, 5),
    **dict.fromkeys(("+", "-"), 6),
    **dict.fromkeys(("*", "/", "//", "%"), 7),
}
_PREFIXES: dict[str, tuple[type[Expression], int]] = {"not": (Not, 4), "-": (Negative, 8), "+": (Positive, 8)}
_LOGIC: dict[str, type[Expression]] = {"and": And, "or": Or}

_MENDS = {
    "=": "write == to compare",
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
    ".": "fields have no attributes",
    **dict.fromkeys("\"'", "close the quoted text"),
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "use straight quotes"),
}
# Whatever the operator allows, Python's own stack and floats set these ceilings.
_DEEPEST = 150
_MOST_DIGITS = 300


def parse_expression(text: str, line: int, limits: Limits) -> Expression:
    """Parses a text that is one expression, or raises WrongBlock."""
    parser = _ExpressionParser(text, line, limits)
    expression = parser.expression()
    parser.expect(_END)
    return expression


def parse_list(text: str, line: int, limits: Limits) -> list[tuple[str | None, Expression]]:
    """Parses expressions between commas. Each comes with the name of any `name =` before it."""
    parser = _ExpressionParser(text, line, limits)
    items = [(parser.target(), parser.expression())]
    while parser.accept(","):
        items.append((parser.target(), parser.expression()))
    parser.expect(_END)
    return items


class _ExpressionParser:
    """Reads the tokens of one text from left to right."""

    def __init__(self, text: str, line: int, limits: Limits) -> None:
        self._text = text
        self._line = line
        self._limits = limits
        self._tokens = _tokens(text)
        self._index = 0
        self._depth = 0

    @property
    def _next(self) -> _Token:
        return self._tokens[self._index]

    def _take(self) -> _Token:
        token = self._next
        if token.text != _END:
            self._index += 1
        return token

    def accept(self, symbol: str) -> bool:
        """Takes the symbol if it comes next, and says whether it did."""
        if self._next.text != symbol:
            return False
        self._take()
        return True

    def expect(self, symbol: str) -> None:
        """Takes the symbol, or raises WrongBlock if something else comes next."""
        if self.accept(symbol):
            return
        if symbol == _END:
            raise self._unexpected("an operator is missing before it")
        raise self._unexpected(f"{symbol!r} is missing")

    def target(self) -> str | None:
        """Takes `name =` if that comes next, and returns the name."""
        if self._next.kind != "name" or self._tokens[self._index + 1].text != "=":
            return None
        name = self._take().text
        self.expect("=")
        return name

    def expression(self, weakest: int = 0) -> Expression:
        """Parses an operand, and the operators after it that bind more tightly than `weakest`."""
        depth = self._depth
        start = self._next.start
        self._go_deeper()
        left = self._operand()
        middle: Expression | None = None  # the b of a < b < c
        while (precedence := _PRECEDENCE.get(self._next.text, 0)) > weakest:
            self._go_deeper()
            symbol = self._take().text
            right = self.expression(precedence)
            if symbol in COMPARISONS:
                left = self._comparison(start, symbol, left, middle, right)
                middle = right
            else:
                left = self._operation(start, symbol, left, right)
                middle = None
        self._depth = depth
        return left

    def _operation(self, start: int, symbol: str, left: Expression, right: Expression) -> Expression:
        if symbol == "if":
            self.expect("else")
            otherwise = self.expression()
            return Conditional(self._since(start), self._line, right, left, otherwise)
        if symbol in _LOGIC:
            return _LOGIC[symbol](self._since(start), self._line, left, right)
        return Arithmetic(self._since(start), self._line, symbol, left, right)

    def _comparison(
        self, start: int, symbol: str, left: Expression, middle: Expression | None, right: Expression
    ) -> Expression:
        text = self._since(start)
        if middle is None:
            return COMPARISONS[symbol](text, self._line, symbol, left, right)
        # The middle of a chain is worked out twice, so chains within chains would double the work each time.
        if any(isinstance(node, Comparison) for node in middle.walk(into_aggregates=False)):
            raise WrongBlock("a chain of comparisons cannot hold another", "join them with 'and'", self._line)
        return And(text, self._line, left, COMPARISONS[symbol](text, self._line, symbol, middle, right))

    def _operand(self) -> Expression:
        token = self._next
        if token.text in _PREFIXES:
            kind, precedence = _PREFIXES[self._take().text]
            operand = self.expression(precedence)
            return kind(self._since(token.start), self._line, operand)
        if self.accept("("):
            items = self._until_closed()
            ends_in_comma = self._tokens[self._index - 2].text == ","
            if len(items) == 1 and not ends_in_comma:
                return items[0]
            return ListOf(self._since(token.start), self._line, *items)
        if token.kind == "symbol":
            raise self._unexpected("a field, a number or a quoted text belongs there")

        self._take()
        if token.kind == "text":
            return Constant(token.text, self._line, unquoted(token.text))
        if token.kind == "number":
            return Constant(token.text, self._line, self._number(token.text))
        if self.accept("("):
            arguments = self._until_closed()
            return kind_of_call(token.text)(self._since(token.start), self._line, token.text, *arguments)
        return Name(token.text, self._line)

    def _number(self, digits: str) -> int | float:
        most = self._limits.number_digits
        if len(digits) > most or not float(digits) < 10 ** min(most, _MOST_DIGITS):
            raise self._limits.too_big("number_digits", f"the number {quoted(digits)} is too large", self._line)
        if digits.isdigit():
            return int(digits)
        return float(digits)

    def _until_closed(self) -> list[Expression]:
        """Parses expressions between commas, and the bracket that ends them."""
        items = []
        while not self.accept(")"):
            items.append(self.expression())
            if not self.accept(","):
                self.expect(")")
                break
        return items

    def _since(self, start: int) -> str:
        """The text from `start` to the end of the last token that was taken."""
        return self._text[start : self._tokens[self._index - 1].end]

    def _go_deeper(self) -> None:
        self._depth += 1
        if self._depth > min(self._limits.expression_depth, _DEEPEST):
            raise self._limits.too_big("expression_depth", "the expression nests too deeply", self._line)

    def _unexpected(self, mend: str) -> WrongBlock:
        token = self._next.text
        what = quoted(token) if token else "end"
        return WrongBlock(f"unexpected {what} in {quoted(self._text.strip())}", _MENDS.get(token, mend), self._line)


class _Token(NamedTuple):
    kind: str  # the name of its group in _TOKEN
    text: str
    start: int
    end: int


def _tokens(text: str) -> list[_Token]:
    tokens = []
    for found in re.finditer(_TOKEN, text.rstrip()):
        kind = str(found.lastgroup)
        spelling = found[kind]
        if kind == "symbol":
            spelling = " ".join(spelling.split())  # "not in" may have any space in it
        tokens.append(_Token(kind, spelling, *found.span(kind)))
    return [*tokens, _Token("symbol", _END, len(text), len(text))]
