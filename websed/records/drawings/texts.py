"""`fold()` and `link()`."""

from __future__ import annotations

from html import escape
from textwrap import indent

from websed.records.drawings.file_links import file_link, is_relative, nowhere, with_file_links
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
    if not shown(text):
        return text
    label = with_file_links(html_of(text), nowhere)  # links do not nest
    if target := web_url(url):
        start = f'<a href="{escape(target)}">'
        return Drawing.of(shown(text), f"{start}{label}</a>", f"{start}{markdown_of(text)}</a>")
    if isinstance(url, str) and is_relative(url):
        linked = Drawing.of(shown(text), file_link(url, label))
        if isinstance(text, Drawing):
            linked.markdown, linked.shared = text.markdown, text.shared
        return linked
    return text
