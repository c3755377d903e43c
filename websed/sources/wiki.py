"""What WebSed needs of a wiki, and the wiki that is a folder of files."""

from __future__ import annotations

import os
import stat
from typing import Protocol

from websed.errors import NoMatch, NotFound, SourceError, quoted, suggestion
from websed.limits import Budget
from websed.records.values import natural_key
from websed.sources.document import FOLDER_MEND, file_time, fingerprint
from websed.sources.names import is_glob

MARKDOWN_SUFFIXES = (".md", ".markdown")
_WHERE_NAMES_START = "names start at the wiki's folder, which --root sets"


class Wiki(Protocol):
    """A wiki, as its current reader may see it."""

    def find(self, name: str) -> list[str]:
        """The page of that name, or those that a glob matches, in natural order. Raises SourceError if none."""

    def file(self, page: str) -> str | None:
        """The file to read as it is, if the page is not wiki text."""

    def text(self, page: str) -> str:
        """The wiki text of any other page."""

    def modified(self, page: str) -> float | None:
        """When that text was last changed, as Unix time."""

    def to_html(self, text: str, page: str, budget: Budget) -> str:
        """Renders wiki text whose blocks have been run."""


class Folder:
    """A wiki that is a folder. No dot-file is a page, and no file outside the folder, however links lead to it."""

    def __init__(self, root: str = ".") -> None:
        self.root = os.path.realpath(root)
        self.starts = [""]  # the folders in which a name is looked for, in turn
        self.files_asked_for: set[str] = set()  # so that no output is written over one

    def other(self, root: str) -> Folder:
        """A folder that the operator has named, as a page of this one reads it."""
        return Folder(root)

    def path(self, page: str) -> str | None:
        """The real path of the page's file, if there is one that may be read."""
        if "\0" in page or os.path.isabs(page) or _is_hidden(os.path.normpath(page)):
            return None
        real = os.path.realpath(os.path.join(self.root, page))
        inside = real.removeprefix(os.path.join(self.root, ""))
        return real if inside != real and not _is_hidden(inside) and os.path.isfile(real) else None

    def as_stored(self, name: str) -> str:
        """The name as the folder spells it, as far as it is there.

        A keyboard types é as one character, and a Mac may store it as an e and an accent. Each part of a path may be
        in either form.
        """
        if name.isascii() or "\0" in name:
            return name
        from unicodedata import normalize

        stored: list[str] = []
        parts = name.split("/")
        for part in parts:
            paths = {each: "/".join([*stored, each]) for each in (part, normalize("NFC", part), normalize("NFD", part))}
            found = next((each for each, path in paths.items() if self.path(path) or self.is_folder(path)), None)
            if found is None:
                break
            stored.append(found)
        return "/".join(stored + parts[len(stored) :])

    def exact(self, name: str) -> str | None:
        """The page of just that name, which wins over whatever the name would match."""
        for spelling in (name, name.replace(" ", "_")):
            for page in map(self.as_stored, (spelling + ".md", spelling)):
                if self.path(page):
                    return os.path.normpath(page)
        return None

    def find(self, name: str) -> list[str]:
        for start in self.starts:
            if pages := self._pages_named(os.path.join(start, name)):
                return pages
        raise self.not_found(name, is_glob(name))

    def _pages_named(self, name: str) -> list[str]:
        if page := self.exact(name):
            return [page]
        if is_outside(name) or not is_glob(name):
            return []
        return [self.checked(entry) for entry in self._entries(name)]

    def not_found(self, name: str, is_pattern: bool) -> SourceError:
        """The error for a name that matches nothing, with the likeliest mend."""
        shown = quoted(name, 200)
        if is_outside(name):
            return SourceError(f"{shown} is not a page", "nothing outside the wiki's folder, and no dot-file, is one")
        if is_pattern:
            return NoMatch(f"no page or file matches {shown}", _WHERE_NAMES_START)
        if self.is_folder(name):
            return SourceError(f"no page or file {shown}, which is a folder", FOLDER_MEND)
        return NotFound(f"no page or file {shown}", self._nearest(name))

    def checked(self, entry: str) -> str:
        """Gives a glob's match back, or raises if it is a link that is broken or leads out.

        To pass over such a link would leave a log out of a total.
        """
        if not self.path(entry):
            raise SourceError(f"{quoted(entry)} is not a file within the wiki", "remove it, or narrow the glob")
        return entry

    def is_folder(self, name: str) -> bool:
        real = os.path.realpath(os.path.join(self.root, name))
        return not is_outside(name) and not is_outside(os.path.relpath(real, self.root)) and os.path.isdir(real)

    def pages(self) -> list[str]:
        """Every Markdown page."""
        return [entry for entry in self._entries("**") if is_markdown(entry) and self.path(entry)]

    def _entries(self, pattern: str) -> list[str]:
        from websed.sources.walk import ConfinedTree, glob

        return glob(ConfinedTree(self.root, self.is_folder, str), pattern)

    def names(self, folder: str) -> list[str]:
        """What a folder of the wiki holds, less its dot-files."""
        if not self.is_folder(folder):
            return []
        try:
            return [name for name in os.listdir(os.path.join(self.root, folder)) if not name.startswith(".")]
        except PermissionError:  # passing over it would leave its logs out of a total
            raise SourceError(f"cannot read the folder {quoted(folder)}: Permission denied") from None
        except OSError:
            return []

    def _nearest(self, name: str) -> str:
        """The mend for a missing page: a page with a like name, if there is one."""
        folder = os.path.dirname(name)
        pages = [os.path.join(folder, each).removesuffix(".md") for each in self.names(folder)]
        mend = suggestion(name, [page for page in pages if page != name], "pages")
        return mend if mend.startswith("did you") else _WHERE_NAMES_START

    def _existing(self, page: str) -> str:
        if path := self.path(page):
            self.files_asked_for.add(path)
            return path
        raise SourceError(f"no page or file {quoted(page)}")

    def file(self, page: str) -> str | None:
        # A link to a page is a page, or its blocks' passwords would be read unmasked.
        path = self._existing(page)
        return None if is_markdown(page) or is_markdown(path) else path

    def text(self, page: str) -> str:
        from websed.matching.decoding import decoded

        path = self._existing(page)
        try:
            with open(path, "rb") as file:
                return decoded(file.read())
        except OSError as error:
            raise SourceError(f"cannot read {quoted(page)}: {error.strerror}") from None

    def modified(self, page: str) -> float | None:
        return file_time(self._existing(page))

    def to_html(self, text: str, page: str, budget: Budget) -> str:
        from websed.sources.markdown import to_html

        return to_html(text, budget)


class WatchedFolder(Folder):
    """A folder that notes what is asked of it, to tell later whether every answer would still be the same.

    No file is read without `path`, and no folder is listed without `is_folder`. Each notes the state first.
    """

    def __init__(self, root: str, states: dict[str, object] | None = None) -> None:
        super().__init__(root)
        self._states = {} if states is None else states
        if self.root != root:  # a link may come to lead elsewhere
            self._note(root)

    def other(self, root: str) -> Folder:
        return WatchedFolder(root, self._states)

    def path(self, page: str) -> str | None:
        self._note(os.path.join(self.root, page))
        return super().path(page)

    def is_folder(self, name: str) -> bool:
        self._note(os.path.join(self.root, name))
        return super().is_folder(name)

    def is_unchanged(self) -> bool:
        """Whether every file, listing and missing name that was asked for is surely as it was."""
        states = self._states.copy()  # another thread may add to them
        return all(state is not None and state == _state_of(path) for path, state in states.items())

    def _note(self, path: str) -> None:
        if path not in self._states:
            self._states[path] = _state_of(path)


def in_natural_order(names: list[str]) -> list[str]:
    return sorted(names, key=natural_key)


def is_markdown(name: str) -> bool:
    return name.lower().endswith(MARKDOWN_SUFFIXES)


def is_outside(name: str) -> bool:
    """Whether a name, by its spelling alone, cannot be within a wiki's folder."""
    path = os.path.normpath(name)
    return os.path.isabs(path) or (path != "." and _is_hidden(path))


def _is_hidden(path: str) -> bool:
    return any(part.startswith(".") for part in path.split(os.sep))


def _state_of(path: str) -> object:
    """A value that changes whenever the file or the folder does. None if a change might not show."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            content: object = status.st_mode, status.st_mtime_ns, _listing(path)
        else:
            content = fingerprint(path, 0)
    except (OSError, ValueError) as error:
        return type(error)
    return content and (os.path.realpath(path), content)


def _listing(folder: str) -> set[tuple[str, bool]]:
    """A folder's names, and whether each leads to a folder, which for a link can change while its folder does not."""
    from websed.sources.walk import leads_to_folder

    with os.scandir(folder) as entries:
        return {(entry.name, leads_to_folder(entry)) for entry in entries}
