"""Reads the Link header (RFC 8288), which may be several headers joined by commas."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

# A comma or a semicolon within <> or quotes parts nothing.
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = rf'<([^<>]*+)>((?:{_QUOTED}|[^,"<])*+)'
_ATTRIBUTE = rf';\s*+([^\s=;]++)\s*+(?:=\s*+({_QUOTED}|[^;"]*+))?'


def next_link(header: str) -> str | None:
    """The target of the first link whose relation is `next`, as it is written."""
    for target, text in re.findall(_LINK, header):
        attributes = _attributes(text)
        relations = attributes.get("rel", "").lower().split()
        # With an anchor, it is the next page of something else.
        if "next" in relations and not attributes.get("anchor"):
            return str(target).strip()
    return None


def leaves_the_end_in_doubt(stored: Mapping[str, str], not_modified: Mapping[str, str]) -> bool:
    """A full last page stays the same when another is added after it, and a 304 need not repeat its links."""
    if "link" not in stored or "link" in not_modified:
        return False
    return "json" in stored.get("content-type", "").lower() and next_link(stored["link"]) is None


def _attributes(text: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, value in re.findall(_ATTRIBUTE, text):
        attributes.setdefault(name.lower(), value.strip().strip("\"'"))  # only the first of a name counts
    return attributes


def replace_targets(header: str, new_target: Callable[[str], str]) -> str:
    return re.sub(_LINK, lambda link: f"<{new_target(link[1])}>{link[2]}", header)
