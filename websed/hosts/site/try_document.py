"""The HTML and the script of the try page, and its guide to the language."""

from __future__ import annotations

from html import escape
from string import Template

from websed.escaping.page_assets import SCRIPT, STYLE, static_text
from websed.hosts.site.handouts import is_image, published_file
from websed.hosts.site.layout import asset
from websed.hosts.site.sanitising import authors_html
from websed.hosts.site.try_page.drafts import Draft
from websed.hosts.site.try_page.starters import starter, wiki_files
from websed.limits import Budget
from websed.settings import Settings
from websed.sources.wiki import Folder, in_natural_order

_SCRIPTS = ("server.js", "keeping.js", "editor.js", "proposing.js", "page.js")


def _static(name: str) -> str:
    return asset(f"try_page/static/{name}")


def try_body(wiki: Folder) -> str:
    files = [name for name in wiki_files(wiki) if published_file(wiki, name) and not is_image(name)]
    return Template(_static("page.html")).substitute(
        style=static_text(STYLE) + _static("page.css"),
        files="".join(f'<option value="{name}">{name}</option>' for name in map(escape, in_natural_order(files))),
        block=escape(starter(Draft(), has_tests=True).text()),
        sample=escape(_static("sample.txt")),
    )


def try_script() -> str:
    # The script of drawings has to run again for each new output.
    drawings = f"function prepareDrawings() {{\n{static_text(SCRIPT)}}}\n"
    return "\n".join(['"use strict";', drawings, *map(_static, _SCRIPTS)])


def language_body(settings: Settings) -> str:
    return authors_html(_static("language.md"), settings, Budget(settings.limits))
