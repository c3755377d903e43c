"""`strip()`. A grid has thousands, so equal results in a row are one element, and the runs are named once a page."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from functools import lru_cache
from html import escape
from itertools import groupby

from websed.records.drawings.labels import web_url
from websed.records.drawings.looks import FAILED, UNKNOWN, Look, look_of
from websed.records.values import Column, Drawing, Value, shown

_MOST_CELLS = 200
# Nearly every row of a grid has these, so a bare tag says which. The style sheet and the script know them too.
_BARE_TAGS = {"passed": "i", "none": "u"}
_Runs = tuple[tuple[str, Value], ...]  # the name and the link of each


def strips(column: Column) -> Column:
    """Equal lists are as a rule one object, which is drawn once."""
    distinct = dict(zip(map(id, column), column))
    drawn = {key: _strip_of(results) for key, results in distinct.items()}
    return list(map(drawn.__getitem__, map(id, column)))


def _strip_of(value: Value) -> Drawing | None:
    if value is None or value == []:
        return None
    results = value[-_MOST_CELLS:] if isinstance(value, list) else [value]
    runs = tuple((getattr(result, "run", ""), getattr(result, "url", None)) for result in results)
    return _strip(tuple(map(shown, results)), runs)


@lru_cache(maxsize=256)
def _strip(words: tuple[str, ...], runs: _Runs) -> Drawing:
    words = tuple(word or "none" for word in words)
    label = ", ".join(f"{count} {word}" for word, count in Counter(words).items())
    cells = "".join(_stretch(word, len(list(equal))) for word, equal in groupby(words))
    key, legend = _legend(runs)
    runs_attribute = f' data-runs="{key}"' if key else ""
    html = f'<span class="websed-strip" title="{escape(label)}"{runs_attribute}>{cells}</span>'
    symbols = "".join(_look(word).symbol for word in words)
    # Among ticks of the same colour, a cross is hard to find.
    drawing = Drawing.of(symbols, html, symbols.replace(FAILED.symbol, FAILED.emoji))
    drawing.shared = legend
    return drawing


def _look(word: str) -> Look:
    return look_of(word) or UNKNOWN


def _stretch(word: str, length: int) -> str:
    look = _look(word)
    if tag := _BARE_TAGS.get(word):
        return f"<{tag}>{look.cell * length}</{tag}>"
    return f'<b class="websed-{look.tone}" title="{escape(word)}">{look.cell * length}</b>'


@lru_cache(maxsize=64)
def _legend(runs: _Runs) -> tuple[str, str]:
    """A key, and the element in which the script finds these runs by it."""
    if not any(name or url for name, url in runs):
        return "", ""
    listed = json.dumps([[name, web_url(url)] for name, url in runs])
    key = hashlib.sha256(listed.encode()).hexdigest()[:10]
    return key, f'<template data-websed-runs="{key}" data-list="{escape(listed)}"></template>'
