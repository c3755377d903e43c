"""The log viewer of a site: a page for each log, which opens at a line, with numbers and colour.

The viewer of `ci/7.log` is `websed-logs/ci/7.log/index.html`. Beside it, the log's text is cut into parts, so a browser
loads only the lines that it shows, however long the log is. A part is a script, named for its first line, that holds
gzip in base64. A script is all that a page may load from disk, and it needs nothing of a server.

`logs.js` shows the parts. Since they are run, no file of the wiki is ever published in that folder.
"""

from __future__ import annotations

import base64
import hashlib
import posixpath
from collections.abc import Iterable, Iterator
from html import escape

from zlib_ng import zlib_ng

from websed.errors import SourceError
from websed.hosts.site.handouts import VIEWERS, log_text
from websed.hosts.site.layout import POLICY_HEADER, asset
from websed.hosts.site.navigation import INDEX, relative_link
from websed.settings import Settings

RAW_TEXT = "raw.txt"  # stands in for a log that is not published itself
SCRIPT, STYLE = f"{VIEWERS}/viewer.js", f"{VIEWERS}/viewer.css"
POLICY = "default-src 'none'; script-src 'self' file:; style-src 'self' file:; base-uri 'none'; form-action 'none'"

# A browser lays out this much in a moment.
_MOST_LINES = 4000  # of a part
_LONGEST_LINE = 100_000  # bytes
_GZIP = {"level": 3, "wbits": 31}

# It follows style.css. The colours are those of a terminal, each as dark or as light as its paper needs.
_STYLE = """
:root {
  --ansi-0: #59636e; --ansi-1: #b81f2b; --ansi-2: #116329; --ansi-3: #7d4e00;
  --ansi-4: #0550ae; --ansi-5: #7139c9; --ansi-6: #146a70; --ansi-7: var(--text); --marked: #fff8c5;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --ansi-0: #9aa4af; --ansi-1: #ff8a84; --ansi-2: #56d364; --ansi-3: #e3b341;
    --ansi-4: #79c0ff; --ansi-5: #d2a8ff; --ansi-6: #56d4dd; --marked: #332b10;
  }
}
html { scroll-padding-top: 7rem; overflow-anchor: none; }
body { max-width: none; padding: 0 0 2rem; }
header {
  position: sticky; top: 0; display: flex; flex-wrap: wrap; align-items: baseline; gap: .25rem 1rem;
  padding: .5rem 1rem; font-size: .875rem; background: var(--panel); border-bottom: 1px solid var(--rule);
}
h1 { margin: 0; font-size: 1rem; overflow-wrap: anywhere; }
header span { margin-right: auto; color: var(--quiet); }
input, button {
  padding: .2rem .6rem; font: inherit; color: inherit; background: var(--paper);
  border: 1px solid var(--rule); border-radius: 6px;
}
input { width: 7.5rem; }
main button, main p { margin: .6rem 1rem; font-size: .875rem; }
#status { flex-basis: 100%; margin: 0; color: var(--bad); }
#status:empty { display: none; }
#lines { margin-top: .4rem; font: .8125rem/1.5 ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; }
#lines div { padding: 0 1rem 0 calc(var(--digits) + 4ch); white-space: pre-wrap; overflow-wrap: anywhere; }
#lines a {
  display: inline-block; width: calc(var(--digits) + 4ch); margin-left: calc(-4ch - var(--digits)); padding-right: 2ch;
  text-align: right; text-decoration: none; color: var(--quiet); -webkit-user-select: none; user-select: none;
  outline-offset: -2px;
}
#lines a:hover { color: var(--link); }
#lines .marked { background: var(--marked); box-shadow: inset 3px 0 var(--ansi-3); }
#lines .marked a { color: var(--text); font-weight: bold; }
"""


def viewer_of(name: str) -> str:
    """The name in the site of a log's viewer."""
    return f"{VIEWERS}/{name}/{INDEX}"


def log_behind(name: str) -> str | None:
    """The log that a file of a viewer belongs to. None for any other name."""
    top, _, log = posixpath.dirname(name).partition("/")
    return log if top == VIEWERS and log else None


def shared_files() -> dict[str, bytes]:
    """The script and the style that all viewers load, by their names in the site."""
    return {SCRIPT: asset("logs.js").encode(), STYLE: (asset("style.css") + _STYLE).encode()}


def viewer_files(name: str, path: str, settings: Settings, is_published: bool) -> Iterator[tuple[str, bytes]]:
    """The name in the site and the content of each part of a log, and last of its page.

    The page links to the log if that `is_published`, and else to `RAW_TEXT`, which is the caller's to supply.
    """
    folder = posixpath.dirname(viewer_of(name))
    starts = [1]  # of each part, and of the one that would follow
    digest = hashlib.sha256()
    problem = ""
    try:
        for lines in _parts(log_text(name, path, settings)):
            packed = base64.b64encode(zlib_ng.compress(b"\n".join(lines), **_GZIP))
            digest.update(packed)
            yield f"{folder}/{starts[-1]}.js", b'document.currentScript.dataset.lines = "%s";\n' % packed
            starts.append(starts[-1] + len(lines))
    except SourceError as error:  # what came before is just what the reader of a broken run wants
        problem = f"The rest cannot be shown: {error.cause}."
    raw = relative_link(name, folder) if is_published else RAW_TEXT
    yield viewer_of(name), _page(name, raw, starts, digest.hexdigest()[:12], problem)


def raw_text(name: str, path: str, settings: Settings) -> Iterator[bytes]:
    """The content of `RAW_TEXT`: the log's masked text, as far as it can be read."""
    try:
        yield from log_text(name, path, settings)
    except SourceError as error:
        yield f"[The rest cannot be shown: {error.cause}.]\n".encode(errors="replace")


def _parts(pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines of each part. Each piece must end a line."""
    for piece in pieces:
        lines = piece.split(b"\n")[:-1]
        if max(map(len, lines), default=0) > _LONGEST_LINE:
            lines = list(map(_shortened, lines))
        for start in range(0, len(lines), _MOST_LINES):
            yield lines[start : start + _MOST_LINES]


def _shortened(line: bytes) -> bytes:
    if len(line) <= _LONGEST_LINE:
        return line
    note = f"\x1b[0;7m … {len(line) - _LONGEST_LINE:,} more bytes are in the raw file \x1b[0m"
    return (line[:_LONGEST_LINE].decode(errors="ignore") + note).encode()


def _page(name: str, raw: str, starts: list[int], version: str, problem: str) -> bytes:
    """The viewer's page. `version` keeps a browser from using the parts that it has of an earlier build."""
    folder = posixpath.dirname(viewer_of(name))
    count = starts[-1] - 1
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="{POLICY_HEADER}" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(name)}</title>
<link rel="stylesheet" href="{relative_link(STYLE, folder)}">
<script defer src="{relative_link(SCRIPT, folder)}"></script>
</head>
<body>
<header>
<a href="{relative_link(INDEX, folder)}">Home</a>
<h1>{escape(name)}</h1>
<span>{count:,} {"line" if count == 1 else "lines"}</span>
<input id="go" placeholder="Go to line" aria-label="Go to line" inputmode="numeric" autocomplete="off">
<a href="#L1">Start</a> <a href="#L{count}">End</a> <a href="{raw}">Raw</a>
<p id="status" role="status"></p>
</header>
<main>
<noscript><p>The viewer needs scripts. <a href="{raw}">Open the raw file</a>.</p></noscript>
<button id="earlier" hidden></button>
<div id="lines" data-starts="{" ".join(map(str, starts))}" data-version="{version}"></div>
<button id="later" hidden></button>
{problem and f'<p class="failed">{escape(problem)}</p>'}
</main>
</body>
</html>
""".encode(errors="replace")
