"""The sources on this machine that are not the wiki's: a caller's files, standard input, and extensions."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator, Sequence
from typing import Any

from websed.errors import SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.settings import find_extension, load_extension
from websed.sources.base import FileSource, Opener, Scope, Source
from websed.sources.document import Document, file_time, of_text, type_of
from websed.sources.names import STANDARD_INPUT, SourceName, split_fields
from websed.sources.wiki import Folder


class ArgumentFile(FileSource):
    """A file or a glob that the caller names. Unlike a block's author, the caller may name any."""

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
        """The files that a pattern matches, or that a search of a folder finds."""
        from websed.sources.folders import find_documents, search_folder
        from websed.sources.walk import DiskTree

        tree = DiskTree[Source](lambda file: cls(file, file))
        if is_folder:
            return search_folder(tree, argument, scope)
        rest = re.sub(r"^(?:\.?/)+", "", argument)
        return find_documents(tree, split_fields(rest), scope, start=argument.removesuffix(rest))

    def neighbour(self, path: str) -> Source:
        """The file that a link leads to, which must be within this file's folder, or else the current one."""
        from websed.sources.pages import WikiPlace

        folder = os.path.dirname(self.path)
        if Folder(folder).path(path):
            return WikiPlace(Folder(folder), prefix=os.path.join(folder, "")).linked(path)
        return WikiPlace(Folder(".")).linked(os.path.join(folder, path))

    def attached_file(self, name: str) -> str | None:
        return self._among_results(name, self.file, Folder)


class StandardInput(Source):
    """The source `-`."""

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


class ExtensionSource(Source):
    """The source `name:anything`, where the operator has a function of that name."""

    def __init__(self, path: str, target: str) -> None:
        super().__init__(path)
        self._target = target

    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if not name.prefix or name.prefix in dict(scope.settings.folders):
            return []
        target = find_extension("sources", name.prefix, scope.settings)
        if not target:
            return []
        return [cls(name.text, target)]

    def open(self, opener: Opener, budget: Budget) -> Document:
        pieces = self._pieces(load_extension(self._target))
        return Document(self.path, "", pieces, type_of(self.path), close=pieces.close)

    def _pieces(self, read: Callable[[str], Any]) -> Generator[bytes, None, None]:
        """Calls the extension with what follows the colon. It returns text or bytes, or yields pieces of them."""
        try:
            result = read(self.path.partition(":")[2])
            if isinstance(result, str | bytes):
                result = [result]
            for part in result:
                yield from of_text(part, self.path).pieces
        except WebSedError:
            raise
        except Exception as error:
            raise SourceError(f"its extension failed: {type(error).__name__}: {quoted(error, 200)}") from None
