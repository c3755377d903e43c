"""Finds the block that `@use` names: a preset, `Page` or `Page:NAME`."""

from __future__ import annotations

import os

from websed.errors import SourceError, WrongBlock, quoted, suggestion
from websed.language.markers import BlockText, find_blocks, has_opener, only_block
from websed.presets import preset_names, preset_text
from websed.settings import Settings
from websed.sources.wiki import Wiki

_BLOCKS_WORTH = 10  # a file of more than this many blocks' size is a log, and is not read to look for one


class Library:
    def __init__(self, wiki: Wiki, settings: Settings) -> None:
        self.has_read_a_page = False
        self._wiki = wiki
        self._settings = settings

    def __call__(self, name: str) -> tuple[BlockText, bool]:
        """The block, and whether its headers must stay with its own source."""
        if name in preset_names():
            return only_block(preset_text(name)), False
        self.has_read_a_page = True
        page, label = name.rsplit(":", 1) if ":" in name else (name, None)
        blocks = self._blocks_of(page, name)
        chosen = [block for block in blocks if label in (None, block.name)]
        if len(chosen) != 1:
            how_many = "several blocks" if chosen else "no such block"
            labels = [block.name for block in blocks if block.name]
            raise WrongBlock(f"{quoted(page)} has {how_many}", suggestion(label or "", labels, "named blocks"))
        return chosen[0], not self._settings.trusted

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
