"""WebSed turns CI logs, test reports and web pages into reports."""

from websed.errors import FailedGate, LimitExceeded, Miss, SourceError, WebSedError, WrongBlock
from websed.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from websed.api import Block, Page, Result, compile, crawl, process_page, read_report
    from websed.config import load_settings
    from websed.settings import Settings

__version__ = VERSION

__all__ = [
    "Block",
    "FailedGate",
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
    "read_report",
]


def __getattr__(name: str) -> object:
    """The API is imported on first use, since the command starts here too and does not need it."""
    if name not in __all__:
        raise AttributeError(f"module 'websed' has no attribute {name!r}")
    from websed import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
