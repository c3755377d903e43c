"""The sources that are a wiki's pages and files, or those of a folder that the operator has named.

`follow` says where a link in any document leads. A document is never trusted, so a link cannot widen a block's reach.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from websed.errors import NoMatch, SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.sources.base import FileSource, Opener, Scope, Source
from websed.sources.block_secrets import screened, without_secrets
from websed.sources.document import Document, of_text
from websed.sources.http.request import Request, is_url, split_credentials, without_fragment
from websed.sources.names import SourceName, field_names, is_glob, passes_through_archive, split_fields, with_fields_as
from websed.sources.web import WebSource
from websed.sources.wiki import Folder, Wiki, is_outside

if TYPE_CHECKING:
    from websed.sources.walk import Tree


class WikiPage(Source):
    """Wiki text, which is read as HTML unless it is asked for raw."""

    may_be_archive = False

    def __init__(self, place: WikiPlace, page: str) -> None:
        super().__init__(place.prefix + page)
        self._place = place
        self._page = page

    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        prefix = name.prefix
        rest = name.text.removeprefix(f"{prefix}:")
        if folder := dict(scope.settings.folders).get(prefix):
            named = scope.wiki.other(folder) if isinstance(scope.wiki, Folder) else Folder(folder)
            return WikiPlace(named, f"{prefix}:", name.raw).expand(rest, scope)
        if prefix and rest.startswith("//"):
            raise SourceError(f"{quoted(prefix)} URLs are not read", "only http and https are")
        try:
            return WikiPlace(scope.wiki, raw=name.raw).expand(name.text, scope)
        except SourceError as error:
            if prefix:
                mend = f"if {quoted(prefix)} is a folder or a kind of source, the operator must name it in websed.toml"
                raise SourceError(error.cause, mend) from None
            if name.argument and os.path.isabs(name.argument):
                raise SourceError(f"no file {quoted(name.argument, 300)}", "check its path") from None
            raise

    def open(self, opener: Opener, budget: Budget) -> Document:
        wiki = self._place.wiki
        modified = wiki.modified(self._page)
        if self._place.raw:
            document = of_text(without_secrets(wiki.text(self._page)), self.path)
            screen = partial(screened, name=self._page)  # it may turn out to be packed
            return document._replace(screen=screen, modified=modified)
        html, notice = opener.rendered(wiki, self._page, self.path, budget)
        return of_text(html, self.path, "html")._replace(notice=lambda: notice, modified=modified)

    def neighbour(self, path: str) -> Source:
        return self._place.linked(path, beside=self._page)

    def as_table(self, keys: tuple[str, ...]) -> Source:
        if not isinstance(self._place.wiki, Folder):
            return self

        page = WikiPage(self._place._replace(wiki=_PlainKeys(self._place.wiki, keys)), self._page)
        page.path += f"#{','.join(keys)}"  # a page is rendered once for each path
        return page

    def as_written(self) -> Source | None:
        if self._place.raw:
            return None
        return WikiPage(self._place._replace(raw=True), self._page).in_place_of(self)


class ScreenedFile(FileSource):
    """A file that is read as it is, but for the secrets of any block in it."""

    is_screened = True

    def open(self, opener: Opener, budget: Budget) -> Document:
        return super().open(opener, budget)._replace(screen=partial(screened, name=self.file))

    def for_worker(self) -> tuple[Source, int] | None:
        plain = super().for_worker()
        if not plain:
            return None
        _, size = plain
        return ScreenedFile(self.path, os.path.abspath(self.file)).in_place_of(self), size


class WikiFile(ScreenedFile):
    """A wiki's file that is not wiki text."""

    def __init__(self, place: WikiPlace, page: str, file: str) -> None:
        super().__init__(place.prefix + page, file)
        self._place = place
        self._page = page

    def neighbour(self, path: str) -> Source:
        return self._place.linked(path, beside=self._page)

    def attached_file(self, name: str) -> str | None:
        wiki = self._place.wiki
        if not isinstance(wiki, Folder):  # what lies beside a host's file may not be for this reader
            return None
        real = self._among_results(name, os.path.join(wiki.root, self._page), wiki.other)
        page = real and os.path.relpath(real, wiki.root)
        return wiki.file(page) if page and wiki.path(page) else None


class WikiPlace(NamedTuple):
    """A wiki, as one source reads it."""

    wiki: Wiki
    prefix: str = ""  # what users see in front of its names, such as `ci:`
    raw: bool = False

    def find(self, name: str) -> list[Source]:
        """The sources of the page of that name, or of those that a glob matches."""
        return [self._source_of(page) for page in self.wiki.find(name)]

    def _source_of(self, page: str) -> Source:
        file = self.wiki.file(page)
        return WikiFile(self, page, file) if file else WikiPage(self, page)

    def expand(self, name: str, scope: Scope) -> list[Source]:
        """As `find`, for the name of a source, which may be more than a glob."""
        is_walked = bool(field_names(name)) or passes_through_archive(name) or (scope.searches and name.endswith("/"))
        if isinstance(self.wiki, Folder) and (is_walked or scope.searches):
            return self._in_folder(self.wiki, name, is_walked, scope)
        if is_walked:
            return self._among_pages(name, scope)
        try:
            return self.find(name)
        except SourceError:
            if scope.searches and not is_glob(name):
                with suppress(SourceError):  # it may be the parent of some pages
                    return self._among_pages(f"{name}/", scope)
            raise

    def _in_folder(self, folder: Folder, name: str, is_walked: bool, scope: Scope) -> list[Source]:
        """Matches or searches for a name in a wiki that is a folder."""
        from websed.sources.folders import find_documents, search_folder

        for start in folder.starts:
            path = folder.as_stored(os.path.join(start, name))
            if page := folder.exact(path):
                return [self._source_of(page)]
            if scope.searches and folder.is_folder(path):
                return search_folder(self._tree(folder), _as_start(path), scope)
            may_match = is_walked and not is_outside(with_fields_as("*", path))
            if may_match and (found := find_documents(self._tree(folder), split_fields(name), scope, _as_start(start))):
                return found
        if is_walked:
            raise folder.not_found(name, is_pattern=True)
        return self.find(name)

    def _tree(self, folder: Folder) -> Tree[Source]:
        from websed.sources.walk import ConfinedTree

        return ConfinedTree(
            folder.root, folder.is_folder, lambda page: self._source_of(folder.checked(page)), self.prefix
        )

    def _among_pages(self, name: str, scope: Scope) -> list[Source]:
        """Matches a name in a host's wiki.

        The wiki is first asked for a glob that covers the name, so that it says what the reader may see.
        """
        from websed.sources.folders import find_documents
        from websed.sources.walk import ListedTree

        glob = with_fields_as("*", name).replace("**/", "*")
        pages = self.wiki.find(glob + "*" if glob.endswith("/") else glob)
        if name in pages:
            return [self._source_of(name)]
        if found := find_documents(ListedTree(pages, self._source_of), split_fields(name), scope):
            return found
        raise NoMatch(f"no page matches {quoted(name, 200)}", "check its name")

    def linked(self, path: str, beside: str = "") -> Source:
        """What a link in the page `beside` leads to. A link is never a glob."""
        name = os.path.normpath(os.path.join(os.path.dirname(beside), path)).lstrip("/")
        return self.find(re.sub(r"[*?[]", r"[\g<0>]", name))[0]


def _as_start(folder: str) -> str:
    """A folder's path as a walk starts from it. The top is the empty path."""
    path = os.path.normpath(folder)
    return "" if path == "." else path


class _PlainKeys:
    """The same wiki, but one that reads no emphasis into the cells of some columns."""

    def __init__(self, folder: Folder, keys: tuple[str, ...]) -> None:
        self._folder = folder
        self._keys = keys

    def __getattr__(self, name: str) -> Any:
        return getattr(self._folder, name)

    def to_html(self, text: str, page: str, budget: Budget) -> str:
        from websed.sources.markdown import rendered_once, with_plain_keys

        return rendered_once(with_plain_keys, text, self._keys, budget)


def follow(link: str, source: Source, source_url: str, scope: Scope) -> Source:
    """The source that a link in a document leads to. `source_url` is where that was found, after any redirects."""
    try:
        url = source.absolute(link, source_url)
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and is_url(url):
            return _web_source(url, source, scope)
    except (ValueError, WebSedError):
        raise SourceError(f"the link {quoted(link)} is not valid") from None
    if source.request or parts.scheme or parts.netloc:
        raise SourceError(f"the link {quoted(link)} is not followed", "only http and https links are")
    path = unquote(parts.path, errors="surrogateescape")
    return source.neighbour(path) or WikiPlace(scope.wiki).linked(path)


def _web_source(link: str, source: Source, scope: Scope) -> WebSource:
    url, _ = split_credentials(link)  # a document cannot choose credentials
    if source.request:
        return WebSource(url, source.request.leading_to(url))
    return WebSource(url, Request(without_fragment(url), cache_seconds=scope.fetching.cache_seconds))
