"""Matches a name with globs and path fields against a tree of folders.

The name is cut at its slashes into segments. A `Walk` matches each segment in all the folders that those before it have
reached. A `Tree` hides what the folders are: the disk's, a wiki's pages, an archive's members or a server's listings.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from functools import partial
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeVar

from websed.errors import LimitExceeded, SourceError, printable, quoted
from websed.limits import Budget, Limits
from websed.matching.pattern import Pattern
from websed.records.values import natural_key
from websed.sources.names import PathField, Piece, is_archive_name, is_glob

Fields = tuple[tuple[str, str], ...]  # each name with its value

_LONGEST_SPLIT_NAME = 1000  # file systems allow 255 bytes
_GLOB_SYMBOL = r"(?s)\*+|\[!?+\]?+[^\]]*+\]|."

Item = TypeVar("Item")

Result = TypeVar("Result")
_REQUESTS_AT_ONCE = 8


def glob(tree: Tree[Item], pattern: str, start: str = "") -> list[Item]:
    """The files that a plain glob matches, in natural order."""
    budget = Budget(Limits())
    places = Walk(budget).files(Place(tree, start), segments_of([pattern], budget))
    return [tree.item_at(path) for path in sorted((place.path for place in places), key=natural_key)]


class Place(NamedTuple):
    """A file or a folder that a walk has reached."""

    tree: Tree[Any]
    path: str = ""
    is_folder: bool = True
    is_link: bool = False
    fields: Fields = ()
    run_folder: str | None = None  # the one that `{run}` matched on the way here, as it is shown
    top: str = ""  # the folder from which the walk last went to any depth
    is_in_archive: bool = False

    @property
    def shown(self) -> str:
        return self.tree.shown(self.path)

    @property
    def real_path(self) -> str:
        return self.tree.real_path(self.path)

    def child(self, entry: FolderEntry, fields: Fields = ()) -> Place:
        """The place of one of this folder's entries, with the fields that its name gave."""
        path = posixpath.join(self.path, entry.name)
        return self._replace(path=path, is_folder=entry.is_folder, is_link=entry.is_link, fields=self.fields + fields)


class FolderEntry(NamedTuple):
    """A file or a folder, as its folder lists it."""

    name: str
    is_folder: bool
    is_link: bool = False


Listing = tuple[Place, list[FolderEntry]]


class Walk:
    """Goes through a tree one level at a time, so that remote folders can be listed side by side."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._requests = 0

    def files(self, start: Place, segments: Sequence[Segment]) -> list[Place]:
        """The files that the segments match, below `start`."""
        if not segments:
            return []
        if segments[-1].is_any_depth:
            segments = [*segments, Segment(["*"], self._budget)]
        listings = self._listings(self.folders(start, segments[:-1], then=segments[-1:]), segments[-1])
        return self._matched(self._matching_files(listings, segments[-1]), segments[-1])

    def folders(self, start: Place, segments: Sequence[Segment], then: Sequence[Segment] = ()) -> list[Place]:
        """The folders that the segments match. `then` has the segments that will be looked for in them."""
        places = [start]
        for index, segment in enumerate(segments):
            if segment.is_any_depth:
                places = _without_repeats([place for place, _ in self._below(places, _goes_into)])
                continue
            found = self._matching(self._listings(places, segment), segment, partial(self._folder_name, segment))
            places = self._matched(found, segment)
            if segment.names_archives:
                places = self._opened(places, [*segments[index + 1 :], *then])
        return places

    # A walk for documents overrides the next four.

    def _folder_name(self, segment: Segment, place: Place, entry: FolderEntry) -> str | None:
        """The name by which an entry is matched as a folder. None if it is not one."""
        return entry.name if entry.is_folder else None

    def _matched(self, places: list[Place], segment: Segment) -> list[Place]:
        """Picks, of the places that a segment has matched, those to go on with."""
        return places

    def _opened(self, places: list[Place], rest: Sequence[Segment]) -> list[Place]:
        """Replaces each archive among the places by its top folder."""
        return places

    def _unreadable(self, place: Place, error: SourceError) -> None:
        """Deals with a folder or an archive that cannot be read."""
        raise error

    def _listings(self, folders: list[Place], segment: Segment | None = None) -> list[Listing]:
        def entries(folder: Place) -> list[FolderEntry]:
            if segment and segment.is_literal:
                return folder.tree.named(folder.path, segment.glob)
            return folder.tree.entries(folder.path)

        return self._read_each(folders, entries)

    def _matching_files(self, listings: list[Listing], segment: Segment) -> list[Place]:
        def page_name(place: Place, entry: FolderEntry) -> str | None:
            return None if entry.is_folder else entry.name.removesuffix(place.tree.page_suffix)

        def file_name(place: Place, entry: FolderEntry) -> str | None:
            return None if entry.is_folder else entry.name

        # A page's ending is no part of a field's value.
        first, second = (page_name, file_name) if segment.ends_in_field else (file_name, page_name)
        return self._matching(listings, segment, first) or self._matching(listings, segment, second)

    def _matching(
        self, listings: list[Listing], segment: Segment, name_of: Callable[[Place, FolderEntry], str | None]
    ) -> list[Place]:
        found = []
        for folder, entries in listings:
            self._budget.check()
            for entry in entries:
                if name := name_of(folder, entry):
                    found += [folder.child(entry, fields) for fields in segment.splits(name)]
        return _without_repeats(found)

    def _below(self, tops: list[Place], goes_into: Callable[[Place], bool]) -> list[Listing]:
        """These folders, and those in them at any depth."""
        listings: list[Listing] = []
        followed: set[tuple[str, str]] = set()
        level = [top._replace(top=top.path) for top in tops]
        while level:
            read = self._listings(level)
            listings += read
            inner = (folder.child(entry) for folder, entries in read for entry in entries if entry.is_folder)
            level = [place for place in inner if goes_into(place) and not _leads_back(place, followed)]
        return listings

    def _read_each(self, places: list[Place], read: Callable[[Place], Result]) -> list[tuple[Place, Result]]:
        """Calls `read` for each place, in threads if any is remote. Failures go to `_unreadable`."""

        def attempt(place: Place) -> Result | SourceError:
            self._budget.check()
            try:
                return read(place)
            except LimitExceeded:
                raise
            except SourceError as error:
                return error

        if remote := sum(place.tree.is_remote for place in places):
            from websed.processes import thread_pool

            self._requests += remote
            self._budget.limits.check("documents", self._requests, "there are too many folders to look into")
            with thread_pool(_REQUESTS_AT_ONCE) as executor:
                outcomes = list(executor.map(attempt, places))
        else:
            outcomes = list(map(attempt, places))

        results = []
        for place, outcome in zip(places, outcomes, strict=True):
            if isinstance(outcome, SourceError):
                self._unreadable(place, outcome)
            else:
                results.append((place, outcome))
        return results


def _goes_into(folder: Place) -> bool:
    """Whether ** goes into the folder."""
    is_hidden = posixpath.basename(folder.path).startswith(".")
    return not is_hidden and (folder.tree.follows_links or not folder.is_link)


def _leads_back(folder: Place, followed: set[tuple[str, str]]) -> bool:
    """Whether the folder is a link that would loop: one that leads upwards, or was followed before from this top."""
    if not folder.is_link:
        return False
    parent, name = posixpath.split(folder.path)
    link = posixpath.join(folder.tree.real_path(parent), name)
    if (folder.top, link) in followed or is_within(link, folder.real_path):
        return True
    followed.add((folder.top, link))
    return False


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(posixpath.join(folder, ""))


def _without_repeats(places: list[Place]) -> list[Place]:
    """Keeps each place once. Raises if one was reached with different values for its fields."""
    first: dict[tuple[int, str], Place] = {}
    for place in places:
        earlier = first.setdefault((id(place.tree), place.path), place)
        if earlier.fields != place.fields:
            raise _splits_in_two_ways(place.shown, earlier.fields, place.fields)
    return list(first.values())


def _splits_in_two_ways(path: str, one: Fields, other: Fields) -> SourceError:
    def shown(fields: Fields) -> str:
        return " ".join(f"{name}={printable(value)}" for name, value in fields)

    cause = f"{quoted(path, 300)} splits in two ways: {shown(one)}, or {shown(other)}"
    return SourceError(cause, r"give a field a pattern, as in {run:\d+}")


def segments_of(pieces: Sequence[Piece], budget: Budget) -> list[Segment]:
    """Cuts a name at its slashes into segments."""
    groups: list[list[Piece]] = [[]]
    for piece in pieces:
        if isinstance(piece, PathField):
            groups[-1].append(piece)
            continue
        for index, text in enumerate(piece.split("/")):
            if index:
                groups.append([])
            if text:
                groups[-1].append(text)
    return [Segment(group, budget) for group in groups if group not in ([], ["."])]


class Segment:
    """The part of a name between two slashes, which matches the entries of one folder."""

    def __init__(self, pieces: Sequence[Piece], budget: Budget) -> None:
        self._budget = budget
        self.fields = [piece.name for piece in pieces if isinstance(piece, PathField)]
        self.glob = "".join(piece if isinstance(piece, str) else "?*" for piece in pieces)
        self.ends_in_field = isinstance(pieces[-1], PathField)
        self.is_literal = not is_glob(self.glob)
        self.is_any_depth = self.glob == "**"
        self.names_archives = is_archive_name(self.glob)
        self._fits_glob = self.glob.__eq__ if self.is_literal else re.compile(translate(self.glob)).match
        self._tokens = [token for piece in pieces for token in self._tokens_of(piece)] if self.fields else []

    def _tokens_of(self, piece: Piece) -> list[_Fixed | _Wildcard]:
        if isinstance(piece, PathField):
            return [_Wildcard(piece.name, self._whole(piece.pattern) if piece.pattern else None)]

        tokens: list[_Fixed | _Wildcard] = []
        for is_star, group in groupby(re.findall(_GLOB_SYMBOL, piece), lambda symbol: symbol[0] == "*"):
            symbols = list(group)
            tokens.append(_Wildcard() if is_star else _fixed(symbols))
        return tokens

    def _whole(self, pattern: str) -> Pattern:
        """Compiles a field's pattern so that it must match the whole value."""
        Pattern(pattern, None, self._budget.limits)  # so that an error quotes it as it was written
        return Pattern(f"^(?:{pattern})$", None, self._budget.limits)

    def splits(self, name: str) -> list[Fields]:
        """The values that `name` gives the fields: none if it does not match, and two if there are several ways."""
        if name.isascii():
            return self._splits(name)
        from unicodedata import normalize

        # A Mac may store an accent apart from its letter, where a keyboard types them as one.
        return self._splits(name) or self._splits(normalize("NFC", name)) or self._splits(normalize("NFD", name))

    def _splits(self, name: str) -> list[Fields]:
        is_hidden = name.startswith(".") and not self.glob.startswith(".")
        if is_hidden or not self._fits_glob(name):
            return []
        if not self.fields:
            return [()]
        if len(name) > _LONGEST_SPLIT_NAME:
            raise SourceError(f"the name {quoted(name)} is too long to take path fields from", "rename it")

        ways: dict[int, list[Fields]] = {0: [()]}  # by how much of the name they have taken
        for token, ends in zip(self._tokens, self._possible_ends(name), strict=True):
            if isinstance(token, _Fixed):
                ways = {at + token.width: ways[at] for at in ways if at + token.width in ends and token.match(name, at)}
            else:
                ways = {end: found for end in ends if (found := self._ways_to(end, token, name, ways))}
        return ways.get(len(name), [])

    def _possible_ends(self, name: str) -> list[Sequence[int]]:
        """Where each token may end if the rest is to match, whatever the fields' patterns say."""
        ends: list[Sequence[int]] = [[len(name)]]
        for token in reversed(self._tokens[1:]):
            if isinstance(token, _Fixed):
                starts = (end - token.width for end in ends[-1])
                ends.append([start for start in starts if start >= 0 and token.match(name, start)])
            else:
                ends.append(range(max(ends[-1], default=-1) - token.shortest + 1))
        return ends[::-1]

    def _ways_to(self, end: int, token: _Wildcard, name: str, earlier: dict[int, list[Fields]]) -> list[Fields]:
        """Up to two sets of values with which the wildcard ends at `end`, given the ways to each earlier position."""
        self._budget.check()
        found: dict[Fields, None] = {}
        for start, ways in earlier.items():
            value = name[start:end]
            if end - start >= token.shortest and self._allows(token.pattern, value):
                added = ((token.name, value),) if token.name else ()
                found |= dict.fromkeys(way + added for way in ways)
            if len(found) > 1:
                break
        return list(found)[:2]

    def _allows(self, pattern: Pattern | None, value: str) -> bool:
        if pattern is None:
            return True
        match = pattern.search(value + "\n", 0, len(value) + 1, self._budget)
        return match is not None and match.span() == (0, len(value))


class _Fixed(NamedTuple):
    """Some characters of a glob, with no * among them."""

    match: Callable[[str, int], object]
    width: int


def _fixed(symbols: list[str]) -> _Fixed:
    match = re.compile(translate("".join(symbols) + "*")).match
    return _Fixed(match, len(symbols))


class _Wildcard(NamedTuple):
    """A path field, or a * if it has no name."""

    name: str = ""
    pattern: Pattern | None = None

    @property
    def shortest(self) -> int:
        return 1 if self.name else 0


class Tree(Generic[Item]):
    """Folders and files, by paths with / in them. `item_at` gives what the walk's caller wants for a file's path."""

    is_remote = False  # if so, folders are listed side by side, and each counts as a document
    follows_links = True  # whether ** goes through a link to a folder
    page_suffix = ""  # an ending that a name may leave out

    def __init__(self, item_at: Callable[[str], Item], prefix: str = "") -> None:
        self.item_at = item_at
        self._prefix = prefix

    def entries(self, folder: str) -> list[FolderEntry]:
        """Lists a folder.

        Raises SourceError if it cannot be read, since to pass over it would leave its logs out of a total.
        """
        raise NotImplementedError

    def named(self, folder: str, name: str) -> list[FolderEntry]:
        """The entries of that name in a folder, and perhaps others."""
        return self.entries(folder)

    def may_enter(self, folder: str) -> bool:
        """Whether the folder may be looked into. If not, it has no entries."""
        return True

    def real_path(self, path: str) -> str:
        """The path with every symbolic link resolved."""
        return path

    def link_target(self, path: str) -> str:
        """Where a symbolic link leads, as it spells it. Empty for any other path."""
        return ""

    def is_reached(self, path: str) -> bool:
        """Whether it leads to a file or a folder that may be read."""
        return True

    def modified(self, path: str) -> float | None:
        return None

    def shown(self, path: str) -> str:
        """The path as users see it."""
        return self._prefix + path


class ListedTree(Tree[Item]):
    """The files of a list, such as a wiki's pages or an archive's members. A name may be both a file and a folder."""

    def __init__(self, paths: Iterable[str], item_at: Callable[[str], Item], prefix: str = "") -> None:
        super().__init__(item_at, prefix)
        self._folders: dict[str, dict[FolderEntry, None]] = {}
        for path in paths:
            self._add(path)

    def _add(self, path: str) -> None:
        is_folder = False
        while path:
            path, _, name = path.rpartition("/")
            is_known = path in self._folders
            self._folders.setdefault(path, {})[FolderEntry(name, is_folder)] = None
            if is_known:
                return
            is_folder = True

    def entries(self, folder: str) -> list[FolderEntry]:
        return list(self._folders.get(folder, ()))


class DiskTree(Tree[Item]):
    """All of this machine's files."""

    def entries(self, folder: str) -> list[FolderEntry]:
        try:
            with os.scandir(self._location(folder)) as found:
                return [FolderEntry(each.name, leads_to_folder(each), each.is_symlink()) for each in found]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise self._unreadable(folder, error) from None

    def named(self, folder: str, name: str) -> list[FolderEntry]:
        """Looks the name up without a listing, since a folder may let one through and yet not be listed."""
        path = os.path.join(self._location(folder), name)
        try:
            os.lstat(path)
        except PermissionError as error:
            raise self._unreadable(folder, error) from None
        except OSError:
            return []
        return [FolderEntry(name, os.path.isdir(path), os.path.islink(path))]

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

    def entries(self, folder: str) -> list[FolderEntry]:
        if not self.may_enter(folder):
            return []
        return [entry for entry in super().entries(folder) if not entry.name.startswith(".")]

    def named(self, folder: str, name: str) -> list[FolderEntry]:
        return self.entries(folder)

    def _location(self, path: str) -> str:
        return os.path.join(self._root, path)


def leads_to_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # a link may loop, or lead nowhere
