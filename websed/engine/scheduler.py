"""Runs the blocks of a page: those that must wait for the network side by side, and the others in turn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from websed.engine.execute import execute
from websed.engine.planning import Task, find_sources, plan_in_page, with_archive_opened
from websed.engine.session import BlockResult, Session
from websed.errors import NotAnswered, WebSedError
from websed.language.pages import BlockText
from websed.language.planner import Plan
from websed.output.escaping.base import Escaper
from websed.sources.http.request import Request, is_url

THREADS = 50
LISTINGS = 8  # at a time, each with threads of its own
# A page may hold this many times the compiled patterns, and the output, that one block may.
BLOCKS_WORTH = 5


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
        self._plans: dict[int, Plan] = {}
        self._tasks: dict[int, Task] = {}
        self._results: dict[int, BlockResult] = {}
        self._has_failed = False
        self._pattern_size = 0
        self._output_size = 0

    def results(self) -> list[BlockResult]:
        by_listing: dict[str, list[int]] = {}
        for index, block in enumerate(self._blocks):
            if result := self._session.remote_results.get(block):
                self._results[index] = result
                continue
            try:
                self._plans[index] = self._plan(index)
            except WebSedError as error:
                self._results[index] = self._failure(index, error)
            else:
                by_listing.setdefault(_listed_url(self._plans[index]), []).append(index)

        unlisted = by_listing.pop("", [])
        if by_listing:
            self._run_beside_listings(unlisted, list(by_listing.values()))
        else:
            self._run_group(unlisted)
        return [self._results[index] for index in range(len(self._blocks))]

    def _plan(self, index: int) -> Plan:
        self._session.budget.check()
        self._limits.check("blocks", index + 1, "the page has too many blocks")
        if self._pattern_size > BLOCKS_WORTH * self._limits.pattern_size:
            raise self._limits.too_big("pattern_size", "the page's patterns are too large when compiled")
        plan = plan_in_page(self._blocks[index], self._session)
        self._pattern_size += plan.spec.pattern_size
        return plan

    def _run_beside_listings(self, unlisted: list[int], groups: list[list[int]]) -> None:
        """A server that is slow to list a folder holds up only the blocks that name that folder."""
        from websed.processes import thread_pool

        self._session.http  # noqa: B018  (made now, or each thread might make its own)
        with thread_pool(LISTINGS) as executor:
            futures = [executor.submit(self._run_group, group) for group in groups]
            self._run_group(unlisted)
            for future in futures:
                future.result()

    def _run_group(self, group: list[int]) -> None:
        for index in group:
            try:
                self._session.budget.check()
                self._tasks[index] = find_sources(self._plans[index], self._session)
            except WebSedError as error:
                self._keep(index, self._failure(index, error), is_remote=bool(_listed_url(self._plans[index])))
        tasks = {index: self._tasks[index] for index in group if index in self._tasks}
        waiting = self._waiting_for_the_network(tasks)
        if len(tasks) == 1:
            waiting = []

        in_turn = sorted(tasks.keys() - waiting)
        if not self._fail_fast:
            # A page or a table that a block reads may itself wait, and use up the time of those behind it.
            in_turn.sort(key=lambda index: not _reads_only_files(tasks[index]))
        if waiting:
            self._run_side_by_side(waiting, in_turn)
        else:
            self._run_in_turn(in_turn)

    def _waiting_for_the_network(self, tasks: dict[int, Task]) -> list[int]:
        """It also tells the client what to expect, so that blocks share their downloads."""
        requests = [request for task in tasks.values() for request in task.requests]
        follows_links = {index for index, task in tasks.items() if len(task.plan.stages) > 1}
        stored: set[Request] = set()
        if requests or follows_links:
            stored = self._session.http.expect(requests)
        return [
            index for index, task in tasks.items() if index in follows_links or not stored.issuperset(task.requests)
        ]

    def _run_in_turn(self, indexes: list[int]) -> None:
        for index in indexes:
            self._run(index)

    def _run_side_by_side(self, waiting: list[int], in_turn: list[int]) -> None:
        from websed.processes import thread_pool

        # The first block of each source starts before the second of any, so that all the downloads start at once.
        readers: Counter[tuple[Request, ...]] = Counter()
        rank = {}
        for index in waiting:
            requests = tuple(self._tasks[index].requests)
            readers[requests] += 1
            rank[index] = readers[requests]
        with thread_pool(THREADS) as executor:
            futures = [executor.submit(self._run, index) for index in sorted(waiting, key=rank.__getitem__)]
            self._run_in_turn(in_turn)
            for future in futures:
                future.result()

    def _run(self, index: int) -> None:
        try:
            result = BlockResult("") if self._has_failed and self._fail_fast else self._result(index)
            self._keep(index, result, is_remote=not _reads_only_files(self._tasks[index]))
        finally:
            if requests := self._tasks[index].requests:
                self._session.http.stop_expecting(requests)

    def _keep(self, index: int, result: BlockResult, is_remote: bool) -> None:
        self._results[index] = result
        if is_remote:
            self._session.remote_results[self._blocks[index]] = result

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
            if outcome.notices and not isinstance(error, NotAnswered):
                error.means(f"{error.meaning} ({'; '.join(outcome.notices)})")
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


def _listed_url(plan: Plan) -> str:
    """The folder on the web that must be listed to find the block's documents. Empty if there is none."""
    for name in plan.spec.sources:
        if is_url(name.text) and name.fields:
            return name.text.partition("{")[0]
    return ""


def _reads_only_files(task: Task) -> bool:
    spec = task.plan.spec
    steps = [step for each in (spec, *spec.sequels) for stage in each.stages for step in stage.steps]
    if len(spec.stages) > 1 or any(step.reads_a_source for step in steps):
        return False
    if any(is_url(name.text) for name in spec.sources):
        return False
    return all(job.source.file for job in task.jobs)
