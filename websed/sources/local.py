"""A file on this machine, however it was named."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Sequence

from websed.limits import Budget
from websed.sources.base import Opener, Scope, Source
from websed.sources.document import PACKED_SUFFIXES, Document, file_time, open_file
from websed.sources.names import STANDARD_INPUT, SourceName, is_archive_name, split_fields
from websed.sources.wiki import Folder

_PACKING_RATIO = 5  # about what a log shrinks by


class FileSource(Source):
    file: str

    def __init__(self, path: str, file: str) -> None:
        super().__init__(path)
        self.file = file

    def open(self, opener: Opener, budget: Budget) -> Document:
        return open_file(self.file, self.path)

    def for_worker(self) -> tuple[Source, int] | None:
        try:
            status = os.stat(self.file)
        except OSError:
            return None
        if is_archive_name(self.path):  # its members cannot leave the process that unpacks them
            return None
        if not stat.S_ISREG(status.st_mode):  # a pipe belongs to this process
            return None
        size = status.st_size
        if self.path.endswith(PACKED_SUFFIXES):
            size *= _PACKING_RATIO
        return FileSource(self.path, os.path.abspath(self.file)).in_place_of(self), size


# A file or a glob that the caller names. Unlike a block's author, the caller may name any.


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
        from websed.sources.folders import find_documents, search_folder
        from websed.sources.walk import DiskTree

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


# `-`.


class StandardInput(Source):
    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if name.text != STANDARD_INPUT or name.raw:
            return []
        return [cls(STANDARD_INPUT)]

    @property
    def label(self) -> str:
        return "standard input"

    def open(self, opener: Opener, budget: Budget) -> Document:
        return Document(self.path, "", opener.standard_input(), modified=file_time(0), descriptor=0)
