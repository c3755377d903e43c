"""Where a crawl starts: on the web, or in a folder."""

from __future__ import annotations

import os
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from websed.crawler.canonical import canonical, is_file_url
from websed.crawler.fetcher import Fetcher
from websed.crawler.folder_fetcher import FolderFetcher
from websed.crawler.scope import base_of
from websed.crawler.web_fetcher import WebFetcher
from websed.errors import SourceError, quoted
from websed.http.urls import is_url, split_credentials
from websed.settings import Settings


class Site(NamedTuple):
    fetcher: Fetcher
    start_url: str
    base: str


def open_site(start: str, settings: Settings) -> Site:
    if is_url(start):
        url, credentials = split_credentials(start)
        start_url = canonical(url)
        return Site(WebFetcher(url, credentials, settings), start_url, base_of(start_url))

    path = _path_of(start) if is_file_url(start) else start
    if os.path.isdir(path):
        return _in_folder(path, "")
    if os.path.isfile(path):
        return _in_folder(*os.path.split(os.path.abspath(path)))
    if is_file_url(start):
        raise SourceError(f"there is no file or folder at {quoted(start, 300)}", "check its path")
    raise SourceError(f"{quoted(start, 300)} is neither a URL nor a folder", "start a URL with https://")


def _in_folder(folder: str, name: str) -> Site:
    fetcher = FolderFetcher(folder)
    start_url = fetcher.base + quote(os.fsencode(name))
    return Site(fetcher, canonical(start_url), canonical(fetcher.base))


def _path_of(file_url: str) -> str:
    refusal = SourceError(f"{quoted(file_url, 300)} is not on this machine", "write it like file:///srv/docs/")
    try:
        parts = urlsplit(file_url)
    except ValueError:
        raise refusal from None
    if parts.netloc.lower() not in ("", "localhost"):
        raise refusal
    return unquote(parts.path, errors="surrogateescape")
