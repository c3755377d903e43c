"""Proposes patterns that capture a selected piece of a line, and the same piece of the lines that are like it.

What all the like lines share is fixed, and the rest is as general as they need. A status is never fixed in the first
proposal, since the log at hand may have only passes. Of the patterns that can be built so, the best is found by trying
each on the log.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, product
from typing import NamedTuple

from websed.errors import WrongBlock
from websed.hosts.site.try_page.alignment import LONGEST_LINE, Alignment, Row, SelectedText, Token
from websed.limits import Budget
from websed.matching.pattern import Pattern

MOST_PROPOSALS = 3
# Degrees of likeness.
_SAME, _LIKE, _DOUBTFUL, _NEAR = 0.9, 0.72, 0.55, 0.4
# What a pattern loses for leaving out a like line, where a line that it takes in vain costs 1.
_MISS, _MISSED_FAILURE = 2, 10
_MOST_LAZY = 3  # repeats such as .*? in a pattern. More can run away on a long line
_MOST_ANCHORS = 8  # before the selection

_NUMBER = r"[-+]?\d+(?:[.,]\d+)*"
_NUMBER_IN_LIST = r"[-+]?\d+(?:\.\d+)?"
_EXPONENT = r"(?:e[-+]\d+)?"
_CLOSERS = ("]", '"', "'")
_CROSSES = "✗✘✕✖×❌"
_STEMS = ("pass", "ok", "skip", "fail", "err", "timeout", "crash", "abort")


class Shape(NamedTuple):
    """A pattern in the same three parts as a selection."""

    before: str
    value: str
    after: str

    def pattern(self, name: str = "") -> str:
        label = f"?P<{name}>" if name else ""
        return f"{self.before}({label}{self.value}){self.after}"


Spans = dict[int, tuple[int, int]]  # where a pattern's group stands, by the index of the line


class Proposal(NamedTuple):
    """A pattern, with all that it captures in the log."""

    shape: Shape
    found: Spans
    left_out: list[int]  # the lines that resemble the selected one and do not match, those with a failure first
    failures_left_out: int


def propose(selection: SelectedText, lines: Sequence[str], records: Sequence[int], budget: Budget) -> list[Proposal]:
    """Patterns for the selection: one for the lines like its own, a narrower one, and a wider one.

    Each captures just the selection in its own line, and no two find the same. If the selection is to be a field of
    records, `records` has the indexes of their lines, and no other line is searched.
    """
    alignment = Alignment(selection, lines, budget)
    search = _Search(alignment, records, budget)
    like = search.like_rows()
    same = [row for row in like if _has_same_words(alignment, row)]
    shapes = [search.best(like), search.best(same, fixes_statuses=True), search.best(search.rows_from(_NEAR))]
    if not any(shapes):
        shapes = [next(filter(search.fits, _last_resorts(selection)), None)]

    proposals: list[Proposal] = []
    for shape in filter(None, shapes):
        found = search.spans(shape)
        if all(found != earlier.found for earlier in proposals):
            rows = alignment.rows
            missed = [index for index, row in enumerate(rows) if row.likeness >= _NEAR and index not in found]
            missed.sort(key=lambda index: (not rows[index].has_failure, -rows[index].likeness))
            proposals.append(Proposal(shape, found, missed, sum(rows[index].has_failure for index in missed)))
    return proposals


def _has_same_words(alignment: Alignment, row: Row) -> bool:
    """Whether the row has the selected line's status, or if there is none, the label before the selection."""
    around = [index for index in range(len(row.tokens)) if not alignment.first <= index <= alignment.last]
    statuses = [index for index in around if alignment.tokens[index].is_status]
    labels = [index for index in around if alignment.tokens[index].kind == "label" and index < alignment.first]
    pairs = [(alignment.tokens[index], row.tokens[index]) for index in statuses[:1] or labels[-1:]]
    return all(other and other.text == ours.text for ours, other in pairs)


def _last_resorts(selection: SelectedText) -> Iterator[Shape]:
    before, text, after = selection
    yield Shape("^" + _literal(before), ".+?", _literal(after) + "$")
    yield Shape(f"^.{{{len(before)}}}", f".{{{len(text)}}}", "")


class _Search:
    """Tries patterns on the log."""

    def __init__(self, alignment: Alignment, records: Sequence[int], budget: Budget) -> None:
        self._alignment = alignment
        self._budget = budget
        self._rows = {index: alignment.rows[index] for index in records or range(len(alignment.rows))}
        self._is_in_record = bool(records)
        self._spans: dict[Shape, Spans] = {}

    def rows_from(self, likeness: float) -> list[Row]:
        """The rows that are at least so alike, and have something in the selection's place."""
        first, last = self._alignment.first, self._alignment.last
        return [row for row in self._rows.values() if row.likeness >= likeness and any(row.tokens[first : last + 1])]

    def like_rows(self) -> list[Row]:
        """The rows that a pattern should take. Records are alike already, so less is asked of them."""
        if not self._is_in_record:
            like = self.rows_from(_LIKE)
            is_alone = len(like) == 1 and self._alignment.status is not None  # an odd result, and not a total
            return [row for row in self.rows_from(_DOUBTFUL) if row.may_be_result] if is_alone else like
        is_status = self._alignment.status == self._alignment.first
        return [row for row in self.rows_from(0) if row.likeness >= _DOUBTFUL or (is_status and row.may_be_result)]

    def best(self, wanted: list[Row], fixes_statuses: bool = False) -> Shape | None:
        """The pattern that best tells these rows from the others. Of equals, the first is the most general."""
        best, least = None, 0
        doubtful = [row for row in self.rows_from(_DOUBTFUL) if row.may_be_result and not fixes_statuses]
        # One odd line among them would leave nothing fixed, so the closest are tried alone too.
        closest = [row for row in wanted if row.likeness >= _SAME]
        for rows in (wanted, closest) if closest != wanted else (wanted,):
            for shape in filter(self.fits, _Columns(self._alignment, rows, fixes_statuses).shapes(self._is_in_record)):
                cost = self._cost(shape, wanted, doubtful)
                if not cost:
                    return shape
                if not best or cost < least:
                    best, least = shape, cost
        return best

    def _cost(self, shape: Shape, wanted: list[Row], doubtful: list[Row]) -> int:
        """How badly a pattern does. It may take a doubtful row or leave it, unless that is a failure."""
        found, cost = self.spans(shape), 0
        needed, allowed = {row.line for row in wanted}, {row.line for row in wanted + doubtful}
        for index, row in self._rows.items():
            if row.line not in allowed:
                cost += index in found
            elif index in found:
                cost += _MISS * (not self._is_whole_value(row, *found[index]))
            elif row.line in needed:
                cost += _MISSED_FAILURE if row.has_failure else _MISS
            else:
                cost += row.has_failure
        return cost

    def _is_whole_value(self, row: Row, start: int, end: int) -> bool:
        """Whether a match is in the selection's place, and not cut short of a mark or a status that ends it."""
        alignment, value = self._alignment, _value_of(self._alignment, row)
        following = next(filter(None, row.tokens[alignment.last + 1 : alignment.last + 2]), None)
        is_ended = following and following.kind in ("mark", "status")
        return value.start <= start < value.end and not (is_ended and " " in row.line[end : value.end])

    def fits(self, shape: Shape) -> bool:
        """Whether the pattern captures just the selection in its own line."""
        before, text, _ = self._alignment.selection
        with suppress(WrongBlock):  # it is too large
            return self._search(shape, {0: self._alignment.own_row}) == {0: (len(before), len(before + text))}
        return False

    def spans(self, shape: Shape) -> Spans:
        """Where the group stands in each line's first match."""
        if shape not in self._spans:
            self._spans[shape] = self._search(shape, self._rows)
        return self._spans[shape]

    def _search(self, shape: Shape, rows: dict[int, Row]) -> Spans:
        pattern = Pattern(shape.pattern(), None, self._budget.limits)
        lines = ((index, row.line[:LONGEST_LINE] + "\n") for index, row in rows.items())
        matches = ((index, pattern.search(line, 0, len(line), self._budget)) for index, line in lines)
        return {index: match.span(1) for index, match in matches if match}


def _value_of(alignment: Alignment, row: Row) -> Token:
    """What the row has in the selection's place. Text runs up to what follows it in the selected line."""
    first, last = alignment.first, alignment.last
    placed = [token for token in row.tokens[first : last + 1] if token]
    start, end = placed[0].start, placed[-1].end
    if first < last or alignment.tokens[first].kind == "name":
        previous = row.tokens[first - 1] if first else None
        if previous or not first:
            start = len(row.line) - len(row.line[previous.end if previous else 0 :].lstrip())
        following = next(filter(None, row.tokens[last + 1 : last + 2]), None)
        end = len(row.line[: following.start if following else None].rstrip())
    return Token(placed[0].kind, row.line[start:end], start, end, "")


class _Columns:
    """Some rows, one above the other. An anchor is a column in which they all have the same, or the same kind."""

    def __init__(self, alignment: Alignment, rows: Iterable[Row], fixes_statuses: bool) -> None:
        self._alignment = alignment
        self._rows = list({row.line: row for row in (alignment.own_row, *rows)}.values())
        self._fixes_statuses = fixes_statuses
        self._values = [_value_of(alignment, row) for row in self._rows]
        self._left = self._anchors(range(alignment.first))[-_MOST_ANCHORS:]
        self._right = self._anchors(range(alignment.last + 1, len(alignment.tokens)))

    def _anchors(self, indexes: range) -> list[list[Token]]:
        anchors = []
        for index in indexes:
            column = [token for row in self._rows if (token := row.tokens[index])]
            ours = column[0]
            is_same = all((token.kind, token.gist) == (ours.kind, ours.gist) for token in column)
            is_fixed = is_same and ours.kind in ("label", "mark")
            is_number = all(token.kind == "number" for token in column) and index > self._alignment.last
            if len(column) == len(self._rows) and (is_fixed or is_number or _is_status(column)):
                anchors.append(column)
        return anchors

    def shapes(self, is_in_record: bool) -> Iterator[Shape]:
        """Patterns for the rows, from the one that asks the least of a line to the one that asks the most.

        They differ in the anchor that they start at, in how many they reach after the value, and in the strictness of
        their statuses and gaps.
        """
        starts: list[int | None] = [None]
        if is_in_record:  # the line is known already, and the nearest marks may say where in it
            marks = [index for index, column in enumerate(self._left) if column[0].kind == "mark"]
            starts[:0] = [index for index in reversed(marks) if index >= len(self._left) - 2]
        if (label := self._adjoining_label()) is not None:
            # A number is known by its label, wherever in a line the two stand.
            starts.insert(0 if is_in_record or self._values[0].kind == "number" else 1, label)
        # Without the label that follows it, the 40 of `40 passed` would be the 2 of `2 failed` tomorrow.
        least = label == len(self._left) or any(column[0].text in _CLOSERS for column in self._right[:1])
        reaches = dict.fromkeys(min(reach, len(self._right)) for reach in (int(least), 1, 2, 3, 4, 6, 9))
        shapes: list[Shape] = []
        for reach, strictness, start in product(reaches, range(4), starts):
            left, right = self._left[start:], self._right[:reach]
            if start is not None and not left and not right:
                continue
            fixed = [column for column in left + right if column[0].kind in ("label", "mark")]
            has_status = any(map(_is_status, [*left, *right, self._values]))
            if fixed or (strictness if has_status else reach == len(self._right)):
                shapes += self._shapes(left, right, start is None, strictness)
        return (shape for shape in dict.fromkeys(shapes) if len(re.findall(r"[*+]\?", shape.pattern())) <= _MOST_LAZY)

    def _adjoining_label(self) -> int | None:
        """The index of the first anchor that a pattern needs, if a label beside the value says what it is."""
        line, value = self._rows[0].line, self._values[0]
        for index, [token, *_] in reversed(list(enumerate(self._left))):
            # In `2 failed, 38 passed`, the 38 has nothing to do with `failed`.
            if token.kind == "label" and re.fullmatch(r"[\s\"'=:#$]*", line[token.end : value.start]):
                return index
        for token, *_ in self._right[:1]:
            if token.kind == "label" and value.kind == "number" and line[value.end : token.start].isspace():
                return len(self._left)
        return None

    def _shapes(
        self, left: list[list[Token]], right: list[list[Token]], is_from_start: bool, strictness: int
    ) -> Iterator[Shape]:
        line_starts = [Token("mark", "", 0, 0, "")] * len(self._rows)
        before = "^" if is_from_start else r"\b" * left[0][0].is_word if left else r"(?<![\w.,])"
        if is_from_start:
            before += self._gap(line_starts, [*left, self._values][0], strictness)
        for column, following in pairwise([*left, self._values]):
            before += self._anchor(column, strictness) + self._gap(column, following, strictness)
        after = ""
        for previous, column in pairwise([self._values, *right]):
            after += self._gap(previous, column, strictness) + self._anchor(column, strictness)
        if right and right[-1][0].kind == "label":
            after += r"\b"
        for lead, value, trail in self._value_patterns(bool(right), strictness):
            yield Shape(before + lead, value, trail + after)

    def _anchor(self, column: list[Token], strictness: int) -> str:
        ours = column[0]
        if _is_status(column):
            return _literal(ours.text) if self._fixes_statuses else _status(column, strictness)
        if ours.kind == "number":
            return _number(column, self._alignment.selection) + r"\S*?" * any(token.gist for token in column)
        if ours.kind == "mark" and any(len(token.text) > 2 for token in column):
            return _literal(ours.text[0]) + "{2,}"  # a rule or a leader is as long as there is room
        return _literal(ours.text)

    def _gap(self, left: list[Token], right: list[Token], strictness: int) -> str:
        """A pattern for what the rows have between two columns."""
        texts = [row.line[a.end : b.start] for row, a, b in zip(self._rows, left, right)]
        may_pad_left, may_pad_right = left[0].text in ("", "[", "|"), right[0].gist in ("]", "|", "..")
        counts = {len(text.split()) for text in texts}
        if counts == {0}:
            is_padded = may_pad_left or may_pad_right
            if is_padded and left[0].text and (_is_status(left) or _is_status(right)):
                return r"\s*"  # [ OK ] is as wide as [FAIL]
            if left[0].gist == ".." and _is_status(right):
                return r"[\s*]*"  # a failure may stand out as ...***Failed
            if not left[0].text and right[0].kind == "mark":
                return r"\s*"  # a nested result may be indented
            return _space(map(bool, texts), is_padded)

        lead = _space((text[:1].isspace() for text in texts), may_pad_left)
        trail = _space((text[-1:].isspace() for text in texts), may_pad_right)
        mark = right[0].text
        if right[0].kind == "mark" and len(mark) == 1 and trail != r"\s+" and not any(mark in text for text in texts):
            return f"[^{_in_set(mark)}]*"  # unlike .*?, it can match in one way only
        # A name may have spaces in the next log, and can be allowed them if something fixed ends it.
        is_open = not strictness and right[0].kind in ("mark", "label") and re.search(r"[^\W\d]{2}", texts[0])
        if len(counts) == 1 and max(counts) <= 3 and not is_open:
            return lead + r"\s+".join([r"\S+"] * max(counts)) + "?" * (trail != r"\s+") + trail
        if trail == r"\s+" or right[0].kind == "mark":
            return ".*?" + trail * (trail == r"\s+")
        return ".*?" + r"\b" * right[0].text[0].isalpha()

    def _value_patterns(self, is_followed: bool, strictness: int) -> Iterator[tuple[str, str, str]]:
        """Patterns for the value, each between patterns for what shares a word with it and is not selected."""
        selection, ours = self._alignment.selection, self._values[0]
        prefix, suffix = selection.before[ours.start :], selection.after[: ours.end - len("".join(selection[:2]))]
        lead = trail = ""
        if prefix:
            is_shared = all(value.text.startswith(prefix) for value in self._values)
            lead = _literal(prefix) if is_shared else r"\S*" + _literal(prefix[-1])
        if suffix:
            is_shared = all(value.text.endswith(suffix) for value in self._values)
            varying = r"\S*?" if ours.kind == "number" else _literal(suffix[0]) + r"\S*"
            trail = _literal(suffix) if is_shared else varying

        if re.fullmatch(_NUMBER + _EXPONENT, selection.text):
            number = _number(self._values, selection)
            if not prefix and any(value.kind != "number" for value in self._values):
                number += r"|[^\s,;]+"  # such as ERR, where a reading failed
            # A unit may change with the size, and is asked for only if it tells the lines apart.
            yield lead, number, r"\S*?" * bool(suffix and is_followed)
            yield lead, number, trail
        elif ours.kind == "number" and selection.text == ours.text:  # with its unit
            yield "", _number(self._values, selection) + r"[^\s,;)]*", ""
            yield "", r"\S+", ""
        elif selection.text == ours.text and ours.is_status and _is_status(self._values):
            yield "", _status(self._values, strictness), ""
        else:
            for value, end in self._text_patterns(is_followed or bool(trail)):
                yield lead, value, trail + end

    def _text_patterns(self, is_followed: bool) -> Iterator[tuple[str, str]]:
        """Patterns for a value that is a word or several, each with a pattern for its end."""
        alignment = self._alignment
        is_last = alignment.last + 1 == len(alignment.tokens)
        following = None if is_last else alignment.tokens[alignment.last + 1]
        # Only where its end is sure can a value be seen to have spaces. Elsewhere that may be a failure's reason.
        ended = [
            value
            for row, value in zip(self._rows, self._values)
            if (_has_same_words(alignment, row) if is_last else row.tokens[alignment.last + 1])
        ]
        texts = [re.sub(r"\s[(\[#].*", "", value.text) if is_last else value.text for value in ended]  # less a remark
        counts = {len(text.split()) for text in (self._values[0].text, *texts)}
        is_before_mark = following is not None and following.kind == "mark"
        has_optional_tail = not is_followed and (alignment.status or 0) <= alignment.last
        is_closed = is_followed and self._right[:1] and self._right[0][0] == following
        if is_closed and (counts != {1} or is_before_mark):
            yield ".+?", ""
        elif counts == {1}:
            if following and is_before_mark and following.start == self._values[0].end:
                yield rf"[^\s{_in_set(following.text[0])}]+", ""
            elif any(re.match(r"\S+[:,]\s", value.text) for value in self._values):
                yield r"\S*[^\s:,]", ""
            yield r"\S+?" if is_followed and not alignment.selection.after[:1].isspace() else r"\S+", ""
        elif is_last:
            yield r".*\S", ""
        elif following and following.kind in ("mark", "label") and has_optional_tail:
            space = r"\s+" * alignment.selection.after[:1].isspace()
            yield ".+?", rf"(?:{space}{_literal(following.gist)}|\s*$)"
        if len(counts) == 1 and 1 < (count := max(counts)) <= 3:
            yield r"\s+".join([r"\S+"] * count), ""
        yield ".+?" if is_followed else r"\S+", ""


def _space(is_there: Iterable[bool], is_padding: bool) -> str:
    """A pattern for the space that some rows have at a place. Padding may be used up by a longer value."""
    seen = set(is_there)
    if seen == {True} and not is_padding:
        return r"\s+"
    return r"\s*" if True in seen else ""


def _is_status(column: list[Token]) -> bool:
    """Whether the selected line has a status there, or a word in whose place another line has one."""
    are_words = all(token.is_status or token.text.replace("_", "").isalpha() for token in column)
    return are_words and column[0].kind != "name" and any(token.is_status for token in column)


def _status(column: list[Token], strictness: int) -> str:
    """A pattern for a status, from any word at 0 to a list at 3, which has the usual words for a failure too."""
    texts = sorted({token.text for token in column})
    if not all(text[0].isalpha() for text in texts):
        symbols = "|".join(map(_literal, dict.fromkeys([*texts, *_CROSSES])))
        return (r"\S+", r"[^\w\s]+", r"[^\x00-\x7f]+", f"(?:{symbols})")[strictness]
    phrases = [text for text in texts if " " in text]
    if "ok" in texts and column[0].start == 0:
        phrases.append("not ok")
    if strictness == 3:
        words = [token.text for token in column if token.is_status or token.text[0].isupper()] + phrases
        stems = "|".join([*_STEMS, *sorted({word.lower() for word in words if not word.lower().startswith(_STEMS)})])
        return rf"(?:{stems.upper()})[A-Z]*\b" if all(map(str.isupper, texts)) else rf"(?i:{stems})[A-Za-z]*\b"
    word = r"\w+"
    if strictness and all(map(str.isupper, texts)):
        word = r"[A-Z_]+\b" if any("_" in text for text in texts) else r"[A-Z]+\b"
    elif strictness and all(map(str.istitle, texts)):
        word = r"[A-Z][a-z]\w*"
    if strictness == 2:
        word = "(?!INFO|DEBUG)" + word
    return f"(?:{'|'.join(dict.fromkeys(phrases))}|{word})" if phrases else word


def _number(column: list[Token], selection: SelectedText) -> str:
    is_beside_comma = re.search(r"\S,\Z", selection.before) or re.match(r",\S", selection.after)
    is_in_list = is_beside_comma and "," not in selection.text
    has_exponent = any(re.search(r"\de[-+]\d", token.text) for token in column)
    return (_NUMBER_IN_LIST if is_in_list else _NUMBER) + _EXPONENT * has_exponent


def _literal(text: str) -> str:
    return "".join(map(_escaped, text))


def _in_set(character: str) -> str:
    return "\\-" if character == "-" else _escaped(character)


def _escaped(character: str) -> str:
    if character in r"\.^$*+?{}[]|()#":  # with a bare #, the text could open a block
        return "\\" + character
    if not character.isprintable():
        return character.encode("unicode_escape").decode()
    return character
