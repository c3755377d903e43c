"""Puts values into HTML, each made safe for its place: text, an attribute, a script or a comment.

The HTML is read while tokens stand in for the values, so no value has a say in how it is read. The rules for link
targets and for code, at the end, serve Markdown and XML too.
"""

from __future__ import annotations

import re
from html import escape, unescape

from websed.output.escaping.marks import LINK_PREFIX, STEM, TOKEN, HiddenText, RichValue, hide_values

_WEB_SCHEMES = ("http", "https")
_SCHEMES_THAT_RUN_CODE = ("javascript", "vbscript", "data")

# Elements whose content a browser does not read as HTML.
RAW_TEXT_TAGS = "script|style|textarea|title|noscript|xmp"
_CODE_TAGS = ("script", "style")
# Elements that load, run or redirect something, so that no attribute of theirs may hold a value.
_ACTIVE_TAGS = {"script", "base", "meta", "link", "object", "embed", "animate", "set"}
_URL_ATTRIBUTES = {"href", "src", "action", "formaction", "poster", "cite", "background", "xlink:href"}
_CODE_ATTRIBUTE = re.compile(r"on.*|style|srcdoc|srcset|ping")

# A quoted attribute may hold a `>`.
_REST_OF_TAG = r"""(?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*+>?"""
# Whatever is left open runs to the end of the text, as it does in a browser.
# The bare tags of a table, which may be most of a page, change nothing in how text is read, and so count as text.
MARKUP = re.compile(
    r"(?s)<(?!/?t[rd]>)(?i:"  # a search is fastest for a pattern that starts with one character
    r"(?P<comment>!--.*?(?:-->|\Z))"
    rf"|(?P<start_tag>(?P<raw_name>{RAW_TEXT_TAGS})\b{_REST_OF_TAG})(?P<raw_text>.*?)(?=</(?P=raw_name)|\Z)"
    rf"|(?P<tag>/?[a-z]{_REST_OF_TAG}))"
)
ATTRIBUTE = re.compile(
    r"(?P<name>[^\s/>=]+)"
    r"""(?:\s*=\s*(?:"(?P<double_quoted>[^"]*)"|'(?P<single_quoted>[^']*)'|(?P<bare>[^\s>]*)))?"""
)


def write_html(literals: list[str], values: list[str]) -> str:
    """Puts the values between the literals of an author's text that is HTML already."""
    hidden = hide_values(literals, values)
    return restore_values(hidden.text, hidden)


def restore_values(html: str, hidden: HiddenText) -> str:
    """Replaces each token with its value, in HTML that was made from `hidden.text`."""
    if STEM not in html:
        return html

    written = []
    position = 0
    pre_depth = 0
    for found in MARKUP.finditer(html):
        text = html[position : found.start()]
        if STEM in text:
            text = _in_text(text, hidden, in_pre=pre_depth > 0)
        written.append(text)

        markup = found[0]
        start = markup[:5].lower()
        if start in ("<pre>", "<pre "):
            pre_depth += 1
        elif start == "</pre":
            pre_depth -= 1

        if STEM in markup:
            markup = _in_markup(found, hidden)
        written.append(markup)
        position = found.end()

    written.append(_in_text(html[position:], hidden, in_pre=pre_depth > 0))
    return "".join(written)


def _in_text(text: str, hidden: HiddenText, in_pre: bool) -> str:
    parts = TOKEN.split(text.replace(LINK_PREFIX, ""))
    tokens = parts[1::2]
    parts[1::2] = [_as_html(hidden.value(token), in_pre) for token in tokens]
    return "".join(parts)


def has_spacing(text: str) -> bool:
    """Whether it has white space that a browser would show as one space."""
    return "\n" in text or "  " in text or "\t" in text


def _as_html(value: str, in_pre: bool) -> str:
    if isinstance(value, RichValue):
        return value.html
    text = escape(value)
    if in_pre or not has_spacing(text):
        return text
    lines = map(_with_spacing_kept, text.split("\n"))
    return "<br>\n".join(lines)


def _with_spacing_kept(line: str) -> str:
    if line.startswith(" ") or has_spacing(line):
        return f'<span style="white-space:pre-wrap">{line}</span>'
    return line


def _in_markup(found: re.Match[str], hidden: HiddenText) -> str:
    if found["tag"]:
        return _in_tag(found[0], hidden)
    if found["comment"]:
        # Nothing can be escaped in a comment, and nobody sees it.
        return TOKEN.sub("", found[0])

    start_tag = _in_tag("<" + found["start_tag"], hidden)
    if found["raw_name"].lower() in _CODE_TAGS:
        return start_tag + _in_code(found["raw_text"], hidden)
    return start_tag + TOKEN.sub(lambda token: escape(hidden.value(token[0])), found["raw_text"])


def _in_code(code: str, hidden: HiddenText) -> str:
    return TOKEN.sub(lambda token: as_code(hidden.value(token[0])), code)


def _in_tag(tag: str, hidden: HiddenText) -> str:
    name = re.split(r"[\s/>]", tag.lstrip("</"), maxsplit=1)[0]
    if STEM in name:
        return _as_link_or_text(hidden.revealed(tag))

    name_end = tag.index(name) + len(name)
    attributes = ATTRIBUTE.sub(lambda found: _in_attribute(found, name.lower(), hidden), tag[name_end:])
    return tag[:name_end] + attributes


def _as_link_or_text(tag: str) -> str:
    """Writes a tag whose name holds a value. A value never names an element. By <%(link)s>, the author means a link."""
    url = tag[1:-1]
    if is_web_url(url):
        link = escape(url)
        return f'<a href="{link}">{link}</a>'
    return escape(tag)


def attribute_content(found: re.Match[str]) -> str:
    """The value of a match of `ATTRIBUTE`, as a browser reads it."""
    as_written = found["double_quoted"] or found["single_quoted"] or found["bare"] or ""
    return unescape(as_written).replace(LINK_PREFIX, "")


def _in_attribute(found: re.Match[str], tag_name: str, hidden: HiddenText) -> str:
    """The attribute with its values, or nothing if it cannot be made safe."""
    if STEM not in found[0]:
        return found[0]
    name = found["name"].lower()
    if STEM in name or tag_name in _ACTIVE_TAGS:
        return ""

    # It is judged as the browser will read it, and then quoted afresh.
    with_tokens = attribute_content(found)
    content = hidden.revealed(with_tokens)

    if _CODE_ATTRIBUTE.fullmatch(name):
        content = _in_code(with_tokens, hidden)
    elif name in _URL_ATTRIBUTES:
        authors_start = TOKEN.split(with_tokens)[0]
        if not is_safe_target(content, authors_start):
            return ""
    return f'{found["name"]}="{escape(content)}"'


def is_safe_target(target: str, authors_start: str) -> bool:
    """Whether a link may have this target, which holds a value.

    `authors_start` is the part of the target that stands before its first value.
    """
    scheme = _scheme(target)
    if scheme is None or scheme in _WEB_SCHEMES:
        return True
    if scheme in _SCHEMES_THAT_RUN_CODE:
        return False
    # Another scheme, such as mailto:, is the author's to choose and never a source's.
    return scheme == _scheme(authors_start)


def is_web_url(target: str) -> bool:
    """Whether a browser would read its scheme as http or https."""
    return _scheme(target) in _WEB_SCHEMES


def _scheme(target: str) -> str | None:
    # Browsers pass over spaces and control characters around and within a scheme.
    as_read = re.sub(r"[\x00-\x20]", "", target).lower()
    found = re.match(r"([a-z][a-z0-9+.-]*):", as_read)
    if not found:
        return None
    return found[1]


def as_code(value: str) -> str:
    """The value for a script or a style: itself if it is a number, a colour or a bare word, or else nothing."""
    if re.fullmatch(r"-?[0-9.]+%?|#?[a-zA-Z0-9]+", value):
        return value
    return ""
