"""Makes a page's links and images work where the page ends up."""

from __future__ import annotations

import base64
import mimetypes
import posixpath
import re
from collections.abc import Collection
from html import escape, unescape
from urllib.parse import quote, unquote

from websed.http.urls import without_fragment, without_query
from websed.sources.wiki import Folder, is_markdown

# The href of a link or the src of an image, in either kind of quotes.
_REFERENCE = re.compile(
    r"""
    (?P<opening> < (?: a\b [^<>]*? \s href | img\b [^<>]*? \s src ) \s*=\s* )
    (?: "(?P<in_double>[^"]*)" | '(?P<in_single>[^']*)' )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_OTHER_SITE = re.compile(r"[\w+.-]+:|//")  # a scheme or a host


def html_name(page: str) -> str:
    return posixpath.splitext(page)[0] + ".html"


def media_type(name: str) -> str:
    return mimetypes.guess_type(name)[0] or "application/octet-stream"


def is_image(name: str) -> bool:
    return media_type(name).startswith("image/")


def published_file(wiki: Folder, name: str) -> str | None:
    """The real path of a file that may be handed out. Pages, blocks and settings may hold passwords."""
    path = wiki.path(name)
    # Both are judged, since a symbolic link can give a private file a harmless name.
    if not path or _is_private(name) or _is_private(path):
        return None
    return path


def _is_private(name: str) -> bool:
    return is_markdown(name) or name.endswith((".websed", "websed.toml"))


def _data_url(name: str, path: str) -> str:
    with open(path, "rb") as file:
        encoded = base64.b64encode(file.read()).decode()
    return f"data:{media_type(name)};base64,{encoded}"


class Links:
    """`files` collects the wiki's files that the page needs beside it.

    `source` is the page as its author wrote it, and `files_read` are the files that its blocks read. A page that
    `stands_alone` has nothing beside it, so it carries its images in it.
    """

    def __init__(self, wiki: Folder, page: str, source: str, files_read: Collection[str], stands_alone: bool) -> None:
        self.files: set[str] = set()
        self._wiki = wiki
        self._folder = posixpath.dirname(page)
        self._source = source
        self._files_read = files_read
        self._stands_alone = stands_alone

    def rewritten(self, html: str) -> str:
        return _REFERENCE.sub(self._rewrite, html)

    def _rewrite(self, found: re.Match[str]) -> str:
        opening = found["opening"]
        written = found["in_double"] or found["in_single"] or ""
        is_link = opening.startswith(("<a", "<A"))
        target = self._target(unescape(written), is_link)
        if not target:
            return found[0]
        return f'{opening}"{escape(target)}"'

    def _target(self, written: str, is_link: bool) -> str | None:
        """The new target of a link or an image, or None if it stays as it is written."""
        escaped_path = without_query(without_fragment(written))
        query_and_fragment = written[len(escaped_path) :]
        if not escaped_path or _OTHER_SITE.match(escaped_path):
            return None
        path = unquote(escaped_path, errors="surrogateescape")

        # From the page's folder, as in any Markdown; else from the wiki's, as `_url` is.
        for folder in (self._folder, ""):
            joined = posixpath.join(folder, path)
            name = posixpath.normpath(joined).lstrip("/")
            if is_link and not self._stands_alone:
                page = self._page_named(name)
                if page:
                    return self._relative(html_name(page)) + query_and_fragment

            file = published_file(self._wiki, name)
            if not file:
                continue
            if self._stands_alone:
                if is_link or not is_image(name):
                    return None
                return _data_url(name, file)
            is_from_author = escaped_path in self._source or path in self._source
            if is_from_author or self._value_may_publish(name):
                self.files.add(name)
            return self._relative(name) + query_and_fragment
        return None

    def _page_named(self, name: str) -> str | None:
        for candidate in (name, name + ".md"):
            if is_markdown(candidate) and self._wiki.path(candidate):
                return candidate
        return None

    def _value_may_publish(self, name: str) -> bool:
        """A scraped value must not be able to publish any file it likes, nor one that can run a script."""
        if media_type(name).endswith(("html", "xml")):
            return False
        return is_image(name) or name in self._files_read

    def _relative(self, name: str) -> str:
        path = posixpath.relpath(name, self._folder or ".")
        return quote(path, errors="surrogateescape")
