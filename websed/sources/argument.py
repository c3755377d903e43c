"""A file or a glob that the caller names. Unlike a block's author, the caller may name any."""

from __future__ import annotations

import os
from collections.abc import Sequence

from websed.language.source import SourceName, is_glob
from websed.sources.base import Scope, Source
from websed.sources.file import FileSource
from websed.sources.wiki import Folder, in_natural_order


class ArgumentFile(FileSource):
    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if name.argument is None:
            return []
        return [cls(file, file) for file in _files(name.argument)]

    def neighbour(self, path: str) -> Source:
        """A link may lead within the file's own folder, or else within the current one."""
        from websed.sources.pages import WikiPlace

        folder = os.path.dirname(self.path)
        if Folder(folder).path(path):
            return WikiPlace(Folder(folder), prefix=os.path.join(folder, "")).linked(path)
        return WikiPlace(Folder(".")).linked(os.path.join(folder, path))


def _files(argument: str) -> list[str]:
    if os.path.lexists(argument):
        return [argument]
    if not is_glob(argument):
        return []
    import glob

    return in_natural_order([name for name in glob.glob(argument, recursive=True) if not os.path.isdir(name)])
