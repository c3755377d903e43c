"""A file or a glob that the caller names. Unlike a block's author, the caller may name any."""

from __future__ import annotations

import os
from collections.abc import Sequence

from websed.errors import SourceError, quoted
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

    parts = argument.split("/")
    for count, part in enumerate(parts):
        # The folders in which this part is looked for. `**` looks in all those that it matches itself.
        leading = parts[: count + 1] if part == "**" else parts[:count]
        folders = "".join(f"{name}/" for name in leading)
        if is_glob(folders + part):
            for folder in glob.glob(folders, recursive=True) if folders else ["."]:
                _check_readable(folder, is_listed=is_glob(part))
    return in_natural_order([name for name in glob.glob(argument, recursive=True) if not os.path.isdir(name)])


def _check_readable(folder: str, is_listed: bool) -> None:
    """`glob` passes over a folder that it cannot read, which would leave its logs out of a total."""
    try:
        os.stat(os.path.join(folder, "."))
        if is_listed:
            os.scandir(folder).close()
    except PermissionError as error:
        raise SourceError(f"cannot read the folder {quoted(os.path.normpath(folder), 300)}: {error.strerror}") from None
