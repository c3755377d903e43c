"""The folders of a web server, as its listings give them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from contextlib import closing
from urllib.parse import unquote

from websed.deadline import in_time
from websed.errors import SourceError, WebSedError, quoted
from websed.http.request import Request, request_for
from websed.http.urls import without_fragment
from websed.language.path_fields import Piece, split_fields
from websed.language.source import SourceName, is_archive_name, is_glob
from websed.masking import public_url
from websed.sources.base import Scope, Source
from websed.sources.finding import find_documents
from websed.sources.listing import entries_in
from websed.sources.walking.tree import Entry, Tree
from websed.text.gather import gather_document
from websed.text.unpack import bounded

MakeSource = Callable[[str, Request, str], Source]  # from a URL, its request, and a notice

_DEEPEST = 50  # a link to a folder above makes a server's folders endless


def find_on_the_web(name: SourceName, scope: Scope, make_source: MakeSource) -> list[Source]:
    top, pieces, query = _split(name.text)
    if found := find_documents(_WebTree(top, query, name, scope, make_source), pieces, scope):
        return found
    raise SourceError(f"nothing matches {quoted(public_url(name.text), 300)}", "check it against the server's listings")


def _split(url: str) -> tuple[str, list[Piece], str]:
    """The URL of the first folder that must be listed, what is to be matched below it, and the query."""
    head, *middle, tail = split_fields(url)
    assert isinstance(head, str) and isinstance(tail, str)
    scheme, _, host, *folders, start_of_name = head.split("/")
    known = next((index for index, each in enumerate(folders) if is_glob(each) or is_archive_name(each)), len(folders))
    top = "/".join([scheme, "", host, *folders[:known], ""])
    end_of_name, mark, query = without_fragment(tail).partition("?")
    pieces = ["/".join([*folders[known:], start_of_name]), *middle, end_of_name]
    return top, [_decoded(piece) if isinstance(piece, str) else piece for piece in pieces], mark + query


def _decoded(glob: str) -> str:
    """An escaped * ? or [ stands for itself."""
    return unquote(re.sub("(?i)%(?:2a|3f|5b)", r"[\g<0>]", glob), errors="surrogateescape")


class _WebTree(Tree[Source]):
    is_remote = True

    def __init__(self, top: str, query: str, name: SourceName, scope: Scope, make_source: MakeSource) -> None:
        super().__init__(self._document)
        self._request = request_for(top + query, name.credentials, scope.fetching)
        self._query = query
        self._make_source = make_source
        self._scope = scope
        # Built from the name's own URL, never from where a listing redirects to, so credentials stay with their server.
        self._urls = {"": top}
        self._notices: dict[str, str] = {}  # of stale listings, by their folders
        scope.opener.http  # noqa: B018  (made now, or each thread might make its own)

    def entries(self, folder: str) -> list[Entry]:
        try:
            found = self._listed(folder)
        except WebSedError as error:
            shown = quoted(self.shown(folder), 300)
            failure = type(error)(f"cannot list {shown}: {error.cause}", error.mend)
            raise failure.means(error.meaning, subject=f"The folder {shown}") from None
        for entry, spelling in found.items():
            self._urls[posixpath.join(folder, entry.name)] = self._folder_url(folder) + spelling.removesuffix("/")
        return list(found)

    def shown(self, path: str) -> str:
        return public_url(self._urls[path] + self._query)

    def _listed(self, folder: str) -> dict[Entry, str]:
        if folder.count("/") >= _DEEPEST:
            raise SourceError("its folders nest too deeply", "remove the link that leads back up")
        budget = self._scope.budget
        source = self._at(self._folder_url(folder), folder)
        with closing(source.open(self._scope.opener, budget)) as document:
            data = gather_document(bounded(document.pieces, budget), budget.limits)
        self._notices[folder] = document.notice()
        found_at = source.absolute(".", document.url)
        return in_time(budget, entries_in, data.decode("utf-8-sig", "surrogateescape"), found_at, budget)

    def _folder_url(self, folder: str) -> str:
        return self._urls[folder].removesuffix("/") + "/"

    def _document(self, path: str) -> Source:
        return self._at(self._urls[path], path)

    def _at(self, bare_url: str, path: str) -> Source:
        url = bare_url + self._query
        return self._make_source(url, self._request.leading_to(url), self._notices.get(posixpath.dirname(path), ""))
