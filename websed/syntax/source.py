"""Parses the name of a source, and sets the credentials in it apart."""

from __future__ import annotations

import re

from websed.errors import WrongBlock
from websed.syntax.model import Source


def is_url(text: str) -> bool:
    return "://" in text and re.match(r"(?i)(?:.*@|!)?https?://", text) is not None


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def parse_source(text: str, line: int | None = None, is_argument: bool = False) -> Source:
    if "\0" in text:
        raise WrongBlock("the source holds a NUL character", "save the text as UTF-8", line)
    if is_url(text):
        return _parse_url(text.removeprefix("!"), line)
    if text == "-":
        return Source("stdin", text, line)
    if is_argument:
        return Source("argument", text, line)
    if not text.removeprefix("!").strip():
        raise WrongBlock("the source is missing", "name a page, a file or a URL", line)
    return Source("page", text.removeprefix("!").strip(), line, raw=text.startswith("!"))


def _parse_url(text: str, line: int | None) -> Source:
    from urllib.parse import unquote, urlsplit

    before = None if re.match(r"(?i)https?://", text) else re.match(r"(?i)(.*?)@(?=https?://)", text)
    url = text[before.end() :] if before else text
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or re.search(r"[\s\\]", parts.netloc.rpartition("@")[2]):
            raise ValueError
    except ValueError:
        # The text is not quoted, since the part that cannot be read may be a password.
        mend = "check its host and port; a password with / ? or # goes in front, as name:password@http://host/"
        raise WrongBlock("the source is not a valid URL", mend, line) from None
    inside, at, host = parts.netloc.rpartition("@")
    credentials = None
    if before or at:
        user, _, password = (before[1] if before else inside).partition(":")
        credentials = (user, password) if before else (unquote(user), unquote(password))
    return Source("url", url.replace(parts.netloc, host, 1), line, credentials=credentials)
