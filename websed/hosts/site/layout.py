"""The HTML around a page."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from urllib.parse import quote

from websed.hosts.site.links import html_name


@cache
def asset(name: str) -> str:
    return files("websed.hosts.site").joinpath(name).read_text("utf-8")


def document(title: str, body: str, navigation: Sequence[tuple[str, str]] = ()) -> bytes:
    links = "".join(f'<a href="{escape(target)}">{label}</a>' for label, target in navigation)
    now = time.gmtime()
    made = (
        f'<time datetime="{time.strftime("%Y-%m-%dT%H:%M:%SZ", now)}">{time.strftime("%Y-%m-%d %H:%M UTC", now)}</time>'
    )
    return f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>
{asset("style.css")}</style>
</head>
<body>
{f"<nav>{links}</nav>" if links else ""}
<main>
{body}
</main>
<footer>Made {made} by WebSed.</footer>
</body>
</html>
""".encode(errors="replace")


def page_list(pages: Sequence[str], failures: Mapping[str, int], heading: str) -> str:
    """`heading` is the tag of its title."""
    items = []
    for page in pages:
        count = failures.get(page)
        note = f' <span class="failed">{count} failed block{"s" * (count > 1)}</span>' if count else ""
        label = escape(page.rpartition(".")[0].replace("_", " "))
        items.append(f'<li><a href="{quote(html_name(page), errors="surrogateescape")}">{label}</a>{note}</li>\n')
    return f"<{heading}>Pages</{heading}>\n<ul>\n{''.join(items)}</ul>" if items else ""
