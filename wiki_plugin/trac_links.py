"""Trac's links with values in them. Trac has to know something of a target, which a token hides."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from websed.hosts import LINK_PREFIX, TOKEN, HiddenText, number

_TARGET = rf"(?P<target>[^\s|\[\]\"']{{0,200}}?{TOKEN.pattern}[^\s|\[\]]{{0,200}})"
_REST_OF_BRACKETS = r"(?=[^\]\n]{0,500}\])"
# None of these can start or end any of Trac's markup from within a target.
_PLAIN_VALUE = r"[^\W_](?:[\w./-]*[^\W_])?"
_QUOTABLE_TARGET = r"[^\W_][\w ./+(),#-]*"


def with_links(hidden: HiddenText, realms: Collection[str], has_read: Callable[[str], bool]) -> str:
    """The text for Trac. `realms` are the kinds of link that it looks up, such as `ticket`."""

    def plain_value(token: re.Match[str]) -> str:
        value = hidden.value(token[0])
        return value if re.fullmatch(_PLAIN_VALUE, value) else token[0]

    def to_resource(link: re.Match[str]) -> str:
        target = TOKEN.sub(plain_value, link["target"])
        whole = hidden.revealed(target)
        if link["bracket"] and whole != target and re.fullmatch(_QUOTABLE_TARGET, whole):
            target = f'"{whole}"'
        return link[0].removesuffix(link["target"]) + target

    def to_number(link: re.Match[str]) -> str:
        value = hidden.value(link[0])
        return value if value.isdecimal() else link[0]

    def to_url(link: re.Match[str]) -> str:
        target = hidden.revealed(link[0])
        is_path = re.fullmatch(r"\S*[./]\S*", target) and number(target) is None
        return LINK_PREFIX + link[0] if is_path or has_read(target) else link[0]

    realm = "|".join(map(re.escape, realms))
    text = re.sub(rf"(?P<bracket>\[{_REST_OF_BRACKETS})?\b(?:{realm}):{_TARGET}", to_resource, hidden.text)
    text = re.sub(rf"(?:(?<=(?<![\w&])#)|(?<=\br)){TOKEN.pattern}\b", to_number, text)  # a ticket or a changeset
    return re.sub(rf"(?<=\[){TOKEN.pattern}[^\s|\]]*(?=[ |][^\]\n]+\])", to_url, text)
