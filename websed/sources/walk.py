"""The parts of a name between its slashes, each of which matches the entries of one folder."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from websed.errors import LimitExceeded, SourceError, printable, quoted
from websed.limits import Budget, Limits
from websed.matching.pattern import Pattern
from websed.records.values import natural_key
from websed.sources.names import PathField, Piece, is_archive_name, is_glob

Fields = tuple[tuple[str, str], ...]  # each name with its value

_LONGEST_SPLIT_NAME = 1000  # file systems allow 255 bytes
_GLOB_SYMBOL = r"(?s)\*+|\[!?+\]?+[^\]]*+\]|."


class _Fixed(NamedTuple):
    """Some characters of a glob, with no * among them."""

    match: Callable[[str, int], object]
    width: int


class _Stretch(NamedTuple):
    """A path field, or with no name a *."""

    name: str = ""
    pattern: Pattern | None = None

    @property
    def shortest(self) -> int:
        return 1 if self.name else 0


class Part:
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

    def _tokens_of(self, piece: Piece) -> list[_Fixed | _Stretch]:
        if isinstance(piece, PathField):
            return [_Stretch(piece.name, self._whole(piece.pattern) if piece.pattern else None)]
        from itertools import groupby

        tokens: list[_Fixed | _Stretch] = []
        for is_star, group in groupby(re.findall(_GLOB_SYMBOL, piece), lambda symbol: symbol[0] == "*"):
            symbols = list(group)
            tokens.append(_Stretch() if is_star else _fixed(symbols))
        return tokens

    def _whole(self, pattern: str) -> Pattern:
        Pattern(pattern, None, self._budget.limits)  # so that an error quotes it as it was written
        return Pattern(f"^(?:{pattern})$", None, self._budget.limits)

    def splits(self, name: str) -> list[Fields]:
        """The values that `name` gives the fields: none if it does not match, and two if there are several ways."""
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

    def _ways_to(self, end: int, token: _Stretch, name: str, earlier: dict[int, list[Fields]]) -> list[Fields]:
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


def _fixed(symbols: list[str]) -> _Fixed:
    match = re.compile(translate("".join(symbols) + "*")).match
    return _Fixed(match, len(symbols))


def parts_of(pieces: Sequence[Piece], budget: Budget) -> list[Part]:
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
    return [Part(group, budget) for group in groups if group not in ([], ["."])]


def splits_in_two_ways(path: str, one: Fields, other: Fields) -> SourceError:
    def shown(fields: Fields) -> str:
        return " ".join(f"{name}={printable(value)}" for name, value in fields)

    cause = f"{quoted(path, 300)} splits in two ways: {shown(one)}, or {shown(other)}"
    return SourceError(cause, r"give a field a pattern, as in {run:\d+}")


# What a walk needs of the folders that it goes through.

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


# The one walk: each part of a name is matched in all the folders that the parts before it have reached.

Result = TypeVar("Result")
_REQUESTS_AT_ONCE = 8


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

    def child(self, entry: Entry, fields: Fields = ()) -> Place:
        path = posixpath.join(self.path, entry.name)
        return self._replace(path=path, is_folder=entry.is_folder, is_link=entry.is_link, fields=self.fields + fields)


Listing = tuple[Place, list[Entry]]


class Walk:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._requests = 0

    def files(self, start: Place, parts: Sequence[Part]) -> list[Place]:
        if not parts:
            return []
        if parts[-1].is_any_depth:
            parts = [*parts, Part(["*"], self._budget)]
        listings = self._listings(self.folders(start, parts[:-1], then=parts[-1:]), parts[-1])
        return self._matched(self._matching_files(listings, parts[-1]), parts[-1])

    def folders(self, start: Place, parts: Sequence[Part], then: Sequence[Part] = ()) -> list[Place]:
        """`then` has the parts that will be looked for in them."""
        places = [start]
        for index, part in enumerate(parts):
            if part.is_any_depth:
                places = _without_repeats([place for place, _ in self._below(places, _goes_into)])
                continue
            found = self._matching(self._listings(places, part), part, partial(self._folder_name, part))
            places = self._matched(found, part)
            if part.names_archives:
                places = self._opened(places, [*parts[index + 1 :], *then])
        return places

    # What a walk for documents adds

    def _folder_name(self, part: Part, place: Place, entry: Entry) -> str | None:
        return entry.name if entry.is_folder else None

    def _matched(self, places: list[Place], part: Part) -> list[Place]:
        return places

    def _opened(self, places: list[Place], rest: Sequence[Part]) -> list[Place]:
        return places

    def _unreadable(self, place: Place, error: SourceError) -> None:
        raise error

    # One level

    def _listings(self, folders: list[Place], part: Part | None = None) -> list[Listing]:
        def entries(folder: Place) -> list[Entry]:
            if part and part.is_literal:
                return folder.tree.named(folder.path, part.glob)
            return folder.tree.entries(folder.path)

        return self._read_each(folders, entries)

    def _matching_files(self, listings: list[Listing], part: Part) -> list[Place]:
        def page_name(place: Place, entry: Entry) -> str | None:
            return None if entry.is_folder else entry.name.removesuffix(place.tree.page_suffix)

        def file_name(place: Place, entry: Entry) -> str | None:
            return None if entry.is_folder else entry.name

        # A page's ending is no part of a field's value.
        first, second = (page_name, file_name) if part.ends_in_field else (file_name, page_name)
        return self._matching(listings, part, first) or self._matching(listings, part, second)

    def _matching(
        self, listings: list[Listing], part: Part, name_of: Callable[[Place, Entry], str | None]
    ) -> list[Place]:
        found = []
        for folder, entries in listings:
            self._budget.check()
            for entry in entries:
                if name := name_of(folder, entry):
                    found += [folder.child(entry, fields) for fields in part.splits(name)]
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
    is_hidden = posixpath.basename(folder.path).startswith(".")
    return not is_hidden and (folder.tree.follows_links or not folder.is_link)


def _leads_back(folder: Place, followed: set[tuple[str, str]]) -> bool:
    """Links can loop, so none is followed upwards, or twice from one top."""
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
    first: dict[tuple[int, str], Place] = {}
    for place in places:
        earlier = first.setdefault((id(place.tree), place.path), place)
        if earlier.fields != place.fields:
            raise splits_in_two_ways(place.shown, earlier.fields, place.fields)
    return list(first.values())


def glob(tree: Tree[Item], pattern: str, start: str = "") -> list[Item]:
    """The files that a plain glob matches, in natural order."""
    budget = Budget(Limits())
    places = Walk(budget).files(Place(tree, start), parts_of([pattern], budget))
    return [tree.item_at(path) for path in sorted((place.path for place in places), key=natural_key)]
