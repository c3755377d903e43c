"""A whole folder as a static site."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from websed.hosts.site.layout import document, page_list
from websed.hosts.site.links import html_name, published_file
from websed.hosts.site.pages import INDEX, Rendered, render_page, way_to_top
from websed.language.markers import BlockText
from websed.settings import Settings
from websed.sources.wiki import Folder
from websed.text.unpack import PIECE_BYTES


def site_files(
    wiki: Folder,
    pages: Iterable[str],
    settings: Settings,
    chosen: Callable[[BlockText], bool],
    on_page: Callable[[str, Rendered], None],
) -> Iterator[tuple[str, Iterable[bytes]]]:
    """The name and content of each file of the site. The index comes last, to say which pages failed."""
    index: Rendered | None = None
    failures: dict[str, int] = {}
    files: set[str] = set()
    for page in pages:
        rendered = render_page(wiki, page, settings, chosen)
        on_page(page, rendered)
        files |= rendered.files
        if html_name(page) == INDEX:
            index = rendered
        else:
            failures[page] = len(rendered.errors)
            yield html_name(page), [document(rendered.title, rendered.body, [("Index", way_to_top(page) + INDEX)])]
    for name in sorted(files - {INDEX, *map(html_name, failures)}):
        if path := published_file(wiki, name):
            with open(path, "rb") as file:
                yield name, iter(partial(file.read, PIECE_BYTES), b"")
    listing = page_list(list(failures), failures, "h2" if index else "h1")
    yield INDEX, [document(index.title, f"{index.body}\n{listing}") if index else document("Pages", listing)]
