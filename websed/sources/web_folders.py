"""Matches a URL with path fields against a web server's listings of its folders.

A listing is a page of links, or nginx's JSON.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable
from contextlib import closing
from urllib.parse import quote, unquote, urljoin, urlsplit

from websed.errors import NoMatch, SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.masking import public_url
from websed.matching.chunks import gather_document
from websed.matching.decoding import bounded
from websed.matching.markup import html_tree
from websed.processes import in_time
from websed.records.copies import StoredCopy, copies_in
from websed.sources.base import Scope, Source
from websed.sources.folders import find_documents
from websed.sources.http.request import Request, origin, request_for, without_fragment
from websed.sources.names import Piece, SourceName, is_archive_name, is_glob, split_fields
from websed.sources.walk import FolderEntry, Tree, segments_of

_SERVERS_OWN_TITLE = r"(?i)<title>(?:Index of|Directory listing for) "
_NO_LISTING = "turn on the server's listings, such as nginx's autoindex"

MakeSource = Callable[[str, Request], Source]  # from a URL and its request

_DEEPEST = 50  # a link to a folder above makes a server's folders endless


def find_on_the_web(name: SourceName, scope: Scope, make_source: MakeSource) -> list[Source]:
    """The documents that a URL with path fields matches. Raises SourceError if there are none."""
    top, pieces, query = _split(name.text)
    tree = _WebTree(top, query, name, scope, make_source)
    if found := find_documents(tree, pieces, scope):
        scope.opener.http.stored_listings[name.text, scope.fetching] = [
            copy._replace(run=_run_of(folder, pieces, scope)) for folder, copy in sorted(tree.stored_listings.items())
        ]
        return found
    raise NoMatch(f"nothing matches {quoted(public_url(name.text), 300)}", "check it against the server's listings")


def _run_of(folder: str, pieces: list[Piece], scope: Scope) -> str:
    """The one run that a folder's listing tells of. Empty if it may tell of any."""
    for segment, name in zip(segments_of(pieces, scope.budget), filter(None, folder.split("/"))):
        if segment.is_any_depth:
            break
        if scope.run_field in segment.fields:
            return next((dict(fields)[scope.run_field] for fields in segment.splits(name)), "")
    return ""


class _WebTree(Tree[Source]):
    """A server's folders below the URL `top`. Each is fetched when it is listed."""

    is_remote = True

    def __init__(self, top: str, query: str, name: SourceName, scope: Scope, make_source: MakeSource) -> None:
        super().__init__(self._document)
        self._request = request_for(top + query, name.credentials, scope.fetching)
        self._query = query
        self._make_source = make_source
        self._scope = scope
        # Built from the name's own URL, never from where a listing redirects to, so credentials stay with their server.
        self._urls = {"": top}
        self.stored_listings: dict[str, StoredCopy] = {}  # by their folders
        scope.opener.http  # noqa: B018  (made now, or each thread might make its own)

    def entries(self, folder: str) -> list[FolderEntry]:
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

    def _listed(self, folder: str) -> dict[FolderEntry, str]:
        """Fetches and reads the listing of a folder."""
        if folder.count("/") >= _DEEPEST:
            raise SourceError("its folders nest too deeply", "remove the link that leads back up")
        budget = self._scope.budget
        source = self._at(self._folder_url(folder))
        with closing(source.open(self._scope.opener, budget)) as document:
            data = gather_document(bounded(document.pieces, budget), budget.limits)
        for copy in copies_in(document.notice()):
            self.stored_listings[folder] = copy
        found_at = source.absolute(".", document.url)
        return in_time(budget, _entries_in, data.decode("utf-8-sig", "surrogateescape"), found_at, budget)

    def _folder_url(self, folder: str) -> str:
        return self._urls[folder].removesuffix("/") + "/"

    def _document(self, path: str) -> Source:
        return self._at(self._urls[path])

    def _at(self, bare_url: str) -> Source:
        url = bare_url + self._query
        return self._make_source(url, self._request.leading_to(url))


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
    """Undoes a glob's percent escapes. An escaped * ? or [ stands for itself."""
    return unquote(re.sub("(?i)%(?:2a|3f|5b)", r"[\g<0>]", glob), errors="surrogateescape")


def _entries_in(text: str, folder: str, budget: Budget) -> dict[FolderEntry, str]:
    """What the URL `folder` holds, each with its part of a URL as the server spells it. Call it within `in_time`."""
    links = _links_in_json(text) if text.lstrip().startswith("[") else _links_in_html(text, budget)
    entries = {}
    for link in links:
        spelling = _child(link, folder)
        name = unquote(spelling.removesuffix("/"), errors="surrogateescape")
        if name not in ("", ".", "..") and "/" not in name:
            entries[FolderEntry(name, spelling.endswith("/"))] = spelling
    return entries


def _links_in_json(text: str) -> list[str]:
    try:
        return [
            quote(entry["name"], safe="", errors="surrogateescape") + ("/" if entry["type"] == "directory" else "")
            for entry in json.loads(text)
        ]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise SourceError("it is cut short, or is JSON of another kind", _NO_LISTING) from None


def _links_in_html(text: str, budget: Budget) -> list[str]:
    if not re.search("<[a-zA-Z]", text):
        raise SourceError("it is not a page of links", _NO_LISTING)
    # A reply need not state its length, and the newest runs are often the last in it.
    if re.search(_SERVERS_OWN_TITLE, text) and not re.search("(?i)</(?:body|html)>", text):
        raise SourceError("it is cut short", "try again")
    readable = text.encode(errors="replace").decode()
    return [link.attributes["href"] or "" for link in html_tree(readable, budget).css("a[href]")]


def _child(link: str, folder: str) -> str:
    """The rest of the link's path after the folder's. Empty if it leads elsewhere, or has a query."""
    try:
        url = urljoin(folder, link.strip())
        target = urlsplit(url)
        if target.query or origin(url) != origin(folder):
            return ""
    except (ValueError, SourceError):
        return ""
    last = re.search(r"/([^/]+/?)\Z", target.path)
    if last and unquote(target.path[: last.start(1)]) == unquote(urlsplit(folder).path):
        return last[1]
    return ""
