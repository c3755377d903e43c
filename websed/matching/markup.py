"""Helpers for text that holds markup: its tree, what a browser shows of it, what XML forbids, and Markdown's fence."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from websed.limits import Budget, Limits

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

# The start of a Markdown line that opens a code fence, in a quote or a list too.
FENCE = r"[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]+)?(?P<fence>`{3,}+(?![^\n`]*`)|~{3,}+)"

# Every branch ends at the next `<` or at the end of the text, so no input makes this slow.
_MARKUP = r"""(?isx)
    <!\[CDATA\[ (?P<cdata>.*?) (?:\]\]>|\Z)
  | <!-- .*? (?:-->|\Z)
  | <(?P<code>script|style)\b .*? (?:</(?P=code)\s*>|\Z)
  | (?P<break><br\b[^<>]*>\n?)
  | <[a-z/!?] (?:"[^"<]*"|'[^'<]*'|[^<>])*+ >
"""

# These attributes only name an element or lay it out. Any other may hold the value that was wanted.
_LAYOUT_ATTRIBUTE = r"""
    \s++ (?:class|id|style|v?align|colspan|rowspan|width|height|nowrap|scope|headers|bgcolor|role|dir|lang)
    (?: \s*=\s* (?:"[^"<]*"|'[^'<]*'|[^\s<>"']+) )?+
"""
_PLAIN_TAG = rf"(?ix) < (?P<closes>/)? (?P<name>[a-z][\w:.-]*+) (?:{_LAYOUT_ATTRIBUTE})*+ \s*+ (?P<alone>/)? >"

_VOID = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr")
_ENDS_BY_ITSELF = ("p", "li", "dd", "dt", "option", "td", "th", "tr", "tbody")
_NEED_NO_END = "|".join(_VOID + _ENDS_BY_ITSELF)
_NESTING_TAG = rf"""(?x)
    < (?! /? (?:{_NEED_NO_END}) [\s/>] )
    (/?) ([a-z][^\s/<>]*+)      # the slash of an end tag, and the name
    (?! [^<>]*+ (?<=/) > )      # those that seem to close themselves are counted apart
"""
_ANY_TAG = r"<(/?)([a-z][^\s/<>]*+)(?:[^<>]*+(?<=(/))>)?"  # the slash of an end tag, the name, and a last slash


def shown_text(fragment: str) -> str:
    """The text that a browser shows for a fragment of HTML or XML, without tags and with entities decoded."""
    if "<" in fragment:
        fragment = re.sub(_MARKUP, _replacement, fragment)
    if "&" in fragment:
        import html

        # No character has so long a number, and Python refuses to read a very long one.
        fragment = html.unescape(re.sub(r"&#\d{100,};?", "\ufffd", fragment))
    return fragment.replace("\xa0", " ").strip()


def _replacement(markup: re.Match[str]) -> str:
    """What a tag, comment, script or CDATA section shows."""
    if markup["break"]:
        return "\n"
    if markup["cdata"]:
        return markup["cdata"].replace("&", "&amp;")  # it has no entities, and must survive their decoding
    return ""


def is_all_tags(fragment: str) -> bool:
    """Whether a fragment that shows no text has markup besides whole elements that are really empty."""
    if "<" not in fragment:
        return False
    left_open = 0
    for tag in re.finditer(_PLAIN_TAG, fragment):
        if tag["closes"]:
            left_open -= 1
        elif not tag["alone"] and tag["name"].lower() not in ("br", "hr", "wbr"):
            left_open += 1
    rest = re.sub(_PLAIN_TAG, "", fragment)
    rest = re.sub(r"<!\[CDATA\[\s*\]\]>", "", rest)
    # What is left is another tag, or the code in a script.
    return left_open != 0 or "<" in rest or bool(shown_text(rest))


def without_forbidden(text: str) -> str:
    """Replaces with U+FFFD each character that XML has no way to write."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def html_tree(text: str, budget: Budget) -> LexborHTMLParser:
    """Parses any text as HTML. Call it, and use the tree, within `in_time`."""
    from selectolax.lexbor import LexborHTMLParser

    # The parser's time grows with the square of the depth. This refuses the plain cases without waiting for them.
    if budget.shares_process and text.count("<") > budget.limits.markup_depth:
        _check_depth(text, budget.limits)
        if text.count("/>") > budget.limits.markup_depth:
            _check_self_closing(text, budget.limits)
    return LexborHTMLParser(text)


def _check_depth(text: str, limits: Limits) -> None:
    still_open: Counter[str] = Counter()
    depth = 0
    for is_end_tag, name in re.findall(_NESTING_TAG, text.lower()):
        if not is_end_tag:
            still_open[name] += 1
            depth += 1
            if depth > limits.markup_depth:
                raise limits.passed("markup_depth", "the HTML nests too deeply")
        elif still_open[name]:  # the parser ignores an end tag that closes nothing
            still_open[name] -= 1
            depth -= 1


def _check_self_closing(text: str, limits: Limits) -> None:
    """Refuses HTML that nests too deeply through tags that seem to close themselves.

    Outside SVG and MathML, `<section/>` closes nothing: it stays open until an element around it ends.
    """
    depth = 0
    depths_at_start: defaultdict[str, list[int]] = defaultdict(list)  # of the open elements, by their names
    for is_end_tag, name, has_slash in re.findall(_ANY_TAG, text.lower()):
        if name in _VOID or name == "a":  # a link ends the one before
            continue
        starts = depths_at_start[name]
        if starts and (is_end_tag or name in _ENDS_BY_ITSELF):
            depth = min(depth, starts.pop())
        if is_end_tag:
            continue
        if not has_slash or name in _ENDS_BY_ITSELF:
            starts.append(depth)
        elif name not in ("svg", "math") and not depths_at_start["svg"] and not depths_at_start["math"]:
            depth += 1
            if depth > limits.markup_depth:
                raise limits.passed("markup_depth", f"the HTML nests too deeply, since <{name[:40]}/> closes nothing")
