"""Keeps values inert in a host: each is an opaque word while the host renders, and is swapped in afterwards."""

from __future__ import annotations

import os
import re
from html import escape, unescape
from itertools import count

from websed.errors import WebSedError
from websed.escaping.base import Escaper
from websed.escaping.targets import is_safe_target, is_web_url
from websed.records.values import Drawing, Html

# Lower-case letters only: no wiki syntax, highlighter or slug maker cuts or changes such a word.
_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_STEM = "ws" + os.urandom(6).hex().translate(_LETTERS)
TOKEN = _STEM + "[g-p]+z"
_TOKEN = re.compile(f"({TOKEN})")
# A host that would read a bare token as the name of a page is given this in front of it.
LINK_PREFIX = f"http://{_STEM}.invalid/"

RAW_TEXT_TAGS = "script|style|textarea|title|noscript|xmp"
_ATTRIBUTES = r"""(?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*+"""
_MARKUP = re.compile(
    rf"(?is)<!--.*?(?:-->|\Z)"
    rf"|(?P<start><(?P<raw>{RAW_TEXT_TAGS})\b{_ATTRIBUTES}>?)(?P<body>.*?)(?=</(?P=raw)|\Z)"
    rf"|(?P<tag></?[a-z]{_ATTRIBUTES}>?)"
)
_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")
_URL_ATTRIBUTES = {"href", "src", "action", "formaction", "poster", "cite", "background", "xlink:href"}
_CODE_ATTRIBUTES = re.compile(r"on.*|style|srcdoc|srcset|ping")
_ACTIVE_TAGS = {"script", "base", "meta", "link", "object", "embed", "animate", "set"}
_BOX = "display:inline-block;margin:.2em 0;padding:.4em .8em;border-left:4px solid {0};background:{0}1f"


def _numbered_token(number: int) -> str:
    return f"{_STEM}{str(number).translate(_LETTERS)}z"


class _Box(str):
    """WebSed's own message, with its HTML."""

    html = ""


class Tokens(Escaper):
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._tokens: dict[tuple[str, object], str] = {}
        self._numbers = count()

    def values(self, texts: list[str]) -> list[str]:
        return list(map(self._token, texts))

    cells = values

    def _token(self, text: str) -> str:
        key = text, getattr(text, "svg", type(text))
        if (token := self._tokens.get(key)) is None:
            token = self._tokens[key] = _numbered_token(next(self._numbers))
            self._values[token] = text
        return token

    def failure(self, error: WebSedError) -> str:
        heading = "WebSed error" + (f", line {error.line}" if error.line else "")
        mend = f'<br><span class="websed-mend">{escape(error.mend[:1].upper() + error.mend[1:])}</span>'
        body = f"<strong>{heading}:</strong> {escape(error.cause, quote=False)}{mend if error.mend else ''}"
        return self._box(f"WebSed error: {error}", "error", "#d1242f", body)

    def remark(self, text: str) -> str:
        return self._box(text, "notice", "#bf8700", escape(text, quote=False))

    def _box(self, text: str, kind: str, colour: str, body: str) -> str:
        box = _Box(text)
        box.html = f'<span class="websed-{kind}" role="alert" style="{_BOX.format(colour)}">{body}</span>'
        return self._token(box)

    def renumbered(self, text: str) -> str:
        """With its tokens in reading order, a page is the same text whatever its values, so its HTML can be reused."""
        parts = _TOKEN.split(text)
        values = [self._values.get(token, token) for token in parts[1::2]]
        parts[1::2] = map(_numbered_token, range(len(values)))
        self._values, self._tokens, self._numbers = dict(zip(parts[1::2], values)), {}, count(len(values))
        return "".join(parts)

    def are_in(self, text: str) -> bool:
        return _STEM in text

    def as_text(self, text: str) -> str:
        """Plain text with its tokens swapped."""
        return _TOKEN.sub(lambda token: self._values.get(token[0], token[0]), text.replace(LINK_PREFIX, ""))

    def swapped(self, html: str) -> str:
        """The host's HTML with each token's value in its place, made safe for that place."""
        if _STEM not in html:
            return html
        written = []
        position = in_pre = 0
        for found in _MARKUP.finditer(html):
            written.append(self._in_text(html[position : found.start()], in_pre > 0))
            position, markup = found.end(), found[0]
            if markup[:5].lower() in ("<pre>", "<pre ", "</pre"):
                in_pre += -1 if markup[1] == "/" else 1
            if _STEM in markup:
                markup = self._in_tag(markup) if found["tag"] else self._in_raw_text(found)
            written.append(markup)
        return "".join(written) + self._in_text(html[position:], in_pre > 0)

    def _in_text(self, text: str, in_pre: bool) -> str:
        if _STEM not in text:
            return text
        parts = _TOKEN.split(text.replace(LINK_PREFIX, ""))
        parts[1::2] = [_as_html(self._values.get(token, token), in_pre) for token in parts[1::2]]
        return "".join(parts)

    def _in_raw_text(self, found: re.Match[str]) -> str:
        if not found["raw"]:
            return _TOKEN.sub("", found[0])
        write = self._as_word if found["raw"].lower() in ("script", "style") else lambda t: escape(self.as_text(t[0]))
        return self._in_tag(found["start"]) + _TOKEN.sub(write, found["body"])

    def _as_word(self, token: re.Match[str]) -> str:
        """Within code, a value stays only if it is a number, a colour or a bare word."""
        value = self.as_text(token[0])
        return value if re.fullmatch(r"-?[0-9.]+%?|#?[a-zA-Z0-9]+", value) else ""

    def _in_tag(self, tag: str) -> str:
        name = re.split(r"[\s/>]", tag.lstrip("</"), maxsplit=1)[0]
        if _STEM in name:  # as in <%(link)s>, which is a link or text and never an element
            text = self.as_text(tag)
            link = escape(text[1:-1])
            return f'<a href="{link}">{link}</a>' if is_web_url(text[1:-1]) else escape(text)
        start = tag.index(name) + len(name)
        return tag[:start] + _ATTRIBUTE.sub(lambda found: self._attribute(name.lower(), found), tag[start:])

    def _attribute(self, tag: str, found: re.Match[str]) -> str:
        if _STEM not in found[0]:
            return found[0]
        name, written = found[1].lower(), unescape(found[2] or found[3] or found[4] or "").replace(LINK_PREFIX, "")
        if _STEM in name or tag in _ACTIVE_TAGS:
            return ""
        value = _TOKEN.sub(self._as_word, written) if _CODE_ATTRIBUTES.fullmatch(name) else self.as_text(written)
        if name in _URL_ATTRIBUTES and not is_safe_target(value, _TOKEN.split(written)[0]):
            return ""
        return f'{found[1]}="{escape(value)}"'


def _as_html(value: str, in_pre: bool) -> str:
    if type(value) is not str:
        if isinstance(value, Html):
            import nh3

            return nh3.clean(value)
        if isinstance(value, Drawing | _Box):
            return value.svg if isinstance(value, Drawing) else value.html
    text = escape(value)
    if in_pre or not ("\n" in text or "  " in text or "\t" in text):
        return text
    lines = text.split("\n")
    return "<br>\n".join(
        f'<span style="white-space:pre-wrap">{line}</span>' if re.search(r"^ |  |\t", line) else line for line in lines
    )
