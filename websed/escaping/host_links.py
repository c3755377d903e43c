"""Makes a link to a file of the wiki work from where the host puts the page, or else turns it into its text."""

from __future__ import annotations

import re
from html import escape

from websed.escaping.html_places import ATTRIBUTE, MARKUP, attribute_content
from websed.escaping.rich import RichValue
from websed.escaping.tokens import TOKEN, HiddenText
from websed.records.drawings.file_links import Locator, has_file_link, is_relative, nowhere, with_file_links
from websed.tuples import NamedTuple

_REFERENCES = {"a": "href", "img": "src"}


class HostLinks(NamedTuple):
    file: Locator  # for the URL of `link()`
    target: Locator  # for a relative target that holds a value, in the author's own link or image


NO_LINKS = HostLinks(file=nowhere, target=str)


def with_drawn_links(hidden: HiddenText, locate: Locator) -> HiddenText:
    def linked(value: str) -> str:
        if isinstance(value, RichValue) and has_file_link(value.html):
            return RichValue.of(value, with_file_links(value.html, locate))
        return value

    return hidden.with_values(linked)


def with_targets_changed(html: str, hidden: HiddenText, change: Locator) -> str:
    """Changes the relative targets that hold a token."""

    def changed(written: str) -> str | None:
        url = hidden.revealed(written)
        if not TOKEN.search(written) or not is_relative(url):
            return written
        target = change(url)
        return written if target == url else target  # with its tokens, it is still judged as a value

    return with_links_changed(html, changed)


def with_links_changed(html: str, change: Locator) -> str:
    """A link that `change` gives no target becomes its text."""
    if "href" not in html and "src" not in html:
        return html
    is_in_dead_link = False

    def changed(markup: re.Match[str]) -> str:
        nonlocal is_in_dead_link
        tag = markup[0]
        if is_in_dead_link and tag.lower() == "</a>":
            is_in_dead_link = False
            return ""
        reference = _reference_in(tag)
        if not reference:
            return tag
        written = attribute_content(reference)
        target = change(written)
        if target == written:
            return tag
        if target:
            return f'{tag[: reference.start()]}{reference["name"]}="{escape(target)}"{tag[reference.end() :]}'
        if reference["name"].lower() == "src":
            return tag  # a browser shows the image's text
        is_in_dead_link = True
        return ""

    return MARKUP.sub(changed, html)


def _reference_in(tag: str) -> re.Match[str] | None:
    """The attribute that says where a link or an image leads."""
    start = re.match(r"(?i)<(a|img)\s", tag)
    if not start:
        return None
    wanted = _REFERENCES[start[1].lower()]
    return next((each for each in ATTRIBUTE.finditer(tag, start.end()) if each["name"].lower() == wanted), None)
