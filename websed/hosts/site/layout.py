"""What a browser is sent: the HTML around a page, its content security policy, and the live wiki's replies.

The policy says what a browser lets a page do, should anything get past the sanitiser.
"""

from __future__ import annotations

import base64
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Sequence
from html import escape
from http import HTTPStatus
from typing import IO, Any, NamedTuple

from websed.output.escaping.assets import assets_for, scripts_for, static_text
from websed.settings import Settings

POLICY_HEADER = "Content-Security-Policy"
_POLICY_RULES = (
    "default-src 'none'",
    "img-src * data: file:",
    "style-src 'unsafe-inline'",
    "base-uri 'none'",
)
# The try page loads its script and sends blocks, and shows nothing from elsewhere.
TRY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'"
)

HTML = "text/html; charset=utf-8"
TEXT = "text/plain; charset=utf-8"

Environ = dict[str, Any]


def document(
    title: str, body: str, policy: str, navigation: Sequence[tuple[str, str]] = (), menus: str = "", language: str = ""
) -> bytes:
    """A whole HTML document, with the style and the script that its body needs.

    `body` and a site's `menus` are HTML. `navigation` has the label and the target of each link above them.
    The `language` of an author's page is not known.
    """
    html = f"""<!doctype html>
<html{language and f' lang="{language}"'}>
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
    return f'<meta http-equiv="{POLICY_HEADER}" content="{policy}">\n'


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


def asset(name: str) -> str:
    """The text of a style sheet or a script in this folder."""
    return static_text(name, os.path.dirname(__file__))


def policy_for(body: str, settings: Settings) -> str:
    """The policy of a page that stands alone. It lets the script run that `document` adds for this body."""
    return page_policy(settings, scripts_for(body))


def page_policy(
    settings: Settings, own_scripts: Sequence[str] = (), has_search: bool = False, asks_server: bool = False
) -> str:
    """A page's content security policy.

    `own_scripts` has the exact text of each <script> that may run. There is no policy where raw HTML is allowed.
    """
    if settings.raw_html:
        return ""
    form_targets = "'self' file:" if has_search else "'none'"
    rules = [*_POLICY_RULES, f"form-action {form_targets}"]
    if asks_server:
        rules.append("connect-src 'self'")
    if own_scripts:
        rules.append("script-src " + " ".join(map(_hash_source, own_scripts)))
    return "; ".join(rules)


def _hash_source(script: str) -> str:
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


class Reply(NamedTuple):
    """An HTTP response of the live wiki."""

    status: int
    content_type: str
    body: bytes | IO[bytes]  # a file is open, and the server closes it
    headers: Sequence[tuple[str, str]] = ()

    def send(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        """Hands the reply to a WSGI server."""
        headers = [
            ("Content-Type", self.content_type),
            ("Content-Length", str(self._size())),
            *self.headers,
            ("Cache-Control", "no-store"),  # only the server can tell whether a page is still right
            ("X-Content-Type-Options", "nosniff"),  # or a browser might take a log for HTML
        ]
        phrase = HTTPStatus(self.status).phrase
        start_response(f"{self.status} {phrase}", headers)

        if not isinstance(self.body, bytes):
            pieces: Iterable[bytes] = environ["wsgi.file_wrapper"](self.body)
            return pieces
        if environ["REQUEST_METHOD"] == "HEAD":
            return []
        return [self.body]

    def _size(self) -> int:
        if isinstance(self.body, bytes):
            return len(self.body)
        return os.fstat(self.body.fileno()).st_size


def refusal(status: int, why: str) -> Reply:
    """A reply of plain text that says why a request is not answered."""
    return Reply(status, TEXT, f"{why}\n".encode(errors="replace"))
