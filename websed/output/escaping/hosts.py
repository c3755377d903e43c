"""Escaping for a host, which renders the author's text to HTML: Python-Markdown, MkDocs, Trac or WebSed's own site.

Escaping beforehand would need every host's grammar, so a host never sees a value. It renders tokens, and the values are
put into its HTML afterwards, by the rules of `--escape html`. On the way back, links to the wiki's files are made to
work from where the host puts the page.

A host is also spared most rows of a long table: see `shortened`.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Callable, Iterable
from html import escape
from itertools import islice
from typing import NamedTuple

from websed.language.pages import fences
from websed.output.escaping.assets import needs_assets, with_styled_tables
from websed.output.escaping.base import MARKDOWN_TABLE
from websed.output.escaping.html import HtmlEscaper, brief_of
from websed.output.escaping.html_places import ATTRIBUTE, MARKUP, attribute_content, restore_values
from websed.output.escaping.marking import WikiTextEscaper
from websed.output.escaping.marks import (
    LINE,
    STEM,
    TABLE,
    TOKEN,
    HiddenText,
    RichValue,
    hide_values,
    interleave,
    numbered_tokens,
    spare_tokens,
    split_marked,
    with_tokens_whole,
)
from websed.records.drawings import Locator, has_file_link, is_relative, nowhere, with_file_links
from websed.records.values import Drawing

_REFERENCES = {"a": "href", "img": "src"}

_LEAST_ROWS = 50  # of a table that is worth shortening
_TOKEN = f"{STEM}[g-p]++z"
_STAND_IN = f"{STEM}g[g-p]++z"
_ROW = rf"\|\|? {_TOKEN}(?: \|\|? {_TOKEN})*+ \|\|?\n"  # as @table writes it, for Markdown and for Trac

_PART_START = '<div class="websed-part'
_PARAGRAPH_OF_TOKENS = rf"<p>\s*+(?:{_TOKEN}(?:\s|<br ?/?>)*+)++</p>"
_HEADING_OR_CONTENTS = (
    r"(?P<heading><h[1-6]\b(?:[^<]++|<(?!/?h[1-6]\b))*+</h[1-6]>)"
    r'|<div class="toc">(?:[^<]++|<(?!/?div\b))*+'
)
# A word joiner is not seen. No tag starts with one, and the name of no attribute ends with one.
_HARMLESS_WHEN_DECODED = {"&lt;": "&lt;\N{WORD JOINER}", "=": "\N{WORD JOINER}="}


class HostLinks(NamedTuple):
    """How a host leads a link to a file of the wiki. A link that is given no target becomes its text."""

    file: Locator  # for the URL of `link()`
    target: Locator  # for a relative target that holds a value, in the author's own link or image


NO_LINKS = HostLinks(file=nowhere, target=str)


class HostText(HiddenText):
    """The text to give a host, with tokens for values, and without most rows of each long table."""

    def __init__(self, whole: HiddenText) -> None:
        text, self.long_tables = shortened(whole.text)
        super().__init__(text, whole.values_by_token)


class HostEscaper(HtmlEscaper, WikiTextEscaper):
    """Hides the values from a host, and puts them into the HTML that it renders."""

    table = MARKDOWN_TABLE
    # No line of the host's markup can end at one, since the host does not see it.
    keeps_returns = True

    def hide(self, marked: str, share_tokens: bool = True) -> HostText:
        """The text to give the host. Pass the host's HTML to `restored`.

        With shared tokens the host can tell that two values are equal, as it must to pair a footnote with its
        reference. Without, a page is the same text whatever its values, so its HTML can be reused.
        """
        return HostText(self._with_tokens(marked, share_tokens))

    def _with_tokens(self, marked: str, share_tokens: bool) -> HiddenText:
        if LINE in marked or TABLE in marked:
            marked = "".join(self.with_lines_apart([marked]))
        literals, values = split_marked(marked)
        if not share_tokens:
            return hide_values(literals, self._read(values))

        # Compared while still marked, since two drawings can have the same text and differ in their pictures.
        distinct = list(dict.fromkeys(values))
        tokens = numbered_tokens(len(distinct))
        token_of = dict(zip(distinct, tokens))
        text = interleave(literals, [token_of[value] for value in values])
        return HiddenText(text, dict(zip(tokens, self._read(distinct))))

    def restored(self, html: str, hidden: HostText, links: HostLinks = NO_LINKS) -> str:
        """The host's HTML with its values. If it `needs_assets`, the host must add the style and the script."""
        html = expanded(with_tokens_whole(html), hidden.long_tables)
        html = with_styled_tables(html, self._has_styled_drawings, holding=STEM)
        html = _with_targets_changed(html, hidden, links.target)
        if self._has_styled_drawings:
            html = _without_paragraphs_around_parts(html, hidden)
        html = restore_values(*_with_boxes_below_headings(html, _with_drawn_links(hidden, links.file)))
        return html + self._shared_html() if needs_assets(html) else html

    def rendered(
        self, marked: str, to_html: Callable[[str], str], share_tokens: bool = True, links: HostLinks = NO_LINKS
    ) -> str:
        """Hides the values, renders the text and restores them, for a host that renders in one call."""
        hidden = self.hide(marked, share_tokens)
        return self.restored(to_html(hidden.text), hidden, links)

    def _html_of(self, drawing: Drawing) -> str:
        return drawing.html  # its links to files wait for `restored`


def restored_title(html: str, hidden: HiddenText) -> str:
    """Restores the values in a heading that a theme repeats in the page's title, its menus and its attributes.

    Some themes decode its entities and write the result as it is, even in an attribute that a quote would end. So
    nothing in it may then read as a tag, or give an attribute a value.
    """
    html = with_tokens_whole(html)
    if STEM not in html:
        return html
    values = {token: hidden.value(token) for token in TOKEN.findall(html)}
    briefly = HiddenText(html, {token: brief_of(value) or value for token, value in values.items()})
    html = restore_values(html, _with_drawn_links(briefly, NO_LINKS.file))
    return re.sub("<[^<>]*+>|&lt;|=", lambda found: _HARMLESS_WHEN_DECODED.get(found[0], found[0]), html)


def _with_boxes_below_headings(html: str, hidden: HiddenText) -> tuple[str, HiddenText]:
    """Moves each error or notice out of its heading, which titles and menus repeat, and leaves a few words there."""
    stand_ins = spare_tokens()
    briefs: dict[str, str] = {}

    def moved(found: re.Match[str]) -> str:
        markup, boxes = found[0], ""
        for token in dict.fromkeys(TOKEN.findall(markup)):
            if brief := brief_of(hidden.value(token)):
                briefs[stand_in := next(stand_ins)] = brief
                markup = markup.replace(token, stand_in)
                boxes += f"\n<p>{token}</p>"
        return markup + boxes if found["heading"] else markup

    html = re.sub(_HEADING_OR_CONTENTS, moved, html)
    return html, HiddenText(html, hidden.values_by_token | briefs) if briefs else hidden


def _without_paragraphs_around_parts(html: str, hidden: HiddenText) -> str:
    """Unwraps each paragraph that holds only parts of the report, since a <p> may not hold a <div>."""

    def unwrapped(paragraph: re.Match[str]) -> str:
        tokens = TOKEN.findall(paragraph[0])
        values = map(hidden.value, tokens)
        if all(isinstance(value, RichValue) and value.html.startswith(_PART_START) for value in values):
            return "\n".join(tokens)
        return paragraph[0]

    return re.sub(_PARAGRAPH_OF_TOKENS, unwrapped, html)


def _with_drawn_links(hidden: HiddenText, locate: Locator) -> HiddenText:
    """Gives the links to files within drawings their targets."""

    def linked(value: str) -> str:
        if isinstance(value, RichValue) and has_file_link(value.html):
            return RichValue.of(value, with_file_links(value.html, locate))
        return value

    return hidden.with_values(linked)


def _with_targets_changed(html: str, hidden: HiddenText, change: Locator) -> str:
    """Changes the relative targets that hold a token."""

    def changed(written: str) -> str | None:
        url = hidden.revealed(written)
        if not TOKEN.search(written) or not is_relative(url):
            return written
        target = change(url)
        return written if target == url else target  # with its tokens, it is still judged as a value

    return with_links_changed(html, changed)


def with_links_changed(html: str, change: Locator) -> str:
    """Passes the target of each link and image through `change`. A link that is given none becomes its text."""
    if "href" not in html and "src" not in html:
        return html
    is_in_dead_link = False

    def changed(markup: re.Match[str]) -> str:
        nonlocal is_in_dead_link
        tag = markup[0]
        if is_in_dead_link and tag.lower() == "</a>":
            is_in_dead_link = False
            return ""
        reference = _reference_in(tag)
        if not reference:
            return tag
        written = attribute_content(reference)
        target = change(written)
        if target == written:
            return tag
        if target:
            return f'{tag[: reference.start()]}{reference["name"]}="{escape(target)}"{tag[reference.end() :]}'
        if reference["name"].lower() == "src":
            return tag  # a browser shows the image's text
        is_in_dead_link = True
        return ""

    return MARKUP.sub(changed, html)


def _reference_in(tag: str) -> re.Match[str] | None:
    """The attribute that says where a link or an image leads."""
    start = re.match(r"(?i)<(a|img)\s", tag)
    if not start:
        return None
    wanted = _REFERENCES[start[1].lower()]
    return next((each for each in ATTRIBUTE.finditer(tag, start.end()) if each["name"].lower() == wanted), None)


class LongTable(NamedTuple):
    """The rows that `shortened` took out, and the two rows of stand-ins that it left."""

    pattern_row: list[str]  # the stand-ins for all the rows but the last
    last_row: list[str]
    tokens: list[str]  # of every cell, row by row

    def last_cells(self) -> Iterable[tuple[str, str]]:
        """Each stand-in of the last row, with its token."""
        return zip(self.last_row, self.tokens[-len(self.last_row) :])


def shortened(text: str) -> tuple[str, list[LongTable]]:
    """Replaces the rows of each long table with two rows of stand-ins.

    Returns the text, and what `expanded` needs. The rows hold only tokens, so whatever the host writes from the start
    of the first to the start of the second is the pattern for all. That is right in a table, a paragraph or a comment,
    but not in code, whose lines a host may number.
    """
    tables: list[LongTable] = []
    if text.count("\n") < _LEAST_ROWS:
        return text, tables
    stand_ins = spare_tokens()
    code_bounds = _bounds_of_code(text)

    def two_rows(rows: re.Match[str]) -> str:
        shapes = set(re.sub(_TOKEN, "{}", rows[0]).splitlines(keepends=True))
        is_in_code = bisect(code_bounds, rows.start()) % 2
        if len(shapes) > 1 or is_in_code:
            return rows[0]
        [shape] = shapes
        pattern_row, last_row = (list(islice(stand_ins, shape.count("{}"))) for _ in range(2))
        tables.append(LongTable(pattern_row, last_row, re.findall(_TOKEN, rows[0])))
        return shape.format(*pattern_row) + shape.format(*last_row)

    return re.sub(rf"(?m)^(?:{_ROW}){{{_LEAST_ROWS},}}+", two_rows, text), tables


def _bounds_of_code(text: str) -> list[int]:
    """The start and then the end of each stretch that may be code. In Trac, that is all after the first processor."""
    end = text.index("{{{") if "{{{" in text else len(text)
    bounds = []
    if "```" in text or "~~~" in text:
        for opener, closer in fences(text[:end]):
            bounds += [opener.start(), closer.end() if closer else end]
    return [*bounds, end]


def expanded(html: str, tables: list[LongTable]) -> str:
    """Puts the rows that `shortened` took out into the host's HTML."""
    if not tables:
        return html
    by_start = {table.pattern_row[0]: table for table in tables}
    last_cells = {stand_in: token for table in tables for stand_in, token in table.last_cells()}
    written = []
    position = 0
    while found := re.compile(_STAND_IN).search(html, position):
        written.append(html[position : found.start()])
        table = by_start.get(found[0])
        position = html.find(table.last_row[0], found.end()) if table else -1
        if table and position >= 0:
            written.append(_rows(table, html[found.start() : position]))
        else:
            written.append(last_cells.get(found[0], found[0]))
            position = found.end()
    return "".join(written) + html[position:]


def _rows(table: LongTable, rendered_row: str) -> str:
    """The HTML of all the rows but the last.

    The pattern may lack cells, since a host leaves out those that have no heading.
    """
    width = len(table.pattern_row)
    pattern = rendered_row.replace("{", "{{").replace("}", "}}")
    for column, stand_in in enumerate(table.pattern_row):
        pattern = pattern.replace(stand_in, f"{{{column}}}")
    columns = [table.tokens[column:-width:width] for column in range(width)]
    return "".join(map(pattern.format, *columns))
