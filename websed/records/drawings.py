"""Draws statuses for a page: `mark()`, `banner()`, `strip()`, `fold()` and `link()`, and how each status looks.

Each gives a `Drawing`, which is plain text that also carries its HTML. Whatever was scraped is escaped here.

Only the host knows where readers find a file of the wiki, if they can at all. So a link to one is drawn as a
placeholder, by `file_link`, which the host resolves with `with_file_links`.

Some modules want only `LOOKS` or the links, so a library that one drawing needs is imported where that is drawn.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from html import escape, unescape
from itertools import groupby
from typing import NamedTuple

from websed.records.values import Column, Drawing, Number, Value, shown, texts

# Gives the link that works from the page, or None if there is none.
Locator = Callable[[str], str | None]

_FILE_LINK_START = '<data class="websed-file" value="'
_FILE_LINK = rf'(?s){_FILE_LINK_START}(?P<url>[^"]*)">(?P<label>.*?)</data>'

_MOST_CELLS = 200  # in a strip
# Nearly every row of a grid has these, so a bare tag says which. The style sheet and the script know them too.
_BARE_TAGS = {"passed": "i", "none": "u"}
_Runs = tuple[tuple[str, Value], ...]  # the name and the link of each


class Look(NamedTuple):
    """How a status, kind, verdict or change is shown."""

    tone: str  # names its colour in the style sheet
    symbol: str
    emoji: str  # the only colour that plain Markdown has
    cell: str  # in a strip; from Latin-1, so that it has one width in any monospaced font


PASSED = Look("good", "✓", "✅", ".")
FAILED = Look("bad", "✗", "❌", "×")
UNSURE = Look("warn", "⚠", "⚠️", "!")
SKIPPED = Look("quiet", "○", "⚪", "o")
NOTHING = Look("none", "–", "➖", "\u00a0")
UNKNOWN = Look("none", "?", "❔", "?")

_WORDS = {
    PASSED: "passed pass passing ok success successful succeeded fixed",
    FAILED: "failed fail failing failure error errored regressed",
    UNSURE: "broken stale missing unstable aborted cancelled canceled timeout crashed warning",
    Look("warn", "≈", "🔀", "~"): "flaky",
    SKIPPED: "skipped skip ignored disabled pending xfail xfailed",
    NOTHING: "none gone",
    Look("info", "+", "🆕", "+"): "added",
}
LOOKS = {word: look for look, words in _WORDS.items() for word in words.split()} | {"not ok": FAILED}


def look_of(word: str) -> Look | None:
    """The look of a word such as `passed`, in any case. None if it has none."""
    return LOOKS.get(word.strip().lower())


def mark(word: str) -> str:
    """Draws a status with its symbol and colour. A word that has no look stays as it is."""
    look = look_of(word)
    if not look:
        return word
    word = word.strip()
    html = f'<span class="websed-mark websed-{look.tone}">{look.symbol} {word}</span>'
    return Drawing.of(f"{look.symbol} {word}", html, f"{look.emoji}\u00a0{word}")


def banner(
    verdict: str, text: Value, moment: str | None, fresh_seconds: Number | None, is_calm: bool = False
) -> Drawing:
    """Draws a verdict as a banner, with some text and the run's time.

    `moment` is in ISO 8601 and UTC. The page's script shows its age, and when it is no longer fresh. A failure
    that was expected `is_calm`, and amber.
    """
    look = _look(verdict)._replace(tone=UNSURE.tone, emoji="🟠") if is_calm else _look(verdict)
    word = verdict[:1].upper() + verdict[1:]
    html = f'<b class="websed-verdict">{escape(word)}</b>'
    words, markdown = f"{look.symbol} {word}", f"{look.emoji} <b>{escape(word)}</b>"
    if shown(text):
        html += f" <span>{_html_of(text)}</span>"
        words += f": {shown(text)}"
        markdown += f": {_markdown_of(text)}"
    if moment:
        from websed.records.times import day_and_time_text

        date = day_and_time_text(moment)
        fresh = "" if fresh_seconds is None else f' data-fresh="{fresh_seconds:.0f}"'
        html += f' <time datetime="{moment}"{fresh}>{date}</time>'
        words += f" ({date})"
        markdown += f" ({date})"
    symbol = f'<span class="websed-symbol" aria-hidden="true">{look.symbol}</span>'
    html = f'<span class="websed-banner websed-{look.tone}" role="status">{symbol} {html}</span>'
    return Drawing.of(words, html, markdown)


def strips(column: Column) -> Column:
    """Draws each list of results as a strip, with a cell for each run.

    A grid has thousands, so equal results in a row are one element, and the runs are named once a page. Equal lists are
    as a rule one object, which is drawn once.
    """
    distinct = dict(zip(map(id, column), column))
    drawn = {key: _strip_of(results) for key, results in distinct.items()}
    return list(map(drawn.__getitem__, map(id, column)))


def fold(summary: Value, text: Value) -> Value:
    """Draws a summary that opens to show a text.

    A list has a line for each item. With nothing to open, there is just the summary.
    """
    from textwrap import indent

    body = "\n".join(texts(text)) if isinstance(text, list) else shown(text)
    body = body.replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()
    if not body:
        return summary
    if not shown(summary):
        summary = "Details"
    rest = f"</summary><pre>{escape(body)}</pre></details>"
    return Drawing.of(
        f"{shown(summary)}\n{indent(body, '    ')}",
        f'<details class="websed-fold"><summary>{_html_of(summary)}{rest}',
        f"<details><summary>{_markdown_of(summary)}{rest}",
    )


def link(text: Value, url: Value) -> Value:
    """Draws the text as a link. It stays plain text unless the link is sure to work."""
    if not shown(text):
        return text
    label = with_file_links(_html_of(text), nowhere)  # links do not nest
    if target := web_url(url):
        start = f'<a href="{escape(target)}">'
        return Drawing.of(shown(text), f"{start}{label}</a>", f"{start}{_markdown_of(text)}</a>")
    if isinstance(url, str) and is_relative(url):
        linked = Drawing.of(shown(text), file_link(url, label))
        if isinstance(text, Drawing):
            linked.markdown, linked.shared = text.markdown, text.shared
        return linked
    return text


def file_link(url: str, label: str) -> str:
    """A placeholder for a link to a file of the wiki. It stands in the HTML until `with_file_links` is called."""
    return f'{_FILE_LINK_START}{escape(url)}">{label}</data>'


def has_file_link(html: str) -> bool:
    """Whether the HTML holds a placeholder that `file_link` made."""
    return _FILE_LINK_START in html


def with_file_links(html: str, locate: Locator) -> str:
    """Replaces each placeholder with the link that `locate` gives, or else with just its label."""

    def link_or_label(found: re.Match[str]) -> str:
        target = locate(unescape(found["url"]))
        return f'<a href="{escape(target)}">{found["label"]}</a>' if target else found["label"]

    return re.sub(_FILE_LINK, link_or_label, html) if has_file_link(html) else html


def nowhere(url: str) -> None:
    """The locator of a host that cannot link to the wiki's files."""
    return


def is_relative(url: str) -> bool:
    """Whether a URL starts with a path: it has no scheme and no host, and does not start at the server's top."""
    return re.match(r"[^/\\?#:\x00-\x20]+(?:[/?#]|\Z)", url) is not None


def web_url(url: Value) -> str | None:
    """The value if it is an http or https URL. No other link is sure to work wherever the page ends up."""
    if isinstance(url, str) and re.fullmatch(r"(?i)https?://[^\x00-\x1f]+", url):
        return url
    return None


def short_number(number: Number) -> str:
    """A number as a person would say it: 2,500, 88.46 or 0.00123.

    A fraction never reads as whole, so 99.999 is not 100.
    """
    if number == int(number):
        return f"{int(number):,}" if abs(number) < 1e15 else f"{number:.3g}"
    if abs(number) < 1:
        text = f"{number:.3g}"
    else:
        text = f"{number:,.2f}".rstrip("0")
    return f"{number:,.10g}" if text.endswith(".") or text in ("1", "-1") else text


def _html_of(value: Value) -> str:
    return value.html if isinstance(value, Drawing) else escape(shown(value))


def _markdown_of(value: Value) -> str:
    if isinstance(value, Drawing) and value.markdown:
        return value.markdown
    return escape(shown(value))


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
    """One element for several equal results in a row."""
    look = _look(word)
    if tag := _BARE_TAGS.get(word):
        return f"<{tag}>{look.cell * length}</{tag}>"
    return f'<b class="websed-{look.tone}" title="{escape(word)}">{look.cell * length}</b>'


@lru_cache(maxsize=64)
def _legend(runs: _Runs) -> tuple[str, str]:
    """A key, and the element in which the script finds these runs by it."""
    if not any(name or url for name, url in runs):
        return "", ""
    import hashlib
    import json

    listed = json.dumps([[name, web_url(url)] for name, url in runs])
    key = hashlib.sha256(listed.encode()).hexdigest()[:10]
    return key, f'<template data-websed-runs="{key}" data-list="{escape(listed)}"></template>'
