"""A whole folder as a static site."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from itertools import chain

from websed.errors import SourceError
from websed.files import refuse_to_replace
from websed.hosts.site.contents import Contents
from websed.hosts.site.copies import copy_for_site
from websed.hosts.site.frame import Body, Frame, folder_index
from websed.hosts.site.handouts import published_file
from websed.hosts.site.names import SEARCH, html_name, index_of
from websed.hosts.site.pages import Rendered
from websed.hosts.site.search import entry_for, whole_index
from websed.hosts.site.site_folder import SiteFolder
from websed.settings import Settings
from websed.sources.wiki import Folder


def write_site(
    output: str,
    wiki: Folder,
    pages: Mapping[str, Rendered],
    settings: Settings,
    skips_blocks: bool,
    on_withheld: Callable[[str, SourceError], None],
) -> None:
    """Takes every page rendered, since the last may read a file that the first would replace."""
    documents = _documents(wiki, pages, settings)
    # A file of the wiki must not overwrite a page that has the same name.
    linked = {name for rendered in pages.values() for name in rendered.files} - set(documents)
    inputs = set(chain.from_iterable(each.inputs for each in pages.values()))
    for name in (*documents, *linked):
        target = os.path.realpath(os.path.join(output, name))
        refuse_to_replace(target, inputs & {target})

    folder = SiteFolder(output)
    for name in sorted(linked):
        if path := published_file(wiki, name):
            try:
                folder.write(name, copy_for_site(name, path, settings))
            except SourceError as error:
                on_withheld(name, error)
    for name, html in documents.items():
        folder.write(name, [html])

    def is_kept(name: str) -> bool:
        if os.path.realpath(os.path.join(output, name)) in inputs:
            return True
        # A skipped block may be what links to it.
        return skips_blocks and name not in linked and published_file(wiki, name) is not None

    folder.remove_leftovers(is_kept)


def _documents(wiki: Folder, pages: Mapping[str, Rendered], settings: Settings) -> dict[str, bytes]:
    failures = {page: len(rendered.errors) for page, rendered in pages.items()}
    contents = Contents(list(pages), failures)
    frame = Frame(contents, settings)
    bodies = {index_of(folder): folder_index(contents, folder) for folder in contents.folders}
    bodies[SEARCH] = whole_index([entry_for(wiki, page, settings) for page in pages])
    bodies |= {html_name(page): Body(rendered.title, rendered.body) for page, rendered in pages.items()}
    return {name: frame.around(name, body).html for name, body in bodies.items()}
