"""WebSed as an extension of Python-Markdown, and so of MkDocs."""

from __future__ import annotations

import logging
from typing import Any

from markdown import Markdown
from markdown.extensions import Extension
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor

from websed.config import load_settings
from websed.engine.nested import WikiSession
from websed.engine.page import fill_page
from websed.escaping.tokens import Tokens
from websed.language.markers import has_opener
from websed.sources.wiki import Folder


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
        md.postprocessors.register(_SwapValues(md, blocks), "websed", -10)


class _RunBlocks(Preprocessor):
    def __init__(self, md: Markdown, options: dict[str, Any]) -> None:
        super().__init__(md)
        self.tokens: Tokens | None = None
        self._options = options

    def run(self, lines: list[str]) -> list[str]:
        text = "\n".join(lines)
        if not has_opener(text):
            return lines
        root, page, logger = ".", None, "websed"
        # MkDocs tells extensions nothing, but its own link processor knows the site and the page.
        if "relpath" in self.md.treeprocessors:
            links: Any = self.md.treeprocessors["relpath"]
            root, page, logger = links.config.docs_dir, links.file.src_uri, "mkdocs.extension.websed"
        allow = self._options["allow"]
        settings = load_settings(self._options["config"] or None, allow=[allow] if isinstance(allow, str) else allow)
        self.tokens = Tokens()
        filled = fill_page(text, WikiSession(settings, Folder(self._options["root"] or root), page=page), self.tokens)
        for message in (*filled.errors, *filled.warnings, *filled.notices):
            logging.getLogger(logger).warning("%s: %s", page or "WebSed", message)
        return filled.text.split("\n")


class _SwapValues(Postprocessor):
    def __init__(self, md: Markdown, blocks: _RunBlocks) -> None:
        super().__init__(md)
        self._blocks = blocks

    def run(self, text: str) -> str:
        return self._blocks.tokens.swapped(text) if self._blocks.tokens else text
