"""`fold()` and `link()`."""

from __future__ import annotations

from html import escape
from textwrap import indent

from websed.records.drawings.labels import html_of, markdown_of, web_url
from websed.records.values import Drawing, Value, shown, texts


def fold(summary: Value, text: Value) -> Value:
    """A list has a line for each item. With nothing to open, there is just the summary."""
    body = "\n".join(texts(text)) if isinstance(text, list) else shown(text)
    body = body.replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()
    if not body:
        return summary
    if not shown(summary):
        summary = "Details"
    rest = f"</summary><pre>{escape(body)}</pre></details>"
    return Drawing.of(
        f"{shown(summary)}\n{indent(body, '    ')}",
        f'<details class="websed-fold"><summary>{html_of(summary)}{rest}',
        f"<details><summary>{markdown_of(summary)}{rest}",
    )


def link(text: Value, url: Value) -> Value:
    """Just the text, unless the link is sure to work."""
    target = web_url(url)
    if not target or not shown(text):
        return text
    start = f'<a href="{escape(target)}">'
    return Drawing.of(shown(text), f"{start}{html_of(text)}</a>", f"{start}{markdown_of(text)}</a>")
