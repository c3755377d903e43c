"""Keeps the secrets in a URL out of the cache: a redirect's signature, and the tokens of the URL that was asked for."""

from __future__ import annotations

from websed.http.urls import without_query
from websed.masking import MASK, masked_parameters
from websed.parameters import Parameter, replace_secrets, secrets_in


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
