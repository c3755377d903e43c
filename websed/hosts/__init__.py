"""All that a wiki's adapter may import. The rest of WebSed can change under it."""

from websed.config import load_settings
from websed.errors import SourceError, WebSedError, WrongBlock, quoted
from websed.escaping.base import TableStyle
from websed.escaping.for_hosts import HostEscaper
from websed.escaping.html_places import restore_values
from websed.escaping.marks import LINE, TABLE, without_seams
from websed.escaping.page_assets import SCRIPT, STATIC_FOLDER, STYLE, assets_for, needs_assets
from websed.escaping.tokens import LINK_PREFIX, TOKEN, HiddenText
from websed.hosts.host_page import HostPage
from websed.language.markers import HOLDS_WIKI_TEXT, BlockText, bare_block, find_blocks, has_opener
from websed.language.secrets import masked_block, without_secrets
from websed.records.values import number
from websed.sources.wiki import Folder, in_natural_order

__all__ = [
    "HOLDS_WIKI_TEXT",
    "LINE",
    "LINK_PREFIX",
    "SCRIPT",
    "STATIC_FOLDER",
    "STYLE",
    "TABLE",
    "TOKEN",
    "BlockText",
    "Folder",
    "HiddenText",
    "HostEscaper",
    "HostPage",
    "SourceError",
    "TableStyle",
    "WebSedError",
    "WrongBlock",
    "assets_for",
    "bare_block",
    "find_blocks",
    "has_opener",
    "in_natural_order",
    "load_settings",
    "masked_block",
    "needs_assets",
    "number",
    "quoted",
    "restore_values",
    "without_seams",
    "without_secrets",
]
