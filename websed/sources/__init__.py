"""Turns the name of a source into documents, each a stream of bytes.

A kind of source is a subclass of `Source`, and a row in `SOURCES`.
"""

from websed.errors import WebSedError
from websed.registry import Registry
from websed.sources.base import Scope, Source
from websed.sources.names import SourceName

# The first kind that knows a name takes it, and the wiki takes any.
SOURCES = Registry[Source](
    {
        "web": "websed.sources.web:WebSource",
        "stdin": "websed.sources.local:StandardInput",
        "argument": "websed.sources.local:ArgumentFile",
        "extension": "websed.sources.local:ExtensionSource",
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
