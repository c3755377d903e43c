"""A site's navigation, live or rendered: the names of its pages, their tree, and the menus around each.

The menus are the way to the top, the search box and the tree of pages. None of them needs a script.
"""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from itertools import product
from typing import NamedTuple
from urllib.parse import quote

from websed.errors import SourceError
from websed.hosts.site.layout import asset, document, page_policy
from websed.output.escaping.assets import scripts_for
from websed.settings import Settings
from websed.sources.wiki import Folder, is_markdown

INDEX = "index.html"
SEARCH = "websed-search.html"
_ENDINGS = (".md", ".markdown", ".MD", ".Md", ".mD", ".Markdown", ".MARKDOWN")

# Every page carries the tree, so these two keep a site's size in step with its number of pages.
_MOST_PAGES_FOR_A_WHOLE_TREE = 200
_LONGEST_LIST = 100


class Body(NamedTuple):
    """A document of the site, before the navigation is put around it."""

    title: str
    html: str
    script: str = ""
    lists_folder: bool = False
    asks_server: bool = False  # whether its script does
    query: str = ""  # for the search box


class Framed(NamedTuple):
    """A whole document, with its content security policy."""

    html: bytes
    policy: str


class Frame:
    """Puts the navigation around the documents of a site. `more_links` is HTML for the header."""

    def __init__(self, contents: SiteContents, settings: Settings, more_links: str = "") -> None:
        self._contents = contents
        self._settings = settings
        self._more_links = more_links

    def around(self, name: str, body: Body) -> Framed:
        """The whole document for a body. `name` is its name in the site."""
        menus = _Menus(self._contents, name)
        html = body.html
        folder = posixpath.dirname(name)
        is_index = name == index_of(folder) and self._contents.has_folder(folder)
        if is_index and not body.lists_folder and menus.is_cut_short(folder):
            html += f"<h2>Pages</h2>{menus.listing(folder)}"

        scripts = scripts_for(html)
        if body.script:
            scripts.append(body.script)
            html += f"<script>{body.script}</script>"
        policy = page_policy(self._settings, scripts, has_search=True, asks_server=body.asks_server)
        header = menus.header(self._more_links, body.query)
        navigation = f"<style>{asset('menus.css')}</style>\n{header}\n{menus.tree()}"
        return Framed(document(body.title, html, policy, menus=navigation), policy)


def folder_index(contents: SiteContents, folder: str) -> Body:
    """The list that stands for a folder which has no index page."""
    title = label_of(folder) or "Pages"
    if not contents.pages:
        return Body(title, "<p>There is no Markdown page here.</p>")
    listing = _Menus(contents, index_of(folder)).listing(folder)
    return Body(title, f"<h1>{escape(title)}</h1>{listing}", lists_folder=True)


class _FolderListing(NamedTuple):
    folders: list[str]
    pages: list[str]  # less its index, which stands for the folder itself


class SiteContents:
    """The pages of a wiki, by folder.

    The top folder is "". `failures` has the number of failed blocks by page, where that is known.
    """

    def __init__(self, pages: Sequence[str], failures: Mapping[str, int] | None = None) -> None:
        self.pages = pages
        self.folders = {"": _FolderListing([], [])}
        self.failures: Counter[str] = Counter()  # a folder has those of all that it holds
        for page in pages:
            folder = posixpath.dirname(page)
            listing = self._listing(folder)
            if html_name(page) != index_of(folder):
                listing.pages.append(page)
            for name in (page, *_folders_above(page)):
                self.failures[name] += (failures or {}).get(page, 0)

    @classmethod
    def of(cls, wiki: Folder) -> SiteContents:
        try:
            return cls(wiki.pages())
        except SourceError:  # one unreadable folder must not take down every page
            return cls([])

    def has_folder(self, folder: str) -> bool:
        return folder in self.folders

    def _listing(self, folder: str) -> _FolderListing:
        if folder not in self.folders:
            self.folders[folder] = _FolderListing([], [])
            self._listing(posixpath.dirname(folder)).folders.append(folder)
        return self.folders[folder]


def _folders_above(name: str) -> list[str]:
    """The folders that lead to a name: outermost first, without the top."""
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


class _Menus:
    """The menus as seen from the document `here`."""

    def __init__(self, contents: SiteContents, here: str) -> None:
        self._contents = contents
        self._here = here
        self._folder = posixpath.dirname(here)
        self._above = [folder for folder in _folders_above(here) if contents.has_folder(folder)]

    def header(self, more_links: str, query: str) -> str:
        crumbs = [self._link(INDEX, "Home")]
        crumbs += [self._link(index_of(folder), label_of(folder)) for folder in self._above]
        return f"""<header class="site-header">
<button type="button" popovertarget="site-pages">Pages</button>
<nav aria-label="Folders">{" / ".join(crumbs)}</nav>{more_links}
<form role="search" action="{relative_link(SEARCH, self._folder)}">
<input type="search" name="q" value="{escape(query)}" placeholder="Search" aria-label="Search the pages">
</form>
</header>"""

    def tree(self) -> str:
        """The tree of pages. A narrow screen shows it on demand, as a popover."""
        return f'<nav id="site-pages" aria-label="Pages" popover>{self._branch("")}</nav>'

    def listing(self, folder: str) -> str:
        """A list of all that is directly in a folder."""
        folders, pages = self._contents.folders[folder]
        return _as_list([*map(self._folder_link, folders), *map(self._page_link, pages)])

    def _branch(self, folder: str) -> str:
        folders, pages = self._contents.folders[folder]
        items = [*map(self._subtree, folders[:_LONGEST_LIST]), *map(self._page_link, pages[:_LONGEST_LIST])]
        count = len(folders) + len(pages)
        if count > len(items):
            items.append(self._link(index_of(folder), f"All {count} \u2026"))
        return _as_list(items)

    def _subtree(self, folder: str) -> str:
        is_open = folder in self._above
        if not is_open and len(self._contents.pages) > _MOST_PAGES_FOR_A_WHOLE_TREE:
            return self._folder_link(folder)
        start = "<details open>" if is_open else "<details>"
        return f"{start}<summary>{self._folder_link(folder)}</summary>{self._branch(folder)}</details>"

    def _folder_link(self, folder: str) -> str:
        return self._link(index_of(folder), label_of(folder) + "/") + self._failure_note(folder)

    def _page_link(self, page: str) -> str:
        return self._link(html_name(page), label_of(page)) + self._failure_note(page)

    def _link(self, name: str, label: str) -> str:
        current = ' aria-current="page"' if name == self._here else ""
        return f'<a href="{relative_link(name, self._folder)}"{current}>{escape(label)}</a>'

    def _failure_note(self, name: str) -> str:
        count = self._contents.failures[name]
        if not count:
            return ""
        noun = "block" if count == 1 else "blocks"
        return f' <span class="failed">{count} failed {noun}</span>'

    def is_cut_short(self, folder: str) -> bool:
        """Whether the tree lacks some of what the folder holds."""
        return max(map(len, self._contents.folders[folder])) > _LONGEST_LIST


def _as_list(items: list[str]) -> str:
    return "<ul>" + "".join(f"<li>{item}</li>\n" for item in items) + "</ul>"


def html_name(page: str) -> str:
    """A page's name in the site."""
    return posixpath.splitext(page)[0] + ".html"


def index_of(folder: str) -> str:
    """The name in the site of a folder's index."""
    return posixpath.normpath(posixpath.join(folder, INDEX))


def label_of(name: str) -> str:
    """What a menu calls a page or a folder."""
    label = posixpath.basename(name)
    return posixpath.splitext(label)[0] if is_markdown(label) else label


def relative_link(name: str, folder: str) -> str:
    """The link to a name from a folder. It is relative, since a site may stand below any path."""
    path = posixpath.relpath(f"/{name}", f"/{folder}")
    return quote(path, errors="surrogateescape")


def page_named(wiki: Folder, name: str) -> str | None:
    """The page that a name means, if any.

    A page answers to its own name and to that with no ending. As in other wikis, a space stands for _ or -.
    """
    folder, asked = posixpath.split(name)
    spellings = dict.fromkeys(asked.replace(" ", space) for space in " _-")
    endings = [""] if is_markdown(asked) else _ENDINGS
    for spelling, ending in product(spellings, endings):
        page = wiki.as_stored(posixpath.join(folder, spelling + ending))
        if wiki.path(page):
            return posixpath.normpath(page)
    return None
