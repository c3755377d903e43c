"""A file on this machine, however it was named."""

from __future__ import annotations

import os
import stat

from websed.limits import Budget
from websed.sources.base import Opener, Source
from websed.sources.document import PACKED_SUFFIXES, Document, open_file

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
        if not stat.S_ISREG(status.st_mode):  # a pipe belongs to this process
            return None
        size = status.st_size
        if self.path.endswith(PACKED_SUFFIXES):
            size *= _PACKING_RATIO
        return FileSource(self.path, os.path.abspath(self.file)).in_place_of(self), size
