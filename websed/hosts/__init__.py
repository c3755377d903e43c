"""All that a wiki's adapter may import. The rest of WebSed can change under it."""

from websed.config import load_settings
from websed.errors import SourceError, WebSedError, WrongBlock, quoted
from websed.hosts.host_page import HostPage, name_in
from websed.language.pages import HOLDS_WIKI_TEXT, BlockText, bare_block, find_blocks, has_opener
from websed.output.escaping.assets import SCRIPT, STATIC_FOLDER, STYLE, asset_elements, needs_assets
from websed.output.escaping.base import TableStyle
from websed.output.escaping.hosts import NO_LINKS, HostEscaper, HostLinks, restored_title
from websed.output.escaping.marks import LINE, LINK_PREFIX, TABLE, TOKEN, HiddenText, without_seams
from websed.records.values import number
from websed.settings import Settings
from websed.sources.block_secrets import masked_block, without_secrets
from websed.sources.wiki import Folder, in_natural_order

__all__ = [
    "HOLDS_WIKI_TEXT",
    "LINE",
    "LINK_PREFIX",
    "NO_LINKS",
    "SCRIPT",
    "STATIC_FOLDER",
    "STYLE",
    "TABLE",
    "TOKEN",
    "BlockText",
    "Folder",
    "HiddenText",
    "HostEscaper",
    "HostLinks",
    "HostPage",
    "Settings",
    "SourceError",
    "TableStyle",
    "WebSedError",
    "WrongBlock",
    "asset_elements",
    "bare_block",
    "find_blocks",
    "has_opener",
    "in_natural_order",
    "load_settings",
    "masked_block",
    "name_in",
    "needs_assets",
    "number",
    "quoted",
    "restored_title",
    "without_seams",
    "without_secrets",
]
