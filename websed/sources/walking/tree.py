"""What a walk needs of the folders that it goes through."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from websed.errors import SourceError, quoted
from websed.tuples import NamedTuple

Item = TypeVar("Item")


class Entry(NamedTuple):
    name: str
    is_folder: bool
    is_link: bool = False


class Tree(Generic[Item]):
    """Folders and files, by paths with / in them."""

    is_remote = False  # if so, folders are listed side by side, and each counts as a document
    follows_links = True  # whether ** goes through a link to a folder
    page_suffix = ""  # an ending that a name may leave out

    def __init__(self, item_at: Callable[[str], Item], prefix: str = "") -> None:
        self.item_at = item_at
        self._prefix = prefix

    def entries(self, folder: str) -> list[Entry]:
        """Raises SourceError if it cannot be read, since to pass over it would leave its logs out of a total."""
        raise NotImplementedError

    def named(self, folder: str, name: str) -> list[Entry]:
        """At least the entries of that name."""
        return self.entries(folder)

    def may_enter(self, folder: str) -> bool:
        """If not, it has no entries."""
        return True

    def real_path(self, path: str) -> str:
        return path

    def link_target(self, path: str) -> str:
        """As the symbolic link spells it."""
        return ""

    def is_reached(self, path: str) -> bool:
        """Whether it leads to a file or a folder that may be read."""
        return True

    def modified(self, path: str) -> float | None:
        return None

    def shown(self, path: str) -> str:
        return self._prefix + path


class ListedTree(Tree[Item]):
    """The files of a list, such as a wiki's pages or an archive's members. A name may be both a file and a folder."""

    def __init__(self, paths: Iterable[str], item_at: Callable[[str], Item], prefix: str = "") -> None:
        super().__init__(item_at, prefix)
        self._folders: dict[str, dict[Entry, None]] = {}
        for path in paths:
            self._add(path)

    def _add(self, path: str) -> None:
        is_folder = False
        while path:
            path, _, name = path.rpartition("/")
            is_known = path in self._folders
            self._folders.setdefault(path, {})[Entry(name, is_folder)] = None
            if is_known:
                return
            is_folder = True

    def entries(self, folder: str) -> list[Entry]:
        return list(self._folders.get(folder, ()))


class DiskTree(Tree[Item]):
    """All of this machine's files."""

    def entries(self, folder: str) -> list[Entry]:
        try:
            with os.scandir(self._location(folder)) as found:
                return [Entry(each.name, leads_to_folder(each), each.is_symlink()) for each in found]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise self._unreadable(folder, error) from None

    def named(self, folder: str, name: str) -> list[Entry]:
        """A folder may let one through, and yet not be listed."""
        path = os.path.join(self._location(folder), name)
        try:
            os.lstat(path)
        except PermissionError as error:
            raise self._unreadable(folder, error) from None
        except OSError:
            return []
        return [Entry(name, os.path.isdir(path), os.path.islink(path))]

    def real_path(self, path: str) -> str:
        return os.path.realpath(self._location(path))

    def link_target(self, path: str) -> str:
        try:
            return os.readlink(self._location(path))
        except OSError:
            return ""

    def is_reached(self, path: str) -> bool:
        return os.path.isfile(self._location(path)) or os.path.isdir(self._location(path))

    def modified(self, path: str) -> float | None:
        try:
            return os.path.getmtime(self._location(path))
        except OSError:
            return None

    def _location(self, path: str) -> str:
        return path or "."

    def _unreadable(self, folder: str, error: OSError) -> SourceError:
        return SourceError(f"cannot read the folder {quoted(os.path.normpath(folder), 300)}: {error.strerror}")


class ConfinedTree(DiskTree[Item]):
    """A wiki's folder: no dot-file, and nothing in a folder that is not `allowed`."""

    follows_links = False
    page_suffix = ".md"

    def __init__(
        self, root: str, allowed: Callable[[str], bool], item_at: Callable[[str], Item], prefix: str = ""
    ) -> None:
        super().__init__(item_at, prefix)
        self._root = root
        self._allowed = allowed

    def may_enter(self, folder: str) -> bool:
        return self._allowed(folder)

    def is_reached(self, path: str) -> bool:
        inside = os.path.relpath(self.real_path(path), self._root)
        return super().is_reached(path) and not any(part.startswith(".") for part in inside.split(os.sep))

    def entries(self, folder: str) -> list[Entry]:
        if not self.may_enter(folder):
            return []
        return [entry for entry in super().entries(folder) if not entry.name.startswith(".")]

    def named(self, folder: str, name: str) -> list[Entry]:
        return self.entries(folder)

    def _location(self, path: str) -> str:
        return os.path.join(self._root, path)


def leads_to_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # a link may loop, or lead nowhere
