"""A whole folder as a static site."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from itertools import chain

from websed.errors import SourceError
from websed.files import refuse_to_replace
from websed.hosts.site.copies import copy_for_site
from websed.hosts.site.handouts import published_file
from websed.hosts.site.layout import document, page_list, policy_for
from websed.hosts.site.names import html_name
from websed.hosts.site.pages import INDEX, Rendered, way_to_top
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
    documents = _documents(pages, settings)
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


def _documents(pages: Mapping[str, Rendered], settings: Settings) -> dict[str, bytes]:
    documents = {}
    own_index: Rendered | None = None
    failures: dict[str, int] = {}  # for every page but the index, how many of its blocks failed
    for page, rendered in pages.items():
        if html_name(page) == INDEX:
            own_index = rendered
            continue
        failures[page] = len(rendered.errors)
        navigation = [("Index", way_to_top(page) + INDEX)]
        policy = policy_for(rendered.body, settings)
        documents[html_name(page)] = document(rendered.title, rendered.body, policy, navigation)
    documents[INDEX] = _index(own_index, failures, settings)
    return documents


def _index(own_index: Rendered | None, failures: Mapping[str, int], settings: Settings) -> bytes:
    """The list of pages, below the wiki's own index page if it has one."""
    pages = list(failures)
    if own_index is None:
        return document("Pages", page_list(pages, failures, "h1"), policy_for("", settings))
    listing = page_list(pages, failures, "h2")
    return document(own_index.title, f"{own_index.body}\n{listing}", policy_for(own_index.body, settings))
