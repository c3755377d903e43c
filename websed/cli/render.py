"""`websed render`: makes one HTML file of a page, or a static site of a folder."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Sequence

from websed.cli.console import progress, report, telling_if_stopped, warn, write
from websed.cli.options import new_parser, settings_of, wiki_and_page, wiki_at
from websed.errors import SourceError, WebSedError, WrongBlock, exit_status, quoted, suggestion
from websed.files import refuse_to_replace
from websed.hosts.site.layout import document, policy_for
from websed.hosts.site.navigation import html_name
from websed.hosts.site.pages import Rendered, render_page
from websed.hosts.site.static import dead_links, write_site
from websed.language.pages import BlockText, find_blocks
from websed.sources.wiki import Folder, is_markdown

EXAMPLES = """
  websed render Status.md > status.html
  websed render wiki -o site --allow ci.internal"""
_MOST_NAMED = 10


def main(arguments: list[str]) -> int:
    """Renders the page or the folder, and returns the exit status."""
    parser = new_parser("websed render", "Makes one HTML report of a page, or a static site of a folder.", EXAMPLES)
    add = parser.add_argument
    add("target", metavar="PAGE|FOLDER")
    add("-o", dest="output", metavar="PATH", help="the report's file, or the site's folder")
    add("--root", metavar="FOLDER", help="the wiki that PAGE is part of (default: the current folder)")
    add("--only", metavar="NAME", action="append", default=[], help="of the named blocks, run just this one")
    add("--skip", metavar="NAME", action="append", default=[], help="do not run this named block")
    options = parser.parse_args(arguments)
    reported: list[WebSedError] = []

    def on_page(page: str, rendered: Rendered) -> None:
        warn(rendered.warnings, f"{page}: ")
        for error in (*rendered.errors, *rendered.failed_gates):
            report(f"{page}: {error}")
            reported.append(error)

    is_to_file = options.output not in (None, "-")
    undone = f"old results may still stand in {options.output}" if is_to_file else "the output is not whole"
    try:
        with telling_if_stopped(lambda: undone):
            (_render_site if os.path.isdir(options.target) else _render_one_page)(options, on_page)
    except OSError as error:
        if not is_to_file or isinstance(error, BrokenPipeError):
            raise
        raise SourceError(f"cannot write {error.filename or options.output}: {error.strerror}", undone) from None
    return exit_status(reported)


def _chooser(options: Namespace, wiki: Folder, pages: Sequence[str]) -> Callable[[BlockText], bool]:
    """Tells which blocks to run, by --only and --skip."""
    if asked := [*options.only, *options.skip]:
        names = dict.fromkeys(block.name for page in pages for block in find_blocks(wiki.text(page)) if block.name)
        if unknown := [name for name in asked if name not in names]:
            raise WrongBlock(f"no block is named {quoted(unknown[0])}", suggestion(unknown[0], names, "named blocks"))
    return lambda block: (
        not block.name or (block.name in (options.only or [block.name]) and block.name not in options.skip)
    )


def _render_one_page(options: Namespace, on_page: Callable[[str, Rendered], None]) -> None:
    wiki, page = wiki_and_page(options.target, options.root)
    output = options.output
    if output and os.path.isdir(output):
        output = os.path.join(output, html_name(os.path.basename(page)))
    settings = settings_of(options, trusted=False)
    rendered = render_page(wiki, page, settings, _chooser(options, wiki, [page]), alone=True)
    if output and output != "-":
        # A page that this one does not read is still an author's work.
        pages = wiki.pages() if is_markdown(os.path.realpath(output)) else []
        refuse_to_replace(output, [*rendered.inputs, *filter(None, map(wiki.path, pages))])
    write([document(rendered.title, rendered.body, policy_for(rendered.body, settings))], output)
    on_page(page, rendered)


def _render_site(options: Namespace, on_page: Callable[[str, Rendered], None]) -> None:
    wiki = wiki_at(options.target)
    if not options.output or os.path.realpath(options.output) == wiki.root:
        raise WrongBlock("a site needs a folder of its own", "add -o FOLDER")
    if options.root and wiki_at(options.root).root != wiki.root:
        raise WrongBlock("a folder is rendered as a wiki of its own", "leave out --root")
    if not (pages := wiki.pages()):
        raise SourceError(f"{quoted(options.target, 300)} has no Markdown page", "pages end in .md")
    settings, chosen = settings_of(options, trusted=False), _chooser(options, wiki, pages)
    rendered = {}
    for page in progress(pages, len(pages)):
        rendered[page] = render_page(wiki, page, settings, chosen)
        on_page(page, rendered[page])

    def on_withheld(name: str, error: SourceError) -> None:
        warn([f"{quoted(name, 300)} is left out of the site: {error}"])

    write_site(options.output, wiki, rendered, settings, bool(options.only or options.skip), on_withheld)
    for page in pages:
        if dead := dead_links(options.output, page, rendered[page]):
            more = f", and {len(dead) - _MOST_NAMED} more" if len(dead) > _MOST_NAMED else ""
            named = ", ".join(quoted(link, 300) for link in dead[:_MOST_NAMED])
            warn([f"the site has nothing at {named}{more}; mend the link, or move its file into the wiki"], f"{page}: ")
