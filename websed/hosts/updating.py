"""Rewrites the last output of each block that stands in a comment, and nothing else of the page."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple
from urllib.parse import quote, unquote

from websed.engine.own_output import why_not_own
from websed.engine.page import with_line_ends
from websed.engine.planning import Library
from websed.engine.scheduler import run_blocks
from websed.engine.session import BlockResult, Session
from websed.errors import SourceError, WrongBlock
from websed.escaping.markdown_links import with_targets_changed
from websed.language.pages import (
    MARGIN,
    BlockText,
    end_mark,
    find_blocks,
    with_fence_closed,
    with_margin,
    without_forged_marks,
)
from websed.output.escaping.markdown import MarkdownEscaper
from websed.output.escaping.marking import HTML_BLOCK_START
from websed.sources.wiki import Folder

_UNDECODED_BYTE = "[\udc80-\udcff]"


class UpdatedPage(NamedTuple):
    text: str
    results: list[BlockResult]
    has_news: bool  # a checksum that is added to an old mark is none


def update_page(text: str, new_session: Callable[[], Session], name: str = "", force: bool = False) -> UpdatedPage:
    """`name` is the page's, in the wiki. With `force`, a person's text above an end mark is replaced too."""
    blocks = _commented_blocks(text)
    page = _updated(text, blocks, new_session(), name, force)
    # A message names lines of the page. If they have moved, it would be wrong, and the next update would change it.
    moves = zip(blocks, _commented_blocks(page.text), page.results)
    if any(result.error and before.line != after.line for before, after, result in moves):
        return _updated(page.text, _commented_blocks(page.text), new_session(), name, force)._replace(has_news=True)
    return page


def _commented_blocks(text: str) -> list[BlockText]:
    return [block for block in find_blocks(text) if block.is_comment]


def _updated(text: str, blocks: list[BlockText], session: Session, name: str, force: bool) -> UpdatedPage:
    escaper = MarkdownEscaper()
    results = [_unless_stale(*each, escaper) for each in zip(run_blocks(blocks, session, escaper), blocks)]
    library = Library(session.wiki, session.settings)
    from_page = cache(partial(_from_page, session=session, page=name))
    has_unknown_encoding = re.search(_UNDECODED_BYTE, text) is not None
    parts = []
    position = 0
    open_tag = ""
    has_news = False
    for index, (block, result) in enumerate(zip(blocks, results)):
        if not block.last_output:  # it is never closed
            continue
        open_tag = _open_tag(open_tag + text[position : block.start])
        output = _written(with_targets_changed(result.text, from_page), block, escaper, open_tag)
        if has_unknown_encoding:  # character references read the same in any
            output = output.encode("ascii", "xmlcharrefreplace").decode()

        start, end = block.last_output
        old, mark = text[start:end], text[end : block.end]
        if not force and (reason := why_not_own(old, mark, output, block, library)):
            results[index] = result._replace(error=_refusal(reason, block))
            parts.append(text[position : block.end])
        else:
            comment = text[block.start : start]
            fitted = partial(with_line_ends, like=comment if "\n" in comment else text)
            has_news = has_news or not mark or fitted(output) != old
            if mark:
                output = fitted(output) + re.sub("<!--.*-->", end_mark(output), mark)
            elif block.is_inline:
                output += end_mark(output)
            elif text[start - 1] in "\r\n":
                output = fitted(f"{output}{block.indent}{end_mark(output)}\n")
            else:  # the page ends at the comment
                output = fitted(f"\n{output}{block.indent}{end_mark(output)}")
            parts += [text[position:start], output]
        position = block.end
    return UpdatedPage("".join(parts) + text[position:], results, has_news)


def _refusal(reason: str, block: BlockText) -> WrongBlock:
    cause = f"the text from this block to its end mark {reason}, so it is left as it is, with any old results"
    mend = "move your own text below the end mark and delete the rest, or replace it all with --force"
    return WrongBlock(cause, mend, block.line)


def _unless_stale(result: BlockResult, block: BlockText, escaper: MarkdownEscaper) -> BlockResult:
    """A host shows a stored copy while its server fails. In a file, that would stay up as if it were current."""
    if not result.notices:
        return result
    error = SourceError(re.sub(r"showing a copy that is [^:]* old: ", "", "; ".join(result.notices)), line=block.line)
    return BlockResult(escaper.failure(error) + "\n", error, result.warnings)


def _from_page(url: str, session: Session, page: str) -> str | None:
    """A link to a file starts at the wiki's folder, and must start at the page. None if no link leads to the file."""
    wiki, folder = session.wiki, os.path.dirname(page)
    if not isinstance(wiki, Folder):
        return url
    path, *rest = re.split("(?=[?#])", url, maxsplit=1)
    name = unquote(path, errors="surrogateescape")
    was_read = name in session.paths_read
    if not was_read and not name.isprintable():  # no file system could be asked for it
        return url
    if not wiki.path(name) and not wiki.is_folder(name):
        return None if was_read else url  # it is in an archive, or in a named folder
    if not folder or (not was_read and os.path.exists(os.path.join(wiki.root, folder, name))):
        return url
    relative = posixpath.relpath(name, folder.replace(os.sep, "/"))
    return "".join([quote(relative, errors="surrogateescape"), *rest])


def _open_tag(text: str) -> str:
    """A line that stands for the block of HTML in which the text ends, if it does. Values are escaped for that."""
    lowered = text.lower()
    if lowered.rfind("<pre") > lowered.rfind("</pre") and re.search(rf"(?m)^{MARGIN}<pre\b", lowered):
        return "<pre>\n"
    last_paragraph = re.split(r"\n[ \t\r>]*+\n", text)[-1]
    return "<div>\n" if re.search(f"(?m)^{HTML_BLOCK_START}", last_paragraph) else ""


def _written(marked: str, block: BlockText, escaper: MarkdownEscaper, open_tag: str) -> str:
    if block.is_inline:
        marked = escaper.within_one_line(marked)
        if not block.follows_text:  # the comment makes HTML of its line
            open_tag = open_tag or "<div>\n"
    output = "".join(escaper.finished([open_tag, marked])).removeprefix(open_tag)
    output = re.sub(_UNDECODED_BYTE, "\ufffd", without_forged_marks(output))
    if block.is_inline:
        return output
    return with_margin(with_fence_closed(output), block.indent)
