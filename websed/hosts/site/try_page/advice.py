"""What the try page offers an author: files and a block to start with, mends for a wrong block, and a safe address to
share.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from html import escape
from typing import NamedTuple

from websed.engine.planning import parse
from websed.engine.session import Session
from websed.errors import Miss, NotFound, WebSedError
from websed.hosts.site.try_page.fields import TESTS_OUTPUT, TESTS_SPEC, Draft
from websed.language.pages import only_block
from websed.language.parser import split_block
from websed.masking import masked
from websed.sources.block_secrets import masked_block, without_secrets
from websed.sources.http.request import is_url
from websed.sources.names import SourceName
from websed.sources.wiki import Folder, in_natural_order

_SELECT = "select the text that it should find in the log, to get a pattern that fits"
_PICK = "pick a file from the list above the log"

MOST_NAMES = 2000

LONGEST_TEXT = 4000  # of the block, and of the log


def wiki_files(wiki: Folder) -> Iterator[str]:
    """The wiki's files, the nearest to the top first. It looks at a bounded number of names, however links loop."""
    folders = deque([""])
    room = MOST_NAMES
    while folders and room > 0:
        folder = folders.popleft()
        if not os.access(os.path.join(wiki.root, folder), os.R_OK):
            continue
        # From the end, where the newest builds are.
        for name in in_natural_order(wiki.names(folder))[-MOST_NAMES // 10 :]:
            room -= 1
            path = os.path.join(folder, name)
            if wiki.is_folder(path):
                folders.append(path)
            elif path.isprintable():
                yield path


def starter(draft: Draft, has_tests: bool) -> Draft:
    """The draft with a first spec and output for its log, which are empty unless the log has tests."""
    if has_tests:
        return replace(draft, spec=TESTS_SPEC, output=TESTS_OUTPUT)
    return replace(draft, spec=(), output=())


def error_html(error: WebSedError, unmatched: Mapping[int, str]) -> str:
    """An error as a message, with the mend that suits the try page."""
    return message_html("error", error.line, error.cause, _likeliest_mend(error, unmatched))


def _likeliest_mend(error: WebSedError, unmatched: Mapping[int, str]) -> str:
    why = unmatched.get(error.line or 0)
    if isinstance(error, Miss) and why is not None and "@encoding" not in error.mend:
        # The engine tells how to allow a log with no match. With a wrong pattern, that turns a red log green.
        return why or _SELECT
    if isinstance(error, NotFound) and "--root" in error.mend:
        return _PICK
    return error.mend


def near_misses(error: WebSedError | None, unmatched: Mapping[int, str]) -> Iterator[str]:
    """A warning for each pattern that nearly matched.

    They are told even if the block has an output, which may be good news only for want of a match.
    """
    for line, why in unmatched.items():
        if why and not (isinstance(error, Miss) and error.line == line):
            yield message_html("warning", line, "this pattern matches nothing", why)


def message_html(kind: str, line: int | None, cause: str, mend: str = "") -> str:
    """A message of the kind "error" or "warning", with a button that leads to its line."""
    place = f'<button type="button" data-line="{line}">Line {line}:</button> ' if line else ""
    cause = cause.removeprefix("the text: ")
    mend = mend[:1].upper() + mend[1:].replace(", at line ", ", at the log's line ")
    advice = f"<br><strong>{escape(mend)}</strong>" if mend else ""
    return f'<p class="message {kind}">{place}{escape(cause)}{advice}</p>'


class AddressParts(NamedTuple):
    """What of the work stands in the page's address."""

    block: str = ""
    log: str = ""
    note: str = ""  # what is left out


def shared(block: str, log: str, session: Session) -> AddressParts:
    """Chooses what may stand in the page's address, which is kept in histories and passed around."""
    if len(block) > LONGEST_TEXT:
        return AddressParts(note="The block is too long for the address. It is kept in this tab.")
    if not _is_finished(block, session):
        return AddressParts(note="The address will have the block once it is finished. It is kept in this tab.")
    safe_block = masked_block(without_secrets(block))
    if safe_block != block:  # the log may repeat the secret, in any form
        return AddressParts(safe_block, note="The address leaves out the block's secrets, and any pasted log.")
    if len(log) > LONGEST_TEXT or masked(log) != log:
        return AddressParts(block, note="The pasted log is kept in this tab, and is not in the address.")
    return AddressParts(block, log)


def _is_finished(block: str, session: Session) -> bool:
    """Whether the block parses, and no source may be a login.

    A secret is known by what stands around it, so one that is mistyped or half typed would not be masked.
    """
    try:
        spec = parse(split_block(only_block(block)), session)
    except WebSedError:
        return False
    return not any(_may_be_login(source, session) for source in spec.sources)


def _may_be_login(source: SourceName, session: Session) -> bool:
    if is_url(source.text):
        host = source.text.partition("//")[2].partition("/")[0].rpartition("]")[2]
        return ":" in host and not host.partition(":")[2].isdigit()
    return ":" in source.text and source.prefix not in dict(session.settings.folders)
