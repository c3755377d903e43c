"""Runs the blocks of a page, those that fetch side by side, and puts each one's output in its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from websed.engine.execute import BlockRun, places_of
from websed.engine.session import Run
from websed.errors import WebSedError, out_of_memory
from websed.escaping.base import Escaper
from websed.http.request import Request
from websed.language.markers import BlockText, find_blocks
from websed.masking import masked
from websed.output.fill import Filler
from websed.output.render import render
from websed.plan.plan import Plan
from websed.sources.locate import Place

THREADS = 50
# A page may hold this many times the compiled patterns, and the output, that one block may.
BLOCKS_WORTH = 5


class Outcome(NamedTuple):
    """What one block gave. `text` is its output, or its message, with the values in the page's escaper."""

    text: str
    error: WebSedError | None = None
    warnings: Sequence[str] = ()
    notices: Sequence[str] = ()


class FilledPage(NamedTuple):
    text: str
    errors: list[WebSedError]
    warnings: list[str]
    notices: list[str]


class _Ready(NamedTuple):
    block: BlockText
    plan: Plan
    places: list[Place]

    @property
    def requests(self) -> list[Request]:
        return [place.target for place in self.places if place.kind == "web"]


def fill_page(
    text: str,
    run: Run,
    escaper: Escaper,
    fail_fast: bool = False,
    chosen: Callable[[BlockText], bool] | None = None,
) -> FilledPage:
    """A block that is not `chosen` is skipped. The result still has to be finished by its escaper, or its host."""
    blocks = find_blocks(text)
    running = [block for block in blocks if not chosen or chosen(block)]
    outcomes = dict(zip((block.start for block in running), run_blocks(running, run, escaper, fail_fast)))
    parts, position = [], 0
    for block in blocks:
        written = text[block.start : block.end]
        outcome = outcomes.get(block.start)
        output = outcome.text if outcome else escaper.remark(f"The block {block.name} was skipped.") + "\n"
        if block.error and output:  # where it ends is not known, so none of the page's text is dropped
            output += masked(written.lstrip(" \t")).replace("\r\n", "\n")
        parts += [text[position : block.start], _in_place(output, block, written)]
        position = block.end
    return FilledPage(
        "".join(parts) + text[position:],
        [outcome.error for outcome in outcomes.values() if outcome.error],
        list(dict.fromkeys(warning for outcome in outcomes.values() for warning in outcome.warnings)),
        list(dict.fromkeys(notice for outcome in outcomes.values() for notice in outcome.notices)),
    )


def _in_place(output: str, block: BlockText, written: str) -> str:
    """With the block's indent and the page's line ends."""
    if block.is_inline or not written.endswith(("\n", "\r")):
        output = output.removesuffix("\n")
    if block.indent:
        output = re.sub(r"(?m)^(?=.)", block.indent, output)
    line_end = re.search(r"\r?\n|\r(?!\r)", written)
    return output.replace("\n", line_end[0]) if line_end and line_end[0] != "\n" else output


def run_blocks(blocks: Sequence[BlockText], run: Run, escaper: Escaper, fail_fast: bool = False) -> list[Outcome]:
    """With `fail_fast`, blocks that have not started when one fails give nothing."""
    page = _PageRun(run, escaper, fail_fast)
    prepared = [page.prepare(number, block) for number, block in enumerate(blocks, 1)]
    outcomes = {index: each for index, each in enumerate(prepared) if isinstance(each, Outcome)}
    ready = {index: each for index, each in enumerate(prepared) if isinstance(each, _Ready)}
    fetching = [index for index, each in ready.items() if each.requests or len(each.plan.stages) > 1]
    if fetching:
        at_hand = run.web.expect([request for index in fetching for request in ready[index].requests])
        fetching = [i for i in fetching if len(ready[i].plan.stages) > 1 or not at_hand.issuperset(ready[i].requests)]
    if len(fetching) < 2:
        outcomes |= {index: page.execute(each) for index, each in ready.items()}
        return [outcomes[index] for index in range(len(blocks))]

    from websed.threads import thread_pool

    # The first block of each source starts before the second of any, so that all the downloads start at once.
    turns: dict[tuple[Request, ...], int] = {}
    turn = {}
    for index in fetching:
        key = tuple(ready[index].requests)
        turn[index] = turns[key] = turns.get(key, 0) + 1
    with thread_pool(THREADS) as executor:
        futures = {
            index: executor.submit(page.execute, ready[index]) for index in sorted(fetching, key=turn.__getitem__)
        }
        outcomes |= {index: page.execute(each) for index, each in ready.items() if index not in futures}
        outcomes |= {index: future.result() for index, future in futures.items()}
    return [outcomes[index] for index in range(len(blocks))]


class _PageRun:
    def __init__(self, run: Run, escaper: Escaper, fail_fast: bool) -> None:
        self._run, self._escaper, self._fail_fast = run, escaper, fail_fast
        self._has_failed = False
        self._pattern_size = self._output_size = 0

    def prepare(self, number: int, block: BlockText) -> _Ready | Outcome:
        run, limits = self._run, self._run.settings.limits
        try:
            run.budget.check()
            limits.check("blocks", number, "the page has too many blocks")
            if self._pattern_size > BLOCKS_WORTH * limits.pattern_size:
                raise limits.too_big("pattern_size", "the page's patterns are too large when compiled")
            plan = run.plan_of(block)
            self._pattern_size += plan.spec.pattern_size
            return _Ready(block, plan, places_of(plan, run))
        except WebSedError as error:
            return self._failure(error, block)

    def execute(self, ready: _Ready) -> Outcome:
        try:
            return Outcome("") if self._has_failed and self._fail_fast else self._output(ready)
        finally:
            if ready.requests:
                self._run.web.stop_expecting(ready.requests)

    def _output(self, ready: _Ready) -> Outcome:
        with closing(BlockRun(ready.plan, ready.places, self._run)) as block:
            try:
                filler = Filler(block.evaluator, self._escaper)
                text = "".join(render(ready.plan, block, filler))
                self._output_size += filler.size
                size = self._output_size / BLOCKS_WORTH
                self._run.settings.limits.check("output_bytes", size, "the page's output is too large")
            except WebSedError as error:
                return self._failure(error, ready.block)._replace(warnings=list(block.findings.warnings))
            except MemoryError:
                return self._failure(out_of_memory(), ready.block)
        for notice in block.findings.notices:
            remark = self._escaper.remark(notice)
            text = f"{text.rstrip()} {remark}\n" if ready.block.is_inline else f"{remark}\n\n{text}"
        return Outcome(text, None, list(block.findings.warnings), list(block.findings.notices))

    def _failure(self, error: WebSedError, block: BlockText) -> Outcome:
        self._has_failed = True
        return Outcome(self._escaper.failure(error.at(block.line)) + "\n", error)
