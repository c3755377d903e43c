"""WebSed as an extension of Python-Markdown, and so of MkDocs."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from markdown import Markdown
from markdown.extensions import Extension
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor

from websed.hosts import (
    Folder,
    HiddenText,
    HostEscaper,
    HostPage,
    assets_for,
    has_opener,
    load_settings,
    restore_values,
    without_secrets,
)


class WebSedExtension(Extension):
    def __init__(self, **options: Any) -> None:
        self.config = {
            "root": ["", "The wiki's folder. Default: MkDocs's docs folder, else the current one."],
            "config": ["", "The operator's websed.toml. Default: WEBSED_CONFIG, else the user's."],
            "allow": [[], "Private hosts that pages may read."],
        }
        super().__init__(**options)

    def extendMarkdown(self, md: Markdown) -> None:
        blocks = _RunBlocks(md, self.getConfigs())
        # Before tabs are expanded and fences are set aside, so that both work in a block and in its output.
        md.preprocessors.register(blocks, "websed", 31)
        md.treeprocessors.register(_EndOfTree(md, blocks), "websed", -1000)
        md.postprocessors.register(_RestoreValues(md, blocks), "websed", -10)


class _Site(NamedTuple):
    root: str = "."
    page: str | None = None
    logger: str = "websed"


class _RunBlocks(Preprocessor):
    def __init__(self, md: Markdown, options: dict[str, Any]) -> None:
        super().__init__(md)
        self.hidden: HiddenText | None = None
        self.escaper = HostEscaper()
        self.is_tree_done = False
        self._options = options

    def run(self, lines: list[str]) -> list[str]:
        text = "\n".join(lines)
        self.is_tree_done = False
        if not has_opener(text):
            return without_secrets(text).split("\n")
        site = self._site()
        allow = self._options["allow"]
        if isinstance(allow, str):
            allow = [allow]
        settings = load_settings(self._options["config"] or None, allow=allow)
        page = HostPage(Folder(self._options["root"] or site.root), settings, site.page)
        filled = page.filled(text)
        for message in (*filled.errors, *filled.warnings, *filled.notices):
            logging.getLogger(site.logger).warning("%s: %s", site.page or "WebSed", message)
        self.escaper = page.escaper
        self.hidden = page.escaper.hide(filled.text)
        return self.hidden.text.split("\n")

    def _site(self) -> _Site:
        """MkDocs tells extensions nothing, but its own link processor knows the site and the page."""
        if "relpath" not in self.md.treeprocessors:
            return _Site()
        links: Any = self.md.treeprocessors["relpath"]
        return _Site(links.config.docs_dir, links.file.src_uri, "mkdocs.extension.websed")


class _EndOfTree(Treeprocessor):
    """Until this runs, postprocessors are given only parts of the page, such as a heading for the contents."""

    def __init__(self, md: Markdown, blocks: _RunBlocks) -> None:
        super().__init__(md)
        self._blocks = blocks

    def run(self, root: Element) -> None:
        self._blocks.is_tree_done = True


class _RestoreValues(Postprocessor):
    def __init__(self, md: Markdown, blocks: _RunBlocks) -> None:
        super().__init__(md)
        self._blocks = blocks

    def run(self, text: str) -> str:
        if self._blocks.hidden is None:
            return text
        if not self._blocks.is_tree_done:
            return restore_values(text, self._blocks.hidden)
        html = self._blocks.escaper.restored(text, self._blocks.hidden)
        return html + assets_for(html)
