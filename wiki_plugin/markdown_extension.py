"""WebSed as an extension of Python-Markdown, and so of MkDocs and Zensical."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element

from markdown import Markdown
from markdown.extensions import Extension
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor

from websed.hosts import (
    LINK_PREFIX,
    TOKEN,
    Folder,
    HiddenText,
    HostPage,
    Settings,
    WebSedError,
    details_in_page,
    has_opener,
    load_settings,
    restored_title,
    without_secrets,
)
from wiki_plugin.markdown_sites import SiteBuilder, rebuild_in_dirty_mkdocs, site_of


class WebSedExtension(Extension):
    """Runs a page's blocks before Markdown reads it, and puts their values into the finished HTML."""

    def __init__(self, **options: Any) -> None:
        self.config = {
            "root": ["", "The wiki's folder. Default: MkDocs's docs folder, else the current one."],
            "config": ["", "The operator's websed.toml. Default: WEBSED_CONFIG, else the user's."],
            "allow": [[], "Private hosts that pages may read."],
        }
        super().__init__(**options)

    def extendMarkdown(self, md: Markdown) -> None:
        rebuild_in_dirty_mkdocs()
        blocks = _RunBlocks(md, self.getConfigs())
        # Before tabs are expanded and fences are set aside, so that both work in a block and in its output.
        md.preprocessors.register(blocks, "websed", 31)
        md.treeprocessors.register(_ShieldLinks(md, blocks), "websed_links", 0.5)  # MkDocs's own step is at 0
        md.treeprocessors.register(_EndOfTree(md, blocks), "websed", -1000)
        md.postprocessors.register(_RestoreValues(md, blocks), "websed", -10)


class _RunBlocks(Preprocessor):
    """Replaces each block with its output, in which tokens stand for the values."""

    def __init__(self, md: Markdown, options: dict[str, Any]) -> None:
        super().__init__(md)
        self.page: _ConvertingPage | None = None  # if it has blocks
        self._options = options

    def run(self, lines: list[str]) -> list[str]:
        text = "\n".join(lines)
        self.page = None
        if not has_opener(text):
            return without_secrets(text).split("\n")
        self.page = _ConvertingPage(site_of(self.md), self._options, text)
        return self.page.hidden.text.split("\n")


class _ConvertingPage:
    """A page whose blocks have run, on its way through Markdown."""

    def __init__(self, site: SiteBuilder, options: dict[str, Any], text: str) -> None:
        self.site = site
        self.is_tree_done = False
        self._wiki = Folder(site.path(options["root"]) if options["root"] else site.docs_folder)
        settings = self._settings(options)
        named_folders = [folder for name, folder in settings.folders if f"{name}:" in text]
        settings_file = [site.path(options["config"])] if options["config"] else []
        site.watch([self._wiki.root, *named_folders, *settings_file])

        self._host = HostPage(self._wiki, settings, site.page)
        filled = self._host.filled(text)
        site.report([*map(details_in_page, filled.errors), *filled.warnings, *filled.notices])
        self.hidden = self._host.escaper.hide(filled.text)

    def _settings(self, options: dict[str, Any]) -> Settings:
        file = self.site.path(options["config"]) if options["config"] else None
        allow = options["allow"]
        try:
            return load_settings(file, allow=[allow] if isinstance(allow, str) else allow)
        except WebSedError as error:
            self.site.stop(error)

    def restored(self, html: str) -> str:
        if not self.is_tree_done:
            return restored_title(html, self.hidden)
        html = self._host.escaper.restored(html, self.hidden, self.site.links(self._host, self._wiki))
        html += self.site.footnote()
        return self.site.with_assets(html) if self.site.needs_assets(html) else html


class _TreeStep(Treeprocessor):
    def __init__(self, md: Markdown, blocks: _RunBlocks) -> None:
        super().__init__(md)
        self._blocks = blocks


class _ShieldLinks(_TreeStep):
    """Makes a target with a token look like a link to another site, or MkDocs would look for a file of that name."""

    def run(self, root: Element) -> None:
        if not self._blocks.page:
            return
        for tag, attribute in (("a", "href"), ("img", "src")):
            for element in root.iter(tag):
                target = element.get(attribute, "")
                if TOKEN.search(target):
                    element.set(attribute, LINK_PREFIX + target)


class _EndOfTree(_TreeStep):
    """Notes that the tree is done.

    Until this runs, postprocessors are given only parts of the page, such as a heading for the contents.
    """

    def run(self, root: Element) -> None:
        if page := self._blocks.page:
            page.is_tree_done = True
            _restore_contents(getattr(self.md, "toc_tokens", []), page.hidden)


def _restore_contents(entries: list[dict[str, Any]], hidden: HiddenText) -> None:
    """Restores the values in the table of contents.

    An id or a label that the author gave a heading passes through no postprocessor.
    """
    for entry in entries:
        for key in entry.keys() & {"id", "name", "data-toc-label"}:
            entry[key] = restored_title(entry[key], hidden)
        _restore_contents(entry["children"], hidden)


class _RestoreValues(Postprocessor):
    def __init__(self, md: Markdown, blocks: _RunBlocks) -> None:
        super().__init__(md)
        self._blocks = blocks

    def run(self, text: str) -> str:
        page = self._blocks.page
        return page.restored(text) if page else text
