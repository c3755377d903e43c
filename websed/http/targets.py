"""Where a Location or Link header leads."""

from __future__ import annotations

from urllib.parse import urljoin

from websed.errors import SourceError, WebSedError, quoted
from websed.http.policy import origin
from websed.http.urls import SCHEMES, split_credentials, without_fragment


def target_of(written: str, base: str, how: str) -> str:
    """A server cannot choose credentials or another scheme. `how` starts a message, as in "it redirects to"."""
    try:
        # http.client reads headers as Latin-1, but servers write a URL in UTF-8.
        link = written.encode("latin-1").decode(errors="replace")
        target = urljoin(base, link)
        scheme, _, _ = origin(target)
        if scheme in SCHEMES:
            target, _credentials = split_credentials(target)
            return without_fragment(target)
    except (ValueError, WebSedError):
        raise SourceError(f"{how} a URL that is not valid") from None
    raise SourceError(f"{how} a {quoted(scheme)} URL", "only http and https are read")
