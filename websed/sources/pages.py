"""The pages and files of the wiki, and of the operator's named folders."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from websed.errors import SourceError, quoted
from websed.language.secrets import without_secrets
from websed.language.source import SourceName
from websed.limits import Budget
from websed.sources.base import Opener, Scope, Source
from websed.sources.document import Document, of_text
from websed.sources.file import FileSource
from websed.sources.screening import screened
from websed.sources.wiki import Folder, Wiki


class WikiPlace(NamedTuple):
    """A wiki, as one source reads it."""

    wiki: Wiki
    prefix: str = ""  # what users see in front of its names, such as `ci:`
    raw: bool = False

    def find(self, name: str) -> list[Source]:
        sources: list[Source] = []
        for page in self.wiki.find(name):
            if file := self.wiki.file(page):
                sources.append(WikiFile(self, page, file))
            else:
                sources.append(WikiPage(self, page))
        return sources

    def linked(self, path: str, beside: str = "") -> Source:
        """What a link in the page `beside` leads to. A link is never a glob."""
        name = os.path.normpath(os.path.join(os.path.dirname(beside), path)).lstrip("/")
        return self.find(re.sub(r"[*?[]", r"[\g<0>]", name))[0]


class WikiPage(Source):
    """Wiki text, which is read as HTML unless it is asked for raw."""

    def __init__(self, place: WikiPlace, page: str) -> None:
        super().__init__(place.prefix + page)
        self._place = place
        self._page = page

    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        prefix = name.prefix
        rest = name.text.removeprefix(f"{prefix}:")
        if folder := dict(scope.settings.folders).get(prefix):
            return WikiPlace(Folder(folder), f"{prefix}:", name.raw).find(rest)
        if prefix and rest.startswith("//"):
            raise SourceError(f"{quoted(prefix)} URLs are not read", "only http and https are")
        try:
            return WikiPlace(scope.wiki, raw=name.raw).find(name.text)
        except SourceError as error:
            if prefix:
                mend = f"if {quoted(prefix)} is a folder or a kind of source, the operator must name it in websed.toml"
                raise SourceError(error.cause, mend) from None
            if name.argument and os.path.isabs(name.argument):
                raise SourceError(f"no file {quoted(name.argument, 300)}", "check its path") from None
            raise

    def open(self, opener: Opener, budget: Budget) -> Document:
        wiki = self._place.wiki
        if self._place.raw:
            document = of_text(without_secrets(wiki.text(self._page)), self.path)
            return document._replace(screen=partial(screened, name=self._page))  # it may turn out to be packed
        html, notice = opener.rendered(wiki, self._page, self.path, budget)
        return of_text(html, self.path, "html")._replace(notice=notice)

    def neighbour(self, path: str) -> Source:
        return self._place.linked(path, beside=self._page)

    def as_table(self, key: str) -> Source:
        if not isinstance(self._place.wiki, Folder):
            return self
        from websed.sources.markdown_keys import PlainKeys

        page = WikiPage(self._place._replace(wiki=PlainKeys(self._place.wiki, key)), self._page)
        page.path += f"#{key}"  # a page is rendered once for each path
        return page

    def as_written(self) -> Source | None:
        if self._place.raw:
            return None
        return WikiPage(self._place._replace(raw=True), self._page)


class ScreenedFile(FileSource):
    """A file that is read as it is, but for the secrets of any block in it."""

    def open(self, opener: Opener, budget: Budget) -> Document:
        return super().open(opener, budget)._replace(screen=partial(screened, name=self.file))

    def for_worker(self) -> tuple[Source, int] | None:
        plain = super().for_worker()
        if not plain:
            return None
        _, size = plain
        return ScreenedFile(self.path, os.path.abspath(self.file)), size


class WikiFile(ScreenedFile):
    """Any other file of a wiki."""

    def __init__(self, place: WikiPlace, page: str, file: str) -> None:
        super().__init__(place.prefix + page, file)
        self._place = place
        self._page = page

    def neighbour(self, path: str) -> Source:
        return self._place.linked(path, beside=self._page)
