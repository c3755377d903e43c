"""The content security policy: what a browser lets a page do, should anything get past the sanitiser."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence

from websed.settings import Settings

HEADER = "Content-Security-Policy"
_RULES = (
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


def page_policy(settings: Settings, own_scripts: Sequence[str] = (), has_search: bool = False) -> str:
    """`own_scripts` has the exact text of each <script> that may run. There is no policy where raw HTML is allowed."""
    if settings.raw_html:
        return ""
    form_targets = "'self' file:" if has_search else "'none'"
    rules = [*_RULES, f"form-action {form_targets}"]
    if own_scripts:
        rules.append("script-src " + " ".join(map(_hash_source, own_scripts)))
    return "; ".join(rules)


def _hash_source(script: str) -> str:
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
