"""Finds the page that a command names, and the wiki that it is part of."""

from __future__ import annotations

import os

from websed.cli.options import wiki_at
from websed.errors import WrongBlock, quoted
from websed.sources.wiki import Folder


class _AlsoBeside(Folder):
    """The current folder, and for a name that is not there, the folder of the page that is rendered."""

    def __init__(self, page_folder: str) -> None:
        super().__init__()
        self.starts.append(page_folder)


def wiki_and_page(target: str, root: str | None) -> tuple[Folder, str]:
    wiki = wiki_at(root or ".")
    file = next((each for each in (target, target + ".md") if os.path.isfile(each)), None)
    if file is None:
        return wiki, wiki.find(target)[0]
    page = os.path.relpath(os.path.realpath(file), wiki.root)
    if wiki.path(page):
        return wiki if root else _AlsoBeside(os.path.dirname(page)), page
    if root:
        raise WrongBlock(f"{quoted(target, 300)} is not a page of the wiki in {root}", "check --root")
    folder, page = os.path.split(os.path.realpath(file))
    return Folder(folder), page
