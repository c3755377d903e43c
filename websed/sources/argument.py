"""A file or a glob that the caller names. Unlike a block's author, the caller may name any."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from websed.language.path_fields import split_fields
from websed.language.source import SourceName
from websed.sources.base import Scope, Source
from websed.sources.file import FileSource
from websed.sources.wiki import Folder


class ArgumentFile(FileSource):
    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if name.argument is None:
            return []
        exists = os.path.lexists(name.argument)
        if exists and not (scope.searches and os.path.isdir(name.argument)):
            return [cls(name.argument, name.argument)]
        if not exists and not name.is_pattern():
            return []
        return cls._walked(name.argument, exists, scope)

    @classmethod
    def _walked(cls, argument: str, is_folder: bool, scope: Scope) -> list[Source]:
        from websed.sources.finding import find_documents, search_folder
        from websed.sources.walking.tree import DiskTree

        tree = DiskTree[Source](lambda file: cls(file, file))
        if is_folder:
            return search_folder(tree, argument, scope)
        rest = re.sub(r"^(?:\.?/)+", "", argument)
        return find_documents(tree, split_fields(rest), scope, start=argument.removesuffix(rest))

    def neighbour(self, path: str) -> Source:
        """A link may lead within the file's own folder, or else within the current one."""
        from websed.sources.pages import WikiPlace

        folder = os.path.dirname(self.path)
        if Folder(folder).path(path):
            return WikiPlace(Folder(folder), prefix=os.path.join(folder, "")).linked(path)
        return WikiPlace(Folder(".")).linked(os.path.join(folder, path))
