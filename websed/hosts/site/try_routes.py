"""The URLs of the try page. It runs any block that it is sent, so no other site may reach it through a browser."""

from __future__ import annotations

import json
from collections import defaultdict

from websed.errors import WebSedError
from websed.hosts.site.layout import document
from websed.hosts.site.policy import HEADER, TRY_POLICY
from websed.hosts.site.replies import HTML, Environ, Reply, refusal
from websed.hosts.site.try_actions import ACTIONS
from websed.hosts.site.try_document import language_body, try_body, try_script
from websed.settings import Settings
from websed.sources.wiki import Folder

TRY_PAGE = "try"
TRY_SCRIPT = "try.js"


def try_reply(name: str, environ: Environ, wiki: Folder, settings: Settings) -> Reply:
    if not _is_from_own_origin(environ):
        return refusal(403, "The try page answers only its own origin.")
    if name == TRY_SCRIPT:
        return Reply(200, "text/javascript; charset=utf-8", try_script().encode())
    if environ["REQUEST_METHOD"] == "POST":
        return _answer(environ, wiki, settings)
    if environ.get("QUERY_STRING") == "language":
        return _page("The language", language_body(settings))
    return _page("Try a block", try_body(wiki))


def _page(title: str, body: str) -> Reply:
    page = document(title, body, TRY_POLICY, [("Index", "/")])
    # Only a header can forbid frames.
    return Reply(200, HTML, page, [(HEADER, f"{TRY_POLICY}; frame-ancestors 'none'")])


def _is_from_own_origin(environ: Environ) -> bool:
    """A client that sends neither header is not a browser, so no other site can be steering it."""
    own_origin = f"http://{environ.get('HTTP_HOST')}"
    if environ.get("HTTP_ORIGIN", own_origin) != own_origin:
        return False
    # Any site may link to the page, since showing it runs nothing.
    if environ["REQUEST_METHOD"] != "POST":
        return True
    site: str = environ.get("HTTP_SEC_FETCH_SITE", "same-origin")
    return site == "same-origin"


def _answer(environ: Environ, wiki: Folder, settings: Settings) -> Reply:
    # No form, and no script of another origin, can send this type unasked.
    if not environ.get("CONTENT_TYPE", "").startswith("application/json"):
        return refusal(415, "Send JSON.")
    try:
        sent = json.load(environ["wsgi.input"])
        action = ACTIONS[sent.get("action", "run")]
        asked = defaultdict(str, {name: str(text) for name, text in sent.items()}, block=str(sent["block"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return refusal(400, 'Send {"block": "...", "sample": "..."}.')
    try:
        answer = action(asked, wiki, settings)
    except WebSedError as error:
        return refusal(422, str(error))
    return Reply(200, "application/json", json.dumps(answer).encode())
