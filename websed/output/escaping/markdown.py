"""`--escape markdown`: writes each value so that it reads as typed where it stands.

The place matters: a backslash protects in a sentence, shows in a fence, and does nothing in a tag. `_MarkdownWriter`
follows the text's blocks, and `_line_with_values` finds the places within a line. Running text is escaped by
markdown_text.py.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import quote

from websed.errors import WebSedError
from websed.matching.markup import FENCE
from websed.output.escaping.base import as_plain_text
from websed.output.escaping.html_places import is_safe_target, is_web_url, write_html
from websed.output.escaping.markdown_text import escape_marked_inline, escape_with_entities, on_one_line, with_own_html
from websed.output.escaping.marking import HTML_BLOCK_START, WikiTextEscaper
from websed.output.escaping.marks import (
    BREAK,
    MARK,
    MARKED_VALUE,
    RICH,
    RichMarks,
    fill_template,
    interleave,
    mark_column,
    split_marked,
    template_of,
    with_line_feeds,
)
from websed.records.drawings import Locator, is_relative
from websed.records.values import Drawing

_Place = Literal["text", "code", "target", "title", "autolink", "tag"]

# Each group is named after its place.
_SPECIAL_PLACE = re.compile(
    # `code`
    r"(?P<code>(?<![`\\])(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))"
    # [label](target "title"), or [label]: target "title"
    rf"|(?:(?<=\]\()|(?<=\]: ))(?P<target>[^\s)]*{MARK}[^\s)]*)(?P<title> +\"[^\"]*\")?"
    # <autolink>
    rf"|<(?P<autolink>(?:\w+:[^\s<>]*)?{MARK}[^\s<>]*)>"
    # <tag attribute="...">
    r"|(?P<tag><[a-zA-Z][^<>]*>)"
)
_GROUPS: tuple[_Place, ...] = ("code", "target", "title", "autolink", "tag")

# A backtick could end a code span, a bar ends a table's cell even within one, and a line break shows as a space.
_BREAKS_CODE_SPAN = re.compile(f"[`|{BREAK}]")
_URL_PUNCTUATION = "/:?=&#%+@,;~"
_LINE_FEED_ENTITY = "&#10;"

# Every place other than running text starts with one of these.
_SPECIAL_PLACE_STARTS = ("`", "~~~", "<", "](", "]:")

# These are compiled on first use, by `re`'s own cache, since most output never needs them.
_LINE = r"[^\n]*\n|[^\n]+"
_PRE_END = r"(?i)</pre>"

_TARGET = rf"""(?:[^\s()<>"'{MARK}]|{MARKED_VALUE})++"""
# A value is matched whole, so that nothing in one is taken for markup.
_LINK = rf"""(?x)
      !? \[ (?P<label>(?:[^\[\]\n{MARK}]|{MARKED_VALUE})*+) \]\( (?P<only>{_TARGET}) \)
    | (?: \]\( <? | \]:[ ] | \b(?i:href|src)=["']? ) (?P<target>{_TARGET})
    | {MARKED_VALUE}
"""


class MarkdownEscaper(WikiTextEscaper):
    """For an author's text that is Markdown, to be rendered by Python-Markdown or as CommonMark."""

    def __init__(self) -> None:
        self._rich = RichMarks()

    def values(self, texts: list[str]) -> list[str]:
        marked = super().values(texts)
        if Drawing in set(map(type, texts)):
            for index, text in enumerate(texts):
                if isinstance(text, Drawing) and text.markdown:
                    marked[index] = self._rich.marked(text, on_one_line(text.markdown), keep_returns=False)
        return marked

    def failure(self, error: WebSedError) -> str:
        message = self.remark(as_plain_text(error))
        if not is_web_url(error.url):
            return message
        [target] = self.values([error.url])
        return f"{message} [See the log]({target})"

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        writer = _MarkdownWriter(self._rich)
        for piece in self.with_lines_apart(pieces):
            yield writer.write(piece)
        yield writer.flush()


def with_targets_changed(marked: str, change: Locator) -> str:
    """Passes each relative link target that holds a value through `change`, in marked Markdown.

    If it gives none back, `[label](target)` becomes its label.
    """

    def changed(link: re.Match[str]) -> str:
        group = "only" if link["only"] else "target"
        written = link[group] or ""
        url = written.replace(MARK, "")
        if MARK not in written or RICH in written or not is_relative(url):
            return link[0]
        target = change(url)
        if target is None and link["only"]:
            return link["label"]
        if target is None or target == url:
            return link[0]
        [value] = mark_column([target])
        return marked[link.start() : link.start(group)] + value + marked[link.end(group) : link.end()]

    return re.sub(_LINK, changed, marked)


class _MarkdownWriter:
    """Writes marked text, following its fences and blocks of HTML from line to line, and from piece to piece."""

    def __init__(self, rich: RichMarks) -> None:
        self._rich = rich
        self._fenced: _FencedBlock | None = None
        self._in_html = False
        self._in_pre = False

    def write(self, piece: str) -> str:
        literals, values = self._split(piece)
        if self._is_all_running_text(literals):
            # The usual case, and the fast one: all the values are escaped at once.
            return interleave(literals, with_own_html(values, escape_marked_inline(values)))
        lines = re.findall(_LINE, piece)
        return "".join(map(self._write_line, lines))

    def flush(self) -> str:
        """The fenced block that is held back, if there is one."""
        if not self._fenced:
            return ""
        text = self._fenced.written()
        self._fenced = None
        return text

    def _split(self, marked: str) -> tuple[list[str], list[str]]:
        literals, values = split_marked(marked)
        return literals, list(map(self._rich.read, values)) if RICH in marked else values

    def _is_all_running_text(self, literals: list[str]) -> bool:
        if self._fenced or self._in_html:
            return False
        authors_text = "".join(literals)
        return not any(start in authors_text for start in _SPECIAL_PLACE_STARTS)

    def _write_line(self, line: str) -> str:
        literals, values = self._split(line)
        template = template_of(literals)
        if RICH in line:  # in a fence, a drawing is its text
            line = interleave(literals, [f"{MARK}{value}{MARK}" for value in values])

        if self._fenced:
            self._fenced.add(line, template)
            if self._fenced.is_closed:
                return self.flush()
            return ""
        if opener := re.match(FENCE, template):
            self._fenced = _FencedBlock(line, opener["fence"])
            return ""

        if not self._in_html and re.match(HTML_BLOCK_START, line):
            self._in_html = True
            self._in_pre = "<pre" in line.lower()
        if values:
            line = _line_with_values(template, values, self._in_html, self._in_pre)
        if self._in_html and self._ends_html(template):
            self._in_html = self._in_pre = False
        return line

    def _ends_html(self, template: str) -> bool:
        """Whether the line ends the block of HTML.

        A <pre> runs to its end tag, and any other block of HTML to a blank line.
        """
        if self._in_pre:
            return re.search(_PRE_END, template) is not None
        return not template.replace(">", "").strip()  # in a quote too


class _FencedBlock:
    """A fenced block, in which nothing can be escaped, so its fence grows instead.

    Its lines are held back, as the length of the opening fence depends on every value in it.
    """

    def __init__(self, first_line: str, fence: str) -> None:
        self._lines = [first_line]
        self._fence = fence
        self._character = fence[0]
        self._closer = re.compile(rf"[ \t>]*{fence}{self._character}*\s*$")
        self.is_closed = False

    def add(self, line: str, template: str) -> None:
        self._lines.append(line)
        # The template has no values in it, so only the author can close the block.
        self.is_closed = self._closer.match(template) is not None

    def written(self) -> str:
        marked = "".join(self._lines)
        if MARK not in marked:
            return marked

        fence = self._long_enough_fence(marked)
        first_line, *rest = self._lines
        first_line = re.sub(MARKED_VALUE, _as_language_name, first_line)
        first_line = first_line.replace(self._fence, fence, 1)
        if self.is_closed:
            rest[-1] = re.sub(self._fence + "+", fence, rest[-1], count=1)

        text = first_line + "".join(rest)
        return text.replace(MARK, "").replace(BREAK, self._line_break(first_line))

    def _long_enough_fence(self, marked: str) -> str:
        """A fence that is longer than any run of its character in the values."""
        # Joined, because two values side by side can make one run.
        values = "".join(re.findall(MARKED_VALUE, marked)).replace(MARK, "")
        runs: list[str] = re.findall(self._fence + "+", values)
        if not runs:
            return self._fence
        return max(runs, key=len) + self._character

    def _line_break(self, first_line: str) -> str:
        """A line break that keeps a value's further lines in the quote or the list item that holds the block."""
        before_fence = first_line[: first_line.index(self._fence)]
        indent = re.sub(r"[^\s>]", " ", before_fence)
        if first_line.endswith("\r\n"):
            return "\r\n" + indent
        return "\n" + indent


def _as_language_name(value: re.Match[str]) -> str:
    """Cuts a value on the opening line down to a name. Anything more could undo the fence or add attributes."""
    return re.sub(r"[^\w.+-]", "", value[0])


class _Segment(NamedTuple):
    """A stretch of a line that is all one place."""

    place: _Place
    template: str


def _line_with_values(template: str, values: list[str], in_html: bool, in_pre: bool) -> str:
    """Writes the values in one line, each for its place: text, a code span, a link or a tag.

    `in_html` says that the line is in a block of HTML, and `in_pre` that the block is a <pre>.
    """
    written = []
    start = 0
    for segment in _segments(template):
        end = start + segment.template.count(MARK)
        if end == start:
            written.append(segment.template)
        else:
            written.append(_write_segment(segment, values[start:end], in_html, in_pre))
        start = end
    return "".join(written)


@lru_cache(maxsize=256)  # every record of a block gives the same template
def _segments(template: str) -> list[_Segment]:
    segments = []
    position = 0
    for found in _SPECIAL_PLACE.finditer(template):
        if MARK not in found[0]:
            continue
        segments.append(_Segment("text", template[position : found.start()]))
        segments += [_Segment(place, found[place]) for place in _GROUPS if found[place]]
        position = found.end()
    segments.append(_Segment("text", template[position:]))
    return segments


def _write_segment(segment: _Segment, values: list[str], in_html: bool, in_pre: bool) -> str:
    place, template = segment
    if place == "tag":
        return _tag(template, values)
    if place == "title":
        return _title(template, values)

    if in_html:
        # Markdown is not read here, so what looks like a code span or a link is only text.
        if place == "autolink":
            template = f"&lt;{template}&gt;"
        line_break = _LINE_FEED_ENTITY if in_pre else "<br>"
        escaped = [escape_with_entities(value, line_break) for value in values]
        return fill_template(template, with_own_html(values, escaped))

    if place == "text":
        return fill_template(template, with_own_html(values, escape_marked_inline(values)))
    if place == "code":
        return _code_span(template, values)
    if place == "autolink":
        return _autolink(template, values)
    return _target(template, values)


def _title(template: str, values: list[str]) -> str:
    escaped = [escape_with_entities(value, _LINE_FEED_ENTITY) for value in values]
    return fill_template(template, escaped)


def _code_span(template: str, values: list[str]) -> str:
    """Writes a code span.

    Nothing can be escaped in one, so one that cannot hold its values becomes a <code> element.
    """
    code = fill_template(template.strip("`"), values)
    is_blank = not code.strip()
    escapes_closing_tick = code.endswith("\\")
    if is_blank or escapes_closing_tick or _BREAKS_CODE_SPAN.search("".join(values)):
        return f"<code>{escape_with_entities(code)}</code>"
    return fill_template(template, values)


def _autolink(template: str, values: list[str]) -> str:
    url = _url(template, values)
    if is_web_url(url):
        return f"<{url}>"
    text = fill_template(template, values)
    return f"&lt;{escape_with_entities(text)}&gt;"


def _target(template: str, values: list[str]) -> str:
    """Writes a link's target, or `#` if a value has made it unsafe."""
    unquoted = with_line_feeds(fill_template(template, values))
    authors_start = template.partition(MARK)[0]
    # Markdown lets a target stand between angle brackets.
    if is_safe_target(unquoted.strip("<>"), authors_start):
        return _url(template, values)
    return "#"


def _url(template: str, values: list[str]) -> str:
    quoted = [quote(with_line_feeds(value).strip(), _URL_PUNCTUATION, errors="replace") for value in values]
    url = fill_template(template, quoted)
    # Entities are read in a target, so `javascript&colon;` would be a scheme.
    return re.sub(r"&(?=#?\w+;)", "&amp;", url)


def _tag(template: str, values: list[str]) -> str:
    tag = write_html(template.split(MARK), list(map(with_line_feeds, values)))
    # The tag has to stay on its line, and in its table's cell.
    return tag.replace("\n", _LINE_FEED_ENTITY).replace("|", "&#124;")
