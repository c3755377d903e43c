"""WebSed as a wiki processor of Trac 1.6."""

from __future__ import annotations

from collections.abc import Iterator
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
    SourceError,
    WebSedError,
    WrongBlock,
    bare_block,
    load_settings,
    masked_block,
    needs_assets,
)
from wiki_plugin.trac_markup import with_comments_as_processors, with_links, with_trac_headings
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
            data["text"] = with_shown_blocks_masked(with_comments_as_processors(data["text"]))
        return template, data, metadata

    def get_macros(self) -> Iterator[str]:
        yield from NAMES

    def get_macro_description(self, name: str) -> Any:
        return super().get_macro_description(name) if name == "WebSed" else None

    def expand_macro(self, formatter: Any, name: str, content: str | None, args: Any = None) -> Any:
        context = formatter.context
        if context.get_hint(FILLED_HINT):
            return tag.pre(masked_block(content or ""), class_="wiki")
        try:
            if args is None:
                raise WrongBlock("WebSed is a processor, not a macro", "write {{{#!WebSed on a line of its own")
            html = self._view(formatter).html(bare_block(content or ""), context)
        except WebSedError as error:
            escaper = TracEscaper()
            html = escaper.rendered(escaper.failure(error), lambda text: rendered(self.env, context, text))
        if needs_assets(html) and hasattr(formatter.req, "chrome"):  # a notification has no page to add them to
            add_stylesheet(formatter.req, f"websed/{STYLE}")
            add_script(formatter.req, f"websed/{SCRIPT}")
        return Markup(html)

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
        self._saved: dict[tuple[str, ...], list[str]] = {}
        request = getattr(context, "req", None)
        if name and request and request.method in ("GET", "HEAD") and "WIKI_VIEW" in context.perm:
            # A preview can claim to be any page, so what counts as saved is read from the database.
            self._run_saved_blocks(with_comments_as_processors(WikiPage(env, name, resource.version).text))

    def _run_saved_blocks(self, text: str) -> None:
        """Runs the page's blocks side by side. Trac asks for them one at a time, and without the opener's line."""
        found = saved_blocks(text)
        for saved, result in zip(found, self._page.results([saved.block for saved in found])):
            self._saved.setdefault(_body(bare_block(saved.body)), []).append(result.text)

    def html(self, block: BlockText, context: Any) -> str:
        escaper = self._page.escaper
        hidden = escaper.hide(self._output(block))
        text = with_links(hidden, WikiParser(self._env).link_resolvers, self._page.has_read)
        return escaper.restored(rendered(self._env, context, with_trac_headings(text)), hidden, self._links)

    def _output(self, block: BlockText) -> str:
        """The block's marked output. One that is not saved in the page needs the permission to run."""
        if outputs := self._saved.get(_body(block)):
            outputs.append(outputs.pop(0))  # blocks that differ only in the opener's line come in turn
            return outputs[-1]
        if not self._may_run:
            raise SourceError(f"running a block outside a saved wiki page needs the permission {PERMISSION}")
        [result] = self._page.results([block])
        return result.text


def _body(block: BlockText) -> tuple[str, ...]:
    """What tells one block from another, whatever its indent."""
    return tuple(filter(None, (line.text.strip() for line in block.lines)))
