"""The URLs of the try page. It runs any block that it is sent, so no other site may reach it through a browser."""

from __future__ import annotations

import json

from websed.escaping.page_assets import STYLE, static_text
from websed.hosts.site.layout import asset, document
from websed.hosts.site.policy import HEADER, TRY_POLICY
from websed.hosts.site.replies import HTML, Environ, Reply, refusal
from websed.hosts.site.trying import try_block
from websed.settings import Settings
from websed.sources.wiki import Folder

TRY_PAGE = "try"
TRY_SCRIPT = "try.js"


def try_reply(name: str, environ: Environ, wiki: Folder, settings: Settings) -> Reply:
    if not _is_from_own_origin(environ):
        return refusal(403, "The try page answers only its own origin.")
    if name == TRY_SCRIPT:
        return Reply(200, "text/javascript; charset=utf-8", asset(TRY_SCRIPT).encode())
    if environ["REQUEST_METHOD"] == "POST":
        return _run_block(environ, wiki, settings)
    body = f"<style>{static_text(STYLE)}</style>{asset('try.html')}"
    page = document("Try a block", body, TRY_POLICY, [("Index", "/")])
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


def _run_block(environ: Environ, wiki: Folder, settings: Settings) -> Reply:
    # No form, and no script of another origin, can send this type unasked.
    if not environ.get("CONTENT_TYPE", "").startswith("application/json"):
        return refusal(415, "Send JSON.")
    try:
        asked = json.load(environ["wsgi.input"])
        block = str(asked["block"])
        sample = str(asked.get("sample", ""))
    except (ValueError, KeyError, TypeError, RecursionError):
        return refusal(400, 'Send {"block": "...", "sample": "..."}.')
    parts = try_block(block, sample, wiki, settings)
    return Reply(200, "application/json", json.dumps(parts).encode())
