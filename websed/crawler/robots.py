"""Reads a robots.txt as it applies to WebSed."""

from __future__ import annotations

import re

from protego import Protego

AGENT = "WebSed"
# With the misspellings that Protego accepts.
_AGENT_LINE = re.compile(r"\s*+user(?:-|\s*+)agent[\s:]++([^#]+)", re.IGNORECASE)
_PRODUCT = re.compile(r"[\w-]+")


def parse_robots(text: str) -> Protego:
    return Protego.parse("\n".join(map(_with_exact_agent, text.splitlines())))


def _with_exact_agent(line: str) -> str:
    """RFC 9309 compares whole product names. Protego would take `web` for WebSed, and miss `WebSed/1.0`."""
    found = _AGENT_LINE.match(line)
    if not found or found[1].strip() == "*":
        return line
    product = _PRODUCT.match(found[1].lstrip("*"))
    if product and product[0].lower() == AGENT.lower():
        return f"User-agent: {AGENT}"
    return "User-agent: another"
