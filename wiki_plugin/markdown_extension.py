"""WebSed as an extension of Python-Markdown, and so of MkDocs."""

from __future__ import annotations

import logging
from typing import Any

from markdown import Markdown
from markdown.extensions import Extension
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor

from websed.engine.page import fill_page
from websed.engine.session import Run
from websed.escaping.for_hosts import HostEscaper
from websed.escaping.html_places import restore_values
from websed.escaping.tokens import HiddenText
from websed.language.markers import has_opener
from websed.settings import load_settings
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
        self.hidden: HiddenText | None = None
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
        escaper = HostEscaper()
        filled = fill_page(text, Run(settings, Folder(self._options["root"] or root), page=page), escaper)
        for message in (*filled.errors, *filled.warnings, *filled.notices):
            logging.getLogger(logger).warning("%s: %s", page or "WebSed", message)
        self.hidden = escaper.hide(filled.text)
        return self.hidden.text.split("\n")


class _SwapValues(Postprocessor):
    def __init__(self, md: Markdown, blocks: _RunBlocks) -> None:
        super().__init__(md)
        self._blocks = blocks

    def run(self, text: str) -> str:
        return restore_values(text, self._blocks.hidden) if self._blocks.hidden else text
