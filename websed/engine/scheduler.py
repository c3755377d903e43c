"""Runs the blocks of a page: those that must wait for the network side by side, and the others in turn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from websed.engine.execute import execute
from websed.engine.planning import Task, find_sources, plan_in_page, with_archive_opened
from websed.engine.session import Session
from websed.errors import FailedGate, WebSedError
from websed.escaping.base import Escaper
from websed.http.request import Request
from websed.language.markers import BlockText

THREADS = 50
# A page may hold this many times the compiled patterns, and the output, that one block may.
BLOCKS_WORTH = 5


class BlockResult(NamedTuple):
    text: str  # its output, or its message
    error: WebSedError | None = None
    warnings: Sequence[str] = ()
    notices: Sequence[str] = ()
    failed_gates: Sequence[FailedGate] = ()


def run_blocks(
    blocks: Sequence[BlockText], session: Session, escaper: Escaper, fail_fast: bool = False
) -> list[BlockResult]:
    """With `fail_fast`, blocks that have not started when one fails give nothing."""
    return _Scheduler(blocks, session, escaper, fail_fast).results()


class _Scheduler:
    """Blocks are known here by their index."""

    def __init__(self, blocks: Sequence[BlockText], session: Session, escaper: Escaper, fail_fast: bool) -> None:
        self._blocks = blocks
        self._session = session
        self._limits = session.settings.limits
        self._escaper = escaper
        self._fail_fast = fail_fast
        self._tasks: dict[int, Task] = {}
        self._results: dict[int, BlockResult] = {}
        self._has_failed = False
        self._pattern_size = 0
        self._output_size = 0

    def results(self) -> list[BlockResult]:
        for index in range(len(self._blocks)):
            try:
                self._tasks[index] = self._prepare(index)
            except WebSedError as error:
                self._results[index] = self._failure(index, error)
        if sum(bool(task.plan.spec.reading) for task in self._tasks.values()) > 1:
            self._session.share_records()
        waiting = self._waiting_for_the_network()
        if len(waiting) > 1:
            self._run_side_by_side(waiting)
        else:
            self._results |= {index: self._run(index) for index in self._tasks}
        return [self._results[index] for index in range(len(self._blocks))]

    def _prepare(self, index: int) -> Task:
        self._session.budget.check()
        self._limits.check("blocks", index + 1, "the page has too many blocks")
        if self._pattern_size > BLOCKS_WORTH * self._limits.pattern_size:
            raise self._limits.too_big("pattern_size", "the page's patterns are too large when compiled")
        plan = plan_in_page(self._blocks[index], self._session)
        self._pattern_size += plan.spec.pattern_size
        return find_sources(plan, self._session)

    def _waiting_for_the_network(self) -> list[int]:
        """It also tells the client what to expect, so that blocks share their downloads."""
        requests = [request for task in self._tasks.values() for request in task.requests]
        follows_links = {index for index, task in self._tasks.items() if len(task.plan.stages) > 1}
        stored: set[Request] = set()
        if requests or follows_links:
            stored = self._session.http.expect(requests)
        return [
            index
            for index, task in self._tasks.items()
            if index in follows_links or not stored.issuperset(task.requests)
        ]

    def _run_side_by_side(self, waiting: list[int]) -> None:
        from websed.threads import thread_pool

        # The first block of each source starts before the second of any, so that all the downloads start at once.
        readers: Counter[tuple[Request, ...]] = Counter()
        rank = {}
        for index in waiting:
            requests = tuple(self._tasks[index].requests)
            readers[requests] += 1
            rank[index] = readers[requests]
        with thread_pool(THREADS) as executor:
            futures = {index: executor.submit(self._run, index) for index in sorted(waiting, key=rank.__getitem__)}
            self._results |= {index: self._run(index) for index in self._tasks if index not in futures}
            self._results |= {index: future.result() for index, future in futures.items()}

    def _run(self, index: int) -> BlockResult:
        try:
            if self._has_failed and self._fail_fast:
                return BlockResult("")
            return self._result(index)
        finally:
            if requests := self._tasks[index].requests:
                self._session.http.stop_expecting(requests)

    def _result(self, index: int) -> BlockResult:
        pieces: list[str] = []
        try:
            task = with_archive_opened(self._tasks[index], self._session)
        except WebSedError as failure:
            return self._failure(index, failure)
        outcome = execute(task, self._session, self._escaper, pieces.extend)
        error = outcome.error
        if not error:
            self._output_size += outcome.size
            if self._output_size > BLOCKS_WORTH * self._limits.output_bytes:
                error = self._limits.passed("output_bytes", "the page's output is too large")
        if error:
            return self._failure(index, error)._replace(warnings=outcome.warnings)

        text = "".join(pieces)
        for notice in outcome.notices:
            remark = self._escaper.remark(notice)
            if self._blocks[index].is_inline:
                text = f"{text.rstrip(self._escaper.line_seam).rstrip()} {remark}\n"
            else:
                text = f"{remark}\n\n{text}"
        return BlockResult(text, None, outcome.warnings, outcome.notices, outcome.failed_gates)

    def _failure(self, index: int, error: WebSedError) -> BlockResult:
        self._has_failed = True
        return BlockResult(self._escaper.failure(error.at(self._blocks[index].line)) + "\n", error)
