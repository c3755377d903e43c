"""WebSed's errors and notices as a page shows them: as plain text, or as boxes of HTML.

Their reader did not write the block, and has no command line.
"""

from __future__ import annotations

import re
from html import escape
from urllib.parse import unquote

from websed.errors import NotAnswered, WebSedError, printable
from websed.output.escaping.html_places import is_web_url
from websed.records.drawings import file_link, is_relative

_ADVICE_FOR_THE_COMMAND = (
    r"--explain shows [^;]*(?:; )?"
    r"|, which --root sets"
    r"|--allow \S+, or "
    r"|\Atry --jobs 1\Z"
    r"| without --offline"
)

_RED = "#d1242f"
_AMBER = "#bf8700"
_GREY = "#818b98"


def headline(error: WebSedError) -> str:
    """One sentence that tells a reader what the error means for the page."""
    return f"{error.subject} {error.meaning}."


def as_plain_text(error: WebSedError) -> str:
    """The headline, and then the details for the block's author."""
    details = WebSedError(error.cause, _mend_in_page(error), error.line)
    return f"{headline(error)} WebSed error: {details}"


def error_box(error: WebSedError) -> str:
    """A red box with the headline and a link to the log. The details for the author are folded away."""
    body = f"<strong>{escape(headline(error))}</strong>{_link_to_log(error.url)}"
    body += f'<details><summary style="cursor:pointer">WebSed error</summary>{_for_the_author(error)}</details>'
    # Anywhere else a <details> would end the paragraph that the box stands in, and a link would end a link.
    return _box("error", _RED, f'<object role="none">{body}</object>')


def waiting_box(error: NotAnswered) -> str:
    """A grey box for a source that has not answered yet."""
    return _box("waiting", _GREY, f"<strong>{escape(headline(error))}</strong> There is no result until it does.")


def notice_box(text: str) -> str:
    """An amber box for a notice or a warning."""
    return _box("notice", _AMBER, escape(text, quote=False))


def _mend_in_page(error: WebSedError) -> str:
    """The error's mend, less any advice about the command's options."""
    return re.sub(_ADVICE_FOR_THE_COMMAND, "", error.mend)


def _link_to_log(url: str) -> str:
    if is_web_url(url):
        return f' <a href="{escape(url)}">See the log</a>'
    if is_relative(url):  # where the host cannot link to it, its name is left
        return f" See {file_link(url, escape(printable(unquote(url), 300)))}"
    return ""


def _for_the_author(error: WebSedError) -> str:
    html = escape(error.cause, quote=False)
    if error.line:
        html = f"On line {error.line}: {html}"
    if mend := _mend_in_page(error):
        sentence = mend[0].upper() + mend[1:]
        html += f'<br><span class="websed-mend">{escape(sentence)}</span>'
    return html


def _box(kind: str, colour: str, body: str) -> str:
    # The style is inline because a host has no style sheet of ours. A span can stand within a sentence.
    tint = colour + "1f"  # nearly transparent, to suit both light and dark pages
    style = f"display:inline-block;margin:.2em 0;padding:.4em .8em;border-left:4px solid {colour};background:{tint}"
    return f'<span class="websed-{kind}" role="alert" style="{style}">{body}</span>'
