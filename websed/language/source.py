"""Parses the name of a source, and sets the credentials in it apart."""

from __future__ import annotations

from websed.errors import WrongBlock
from websed.http.urls import is_url, split_credentials
from websed.language.model import Source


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
    try:
        url, credentials = split_credentials(text)
    except WrongBlock as error:
        raise error.at(line) from None
    return Source("url", url, line, credentials=credentials)
