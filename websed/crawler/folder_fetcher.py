"""Gets the files of a folder, as a web server would give them."""

from __future__ import annotations

import mimetypes
import os
from contextlib import closing
from html import escape
from urllib.parse import quote, unquote

from websed.crawler.fetcher import INDEX, Fetched, read_whole
from websed.crawler.item import UNKNOWN_TYPE
from websed.errors import SourceError
from websed.http.urls import without_query
from websed.limits import Budget
from websed.sources.document import open_file
from websed.sources.wiki import Folder, in_natural_order


class FolderFetcher:
    """A folder stands for its index.html, or else for a list of what it holds."""

    def __init__(self, folder: str) -> None:
        self._folder = Folder(folder)
        self._root = os.path.join(self._folder.root, "")  # with a slash at its end
        self.base = "file://" + quote(os.fsencode(self._root))

    def allows(self, url: str) -> bool:
        return True

    def delay(self, url: str) -> float:
        return 0

    def get(self, url: str, most_bytes: float, budget: Budget) -> Fetched:
        plain_url = without_query(url)
        full_path = unquote(plain_url.removeprefix("file://"), errors="surrogateescape")
        name = full_path.removeprefix(self._root)
        # The other spellings of a file redirect to one, so that it gives one item.
        if url != plain_url or os.path.basename(name) == INDEX:
            return Fetched({}, redirect=plain_url.removesuffix(INDEX))

        if not name or name.endswith("/"):
            if not self._folder.path(name + INDEX):
                return self._listing(name)
            name += INDEX

        path = self._folder.path(name)
        if not path:
            if self._folder.names(name):  # a folder, named without its slash
                return Fetched({}, redirect=url + "/")
            raise SourceError("there is no such file")

        with closing(open_file(path, name)) as document:
            data = read_whole(document.pieces, most_bytes, budget)
        headers = {"content-type": _content_type(name), "content-length": str(len(data))}
        return Fetched(headers, data)

    def _listing(self, folder: str) -> Fetched:
        folder_path = os.path.join(self._root, folder)
        if folder and not os.path.isdir(folder_path):
            raise SourceError("there is no such folder")
        links = []
        for name in in_natural_order(self._folder.names(folder)):
            path = os.path.join(folder_path, name)
            target = quote(os.fsencode(name))
            # A symbolic link to a folder could lead in a circle.
            if os.path.isdir(path) and not os.path.islink(path):
                target += "/"
            elif not self._folder.path(folder + name):
                continue
            links.append(f'<a href="{target}">{escape(name)}</a>\n')
        data = "".join(links).encode(errors="replace")
        return Fetched({"content-type": "text/html; charset=utf-8"}, data)


def _content_type(name: str) -> str:
    # Systems differ on these two, or do not know them.
    if name.endswith((".log", ".md")):
        return "text/plain"
    media_type, compression = mimetypes.guess_type(name)
    # For a.txt.gz, the type that is guessed is that of a.txt.
    if compression or not media_type:
        return UNKNOWN_TYPE
    return media_type
