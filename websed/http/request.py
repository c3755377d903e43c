"""A request for a web document, and the secrets that go with it."""

from __future__ import annotations

import os
from typing import NamedTuple

from websed.errors import SourceError
from websed.settings import Credential, Settings


class Header(NamedTuple):
    name: str
    value: str
    only_for: str | None = None  # a URL, if the header may go to that origin alone

    def __repr__(self) -> str:
        return f"Header({self.name!r})"


class Fetching(NamedTuple):
    headers: tuple[Header, ...] = ()
    post: str | None = None
    cache_seconds: float | None = None
    timeout_seconds: float | None = None


class Request(NamedTuple):
    """Blocks whose requests are equal share one fetch."""

    url: str
    credentials: tuple[str, str] | None = None
    headers: tuple[Header, ...] = ()
    body: str | None = None
    cache_seconds: float | None = None
    follows_redirects: bool = True

    def __repr__(self) -> str:
        return f"Request({self.url!r})"


class Head(NamedTuple):
    """What is kept of a response, beside its body. Header names are in lower case, and cookies are left out."""

    url: str
    headers: dict[str, str]
    status: int = 200


class Unavailable(SourceError):
    """The network or the server failed, so an earlier copy may stand in."""


class BadStatus(SourceError):
    code = 0


def request_for(url: str, credentials: tuple[str, str] | None, fetching: Fetching) -> Request:
    from websed.http.policy import origin

    headers = tuple(each for each in fetching.headers if not each.only_for or origin(each.only_for) == origin(url))
    return Request(url.partition("#")[0], credentials, headers, fetching.post, fetching.cache_seconds)


def secret_headers(request: Request, url: str, is_own_origin: bool, settings: Settings) -> dict[str, str]:
    """The headers for one hop. The block's own go only to the origin that it named."""
    from websed.http.policy import is_under

    headers: dict[str, str] = {}
    bound = [each for each in settings.credentials if is_under(url, each.prefix)]
    if settings.trusted and not bound and not request.credentials and _has_netrc():
        from requests.utils import get_netrc_auth

        headers |= _basic(*login) if is_own_origin and (login := get_netrc_auth(url)) else {}
    for credential in sorted(bound, key=lambda each: len(each.prefix)):
        headers |= _operators_headers(credential)
    if is_own_origin:
        headers |= {header.name.title(): header.value for header in request.headers}
        headers |= _basic(*request.credentials) if request.credentials else {}
    return headers


def _has_netrc() -> bool:
    return "NETRC" in os.environ or os.path.exists(os.path.expanduser("~/.netrc"))


def _basic(user: str, password: str) -> dict[str, str]:
    from base64 import b64encode

    return {"Authorization": "Basic " + b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()}


def _operators_headers(credential: Credential) -> dict[str, str]:
    def value(variable: str) -> str:
        if variable and variable not in os.environ:
            raise SourceError(f"the environment variable {variable} is not set", "websed.toml names it for this URL")
        return os.environ.get(variable, "").strip("\r\n")

    headers = {name.title(): value(variable) for name, variable in credential.header_envs}
    if credential.user_env or credential.password_env:
        headers |= _basic(value(credential.user_env), value(credential.password_env))
    return headers
