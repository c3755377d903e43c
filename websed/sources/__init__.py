"""From names to streams of bytes. A kind of source is a `Source` in a file of its own, and a row here."""

from websed.errors import WebSedError
from websed.language.source import SourceName
from websed.registry import Registry
from websed.sources.base import Scope, Source

# The first kind that knows a name takes it, and the wiki takes any.
SOURCES = Registry[Source](
    {
        "web": "websed.sources.web:WebSource",
        "stdin": "websed.sources.stdin:StandardInput",
        "argument": "websed.sources.argument:ArgumentFile",
        "extension": "websed.sources.extension:ExtensionSource",
        "wiki": "websed.sources.pages:WikiPage",
    }
)


def expand(name: SourceName, scope: Scope) -> list[Source]:
    """The documents that a name stands for."""
    try:
        for kind in SOURCES.values():
            if sources := kind.expand(name, scope):
                return list(sources)
    except WebSedError as error:
        raise error.at(name.line) from None
    raise AssertionError("the wiki finds a page or raises")
