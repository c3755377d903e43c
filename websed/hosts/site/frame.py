"""Makes a document of a site, live or rendered, by putting the navigation around its body."""

from __future__ import annotations

import posixpath
from html import escape
from typing import NamedTuple

from websed.escaping.page_assets import scripts_for
from websed.hosts.site.contents import Contents
from websed.hosts.site.layout import asset, document
from websed.hosts.site.menus import Menus
from websed.hosts.site.names import index_of, label_of
from websed.hosts.site.policy import page_policy
from websed.settings import Settings


class Body(NamedTuple):
    title: str
    html: str
    script: str = ""
    lists_folder: bool = False


class Framed(NamedTuple):
    html: bytes
    policy: str


class Frame:
    """`more_links` is HTML for the header."""

    def __init__(self, contents: Contents, settings: Settings, more_links: str = "") -> None:
        self._contents = contents
        self._settings = settings
        self._more_links = more_links

    def around(self, name: str, body: Body) -> Framed:
        """`name` is the document's, in the site."""
        menus = Menus(self._contents, name)
        html = body.html
        folder = posixpath.dirname(name)
        is_index = name == index_of(folder) and self._contents.has_folder(folder)
        if is_index and not body.lists_folder and menus.is_cut_short(folder):
            html += f"<h2>Pages</h2>{menus.listing(folder)}"

        scripts = scripts_for(html)
        if body.script:
            scripts.append(body.script)
            html += f"<script>{body.script}</script>"
        policy = page_policy(self._settings, scripts, has_search=True)
        navigation = f"<style>{asset('menus.css')}</style>\n{menus.header(self._more_links)}\n{menus.tree()}"
        return Framed(document(body.title, html, policy, menus=navigation), policy)


def folder_index(contents: Contents, folder: str) -> Body:
    """For a folder that has no index page."""
    title = label_of(folder) or "Pages"
    if not contents.pages:
        return Body(title, "<p>There is no Markdown page here.</p>")
    listing = Menus(contents, index_of(folder)).listing(folder)
    return Body(title, f"<h1>{escape(title)}</h1>{listing}", lists_folder=True)
