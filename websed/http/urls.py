"""Tells a URL from other names, and takes it apart. Every run imports this module, so it stays light."""

from __future__ import annotations

import re

from websed.errors import WrongBlock

Credentials = tuple[str, str]  # a user's name and password

SCHEMES = ("http", "https")


def is_url(text: str) -> bool:
    """A URL may have `name:password@` or `!` in front."""
    if "://" not in text:  # most names end here, with no pattern compiled
        return False
    return re.match(r"(?i)(?:.*@|!)?https?://", text) is not None


def without_fragment(url: str) -> str:
    return url.partition("#")[0]


def without_query(url: str) -> str:
    return url.partition("?")[0]


def split_credentials(text: str) -> tuple[str, Credentials | None]:
    """The URL alone, and the name and password that stood in front of it or within it."""
    url, in_front = _split_in_front(text)
    url, within = _split_within(url)
    return url, in_front or within


def _split_in_front(text: str) -> tuple[str, Credentials | None]:
    """In `name:password@http://host/`, the password stands as it is typed, with no escapes."""
    if re.match(r"(?i)https?://", text):
        return text, None
    found = re.match(r"(?i)(.*?)@(?=https?://)", text)
    if not found:
        return text, None
    user, _, password = found[1].partition(":")
    return text[found.end() :], (user, password)


def _split_within(url: str) -> tuple[str, Credentials | None]:
    """In `http://name:password@host/`, the name and the password have percent escapes."""
    from urllib.parse import unquote, urlsplit

    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise _invalid_url() from None
    login, at_sign, host = parts.netloc.rpartition("@")
    # Parsers disagree on where a host with a blank or a backslash ends.
    if not parts.hostname or port == 0 or re.search(r"[\s\\]", host):
        raise _invalid_url()
    if not at_sign:
        return url, None

    user, _, password = login.partition(":")
    bare_url = url.replace(parts.netloc, host, 1)
    return bare_url, (unquote(user), unquote(password))


def _invalid_url() -> WrongBlock:
    # The text is not quoted, since the part that cannot be read may be a password.
    mend = "check its host and port; a password with / ? or # goes in front, as name:password@http://host/"
    return WrongBlock("the source is not a valid URL", mend)
