"""Reads a fragment of HTML or XML as a browser shows it."""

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


def shown_text(fragment: str) -> str:
    if "<" in fragment:
        fragment = re.sub(_MARKUP, _replacement, fragment)
    if "&" in fragment:
        import html

        # No character has so long a number, and Python refuses to read a very long one.
        fragment = html.unescape(re.sub(r"&#\d{100,};?", "\ufffd", fragment))
    return fragment.replace("\xa0", " ").strip()


def _replacement(markup: re.Match[str]) -> str:
    if markup["break"]:
        return "\n"
    if markup["cdata"]:
        return markup["cdata"].replace("&", "&amp;")  # it has no entities, and must survive their decoding
    return ""
