"""Makes a page come back for the results that it still lacks."""

from __future__ import annotations

import posixpath

from websed.hosts.site.frame import Body
from websed.hosts.site.names import relative_link
from websed.hosts.site.views import REFRESH_SECONDS

# This keeps the reader's place, and waits while they type or have the menu open.
_SCRIPT = f"""const reloading = setInterval(() => {{
  if (document.querySelector("input:focus, :popover-open")) return;
  clearInterval(reloading);
  location.reload();
}}, {REFRESH_SECONDS * 1000});"""


def reloading(body: Body, name: str) -> Body:
    """`name` is the page's, in the site."""
    # Without a target, a browser whose address has a #fragment would only scroll there.
    target = relative_link(name, posixpath.dirname(name))
    refresh = f'<noscript><meta http-equiv="refresh" content="{REFRESH_SECONDS}; url={target}"></noscript>'
    return body._replace(html=refresh + body.html, script=_SCRIPT)
