"""Finds the blocks that `@use` names: a preset, `Page` or `Page:NAME`."""

from __future__ import annotations

import os
from collections.abc import Sequence

from websed.errors import SourceError, WrongBlock, quoted, suggestion
from websed.language.block import split_block
from websed.language.markers import BlockText, find_blocks, has_opener, only_block
from websed.presets import preset_blocks, preset_names
from websed.settings import Settings
from websed.sources.wiki import Folder, Wiki

_BLOCKS_WORTH = 10  # a file of more than this many blocks' size is a log, and is not read to look for one


class Library:
    def __init__(self, wiki: Wiki, settings: Settings) -> None:
        self.has_read_a_page = False
        self._found: dict[str, tuple[Sequence[BlockText], bool]] = {}
        self._adapted: dict[str, list[BlockText]] = {}
        self._wiki = wiki
        self._settings = settings

    def __call__(self, name: str) -> tuple[Sequence[BlockText], bool]:
        """The blocks, and whether their headers must stay with their own source."""
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> tuple[Sequence[BlockText], bool]:
        page, label = name.rsplit(":", 1) if ":" in name else (name, None)
        is_preset = page in preset_names() and (label is None or len(preset_blocks(page)) > 1)
        if is_preset and not self._has_own(page, label):
            return _chosen(preset_blocks(page), page, label), False
        self.has_read_a_page = True
        return _chosen(self._blocks_of(page, name), page, label), not self._settings.trusted

    def _has_own(self, page: str, label: str | None) -> bool:
        """Whether the wiki has adapted a preset that is a page of blocks. Any other page of that name has not."""
        if len(preset_blocks(page)) == 1:
            return False
        self.has_read_a_page = True
        if page not in self._adapted:
            self._adapted[page] = self._blocks_if_any(page)
        blocks = self._adapted[page]
        if not _can_be_used_whole(blocks):
            return False
        itself = {f"@use {page}", f"@use {page}:{label}"}
        chosen = [block for block in blocks if label in (None, block.name)]
        lines = [" ".join(line.text.split()) for block in chosen for line in block.lines]
        return bool(chosen) and itself.isdisjoint(lines)

    def _blocks_if_any(self, page: str) -> list[BlockText]:
        wiki = self._wiki
        asked_for = wiki.files_asked_for if isinstance(wiki, Folder) else set()
        before = asked_for.copy()
        try:
            blocks = [] if wiki.file(wiki.find(page)[0]) else self._blocks_of(page, page)
        except SourceError:
            blocks = []
        if not blocks:  # it is no input then. It may be the last report, which must be replaced
            asked_for &= before
        return blocks

    def _blocks_of(self, name: str, as_written: str) -> list[BlockText]:
        try:
            page = self._wiki.find(name)[0]
        except SourceError:
            mend = suggestion(as_written, preset_names(), "presets")
            raise WrongBlock("there is no such preset or page", mend) from None
        file = self._wiki.file(page)
        limits = self._settings.limits
        if file and os.path.getsize(file) > _BLOCKS_WORTH * limits.block_bytes:
            raise limits.too_big("block_bytes", f"{quoted(page)} is too large to hold a block")
        text = self._wiki.text(page)
        if file and "\0" in text:  # a message would quote its lines, in a form that cannot be masked
            raise WrongBlock(f"{quoted(page)} is not text", "save it as UTF-8")
        if file and not has_opener(text):  # a file that is just one block needs no opener
            return [only_block(text)]
        return find_blocks(text)


def _can_be_used_whole(blocks: Sequence[BlockText]) -> bool:
    """Whether the page is made for that: each block has a name, and none a source."""
    return all(block.name and (block.error or not split_block(block).source) for block in blocks)


def _chosen(blocks: Sequence[BlockText], page: str, label: str | None) -> Sequence[BlockText]:
    chosen = [block for block in blocks if label in (None, block.name)]
    if len(chosen) == 1:
        return chosen
    if chosen and label is None and _can_be_used_whole(chosen):
        return chosen
    how_many = "several blocks" if chosen else "no such block"
    labels = [block.name for block in blocks if block.name]
    raise WrongBlock(f"{quoted(page)} has {how_many}", suggestion(label or "", labels, "named blocks"))
