"""Extends Trac's formatter, which has no hook for three things that blocks need.

- It takes a block on one line for code before any plugin sees the text.
- It keeps the opener's line from a processor, though the source may stand there.
- It runs no processor for an outline, which then lacks the headings that blocks write.

Trac still reads the page by its own rules, so a block that it takes for an example is never run.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from html import unescape
from typing import Any, Protocol

from trac.util.html import Markup, tag
from trac.wiki.formatter import Formatter, OutlineFormatter
from trac.wiki.parser import WikiParser

from websed.hosts import BlockText, has_opener, without_secrets
from wiki_plugin.trac_wiki import FILLED_HINT, NAMES, after_processors_name, one_line_block, one_line_blocks

_HEADING = r'(?s)<h(?P<depth>[1-6]) class="section" id="(?P<anchor>[^"]*)">(?P<title>.*?)</h(?P=depth)>'
_BLOCK_ELEMENT = r"<(?:div|table|[dou]l|h[1-6r]|pre|blockquote)\b"
# Trac's other formatters, as for the timeline or a search's quick jump, run no processor either.
_FLAVORS_THAT_RUN = ("default", "outline")


class BlockRunner(Protocol):
    """The plugin, in one of Trac's environments."""

    def html(self, formatter: Any, *pieces: str | BlockText) -> str:
        """Renders wiki text and the output of blocks, as one text."""


def extend_formatter(runner_in: Callable[[Any], BlockRunner | None]) -> None:
    """Changes Trac's classes. They act as before in an environment for which `runner_in` gives None."""
    handle_match, handle_code_block = Formatter.handle_match, Formatter.handle_code_block
    skip_code_block = OutlineFormatter.handle_code_block

    def with_one_line_blocks(formatter: Any, match: re.Match[str]) -> Any:
        if has_opener(match[0]) and (runner := runner_in(formatter.env)):
            runs_blocks = formatter.flavor in _FLAVORS_THAT_RUN and not formatter.context.get_hint(FILLED_HINT)
            if block := one_line_block(match):
                if not runs_blocks:
                    return tag.code(without_secrets(match[0])[3:-3])
                return _placed(formatter, runner.html(formatter, block), match)
            if match["heading"] and runs_blocks and (pieces := _heading_in_pieces(formatter, match)):
                return _written_apart(formatter, runner.html(formatter, *pieces))
        return handle_match(formatter, match)

    def with_openers_line(formatter: Any, line: str, opener: re.Match[str] | None = None) -> None:
        is_named = formatter.in_code_block and formatter.code_processor
        handle_code_block(formatter, line, opener)
        processor = formatter.code_processor
        if not is_named and processor and processor.name in NAMES and runner_in(formatter.env):
            formatter.code_buf.append(formatter.code_prefix + after_processors_name(line))

    def in_outline(formatter: Any, line: str, opener: re.Match[str] | None = None) -> None:
        (with_openers_line if runner_in(formatter.env) else skip_code_block)(formatter, line, opener)

    def only_if_block(formatter: Any, processor: Any, text: str) -> Any:
        return Formatter._exec_processor(formatter, processor, text) if processor.name in NAMES else ""

    Formatter.handle_match = with_one_line_blocks
    Formatter.handle_code_block = with_openers_line
    OutlineFormatter.handle_code_block = in_outline
    OutlineFormatter._exec_processor = only_if_block


def with_headings_in_page(formatter: Any, html: str) -> str:
    """Gives each heading of an output an anchor that is unique in the page, and its entry in an outline."""

    def anchored(heading: re.Match[str]) -> str:
        depth, title = heading["depth"], heading["title"]
        anchor = formatter._unique_anchor(WikiParser._anchor_re.sub("", unescape(heading["anchor"])) or "a")
        if formatter.flavor == "outline":
            formatter.outline.append((int(depth), anchor, re.sub(r"</?a\b[^>]*>", "", title)))
        return f'<h{depth} class="section" id="{anchor}">{title}</h{depth}>'

    return re.sub(_HEADING, anchored, html)


def _heading_in_pieces(formatter: Any, heading: re.Match[str]) -> list[str | BlockText]:
    """A heading's line, cut into its blocks and the text around them. Empty if it has no block."""
    line = heading[0]
    pieces: list[str | BlockText] = []
    position = 0
    for block in one_line_blocks(line, formatter.wikiparser.rules):
        pieces += [line[position : block.start], block]
        position = block.end
    return [*pieces, line[position:]] if pieces else []


def _placed(formatter: Any, html: str, match: re.Match[str]) -> Any:
    """Fits the output of a one-line block to its place: a sentence, an item, a cell or a line of its own."""
    is_alone = match.string.rstrip() == match[0]
    if not re.search(_BLOCK_ELEMENT, html) and not (is_alone and html.count("<p>") > 1):
        return Markup(re.sub(r"\n?</?p>\n?", " ", html).strip())
    if is_alone:
        return _written_apart(formatter, html)
    if formatter.in_table_cell or formatter.in_list_item or formatter.in_def_list:
        return Markup(html)
    return Markup(f"</p>{html}<p>")  # as Trac does for a macro


def _written_apart(formatter: Any, html: str) -> None:
    """Ends whatever is open, as Trac does for a heading, and writes the HTML."""
    formatter.close_table()
    formatter.close_paragraph()
    formatter.close_indentation()
    formatter.close_list()
    formatter.close_def_list()
    formatter.out.write(html)
