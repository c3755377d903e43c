"""Keeps a report from replacing a source, or from becoming one."""

from __future__ import annotations

import os
from collections.abc import Iterable

from websed.errors import WrongBlock, quoted
from websed.http.urls import is_url
from websed.language.path_fields import split_fields
from websed.limits import Budget, Limits
from websed.sources.searching import is_worth_searching
from websed.sources.walking.parts import parts_of
from websed.sources.walking.tree import ListedTree
from websed.sources.walking.walk import Place, Walk


def refuse_among_sources(path: str, sources: Iterable[str]) -> None:
    """Whether or not the file is there yet: the next report would count it as results."""
    for source in sources:
        if not is_url(source) and _would_find(source, path):
            cause = f"{quoted(path, 300)} would be read as results, since it is within {quoted(source, 300)}"
            raise WrongBlock(cause, "write it somewhere else")


def _would_find(source: str, path: str) -> bool:
    if os.path.isdir(source):
        return _is_searched(os.path.realpath(path), os.path.realpath(source))
    if os.path.lexists(source):
        return False
    try:
        return _matches(source, os.path.relpath(path)) or _matches(source, os.path.abspath(path))
    except WrongBlock:  # a pattern that cannot be read finds nothing, and is reported where the sources are read
        return False


def _matches(source: str, path: str) -> bool:
    """Walks a tree that holds only this file."""
    if os.path.isabs(source) != os.path.isabs(path):
        return False
    pattern = os.path.normpath(source)
    while pattern.startswith("../") and path.startswith("../"):
        pattern, path = pattern.removeprefix("../"), path.removeprefix("../")
    pattern, path = pattern.lstrip("/"), path.lstrip("/")
    budget = Budget(Limits())
    top = Place(ListedTree([path], str))
    if not source.endswith("/"):
        return bool(Walk(budget).files(top, parts_of(split_fields(pattern), budget)))
    folders = Walk(budget).folders(top, parts_of(split_fields(pattern + "/"), budget))
    return any(_is_searched(path, folder.path) for folder in folders)


def _is_searched(path: str, folder: str) -> bool:
    start = os.path.join(folder, "")
    return path.startswith(start) and is_worth_searching(path.removeprefix(start), ())
