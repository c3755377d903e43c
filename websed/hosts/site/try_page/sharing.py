"""What of the work may stand in the page's address, which is kept in histories and passed around."""

from __future__ import annotations

from typing import NamedTuple

from websed.engine.planning import parse
from websed.engine.session import Session
from websed.errors import WebSedError
from websed.http.urls import is_url
from websed.language.block import split_block
from websed.language.markers import only_block
from websed.language.secrets import masked_block, without_secrets
from websed.language.source import SourceName
from websed.masking import masked

LONGEST_TEXT = 4000  # of the block, and of the log


class Shared(NamedTuple):
    block: str = ""
    log: str = ""
    note: str = ""  # what is left out


def shared(block: str, log: str, session: Session) -> Shared:
    if len(block) > LONGEST_TEXT:
        return Shared(note="The block is too long for the address. It is kept in this tab.")
    if not _is_finished(block, session):
        return Shared(note="The address will have the block once it is finished. It is kept in this tab.")
    safe_block = masked_block(without_secrets(block))
    if safe_block != block:  # the log may repeat the secret, in any form
        return Shared(safe_block, note="The address leaves out the block's secrets, and any pasted log.")
    if len(log) > LONGEST_TEXT or masked(log) != log:
        return Shared(block, note="The pasted log is kept in this tab, and is not in the address.")
    return Shared(block, log)


def _is_finished(block: str, session: Session) -> bool:
    """A secret is known by what stands around it, so one that is mistyped or half typed would not be masked."""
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
