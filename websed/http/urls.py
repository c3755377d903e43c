"""Tells a URL from other names, and sets the credentials in it apart."""

from __future__ import annotations

import re

from websed.errors import WrongBlock

Credentials = tuple[str, str]


def is_url(text: str) -> bool:
    return "://" in text and re.match(r"(?i)(?:.*@|!)?https?://", text) is not None


def split_credentials(text: str) -> tuple[str, Credentials | None]:
    """The URL alone, and the name and password that stood in front of it or within it."""
    from urllib.parse import unquote, urlsplit

    in_front = None
    if not re.match(r"(?i)https?://", text):
        in_front = re.match(r"(?i)(.*?)@(?=https?://)", text)
    url = text[in_front.end() :] if in_front else text
    try:
        parts = urlsplit(url)
        within, at, host = parts.netloc.rpartition("@")
        if not parts.hostname or parts.port == 0 or re.search(r"[\s\\]", host):
            raise ValueError
    except ValueError:
        # The text is not quoted, since the part that cannot be read may be a password.
        mend = "check its host and port; a password with / ? or # goes in front, as name:password@http://host/"
        raise WrongBlock("the source is not a valid URL", mend) from None

    url = url.replace(parts.netloc, host, 1)
    if in_front:
        user, _, password = in_front[1].partition(":")
        return url, (user, password)
    if at:
        user, _, password = within.partition(":")
        return url, (unquote(user), unquote(password))
    return url, None
