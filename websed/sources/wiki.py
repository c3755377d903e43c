"""What WebSed needs of a wiki, and the wiki that is a folder."""

from __future__ import annotations

import os
from typing import Protocol

from websed.errors import SourceError, quoted, suggestion
from websed.language.source import is_glob
from websed.limits import Budget
from websed.records.values import natural_key

MARKDOWN_SUFFIXES = (".md", ".markdown")


class Wiki(Protocol):
    """A wiki, as its current reader may see it."""

    def find(self, name: str) -> list[str]:
        """The page of that name, or those that a glob matches, in natural order. Raises SourceError if none."""

    def file(self, page: str) -> str | None:
        """The file to read as it is, if the page is not wiki text."""

    def text(self, page: str) -> str:
        """The wiki text of any other page."""

    def to_html(self, text: str, page: str, budget: Budget) -> str:
        """Renders wiki text whose blocks have been run."""


def in_natural_order(names: list[str]) -> list[str]:
    return sorted(names, key=natural_key)


def is_markdown(name: str) -> bool:
    return name.lower().endswith(MARKDOWN_SUFFIXES)


class Folder:
    """No dot-file is a page, and no file outside the folder, however links lead to it."""

    def __init__(self, root: str = ".") -> None:
        self.root = os.path.realpath(root)
        self.texts_read: set[str] = set()  # the files of the pages whose text was asked for

    def path(self, page: str) -> str | None:
        """The real path of the page's file, if there is one that may be read."""
        if "\0" in page or os.path.isabs(page) or _is_hidden(os.path.normpath(page)):
            return None
        real = os.path.realpath(os.path.join(self.root, page))
        inside = real.removeprefix(os.path.join(self.root, ""))
        return real if inside != real and not _is_hidden(inside) and os.path.isfile(real) else None

    def find(self, name: str) -> list[str]:
        for spelling in (name, name.replace(" ", "_")):
            for page in (spelling + ".md", spelling):
                if self.path(page):
                    return [os.path.normpath(page)]
        shown = quoted(name, 200)
        if os.path.isabs(name) or _is_hidden(os.path.normpath(name)):
            raise SourceError(f"{shown} is not a page", "nothing outside the wiki's folder, and no dot-file, is one")
        if not is_glob(name):
            raise SourceError(f"no page or file {shown}", self._nearest(name))
        if entries := self._entries(name) or self._entries(name + ".md"):
            # To pass over a link that is broken or leads out would leave a log out of a total.
            if stray := next((entry for entry in entries if not self.path(entry)), None):
                raise SourceError(f"{quoted(stray)} is not a file within the wiki", "remove it, or narrow the glob")
            return entries
        raise SourceError(f"no page or file matches {shown}", "names start at the wiki's folder, which --root sets")

    def pages(self) -> list[str]:
        """Every Markdown page."""
        return [entry for entry in self._entries("**") if is_markdown(entry) and self.path(entry)]

    def _entries(self, pattern: str) -> list[str]:
        """What a glob matches, less folders. `**` follows no link to a folder, since links can loop."""
        from fnmatch import filter as matching_names

        found = [""]
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        for part in parts + ["*"] * (parts[-1:] == ["**"]):
            if part == "**":
                found = [below for folder in found for below in self._folders_below(folder)]
            else:
                found = [os.path.join(each, name) for each in found for name in matching_names(self.names(each), part)]
            found = list(dict.fromkeys(found))
        return in_natural_order([each for each in found if not os.path.isdir(os.path.join(self.root, each))])

    def names(self, folder: str) -> list[str]:
        """What a folder of the wiki holds, less its dot-files."""
        real = os.path.realpath(os.path.join(self.root, folder))
        try:
            inside = os.path.relpath(real, self.root)
            is_inside = inside == "." or not _is_hidden(inside)
            return [name for name in os.listdir(real) if not name.startswith(".")] if is_inside else []
        except PermissionError:  # passing over it would leave its logs out of a total
            raise SourceError(f"cannot read the folder {quoted(folder)}: Permission denied") from None
        except OSError:
            return []

    def _folders_below(self, folder: str) -> list[str]:
        folders = [folder]
        for each in folders:
            inner = (os.path.join(each, name) for name in self.names(each))
            folders += [f for f in inner if os.path.isdir(p := os.path.join(self.root, f)) and not os.path.islink(p)]
        return folders

    def _nearest(self, name: str) -> str:
        folder = os.path.dirname(name)
        pages = [os.path.join(folder, each).removesuffix(".md") for each in self.names(folder)]
        mend = suggestion(name, [page for page in pages if page != name], "pages")
        return mend if mend.startswith("did you") else "names start at the wiki's folder, which --root sets"

    def _existing(self, page: str) -> str:
        if path := self.path(page):
            return path
        raise SourceError(f"no page or file {quoted(page)}")

    def file(self, page: str) -> str | None:
        # A link to a page is a page, or its blocks' passwords would be read unmasked.
        path = self._existing(page)
        return None if is_markdown(page) or is_markdown(path) else path

    def text(self, page: str) -> str:
        from websed.text.decode import decoded

        path = self._existing(page)
        self.texts_read.add(path)
        try:
            with open(path, "rb") as file:
                return decoded(file.read())
        except OSError as error:
            raise SourceError(f"cannot read {quoted(page)}: {error.strerror}") from None

    def to_html(self, text: str, page: str, budget: Budget) -> str:
        from websed.sources.markdown_html import to_html

        return to_html(text, budget)


def _is_hidden(path: str) -> bool:
    return any(part.startswith(".") for part in path.split(os.sep))
