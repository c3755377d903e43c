"""`@totals FORMAT`: counts the tests of a document, while its lines go on to the block's own statements."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from websed.errors import Miss, WebSedError
from websed.limits import Budget
from websed.results.findings import as_cause
from websed.results.reading.document import ResultsDocument
from websed.text.chunks import Chunk


class Tally:
    def __init__(self, format: str, line: int, budget: Budget, job_has_succeeded: bool) -> None:
        self.document = ResultsDocument(format, budget, wants_passes=False)
        self._line = line
        self._job_has_succeeded = job_has_succeeded
        self._failure: WebSedError | None = None

    def watching(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        try:
            for chunk in chunks:
                deque(self.document.feed(chunk), maxlen=0)
                yield chunk
            self.document.conclude()
        except WebSedError as error:
            self._failure = error  # a view may go on without the rest, but a count cannot
            raise

    def values(self) -> dict[str, int]:
        """Once every chunk has passed. Counts over a broken run would look fine, so that is a miss."""
        if self._failure:
            raise self._failure
        fault = self.document.fault
        is_allowed = self._job_has_succeeded and fault and not fault.after_success()
        if (problem := self.document.problem) and not is_allowed:
            raise Miss(as_cause(problem), f"see its line {problem.line}", self._line)
        return self.document.findings.totals()._asdict()
