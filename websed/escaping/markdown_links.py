"""Changes the links of marked Markdown whose targets hold a value."""

from __future__ import annotations

import re

from websed.output.escaping.marks import MARK, MARKED_VALUE, RICH, mark_column
from websed.records.drawings import Locator, is_relative

_TARGET = rf"""(?:[^\s()<>"'{MARK}]|{MARKED_VALUE})++"""
# A value is matched whole, so that nothing in one is taken for markup.
_LINK = rf"""(?x)
      !? \[ (?P<label>(?:[^\[\]\n{MARK}]|{MARKED_VALUE})*+) \]\( (?P<only>{_TARGET}) \)
    | (?: \]\( <? | \]:[ ] | \b(?i:href|src)=["']? ) (?P<target>{_TARGET})
    | {MARKED_VALUE}
"""


def with_targets_changed(marked: str, change: Locator) -> str:
    """`change` is given each relative target. If it gives none back, `[label](target)` becomes its label."""

    def changed(link: re.Match[str]) -> str:
        group = "only" if link["only"] else "target"
        written = link[group] or ""
        url = written.replace(MARK, "")
        if MARK not in written or RICH in written or not is_relative(url):
            return link[0]
        target = change(url)
        if target is None and link["only"]:
            return link["label"]
        if target is None or target == url:
            return link[0]
        [value] = mark_column([target])
        return marked[link.start() : link.start(group)] + value + marked[link.end(group) : link.end()]

    return re.sub(_LINK, changed, marked)
