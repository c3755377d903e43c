"""What the crawler needs of a site, whether that is on the web or in a folder."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from websed.errors import SourceError
from websed.limits import Budget
from websed.text.gather import gather

INDEX = "index.html"  # the file that stands for its folder


class Fetched(NamedTuple):
    """A whole body, or else the URL that was given in its place."""

    headers: dict[str, str]
    data: bytes = b""
    redirect: str | None = None


class TooLarge(SourceError):
    """The item is passed over, but the link to it is not broken."""


class Fetcher(Protocol):
    def allows(self, url: str) -> bool:
        """Whether the site lets a crawler have the URL."""

    def delay(self, url: str) -> float:
        """The seconds that the site wants between two requests."""

    def get(self, url: str, most_bytes: float, budget: Budget) -> Fetched:
        """Follows no redirect, since its target may be outside the crawl. Several threads call it at once."""


def read_whole(pieces: Iterator[bytes], most_bytes: float, budget: Budget) -> bytes:
    def in_time() -> Iterator[bytes]:
        for piece in pieces:
            budget.check()
            yield piece

    def too_large() -> TooLarge:
        return TooLarge(f"it is larger than {most_bytes:,.0f} bytes")

    return gather(in_time(), most_bytes, too_large)
