"""The one walk: each part of a name is matched in all the folders that the parts before it have reached."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from websed.errors import LimitExceeded, SourceError
from websed.limits import Budget, Limits
from websed.records.values import natural_key
from websed.sources.walking.parts import Fields, Part, parts_of, splits_in_two_ways
from websed.sources.walking.tree import Entry, Item, Tree
from websed.tuples import NamedTuple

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
            from websed.threads import thread_pool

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
