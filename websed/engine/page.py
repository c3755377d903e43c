"""Runs the blocks of a page, and puts the output of each in its place.

Blocks that must wait for the network run side by side, and the others in turn. An output is then fitted to where its
block stood: a line of its own, a sentence, an item, a quote or a cell.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from websed.engine.execute import execute
from websed.engine.planning import Task, find_sources, plan_in_page, with_archive_opened
from websed.engine.session import BlockResult, Session
from websed.errors import FailedGate, NotAnswered, WebSedError
from websed.language.pages import BlockText, find_blocks, with_margin
from websed.language.planner import Plan
from websed.output.escaping.base import Escaper
from websed.output.escaping.marking import MarkingEscaper, is_prose, is_rows
from websed.output.escaping.marks import LINE, TABLE, without_marks
from websed.records.copies import StoredCopy, notices_of
from websed.sources.block_secrets import without_secrets
from websed.sources.http.request import Request, is_url

Chooser = Callable[[BlockText], bool]

THREADS = 50  # blocks that wait for the network at a time
LISTINGS = 8  # at a time, each with threads of its own
# A page may hold this many times the compiled patterns, and the output, that one block may.
BLOCKS_WORTH = 5


class FilledPage(NamedTuple):
    """A page with its blocks replaced, and what they had to say."""

    text: str  # its escaper has yet to finish it
    errors: list[WebSedError]
    warnings: list[str]
    remarks: list[str]
    failed_gates: list[FailedGate]
    copies: list[StoredCopy]

    @property
    def notices(self) -> list[str]:
        """All that the page's reader is told."""
        return self.remarks + notices_of(self.copies)


def fill_page(
    text: str,
    session: Session,
    escaper: Escaper,
    fail_fast: bool = False,
    chosen: Chooser | None = None,
    shows_warnings: bool = False,
    find: Callable[[str], list[BlockText]] = find_blocks,
) -> FilledPage:
    """Replaces each block of a page with its output or its error. A block that is not `chosen` is skipped."""
    blocks = find(text)
    running = [block for block in blocks if not chosen or chosen(block)]
    if isinstance(escaper, MarkingEscaper) and without_marks(text) != text:
        # One in the author's text would turn values into text, and text into values.
        text = without_marks(text)
        running = [_without_marks(block) for block in running]
    results = run_blocks(running, session, escaper, fail_fast)
    result_at = {block.start: result for block, result in zip(running, results)}

    starts = [block.start for block in blocks] + [len(text)]
    parts = [without_secrets(text[: starts[0]])]
    unshown: list[str] = []
    for block, next_start in zip(blocks, starts[1:]):
        result = result_at.get(block.start)
        output = result.text if result else escaper.remark(f"The block {block.name} was skipped.") + "\n"
        written = text[block.start : block.end]
        if block.error and not block.last_output:  # where it ends is not known, so none of the page is dropped
            parts.append(_in_place(output, block, written + "\n", escaper))
            following = without_secrets(text[block.start : next_start])
        else:
            parts.append(_in_place(output, block, written, escaper))
            following = without_secrets(text[block.end : next_start])

        if result and shows_warnings:
            unshown += result.warnings
        # Warnings wait for the paragraph's end, where they cannot break a table, a link or a heading.
        if unshown and (end := _paragraph_end(following, written, next_start == len(text))) is not None:
            indent = "" if block.is_inline else block.indent
            following = following[:end] + warning_notes(unshown, escaper, indent) + following[end:]
            unshown = []
        parts.append(following)
    return FilledPage(
        text="".join(parts),
        errors=[result.error for result in results if result.error],
        warnings=list(dict.fromkeys(warning for result in results for warning in result.warnings)),
        remarks=list(dict.fromkeys(remark for result in results for remark in result.remarks)),
        failed_gates=[gate for result in results for gate in result.failed_gates],
        copies=[copy for result in results for copy in result.copies],
    )


def run_blocks(
    blocks: Sequence[BlockText], session: Session, escaper: Escaper, fail_fast: bool = False
) -> list[BlockResult]:
    """Runs blocks, and returns their results in order.

    With `fail_fast`, blocks that have not started when one fails give nothing.
    """
    results = _Scheduler(blocks, session, escaper, fail_fast).results()
    return [_with_notices(result, block, session.told, escaper) for result, block in zip(results, blocks)]


def _with_notices(result: BlockResult, block: BlockText, told: set[str], escaper: Escaper) -> BlockResult:
    """Puts a block's notices in its text, less that of its stored copies if a block above has told of them.

    Verdicts say themselves that they are from a copy, so all those of one server need only one notice.
    """
    notices = result.remarks
    if not told.issuperset(copy.server if result.shows_staleness else copy.url for copy in result.copies):
        notices = result.notices
        told.update(name for copy in result.copies for name in (copy.server, copy.url))
    text = result.text
    # A report may be long, though its block is one line.
    goes_after = block.is_inline and (block.follows_text or block.is_in_cell or not result.shows_staleness)
    for remark in map(escaper.remark, notices):
        text = f"{text.rstrip(escaper.line_seam).rstrip()} {remark}\n" if goes_after else f"{remark}\n\n{text}"
    return result._replace(text=text)


class _Scheduler:
    """Decides when and on which thread each block runs. Blocks are known here by their index."""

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
        """Runs each group on a thread, so a slow listing holds up only the blocks that name its folder."""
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
        """The blocks that will wait. It also tells the client what to expect, so they share downloads."""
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

        return BlockResult(
            text="".join(pieces),
            warnings=outcome.warnings,
            remarks=outcome.remarks,
            failed_gates=outcome.failed_gates,
            copies=outcome.copies,
            shows_staleness=task.plan.spec.shows_staleness,
        )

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
    if len(spec.stages) > 1 or spec.runs.against or any(step.reads_a_source for step in steps):
        return False
    if any(is_url(name.text) for name in spec.sources):
        return False
    return all(job.source.file for job in task.jobs)


def _in_place(output: str, block: BlockText, written: str, escaper: Escaper) -> str:
    """Fits an output to its block's place. `written` is the text of the page that it replaces."""
    if block.is_in_cell and not is_rows(output):
        output = escaper.within_one_line(output)
    output = _without_needless_seams(output)
    if block.follows_text:
        # A table cannot start within a sentence.
        output = "\n" + output if output.startswith(TABLE) else output.lstrip(LINE)
    text = output.rstrip(LINE)
    last_seam = output[len(text) :]
    ends_line = written.endswith(("\n", "\r"))
    if not ends_line:
        text = text.removesuffix("\n")
    elif block.padding is not None and not text.endswith("\n"):
        text += "\n"  # the bullet before it must not join the next line
    text = with_margin(text, block.indent)
    if block.padding is not None:
        is_one_line = "\n" not in text.rstrip("\n")
        text = ("" if is_one_line else block.padding) + text.removeprefix(block.indent)
    return with_line_ends(text, written) + (last_seam if ends_line else "")


def _without_needless_seams(output: str) -> str:
    """Takes the seams off a single record, which may be part of the page's own sentence."""
    if LINE not in output:
        return output
    inner = output.strip(LINE)
    return inner if LINE not in inner and is_prose(inner.partition("\n")[0]) else output


def with_line_ends(output: str, like: str) -> str:
    """The output, with the line ends of the text `like`."""
    line_end = re.search(r"\r{0,2}\n|\r", like)
    return output.replace("\n", line_end[0]) if line_end else output


def _without_marks(block: BlockText) -> BlockText:
    return block._replace(lines=tuple(line._replace(text=without_marks(line.text)) for line in block.lines))


def warning_notes(warnings: Sequence[str], escaper: Escaper, indent: str = "") -> str:
    """A paragraph for each warning, to follow a paragraph of the page."""
    return "".join(f"\n\n{indent}{escaper.remark(f'Warning: {warning}')}\n" for warning in dict.fromkeys(warnings))


def _paragraph_end(following: str, written: str, is_last: bool) -> int | None:
    """Where the paragraph ends in the text that follows a block, if it does."""
    if written.endswith("\n") and re.match(r"[ \t\r]*\n", following):
        return 0
    if blank_line := re.search(r"\r?\n[ \t\r]*\n", following):
        return blank_line.start()
    return len(following) if is_last else None
