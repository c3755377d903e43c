"""WebSed's own messages, as boxes in a page."""

from __future__ import annotations

from html import escape

from websed.errors import WebSedError

_RED = "#d1242f"
_AMBER = "#bf8700"


def error_box(error: WebSedError) -> str:
    heading = "WebSed error"
    if error.line:
        heading += f", line {error.line}"
    body = f"<strong>{heading}:</strong> {escape(error.cause, quote=False)}"
    if error.mend:
        sentence = error.mend[0].upper() + error.mend[1:]
        body += f'<br><span class="websed-mend">{escape(sentence)}</span>'
    return _box("error", _RED, body)


def notice_box(text: str) -> str:
    return _box("notice", _AMBER, escape(text, quote=False))


def _box(kind: str, colour: str, body: str) -> str:
    # The style is inline because a host has no style sheet of ours. A span can stand within a sentence.
    tint = colour + "1f"  # nearly transparent, to suit both light and dark pages
    style = f"display:inline-block;margin:.2em 0;padding:.4em .8em;border-left:4px solid {colour};background:{tint}"
    return f'<span class="websed-{kind}" role="alert" style="{style}">{body}</span>'
