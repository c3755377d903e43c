"""The HTML around a page."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from html import escape

from websed.escaping.page_assets import assets_for, scripts_for, static_text
from websed.hosts.site.policy import HEADER, page_policy
from websed.settings import Settings


def asset(name: str) -> str:
    return static_text(name, os.path.dirname(__file__))


def policy_for(body: str, settings: Settings) -> str:
    """It lets the script run that `document` adds for this body."""
    return page_policy(settings, scripts_for(body))


def document(title: str, body: str, policy: str, navigation: Sequence[tuple[str, str]] = (), menus: str = "") -> bytes:
    """`body` and a site's `menus` are HTML. `navigation` has the label and the target of each link above them."""
    html = f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
{_policy_element(policy)}<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>
{asset("style.css")}</style>
{assets_for(body)}</head>
<body>
{_navigation_bar(navigation)}{menus}
<main>
{body}
</main>
<footer>Made {_time_now()} by WebSed.</footer>
</body>
</html>
"""
    # A page or a file name that is not UTF-8 brings characters that cannot be encoded.
    return html.encode(errors="replace")


def _policy_element(policy: str) -> str:
    if not policy:
        return ""
    return f'<meta http-equiv="{HEADER}" content="{policy}">\n'


def _navigation_bar(navigation: Sequence[tuple[str, str]]) -> str:
    if not navigation:
        return ""
    links = "".join(f'<a href="{escape(target)}">{label}</a>' for label, target in navigation)
    return f"<nav>{links}</nav>"


def _time_now() -> str:
    now = time.gmtime()
    for_machines = time.strftime("%Y-%m-%dT%H:%M:%SZ", now)
    for_people = time.strftime("%Y-%m-%d %H:%M UTC", now)
    return f'<time datetime="{for_machines}">{for_people}</time>'
