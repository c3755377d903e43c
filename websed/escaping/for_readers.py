"""An error as a page tells it. Its reader did not write the block, and has no command line."""

from __future__ import annotations

import re

from websed.errors import WebSedError

_ADVICE_FOR_THE_COMMAND = (
    r"--explain shows [^;]*(?:; )?"
    r"|, which --root sets"
    r"|--allow \S+, or "
    r"|\Atry --jobs 1\Z"
    r"| without --offline"
)


def headline(error: WebSedError) -> str:
    return f"{error.subject} {error.meaning}."


def mend_in_page(error: WebSedError) -> str:
    return re.sub(_ADVICE_FOR_THE_COMMAND, "", error.mend)


def as_plain_text(error: WebSedError) -> str:
    details = WebSedError(error.cause, mend_in_page(error), error.line)
    return f"{headline(error)} WebSed error: {details}"
