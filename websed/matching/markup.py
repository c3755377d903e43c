"""Helpers for text that holds markup: what a browser shows of it, what XML cannot hold, and Markdown's code fence."""

from __future__ import annotations

import re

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
