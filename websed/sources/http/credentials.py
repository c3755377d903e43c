"""The secrets that go with a request: the block's, the operator's, and those of .netrc."""

from __future__ import annotations

import os
from base64 import b64encode

from websed.errors import SourceError
from websed.masking import MASK, Parameter, masked_parameters, replace_secrets, secrets_in
from websed.settings import Credential, Settings
from websed.sources.http.policy import is_under
from websed.sources.http.request import Request, without_query


def secret_headers(request: Request, url: str, settings: Settings, *, is_own_origin: bool) -> dict[str, str]:
    """The headers for one hop, to `url`. The block's own go only to the origin that it named."""
    headers: dict[str, str] = {}
    matching = [credential for credential in settings.credentials if is_under(url, credential.prefix)]

    # As in curl, .netrc is the last resort. It belongs to a person, so authors do not get it.
    if settings.trusted and is_own_origin and not matching and not request.credentials:
        headers |= _netrc_headers(url)

    # A longer prefix overrides a shorter one, and the block overrides both.
    matching.sort(key=lambda credential: len(credential.prefix))
    for credential in matching:
        headers |= _operator_headers(credential)
    if is_own_origin:
        for header in request.headers:
            headers[header.name.title()] = header.value
        if request.credentials:
            headers |= _basic_auth(*request.credentials)
    return headers


def _netrc_headers(url: str) -> dict[str, str]:
    has_netrc = "NETRC" in os.environ or os.path.exists(os.path.expanduser("~/.netrc"))
    if not has_netrc:
        return {}

    # Slow to import, and a run that the cache answers has no other use for it.
    from requests.utils import get_netrc_auth

    login = get_netrc_auth(url)
    if not login:
        return {}
    return _basic_auth(*login)


def _operator_headers(credential: Credential) -> dict[str, str]:
    headers = {}
    for name, variable in credential.header_envs:
        headers[name.title()] = _from_environment(variable)
    if credential.user_env or credential.password_env:
        user = _from_environment(credential.user_env)
        password = _from_environment(credential.password_env)
        headers |= _basic_auth(user, password)
    return headers


def _from_environment(variable: str) -> str:
    if not variable:
        return ""
    if variable not in os.environ:
        raise SourceError(f"the environment variable {variable} is not set", "websed.toml names it for this URL")
    # A secret that came from a file often keeps its line end, which no header may hold.
    return os.environ[variable].strip("\r\n")


def _basic_auth(user: str, password: str) -> dict[str, str]:
    login = f"{user}:{password}".encode(errors="surrogateescape")
    return {"Authorization": "Basic " + b64encode(login).decode()}


# Keeps the secrets in a URL out of the cache: a redirect's signature, and the tokens of the URL that was asked for.


def is_signed(url: str, asked_url: str) -> bool:
    """Whether a redirect has put a secret in the URL."""
    asked = {secret.decoded() for secret in secrets_in(asked_url)}
    return any(secret.decoded() not in asked for secret in secrets_in(url))


def without_signature(url: str, asked_url: str) -> str:
    """Of a signed URL only the place is kept, for relative links. It still counts as signed."""
    if not is_signed(url, asked_url):
        return url
    place = masked_parameters(without_query(url))
    return f"{place}?signature={MASK}"


def withhold_tokens(url: str, asked_url: str) -> str:
    """Servers repeat a token in redirects and links. A mark stands for it, since whoever reads the copy has it."""
    marks = {secret.decoded().value: mark for mark, secret in _tokens_by_mark(asked_url).items()}
    return replace_secrets(url, lambda secret: marks.get(secret.decoded().value, secret.value))


def restore_tokens(url: str, asked_url: str) -> str:
    tokens = _tokens_by_mark(asked_url)
    return replace_secrets(url, lambda secret: tokens.get(secret.value, secret).value)


def _tokens_by_mark(asked_url: str) -> dict[str, Parameter]:
    return {f"{MASK}{number}": secret for number, secret in enumerate(secrets_in(asked_url))}
