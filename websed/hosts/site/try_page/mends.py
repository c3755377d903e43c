"""What the try page says of a block that is wrong, or may be."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from html import escape

from websed.errors import Miss, NotFound, WebSedError

_SELECT = "select the text that it should find in the log, to get a pattern that fits"
_PICK = "pick a file from the list above the log"


def error_html(error: WebSedError, unmatched: Mapping[int, str]) -> str:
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
    """They are told even if the block has an output, which may be good news only for want of a match."""
    for line, why in unmatched.items():
        if why and not (isinstance(error, Miss) and error.line == line):
            yield message_html("warning", line, "this pattern matches nothing", why)


def message_html(kind: str, line: int | None, cause: str, mend: str = "") -> str:
    place = f'<button type="button" data-line="{line}">Line {line}:</button> ' if line else ""
    cause = cause.removeprefix("the text: ")
    mend = mend[:1].upper() + mend[1:].replace(", at line ", ", at the log's line ")
    advice = f"<br><strong>{escape(mend)}</strong>" if mend else ""
    return f'<p class="message {kind}">{place}{escape(cause)}{advice}</p>'
