"""Rewrites the last output of each block that stands in a comment, and nothing else of the page.

An output runs from the block to its end mark, which carries the output's checksum. Text there that a person may have
written is never replaced unasked: see `_why_not_own`.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, partial
from glob import escape
from typing import NamedTuple
from urllib.parse import quote, unquote

from websed.engine.page import run_blocks, with_line_ends
from websed.engine.planning import Library
from websed.engine.session import BlockResult, Session
from websed.errors import SourceError, WebSedError, WrongBlock, quoted
from websed.language.pages import (
    COMMENT_GUARD,
    MARGIN,
    BlockText,
    checksum,
    checksum_in,
    end_mark,
    fences,
    find_blocks,
    with_fence_closed,
    with_margin,
    without_forged_marks,
)
from websed.output.escaping.markdown import MarkdownEscaper, with_targets_changed
from websed.sources.wiki import Folder

_UNDECODED_BYTE = "[\udc80-\udcff]"

_HEADING = rf"""(?mxi)
      ^ {MARGIN} (?P<hashes>\#{{1,6}}) [ \t]++ (?P<after_hashes>.+)
    | ^ {MARGIN} (?P<underlined>\S.*+) \n [ \t>]*+ (?P<line>=++|-++) [ \t]*+ $
    | <h(?P<level>[1-6]) [^<>]*+ > (?P<in_tag>[^<\n]*+)
"""
# A line that may start a block of HTML: a tag that is not known to belong in a sentence, or any tag that is alone.
_HTML_BLOCK = rf"""(?mxi) ^ {MARGIN} </?
    (?: (?! (?:a|b|br|code|em|i|img|kbd|small|span|strong|sub|sup|wbr) [\s/>] ) [a-z][\w-]*+ [\s/>]
      | [a-z][\w-]*+ (?:\s[^<>]*+)? /?> [ \t\r]*+ \n )
"""
_PLACEHOLDER = r"%\(.*\)[-+ #0-9.,]*[a-zA-Z]"  # from the first to the last, since one may hold parentheses


class UpdatedPage(NamedTuple):
    """A page's new text, with the result of each block."""

    text: str
    results: list[BlockResult]
    has_news: bool  # a checksum that is added to an old mark is none


def update_page(text: str, new_session: Callable[[], Session], name: str = "", force: bool = False) -> UpdatedPage:
    """Runs the blocks in the page's comments, and puts in their new output.

    `name` is the page's, in the wiki. With `force`, a person's text above an end mark is replaced too.
    """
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
    """One pass of `update_page`."""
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
        before = text[position : block.start]
        starts_line = not position or text[position - 1] in "\r\n"
        open_tag = _open_tag(open_tag + ("" if starts_line else "…") + before)
        output = _written(with_targets_changed(result.text, from_page), block, escaper, open_tag)
        if has_unknown_encoding:  # character references read the same in any
            output = output.encode("ascii", "xmlcharrefreplace").decode()

        start, end = block.last_output
        old, mark = text[start:end], text[end : block.end]
        comment = text[block.start : start].removeprefix(COMMENT_GUARD)
        if block.is_inline and not block.follows_text and not open_tag:
            comment = COMMENT_GUARD + comment
        has_news = has_news or comment != text[block.start : start]
        if not force and (reason := _why_not_own(old, mark, output, block, library)):
            results[index] = result._replace(error=_refusal(reason, block))
            parts += [before, comment, old, mark]
        else:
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
            parts += [before, comment, output]
        position = block.end
    return UpdatedPage("".join(parts) + text[position:], results, has_news)


def _refusal(reason: str, block: BlockText) -> WrongBlock:
    cause = f"the text from this block to its end mark {reason}, so it is left as it is, with any old results"
    mend = "move your own text below the end mark and delete the rest, or replace it all with --force"
    return WrongBlock(cause, mend, block.line)


def _unless_stale(result: BlockResult, block: BlockText, escaper: MarkdownEscaper) -> BlockResult:
    """Turns a result from a stored copy into an error.

    A host shows a stored copy while its server fails. In a file, that would stay up as if it were current.
    """
    if not result.notices:
        return result
    error = SourceError(re.sub(r"showing a copy that is [^:]* old: ", "", "; ".join(result.notices)), line=block.line)
    return BlockResult(escaper.failure(error) + "\n", error, result.warnings)


def _from_page(url: str, session: Session, page: str) -> str | None:
    """Makes a link to a file start at the page, and not at the wiki's folder. None if no link leads to the file."""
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
    return "<div>\n" if re.search(_HTML_BLOCK, last_paragraph) else ""


def _written(marked: str, block: BlockText, escaper: MarkdownEscaper, open_tag: str) -> str:
    """A block's marked output as it is to stand in the page."""
    if block.is_inline:
        marked = escaper.within_one_line(marked)
    output = "".join(escaper.finished([open_tag, marked])).removeprefix(open_tag)
    output = re.sub(_UNDECODED_BYTE, "\ufffd", without_forged_marks(output))
    if block.is_inline:
        return output
    return with_margin(with_fence_closed(output), block.indent)


def _why_not_own(old: str, mark: str, new: str, block: BlockText, library: Library) -> str | None:
    """Why `old`, which stands above the end mark `mark`, may be a person's. None if `new` can take its place."""
    if checksum(old) in (checksum(""), checksum(new)):
        return None
    if expected := checksum_in(mark):
        return None if checksum(old) == expected else "is not what websed update wrote"
    heading = _foreign_heading(old, new, block, library)
    return heading and f"has the heading {quoted(heading)}, which the block does not write"


def _foreign_heading(old: str, new: str, block: BlockText, library: Library) -> str | None:
    """The first heading in `old` that the new output lacks, and the block could not have written from other results."""
    known = set(_headings(new))
    # A heading that is only a value could be anything, so it counts only under the one that the block puts above it.
    worded: set[str] = set()
    bare: set[tuple[str, str]] = set()
    for template in _templates(block, library):
        above = ""
        for heading in _headings(re.sub(r"(?m)^\s*@draw\s*$", "### %(any)s", template)):
            pattern = "*".join(map(escape, re.split(_PLACEHOLDER, heading)))
            if re.search(r"\w", pattern):
                worded.add(above := pattern)
            elif above:
                bare.add((above, pattern))

    above = ""
    for heading in _headings(old):
        if any(fnmatchcase(heading, pattern) for pattern in worded):
            above = heading
        elif heading not in known and not any(fnmatchcase(above, a) and fnmatchcase(heading, b) for a, b in bare):
            return heading
    return None


def _templates(block: BlockText, library: Library) -> Iterator[str]:
    """The output as its author wrote it, in the block and in those that it uses."""
    blocks = [block]
    used: set[str] = set()
    while blocks:
        text = "\n".join(line.text for line in blocks.pop().lines)
        statements, *template = re.split(r"(?m)^[ \t]*+---[ \t]*+$", text, maxsplit=1)
        yield from template
        for name in set(re.findall(r"(?m)^[ \t]*+@use[ \t]++(.*\S)", statements)) - used:
            used.add(name)
            with suppress(WebSedError):  # the block's own message tells of it
                blocks += library(name)[0]


def _headings(text: str) -> Iterator[str]:
    """The text's headings, each as `## Title`, however it is written."""
    for found in re.finditer(_HEADING, _without_fences(re.sub(r"\r+\n?", "\n", text))):
        level = len(found["hashes"] or "") or int(found["level"] or 0) or (1 if "=" in found["line"] else 2)
        title = found["after_hashes"] or found["underlined"] or found["in_tag"]
        yield " ".join(["#" * level, *title.split()])


def _without_fences(text: str) -> str:
    parts, position = [], 0
    for opener, closer in fences(text):
        parts.append(text[position : opener.start()])
        position = closer.end() if closer else len(text)
    return "".join(parts) + text[position:]
