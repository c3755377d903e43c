"""Follows a request through its redirects. This is done by hand, so that each hop meets the policy."""

from __future__ import annotations

from typing import NamedTuple

import requests

from websed.errors import SourceError
from websed.http.credentials import secret_headers
from websed.http.failures import bad_status, is_rate_limit, only_a_part
from websed.http.headers import is_whole_range, validators, without_secrets
from websed.http.policy import check_request, origin
from websed.http.request import Head, Request
from websed.http.sender import LIBRARY_ERRORS, Sender
from websed.http.signing import without_signature
from websed.http.targets import target_of
from websed.http.verbose import log_request
from websed.settings import Settings
from websed.version import VERSION

REDIRECTS = (301, 302, 303, 307, 308)
_REDIRECTS_THAT_KEEP_THE_BODY = (307, 308)  # the others make a GET of a POST
_USUAL_HEADERS = {
    "User-Agent": f"WebSed/{VERSION}",
    "Accept": "*/*",
    "Accept-Encoding": "gzip, deflate",
}


class _Hop(NamedTuple):
    url: str
    body: str | None
    is_own_origin: bool  # whether every hop so far went to the origin that the block named


def exchange(request: Request, stored: Head | None, sender: Sender, settings: Settings, head_seconds: float) -> Head:
    """The final response's head, whose body `sender` then gives. Its status is 304 if `stored` is still right."""
    hop = _Hop(request.url, request.body, is_own_origin=True)
    for _ in range(int(settings.limits.redirects) + 1):
        prepared = _prepare(request, hop, stored, settings)
        url = str(prepared.url)
        response = sender.send(prepared, head_seconds)
        status = response.status_code
        head = Head(without_signature(url, request.url), without_secrets(response.headers), status)
        if status == 206 and "Range" not in prepared.headers:
            if not is_whole_range(head.headers):
                raise only_a_part()
            return head._replace(status=200)
        if 200 <= status < 300:
            return head

        is_rate_limited = status == 403 and is_rate_limit(head.headers, sender.start_of_body())
        sender.discard_body()
        if status == 304 and stored and stored.url == url:
            return head

        location = response.headers.get("location")
        if status not in REDIRECTS or not location:
            raise bad_status(head, hop.is_own_origin, is_rate_limited)
        target = target_of(location, url, "it redirects to")
        if not request.follows_redirects:
            return Head(url, {"location": target}, status)
        hop = _next_hop(hop, url, target, status)
    raise settings.limits.passed("redirects", "there are too many redirects")


def _next_hop(hop: _Hop, sent_url: str, target: str, status: int) -> _Hop:
    # Once another origin has chosen the URL, the secrets stay behind, even if it leads back.
    is_own_origin = hop.is_own_origin and origin(target) == origin(sent_url)
    if status not in _REDIRECTS_THAT_KEEP_THE_BODY:
        return _Hop(target, None, is_own_origin)
    if hop.body is not None and not is_own_origin:
        raise SourceError("it redirects the POST to another origin", "name that URL as the source")
    return _Hop(target, hop.body, is_own_origin)


def _prepare(request: Request, hop: _Hop, stored: Head | None, settings: Settings) -> requests.PreparedRequest:
    headers = dict(_USUAL_HEADERS)
    if hop.body is not None:
        headers["Content-Type"] = _content_type(hop.body)
    try:
        prepared = _bare_request(hop).prepare()
        # The policy must judge the URL as requests has rewritten it, since that is where the request goes.
        url = str(prepared.url)
        check_request(url, hop.body is not None, settings)
        # Another URL may have the same tag or an older date, so validators go only to the one that gave them.
        if stored and stored.url == url:
            headers |= validators(stored.headers)
        secrets = secret_headers(request, url, settings, is_own_origin=hop.is_own_origin)
        for header in secrets.items():
            requests.utils.check_header_validity(header)
    except LIBRARY_ERRORS:
        raise SourceError("its URL or a header is not valid") from None
    prepared.headers.update(headers | secrets)
    if settings.verbose:
        log_request(prepared, secrets)
    return prepared


def _bare_request(hop: _Hop) -> requests.Request:
    if hop.body is None:
        return requests.Request("GET", hop.url)
    return requests.Request("POST", hop.url, data=hop.body.encode())


def _content_type(body: str) -> str:
    if body.startswith(("{", "[")):
        return "application/json"
    return "application/x-www-form-urlencoded"
