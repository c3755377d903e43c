"""The steps that work out a new field from a record's others: @let, and the link that @follow opens.

`urllib` is imported only where a link is made, so that a block with just a @let does not wait for it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from itertools import product
from math import prod

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.nodes import Constant
from websed.language.expressions.parser import parse_list
from websed.language.expressions.placeholders import parse_template
from websed.language.steps.base import RecordStep, check_new_name, parse_expressions
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch, Schema
from websed.records.environment import Environment
from websed.records.values import Value, shown

_FIELD = "_link"
_BLANK = "{}"  # stands for a value, and no encoded value can equal it
_SCHEME_AND_HOST = r"(?:[^/?#:]*:)?(?://[^/?#]*)?"


class Let(RecordStep):
    """`@let name = EXPR`: adds a field to each record, or replaces one."""

    needs_records = False
    only_gives_fields = True

    def parse(self, text: str, limits: Limits) -> None:
        (target, expression), *more = parse_list(text, self.line, limits)
        if not target or more:
            raise WrongBlock(f"cannot read {quoted('@let ' + text)}", "write @let name = EXPRESSION", self.line)
        check_new_name(target, self.line)
        self._expression = expression
        self.reads = (expression,)
        self.gives = (target,)

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        return batch.plus({self.gives[0]: self._expression.values(batch, environment)})


class FollowLink(RecordStep):
    """Makes each record's link for `@follow "%(url)sconsoleText"`, which puts this step at the end of its stage.

    A value that starts the text may be a whole URL or path. Any other can add no host, `..` or query.
    """

    needs_records = False
    gives = (_FIELD,)

    def parse(self, text: str, limits: Limits) -> None:
        match parse_expressions(text, self.line, limits):
            case [Constant(value=str(link))] if link.strip():
                self._template = parse_template(link.strip(), self.line, limits)
            case _:
                mend = 'write @follow FIELD, or quoted text such as "%(url)slog.txt"'
                raise WrongBlock(f"cannot read {quoted('@follow ' + text)}", mend, self.line)
        self.reads = self._template.expressions
        self._starts_with_value = not isinstance(self._template.parts[0], str)
        self._safe_characters = _safe_characters(self._template.parts)

    def schema(self, given: Schema) -> Schema:
        return given._replace(unlisted=given.unlisted | {_FIELD})

    def reads_only(self, names: Set[str]) -> bool:
        """Always false, since even a link that is made of context belongs to each record."""
        return False

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        rows = self._template.values(batch, environment)
        return batch.plus({UNLISTED + _FIELD: [self._links(values, environment.limits) for values in rows]})

    def _links(self, values: Sequence[Value], limits: Limits) -> list[str]:
        """The links of one record. A list gives a link for each of its items."""
        choices = []
        for value, expression in zip(values, self._template.expressions):
            items = value if isinstance(value, list) else [value]
            texts = [shown(item).strip() for item in items]
            if not texts or not all(texts):
                mend = f"add @where {expression.text} if such records are to be left out"
                raise Miss(f"a record has no {quoted(expression.text)} to make its link of", mend, self.line)
            choices.append(texts)
        limits.check("documents", prod(map(len, choices)), "there are too many links to follow")
        return [self._link(texts) for texts in product(*choices)]

    def _link(self, texts: Sequence[str]) -> str:
        """Fills the template with encoded values. It is a miss if one would change where the link leads."""
        from urllib.parse import quote

        encoded = [quote(text, safe, errors="replace") for text, safe in zip(texts, self._safe_characters)]
        blanks = [_BLANK] * len(texts)
        if self._starts_with_value:
            encoded[0] = blanks[0] = texts[0]
        link = self._template.filled(encoded)
        if _reach(link) != _reach(self._template.filled(blanks)):
            mend = "only a value that starts the text may name a host or hold .."
            raise Miss(f"a value would lead the link {quoted(link, 200)} elsewhere", mend, self.line)
        return link


def _safe_characters(parts: Sequence[object]) -> list[str]:
    """For each placeholder, what is not encoded: a value may be several folders of a path."""
    marks = []
    kept = "/"
    for part in parts:
        if not isinstance(part, str):
            marks.append(kept)
        elif "?" in part:
            kept = ""
    return marks


def _reach(link: str) -> tuple[str, int]:
    """The host that a link names, and how many folders it climbs."""
    from urllib.parse import unquote

    path = unquote(link.partition("?")[0])
    return re.findall(_SCHEME_AND_HOST, link)[0], re.split(r"[/\\;]", path).count("..")
