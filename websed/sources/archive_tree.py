"""An archive that a name passes through, as a folder."""

from __future__ import annotations

from collections.abc import Iterable

from websed.errors import WebSedError, quoted
from websed.sources.archives.tree import ArchiveTree
from websed.sources.base import PickMembers, Scope, Source
from websed.sources.walking.tree import Tree


def archive_tree(source: Source, scope: Scope, wanted: PickMembers) -> Tree[Source]:
    """It lists every member, but only those that are `wanted` are unpacked, and may be asked for."""
    seen: list[ArchiveTree[str]] = []

    def noted(tree: ArchiveTree[str]) -> Iterable[str]:
        seen.append(tree)
        return wanted(tree)

    try:
        members = scope.opener.members(source, noted, scope.budget)
    except WebSedError as error:
        raise type(error)(f"cannot look into {quoted(source.path, 300)}: {error.cause}", error.mend) from None
    return ArchiveTree(seen[0].contents, scope.budget, members.__getitem__, f"{source.path}/")
