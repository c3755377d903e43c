"""WebSed turns CI logs, test reports and web pages into reports."""

from websed.api import Block, Page, Result, compile, crawl, process_page
from websed.errors import LimitExceeded, Miss, SourceError, WebSedError, WrongBlock
from websed.settings import Settings, load_settings

__version__ = "0.1.0"

__all__ = [
    "Block",
    "LimitExceeded",
    "Miss",
    "Page",
    "Result",
    "Settings",
    "SourceError",
    "WebSedError",
    "WrongBlock",
    "compile",
    "crawl",
    "load_settings",
    "process_page",
]
