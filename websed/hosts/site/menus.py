"""A site's navigation: the way to the top, the search box and the tree of pages. None of it needs a script."""

from __future__ import annotations

import posixpath
from html import escape

from websed.hosts.site.contents import Contents, folders_above
from websed.hosts.site.names import INDEX, SEARCH, html_name, index_of, label_of, relative_link

# Every page carries the tree, so these two keep a site's size in step with its number of pages.
_MOST_PAGES_FOR_A_WHOLE_TREE = 200
_LONGEST_LIST = 100


class Menus:
    """As seen from the document `here`."""

    def __init__(self, contents: Contents, here: str) -> None:
        self._contents = contents
        self._here = here
        self._folder = posixpath.dirname(here)
        self._above = [folder for folder in folders_above(here) if contents.has_folder(folder)]

    def header(self, more_links: str) -> str:
        crumbs = [self._link(INDEX, "Home")]
        crumbs += [self._link(index_of(folder), label_of(folder)) for folder in self._above]
        return f"""<header class="site-header">
<button type="button" popovertarget="site-pages">Pages</button>
<nav aria-label="Folders">{" / ".join(crumbs)}</nav>{more_links}
<form role="search" action="{relative_link(SEARCH, self._folder)}">
<input type="search" name="q" placeholder="Search" aria-label="Search the pages">
</form>
</header>"""

    def tree(self) -> str:
        """A narrow screen shows it on demand, as a popover."""
        return f'<nav id="site-pages" aria-label="Pages" popover>{self._branch("")}</nav>'

    def listing(self, folder: str) -> str:
        """All that is directly in a folder."""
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
