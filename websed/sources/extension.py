"""`name:anything`, where the operator has a function of that name."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any

from websed.errors import SourceError, WebSedError, quoted
from websed.extensions import find_extension, load_extension
from websed.language.source import SourceName
from websed.limits import Budget
from websed.sources.base import Opener, Scope, Source
from websed.sources.document import Document, of_text, type_of


class ExtensionSource(Source):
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
        """The function is given what follows the colon. It returns text or bytes, or yields pieces of them."""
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
