"""WebSed as a wiki processor of Trac 1.6."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from trac.config import PathOption
from trac.core import implements
from trac.perm import IPermissionRequestor
from trac.util.html import Markup, tag
from trac.web.api import IRequestFilter
from trac.web.chrome import ITemplateProvider, add_script, add_stylesheet
from trac.wiki.macros import WikiMacroBase
from trac.wiki.model import WikiPage
from trac.wiki.parser import WikiParser

from websed.hosts import (
    SCRIPT,
    STATIC_FOLDER,
    STYLE,
    BlockText,
    HostPage,
    Settings,
    WebSedError,
    WrongBlock,
    bare_block,
    load_settings,
    masked_block,
    needs_assets,
    without_seams,
)
from wiki_plugin.trac_formatter import extend_formatter, with_headings_in_page
from wiki_plugin.trac_markup import with_comments_as_blocks, with_links, with_trac_headings
from wiki_plugin.trac_wiki import (
    FILLED_HINT,
    NAMES,
    TracEscaper,
    TracWiki,
    rendered,
    saved_blocks,
    with_shown_blocks_masked,
)

PERMISSION = "WEBSED_RUN"
_NOT_RUN = f"This block will run in a saved wiki page. To run it here, you need the permission {PERMISSION}."


class WebSedMacro(WikiMacroBase):  # type: ignore[misc]
    """Fills a report from a CI log, a test report, a web page or another wiki page.

    {{{
    {{{#!WebSed
    https://ci.example.org/nightly.log
    passed=(\\d+) passed
    ---
    '''%(passed)s''' tests passed.
    }}}
    }}}
    """

    implements(IPermissionRequestor, IRequestFilter, ITemplateProvider)

    config_file = PathOption("websed", "config", "", doc="The operator's websed.toml, from the `conf` folder.")

    def get_permission_actions(self) -> list[str]:
        return [PERMISSION]

    def get_htdocs_dirs(self) -> list[tuple[str, str]]:
        return [("websed", STATIC_FOLDER)]

    def get_templates_dirs(self) -> list[str]:
        return []

    def pre_process_request(self, req: Any, handler: Any) -> Any:
        return handler

    def post_process_request(self, req: Any, template: str | None, data: Any, metadata: Any) -> tuple[Any, Any, Any]:
        if template == "wiki_view.html" and data.get("text"):
            data["text"] = with_shown_blocks_masked(self.env, with_comments_as_blocks(data["text"]))
        return template, data, metadata

    def get_macros(self) -> Iterator[str]:
        yield from NAMES

    def get_macro_description(self, name: str) -> Any:
        return super().get_macro_description(name) if name == "WebSed" else None

    def expand_macro(self, formatter: Any, name: str, content: str | None, args: Any = None) -> Any:
        if formatter.context.get_hint(FILLED_HINT):
            return tag.pre(masked_block(content or "").lstrip(), class_="wiki")
        if args is None:
            error = WrongBlock("WebSed is a processor, not a macro", "write {{{#!WebSed, the block, and }}}")
            return Markup(self._failure(formatter, error))
        return Markup(self.html(formatter, bare_block(content or "")))

    def html(self, formatter: Any, *pieces: str | BlockText) -> str:
        """Renders wiki text and the output of blocks, as one text."""
        try:
            html = self._view(formatter).html(pieces, formatter.context)
        except WebSedError as error:
            html = self._failure(formatter, error)
        if needs_assets(html) and hasattr(formatter.req, "chrome"):  # a notification has no page to add them to
            add_stylesheet(formatter.req, f"websed/{STYLE}")
            add_script(formatter.req, f"websed/{SCRIPT}")
        return with_headings_in_page(formatter, html)

    def _failure(self, formatter: Any, error: WebSedError) -> str:
        escaper = TracEscaper()
        return escaper.rendered(escaper.failure(error), lambda text: rendered(self.env, formatter.context, text))

    def _view(self, formatter: Any) -> _ReadersView:
        """The view of this page or ticket.

        It is kept on the request, so that its blocks share their downloads and their time.
        """
        request, resource = formatter.req, formatter.resource
        views = vars(request).setdefault("websed_views", {}) if request else {}
        key = (resource.id, resource.version) if resource and resource.realm == "wiki" else None
        if key not in views:
            views[key] = _ReadersView(self.env, formatter.context, self._settings())
        view: _ReadersView = views[key]
        return view

    def _settings(self) -> Settings:
        try:
            return load_settings(self.config_file or None)
        except WebSedError as error:
            # The cause names the server's files, which are not for readers.
            self.log.error("WebSed: %s", error)
            mend = "an administrator should check config under [websed] in trac.ini; Trac's log has the cause"
            raise WrongBlock("WebSed's settings cannot be read", mend) from None


class _ReadersView:
    """The blocks of one page or ticket, for one reader."""

    def __init__(self, env: Any, context: Any, settings: Settings) -> None:
        resource = context.resource
        name = resource.id if resource and resource.realm == "wiki" else None
        wiki = TracWiki(env, context)
        self._env = env
        self._page = HostPage(wiki, settings, name, TracEscaper())
        self._links = self._page.links(wiki.url)
        self._may_run = PERMISSION in context.perm
        self._outputs: dict[tuple[str, ...], str] = {}  # marked, by the block's text
        request = getattr(context, "req", None)
        if name and request and request.method in ("GET", "HEAD") and "WIKI_VIEW" in context.perm:
            # A preview can claim to be any page, so what counts as saved is read from the database.
            # Trac asks for blocks one at a time, and these can run side by side.
            self._run(saved_blocks(env, with_comments_as_blocks(WikiPage(env, name, resource.version).text)))

    def html(self, pieces: Sequence[str | BlockText], context: Any) -> str:
        escaper = self._page.escaper
        outputs = [piece if isinstance(piece, str) else self._output(piece) for piece in pieces]
        if len(pieces) > 1:  # a heading, which a line feed would end
            outputs = [re.sub(r"\s*\n\s*", " ", without_seams(output).strip("\n")) for output in outputs]
        hidden = escaper.hide("".join(outputs))
        text = with_links(hidden, WikiParser(self._env).link_resolvers, self._page.has_read)
        return escaper.restored(rendered(self._env, context, with_trac_headings(text)), hidden, self._links)

    def _output(self, block: BlockText) -> str:
        """The block's marked output. One that is not saved in the page needs the permission to run."""
        if _text_of(block) not in self._outputs:
            if not self._may_run:
                return self._page.escaper.remark(_NOT_RUN)
            self._run([block])
        return self._outputs[_text_of(block)]

    def _run(self, blocks: list[BlockText]) -> None:
        for block, result in zip(blocks, self._page.results(blocks)):
            self._outputs.setdefault(_text_of(block), result.text)


def _text_of(block: BlockText) -> tuple[str, ...]:
    """What tells one block from another. Trac may change its margin, its last blank lines and its tabs."""
    text = "\n".join(line.text for line in block.lines).replace("\t", " " * 8)
    return tuple(filter(None, map(str.strip, text.split("\n"))))


extend_formatter(lambda env: env[WebSedMacro])
