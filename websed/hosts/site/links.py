"""Makes a page's links and images work where the page ends up, and finds the files that it needs beside it.

A link to one of the wiki's files that cannot work there becomes its text.
"""

from __future__ import annotations

import base64
import posixpath
import re
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from html import escape, unescape
from urllib.parse import quote, unquote

from websed.errors import SourceError, WebSedError, quoted
from websed.hosts import HostPage, name_in
from websed.hosts.site.handouts import copy_for_site, is_image, is_log, may_run_script, media_type, published_file
from websed.hosts.site.logs import log_behind, viewer_of
from websed.hosts.site.navigation import SiteContents, html_name, index_of, page_named, relative_link
from websed.output.escaping.hosts import HostLinks, with_links_changed
from websed.records.drawings import is_relative, nowhere
from websed.settings import Settings
from websed.sources.http.request import without_fragment, without_query
from websed.sources.wiki import Folder, is_markdown

# Tags and attributes are taken whole. To rewrite what only looks like one, inside a value, would end its quotes.
# The bare tags of a table, which may be most of a page, are passed over.
_TAG = re.compile(r"""<(?!t[rd]>)(?P<name>[a-zA-Z][^\s/<>]*+)(?:=\s*"[^"]*+"|=\s*'[^']*+'|[^<>])*+>""")
_ATTRIBUTE = re.compile(r"""(?P<name>[^\s/<>=]++)(?:\s*=\s*(?P<value>"[^"]*"|'[^']*'|[^\s"'<>]++))?""")
# The attributes that name a file. Most of them get past the sanitiser only if the operator allows raw HTML.
_LINKS = {"a": ("href",), "area": ("href",)}
_EMBEDDED = {
    **dict.fromkeys(("img", "source"), ("src", "srcset")),
    **dict.fromkeys(("audio", "embed", "iframe", "script", "track"), ("src",)),
    "video": ("src", "poster"),
    "object": ("data",),
    "link": ("href",),
}
_URL_IN_SRCSET = r"[\s,]*+(?P<url>\S*[^\s,])(?:,|[^,]*)"
_MOST_WARNINGS = 10  # values may name any number of images
_OTHER_SITE = re.compile(r"[\w+.-]+:|//")  # a scheme or a host


class LinkRewriter:
    """Rewrites the targets in one page's HTML.

    `files` collects the wiki's files that the page needs beside it, `logs` those that it opens in the viewer, and
    `inputs` all that it refers to.

    `source` is the page as its author wrote it, and `files_read` are the files that its blocks read. A page that
    `stands_alone` has nothing beside it, so it carries its images in it.
    """

    def __init__(
        self, wiki: Folder, page: str, source: str, files_read: Collection[str], settings: Settings, stands_alone: bool
    ) -> None:
        self.files: set[str] = set()
        self.logs: set[str] = set()
        self.inputs: set[str] = set()
        self.warnings: list[str] = []
        self._settings = settings
        self._wiki = wiki
        self._folder = posixpath.dirname(page)
        self._source = source
        self._files_read = files_read
        self._stands_alone = stands_alone

    def rewritten(self, html: str) -> str:
        return _TAG.sub(self._rewrite_tag, html)

    def _rewrite_tag(self, tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        references = _LINKS.get(name) or _EMBEDDED.get(name)
        if not references:
            return tag[0]
        return _ATTRIBUTE.sub(lambda attribute: self._rewrite(attribute, references, name in _LINKS), tag[0])

    def _rewrite(self, attribute: re.Match[str], references: Collection[str], is_link: bool) -> str:
        name = attribute["name"].lower()
        if name not in references:
            return attribute[0]
        written = _value_of(attribute)

        def in_srcset(choice: re.Match[str]) -> str:
            return choice[0].replace(choice["url"], self._target(choice["url"], is_link) or choice["url"], 1)

        target = re.sub(_URL_IN_SRCSET, in_srcset, written) if name == "srcset" else self._target(written, is_link)
        return f'{name}="{escape(target)}"' if target else attribute[0]

    def _target(self, written: str, is_link: bool) -> str | None:
        """The new target of a link or an image, or None if it stays as it is written."""
        escaped_path = without_query(without_fragment(written))
        query_and_fragment = written[len(escaped_path) :]
        if not escaped_path or _OTHER_SITE.match(escaped_path):
            return None
        path = unquote(escaped_path, errors="surrogateescape")

        # From the page's folder, as in any Markdown; else from the wiki's, as `_url` is.
        for folder in (self._folder, ""):
            joined = posixpath.join(folder, path)
            name = self._wiki.as_stored(posixpath.normpath(joined).lstrip("/"))
            if is_link and not self._stands_alone:
                page = self._page_named(name)
                if page:
                    return self._relative(page) + query_and_fragment
                if self._opens_log(name):
                    return self._relative(name) + query_and_fragment

            file = published_file(self._wiki, name)
            if not file:
                continue
            self.inputs.add(name)
            if self._stands_alone:
                return None if is_link else self._data_url(name, file)
            is_from_author = escaped_path in self._source or path.lstrip("/") in self._source
            if is_from_author or self._value_may_publish(name):
                self.files.add(name)
            elif not is_link:
                self._leave_out(name, "a value names it, and only an author can publish such a file")
            return self._relative(name) + query_and_fragment

        # A site may be part of a larger one, which has its own files at the top.
        if not is_link and (self._stands_alone or not path.startswith("/")):
            self._leave_out(path, self._why_not_found(path))
        return None

    def _why_not_found(self, path: str) -> str:
        """Goes by the name alone, so that an author learns nothing of what is outside the wiki."""
        if posixpath.normpath(posixpath.join(self._folder, path)).startswith("../"):
            mend = "name a folder that holds both with --root" if self._stands_alone else "move it into that folder"
            return f"it is outside the wiki's folder; {mend}"
        return "the wiki has no such file for readers; check its name"

    def _leave_out(self, name: str, why: str) -> None:
        warning = f"{quoted(name, 300)} is left out: {why}"
        if warning not in self.warnings and len(self.warnings) <= _MOST_WARNINGS:
            self.warnings.append(warning if len(self.warnings) < _MOST_WARNINGS else "more files are left out")

    def _opens_log(self, name: str) -> bool:
        """Whether the name is that of a viewer which the page may have. If so, its log is noted."""
        log = log_behind(name)
        if not log or name != viewer_of(log):
            return False
        if log not in self.logs:
            if not _has_viewer(log, self._wiki, self._files_read, self._settings):
                return False
            self.logs.add(log)
            self.inputs.add(log)
            if log in self._source or self._value_may_publish(log):
                self.files.add(log)
        return True

    def _data_url(self, name: str, path: str) -> str | None:
        if not is_image(name):
            self._leave_out(name, "a single page carries only images; render the whole folder")
            return None
        try:
            content = b"".join(copy_for_site(name, path, self._settings))
        except SourceError as error:
            self._leave_out(name, str(error))
            return None
        return f"data:{media_type(name)};base64,{base64.b64encode(content).decode()}"

    def _page_named(self, name: str) -> str | None:
        """The name in the site of a page or a folder.

        A folder of pages has an index there, whether or not it has one in the wiki.
        """
        if page := page_named(self._wiki, name):
            return html_name(page)
        if self._wiki.is_folder(name) and self._contents.has_folder("" if name == "." else name):
            return index_of(name)
        return None

    @cached_property
    def _contents(self) -> SiteContents:
        return SiteContents.of(self._wiki)

    def _value_may_publish(self, name: str) -> bool:
        """Whether a value's link is enough to publish the file.

        A scraped value must not be able to publish any file it likes, nor one that can run a script.
        """
        if may_run_script(name):
            return False
        return is_image(name) or name in self._files_read

    def _relative(self, name: str) -> str:
        return relative_link(name, self._folder)


def _value_of(attribute: re.Match[str]) -> str:
    value = attribute["value"] or ""
    return unescape(value[1:-1] if value.startswith(("'", '"')) else value)


def relative_links(html: str) -> list[str]:
    """The path in each link of the HTML that starts at the page's own folder."""
    tags = (tag[0] for tag in _TAG.finditer(html) if tag["name"].lower() in _LINKS)
    urls = (_value_of(each) for tag in tags for each in _ATTRIBUTE.finditer(tag) if each["name"].lower() == "href")
    return list(dict.fromkeys(name_in(url) for url in urls if not _OTHER_SITE.match(url) and not url.startswith("/")))


def links_to_logs(
    host: HostPage, wiki: Folder, source: str, errors: Sequence[WebSedError], settings: Settings, stands_alone: bool
) -> HostLinks:
    """Decides which links of values to the wiki's files can work. What `link()` makes of a log opens the viewer.

    Their targets start at the wiki's folder. `LinkRewriter` then makes them relative, and publishes the files.
    """
    # An error names its log, but that must not publish one which the author meant to keep from readers.
    links_its_logs = re.search(r"\b_url\b|@use\s+report\b", source)
    withheld = set() if links_its_logs else {name_in(error.url) for error in errors}

    def locate(name: str) -> str | None:
        if name in withheld:
            return None
        is_page = is_markdown(name) and wiki.path(name)
        is_markup = may_run_script(name)  # which only the author may publish
        may_publish = name in source or (not is_markup and (name in host.paths_read or is_image(name)))
        if is_page or (may_publish and published_file(wiki, name)):
            return "/" + quote(name, errors="surrogateescape")
        return None

    @cache  # each line of a log may have a link of its own
    def locate_viewer(name: str) -> str | None:
        if name in withheld or not _has_viewer(name, wiki, host.paths_read, settings):
            return locate(name)
        return "/" + quote(viewer_of(name), errors="surrogateescape")

    if stands_alone:
        return host.links(nowhere)
    return HostLinks(file=host.links(locate_viewer).file, target=host.links(locate).target)


def _has_viewer(name: str, wiki: Folder, files_read: Collection[str], settings: Settings) -> bool:
    """Whether it is a log that the page has read. In the viewer it is only text, so it may be XML."""
    path = published_file(wiki, name) if name in files_read else None
    return path is not None and is_log(name, path, settings)


def without_links_to_wiki(html: str, wiki: Folder, page: str) -> str:
    """Turns links to the wiki into their text, for a page that stands alone, and so may be moved or mailed."""

    def unless_in_wiki(url: str) -> str | None:
        if not is_relative(url.removeprefix("/")):
            return url
        for folder in (posixpath.dirname(page), ""):
            name = wiki.as_stored(posixpath.normpath(posixpath.join(folder, name_in(url))).lstrip("/"))
            if wiki.exact(name) or wiki.is_folder(name):
                return None
        return url

    return with_links_changed(html, unless_in_wiki)
