"""`--escape markdown`: writes each value so that it reads as typed where it stands.

Values are first marked off, since what is safe depends on the author's text around them: a backslash
protects in a sentence, shows in a fence, and does nothing in a tag.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote

from websed.escaping.marks import BREAK, MARK, NEXT, MarkingEscaper, as_one, taken_apart
from websed.escaping.targets import is_safe_target, is_web_url
from websed.text.markup import FENCE

_VALUE = f"{MARK}[^{MARK}]*{MARK}"

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "~": "&#126;"}
_BACKSLASHED = "\\`*[]{}|#"
# Markup only in some places: _ beside a space or mark, and what starts a list, a rule, a link's target or an image.
_UNDERSCORE = re.compile(r"_(?:(?<![^\W_]_)|(?![^\W_]))")
_AT_START = re.compile(rf"{NEXT}(?:[-+=:(](?![\d.])|\d{{1,9}}[.)](?!\S)|\d{{1,9}}[.)](?={NEXT})|[ \t]+)")
_PLACES = re.compile(
    r"(?P<span>(?<![`\\])(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))"
    rf"|(?:(?<=\]\()|(?<=\]: ))(?P<target>[^\s)]*{MARK}[^\s)]*)(?P<title> +\"[^\"]*\")?"
    rf"|<(?P<autolink>(?:\w+:[^\s<>]*)?{MARK}[^\s<>]*)>"
    r"|(?P<tag><[a-zA-Z][^<>]*>)"
)


def _entity(found: re.Match[str]) -> str:
    return "".join(f"&#{ord(character)};" for character in found[0])


def _escaped_start(found: re.Match[str]) -> str:
    start = found[0][1:]
    if start.isspace():
        return NEXT + "&nbsp;" * len(start.expandtabs(4))
    return NEXT + start[:-1] + (f"&#{ord(start[-1])};" if start[-1] in "=:" else "\\" + start[-1])


def _inline(text: str) -> list[str]:
    for character in _BACKSLASHED:
        text = text.replace(character, "\\" + character)
    for character, entity in _ENTITIES.items():
        text = text.replace(character, entity)
    text = _AT_START.sub(_escaped_start, _UNDERSCORE.sub(r"\\_", text))
    if BREAK in text:
        text = re.sub(rf"{BREAK}([ \t]*)", lambda found: "<br>" + "&nbsp;" * len(found[1].expandtabs(4)), text)
    return (text + NEXT).replace("!" + NEXT, "\\!" + NEXT).split(NEXT)[1:-1]


def as_inline_text(texts: list[str]) -> list[str]:
    """For a sentence, a heading or a table's cell."""
    return _inline(as_one(texts)) if texts else []


def _as_html_text(text: str, line_break: str = "<br>") -> str:
    """Reads the same whether or not Markdown is looked for in it."""
    return re.sub(r"[&<>\"'\\`*_\[\]{}|~]", _entity, text).replace(BREAK, line_break)


class MarkdownEscaper(MarkingEscaper):
    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        writer = _Writer()
        for piece in pieces:
            yield from writer.written(piece)
        yield writer.closed_fence()


class _Writer:
    """Follows fences and blocks of HTML from line to line."""

    def __init__(self) -> None:
        self._fence: list[str] = []
        self._closer = ""
        self._html_ends: str | None = None  # the pattern of the line that ends the block of HTML

    def written(self, piece: str) -> Iterator[str]:
        parts = taken_apart(piece)
        authors_text = "".join(parts[::2])
        if not (self._fence or self._html_ends or any(map(authors_text.__contains__, ("`", "~~~", "<", "](", "]:")))):
            parts[1::2] = _inline(NEXT + NEXT.join(parts[1::2])) if len(parts) > 1 else []
            yield "".join(parts)
        else:
            yield "".join(map(self._line, re.findall(r"[^\n]*\n|[^\n]+", piece)))

    def _line(self, line: str) -> str:
        parts = taken_apart(line)
        skeleton = MARK.join(parts[::2])
        if self._fence:
            self._fence.append(line)
            return self.closed_fence(is_closed=True) if re.match(self._closer, skeleton) else ""
        if fence := re.match(FENCE, skeleton):
            self._fence, self._closer = [line], rf"[ \t>]*{fence['fence']}{fence['fence'][0]}*\s*$"
            return ""
        if not self._html_ends and re.match(
            r"(?i) {0,3}</?(?:pre|div|details|summary|table|t[rdh]|p|[uo]l|h\d)\b", line
        ):
            self._html_ends = r"(?i)</pre>" if "<pre" in line.lower() else r"^\s*$"
        in_html = self._html_ends
        if in_html and re.search(in_html, skeleton):
            self._html_ends = None
        return _filled_line(skeleton, parts[1::2], in_html) if len(parts) > 1 else line

    def closed_fence(self, is_closed: bool = False) -> str:
        """Values stand in a fence as they are, so the fence is made longer than any run of its character in them."""
        lines, self._fence = self._fence, []
        opener = re.match(FENCE, lines[0]) if lines else None
        if not opener or not any(MARK in line for line in lines):
            return "".join(lines)
        fence = opener["fence"]
        values = "".join(re.findall(_VALUE, "".join(lines))).replace(MARK, "")
        longer = fence[0] * max([len(fence), *(len(run) + 1 for run in re.findall(fence + "+", values))])
        lines[0] = re.sub(_VALUE, lambda value: re.sub(r"[^\w.+-]", "", value[0]), lines[0]).replace(fence, longer, 1)
        if is_closed:
            lines[-1] = re.sub(fence + "+", longer, lines[-1], count=1)
        indent = re.sub(r"[^\s>]", " ", lines[0][: opener.start("fence")])
        line_end = "\r\n" if lines[0].endswith("\r\n") else "\n"
        return "".join(lines).replace(MARK, "").replace(BREAK, line_end + indent)


@lru_cache(maxsize=256)
def _places(skeleton: str) -> list[tuple[str, str]]:
    """The line in stretches, each with the kind of place that it is. Every record gives the same skeleton."""
    places, position = [], 0
    for found in _PLACES.finditer(skeleton):
        if MARK in found[0]:
            places.append(("text", skeleton[position : found.start()]))
            kind = next(name for name in ("span", "target", "autolink", "tag") if found[name])
            places += [(kind, found[kind]), ("title", found["title"] or "")]
            position = found.end()
    return [*places, ("text", skeleton[position:])]


def _filled_line(skeleton: str, values: list[str], in_html: str | None) -> str:
    written = []
    for kind, stretch in _places(skeleton):
        count = stretch.count(MARK)
        own, values = values[:count], values[count:]
        if not own:
            written.append(stretch)
        elif kind == "tag":
            written.append(_tag(stretch, own))
        elif in_html or kind == "title":
            line_break = "&#10;" if kind == "title" or "pre" in (in_html or "") else "<br>"
            stretch = f"&lt;{stretch}&gt;" if kind == "autolink" else stretch
            written.append(_woven(stretch, [_as_html_text(value, line_break) for value in own]))
        elif kind == "text":
            written.append(_woven(stretch, _inline(NEXT + NEXT.join(own))))
        else:
            written.append(_span(stretch, own) if kind == "span" else _link(stretch, own, kind))
    return "".join(written)


def _woven(stretch: str, values: list[str]) -> str:
    return "".join(part + value for part, value in zip(stretch.split(MARK), [*values, ""]))


def _span(stretch: str, values: list[str]) -> str:
    code = _woven(stretch.strip("`"), values)
    if code.strip() and not re.search(f"[`|{BREAK}]", "".join(values)) and not code.endswith("\\"):
        return _woven(stretch, values)
    return f"<code>{_as_html_text(code)}</code>"


def _link(stretch: str, values: list[str], kind: str) -> str:
    raw = _woven(stretch, [value.replace(BREAK, "\n") for value in values])
    target = _woven(stretch, [quote(v.replace(BREAK, "\n").strip(), "/:?=&#%+@,;~", errors="replace") for v in values])
    target = re.sub(r"&(?=#?\w+;)", "&amp;", target)  # else javascript&colon; would be read as a scheme
    if kind == "autolink":
        return f"<{target}>" if is_web_url(target) else f"&lt;{_as_html_text(_woven(stretch, values))}&gt;"
    return target if is_safe_target(raw.strip("<>"), stretch.partition(MARK)[0]) else "#"


def _tag(stretch: str, values: list[str]) -> str:
    from websed.escaping.tokens import Tokens

    tokens = Tokens()
    tag = tokens.swapped(_woven(stretch, tokens.values([value.replace(BREAK, "\n") for value in values])))
    return tag.replace("\n", "&#10;").replace("|", "&#124;")
