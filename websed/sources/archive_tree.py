"""An archive that a name passes through, as a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from websed.errors import SourceError, WebSedError, quoted
from websed.sources.archive import Member, open_archive
from websed.sources.base import Scope, Source
from websed.sources.walking.tree import ListedTree, Tree


def archive_tree(source: Source, scope: Scope, wanted: Callable[[list[str]], Iterable[str]]) -> Tree[Source]:
    """It lists every member, but only those that are `wanted` are unpacked, and may be asked for."""
    names: list[str] = []

    def noted(all_names: list[str]) -> Iterable[str]:
        names.extend(all_names)
        return wanted(all_names)

    try:
        members = {member.name: member for member in _members(source, scope, noted)}
    except WebSedError as error:
        raise type(error)(f"cannot look into {quoted(source.path, 300)}: {error.cause}", error.mend) from None
    return ListedTree(names, members.__getitem__, f"{source.path}/")


def _members(source: Source, scope: Scope, wanted: Callable[[list[str]], Iterable[str]]) -> list[Member]:
    document = source.open(scope.opener, scope.budget)
    try:
        members = open_archive(source, document, scope.budget, wanted)
    finally:
        document.close()
    if not isinstance(members, list):
        raise SourceError("it is not a zip or tar archive", "fetch or pack it again")
    return members
