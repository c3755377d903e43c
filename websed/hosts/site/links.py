"""Makes a page's links and images work where the page ends up."""

from __future__ import annotations

import base64
import mimetypes
import posixpath
import re
from collections.abc import Collection
from html import escape, unescape
from urllib.parse import quote, unquote

from websed.sources.wiki import Folder, is_markdown

_REFERENCE = re.compile(r"""(?i)(<(?:a\b[^<>]*?\shref|img\b[^<>]*?\ssrc)\s*=\s*)(?:"([^"]*)"|'([^']*)')""")


def html_name(page: str) -> str:
    return posixpath.splitext(page)[0] + ".html"


def media_type(name: str) -> str:
    return mimetypes.guess_type(name)[0] or "application/octet-stream"


def is_image(name: str) -> bool:
    return media_type(name).startswith("image/")


def published_file(wiki: Folder, name: str) -> str | None:
    """The real path of a file that may be handed out. Pages, blocks and settings may hold passwords."""
    path = wiki.path(name)
    is_private = any(is_markdown(each) or each.endswith((".websed", "websed.toml")) for each in (name, path or ""))
    return None if is_private else path


class Links:
    """`files` collects the wiki's files that the page needs beside it."""

    def __init__(self, wiki: Folder, page: str, source: str, files_read: Collection[str], stands_alone: bool) -> None:
        self.files: set[str] = set()
        self._wiki, self._source, self._files_read, self._stands_alone = wiki, source, files_read, stands_alone
        self._folder = posixpath.dirname(page)

    def rewritten(self, html: str) -> str:
        def rewrite(found: re.Match[str]) -> str:
            target = self._target(unescape(found[2] or found[3] or ""), is_link=found[1][1] in "aA")
            return f'{found[1]}"{escape(target)}"' if target else found[0]

        return _REFERENCE.sub(rewrite, html)

    def _target(self, written: str, is_link: bool) -> str | None:
        link, *rest = re.split(r"(?=[?#])", written, maxsplit=1)
        if not link or re.match(r"[\w+.-]+:|//", link):
            return None
        path = unquote(link, errors="surrogateescape")
        # From the page's folder, as in any Markdown; else from the wiki's, as `_url` is.
        for name in (posixpath.normpath(posixpath.join(start, path)).lstrip("/") for start in (self._folder, "")):
            page = next((each for each in (name, name + ".md") if is_markdown(each) and self._wiki.path(each)), None)
            if page and is_link and not self._stands_alone:
                return self._relative(html_name(page)) + "".join(rest)
            if file := published_file(self._wiki, name):
                return self._file(name, file, is_link, link in self._source or path in self._source, "".join(rest))
        return None

    def _file(self, name: str, file: str, is_link: bool, is_authors: bool, rest: str) -> str | None:
        if self._stands_alone:
            if is_link or not is_image(name):
                return None
            with open(file, "rb") as image:
                return f"data:{media_type(name)};base64,{base64.b64encode(image.read()).decode()}"
        # A scraped value must not be able to publish any file it likes, nor one that can run a script.
        is_inert = not media_type(name).endswith(("html", "xml"))
        if is_authors or (is_inert and (is_image(name) or name in self._files_read)):
            self.files.add(name)
        return self._relative(name) + rest

    def _relative(self, name: str) -> str:
        return quote(posixpath.relpath(name, self._folder or "."), errors="surrogateescape")
