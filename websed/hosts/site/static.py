"""A whole folder as a static site."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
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
    """The name and content of each file of the site. Read each content before asking for the next."""
    own_index: Rendered | None = None
    failures: dict[str, int] = {}  # for every page but the index, how many of its blocks failed
    linked_files: set[str] = set()
    for page in pages:
        rendered = render_page(wiki, page, settings, chosen)
        on_page(page, rendered)
        linked_files |= rendered.files
        if html_name(page) == INDEX:
            own_index = rendered
            continue
        failures[page] = len(rendered.errors)
        navigation = [("Index", way_to_top(page) + INDEX)]
        html = document(rendered.title, rendered.body, navigation)
        yield html_name(page), [html]

    # A file of the wiki must not overwrite a page that has the same name.
    page_names = {html_name(page) for page in failures}
    page_names.add(INDEX)
    for name in sorted(linked_files - page_names):
        path = published_file(wiki, name)
        if path:
            with open(path, "rb") as file:
                read_piece = partial(file.read, PIECE_BYTES)
                yield name, iter(read_piece, b"")

    # The index comes last, to say which pages failed.
    yield INDEX, [_index(own_index, failures)]


def _index(own_index: Rendered | None, failures: Mapping[str, int]) -> bytes:
    """The list of pages, below the wiki's own index page if it has one."""
    pages = list(failures)
    if own_index is None:
        return document("Pages", page_list(pages, failures, "h1"))
    listing = page_list(pages, failures, "h2")
    return document(own_index.title, f"{own_index.body}\n{listing}")
