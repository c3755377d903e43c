"""The style and the script behind drawings and long tables, and which pages and tables need them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

STATIC_FOLDER = os.path.join(os.path.dirname(__file__), "static")
STYLE, SCRIPT = "websed.css", "websed.js"

# The report's page has its own. Each module comes after those whose values it needs as it loads.
_PAGE_FOLDER = os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, "report", "static")
_PAGE_MODULES = ("data.js", "address.js", "elements.js", "tabs.js", "bugs.js", "panes.js", "main.js")
_PAGE_START = '<div class="websed-part websed-report"'

_LONG_TABLE = 16  # rows, with that of the headings; the script has the same number
# With no quotes, which could end an attribute that holds what only looks like a table.
_STYLED_TABLE = "<table class=websed-table>"
_STYLED = rf'class="websed-(?:mark|banner|strip|chart|fold|part)\b|{_STYLED_TABLE}'
# A table with attributes is one that its author has styled. The class is Trac's.
_PLAIN_TABLE = r'<table(?: class="wiki")?>(?P<rows>(?:[^<]++|<(?!/?table))*+)'


@cache
def static_text(name: str, folder: str = STATIC_FOLDER) -> str:
    """The text of a file that ships with WebSed, read once."""
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        return file.read()


def needs_assets(html: str) -> bool:
    """Whether the HTML holds a drawing, a part of the report or a styled table."""
    return re.search(_STYLED, html) is not None


def scripts_for(html: str) -> list[str]:
    """The text of each script that the HTML needs, for a content security policy to allow."""
    scripts = [static_text(SCRIPT)] if needs_assets(html) else []
    return [*scripts, page_script()] if _PAGE_START in html else scripts


@cache
def page_script() -> str:
    """The modules of the report's page as one script, since a page that is opened from disk can import nothing."""
    modules = "".join(static_text(name, _PAGE_FOLDER) for name in _PAGE_MODULES)
    code = re.sub(r"(?m)^(?:import [^;]*;\n|export )|^ */\*\*(?s:.*?)\*/\n", "", re.sub(r"/\*\*.*?\*/ ", "", modules))
    return f'(() => {{\n"use strict";\n{code}}})();\n'


def page_style() -> str:
    return static_text("report.css", _PAGE_FOLDER)


def page_assets() -> str:
    """The style and the script of the report's page, as inline elements."""
    return f"<style>{page_style()}</style>\n<script>{page_script()}</script>\n"


def assets_for(html: str) -> str:
    """The <style> and <script> elements if the HTML needs them, or else nothing."""
    return asset_elements() if needs_assets(html) else ""


def asset_elements() -> str:
    """The style and the script, as inline elements."""
    return f"<style>{static_text(STYLE)}</style>\n<script>{static_text(SCRIPT)}</script>\n"


def with_styled_tables(html: str, short_too: bool, holding: str = "") -> str:
    """Gives WebSed's class to the tables that hold the text `holding`: the long ones, or all of them."""

    def styled(table: re.Match[str]) -> str:
        rows = table["rows"]
        if holding in rows and (short_too or rows.count("<tr") >= _LONG_TABLE):
            return _STYLED_TABLE + rows
        return table[0]

    return re.sub(_PLAIN_TABLE, styled, html)


def with_table_starts_whole(pieces: Iterable[str]) -> Iterator[str]:
    """Joins pieces so that `with_styled_tables` can judge each table, by holding one back until it has ended or has
    proved long.
    """
    held = ""
    for piece in pieces:
        held += piece
        _, start, rows = held.rpartition("<table>")
        if not start or "</table" in rows or rows.count("<tr") >= _LONG_TABLE:
            yield held
            held = ""
    if held:
        yield held
