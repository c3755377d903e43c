"""A format that is one JSON object, which is parsed whole."""

from __future__ import annotations

from typing import Any, ClassVar

from websed.results.base import Format
from websed.results.model import Run


class JsonFormat(Format):
    # A pattern that the start of such a file holds, and that of no other.
    sign: ClassVar[str]

    def read(self, report: dict[str, Any], run: Run) -> None:
        """Adds the tests, numbered from 1 as their lines, and ends the run.

        Where the report is not of the shape that is expected, any lookup or type error means that it is broken.
        """
        raise NotImplementedError
