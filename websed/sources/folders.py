"""The documents of a name that is more than a glob: it has path fields, passes through an archive, or is searched."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from websed.errors import EmptyRun, SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.records.values import natural_key
from websed.sources.allure import is_result
from websed.sources.archive_members import Contents
from websed.sources.base import Missing, PickMembers, Scope, Source
from websed.sources.document import FOLDER_MEND
from websed.sources.names import Piece
from websed.sources.searching import is_stray_link, is_worth_entering, is_worth_searching
from websed.sources.walk import Entry, Item, ListedTree, Part, Place, Tree, Walk, is_within, parts_of


def find_documents(tree: Tree[Source], pieces: Sequence[Piece], scope: Scope, start: str = "") -> list[Source]:
    """In natural order, with a `Missing` for each gap. None at all if the name matches nothing."""
    parts = parts_of(pieces, scope.budget)
    names_folders = isinstance(pieces[-1], str) and pieces[-1].endswith("/")
    return _DocumentWalk(scope, names_folders).documents(Place(tree, start), parts)


def search_folder(tree: Tree[Source], folder: str, scope: Scope) -> list[Source]:
    if found := find_documents(tree, ["/"], scope, folder):
        return found
    raise SourceError(
        f"the folder {quoted(tree.shown(folder or '.'), 300)} holds no results", "check that the tests ran"
    )


def results_in(tree: Tree[str], budget: Budget) -> list[str]:
    """The paths that a search of the whole tree finds."""
    return [place.path for place in _Search(budget).searched([Place(tree)])]


class _Search(Walk):
    def searched(self, tops: list[Place]) -> list[Place]:
        found = []
        for folder, entries in self._below(tops, _is_searched):
            if not folder.tree.may_enter(folder.path):
                cause = f"{quoted(folder.shown, 300)} is not a folder within the wiki"
                self._unreadable(folder, SourceError(cause, "remove the link, or name its folder in websed.toml"))
            files = [folder.child(entry) for entry in entries if not entry.is_folder]
            siblings = set(map(_within, files))
            found += [file for file in files if is_worth_searching(_within(file), siblings) and not _adds_nothing(file)]
        return found


class _DocumentWalk(_Search):
    def __init__(self, scope: Scope, names_folders: bool) -> None:
        super().__init__(scope.budget)
        self._scope = scope
        self._names_folders = names_folders
        self._run_folders: list[Place] = []
        self._has_other_runs = False
        self._failures: list[tuple[Place, SourceError]] = []

    def documents(self, start: Place, parts: Sequence[Part]) -> list[Source]:
        if self._names_folders:
            places = self._searched(self.folders(start, parts))
        else:
            places = _without_idle_links(self.files(start, parts))
        self._budget.limits.check("documents", _documents_in(places), "the source matches too many documents")
        if not places and not self._has_other_runs:
            if self._failures:
                raise self._failures[0][1]
            return []

        found = [(place, self._source(place)) for place in places]
        gaps = self._failures + self._empty_runs(places)
        found += [(place, Missing(place.shown, error, place.tree.modified(place.path))) for place, error in gaps]
        for place, source in found:
            source.fields = dict(place.fields)
        return sorted((source for _, source in found), key=lambda source: natural_key(source.path))

    def _source(self, place: Place) -> Source:
        if not self._names_folders:
            source: Source = place.tree.item_at(place.path)
            return source
        try:
            source = place.tree.item_at(place.path)
        except SourceError as error:
            if not (place.is_link and self._scope.reports_gaps):
                raise
            source = Missing(place.shown, error)
        source.within = _within(place)
        return source

    # Runs

    def _matched(self, places: list[Place], part: Part) -> list[Place]:
        if "run" not in part.fields or not places:
            return places
        places = _without_linked_runs(places)
        names = list(dict.fromkeys(map(_run_of, places)))
        kept = set(self._scope.keep_runs(names))
        self._has_other_runs = len(kept) < len(names)
        self._run_folders = [place._replace(run_folder=place.shown) for place in places if _run_of(place) in kept]
        return self._run_folders

    def _unreadable(self, place: Place, error: SourceError) -> None:
        if not self._scope.reports_gaps or place.run_folder is None:
            raise error
        self._failures.append((place, error))

    def _empty_runs(self, found: list[Place]) -> list[tuple[Place, SourceError]]:
        if not self._scope.searches and not self._scope.reports_gaps:
            return []
        known = {place.run_folder for place in found} | {place.run_folder for place, _ in self._failures}
        cause = "it holds no results" if self._names_folders else "it holds nothing that the source's name matches"
        mend = "check that the run has finished, or remove it"
        return [(place, EmptyRun(cause, mend)) for place in self._run_folders if place.run_folder not in known]

    # Archives

    def _folder_name(self, part: Part, place: Place, entry: Entry) -> str | None:
        # A run whose link leads nowhere is missing, and the one before must not pass for the newest.
        is_lost_run = "run" in part.fields and entry.is_link and not place.tree.is_reached(place.child(entry).path)
        return entry.name if entry.is_folder or is_lost_run or part.names_archives else None

    def _opened(self, places: list[Place], rest: Sequence[Part]) -> list[Place]:
        def opened(archive: Place) -> Tree[Source]:
            if archive.is_in_archive:
                raise SourceError(f"{quoted(archive.shown, 300)} is an archive within another", "unpack the outer one")
            wanted = partial(self._members_to_unpack, rest)
            return archive_tree(archive.tree.item_at(archive.path), self._scope, wanted)

        archives = self._read_each([place for place in places if not place.is_folder], opened)
        tops = [
            Place(tree, fields=archive.fields, run_folder=archive.run_folder, is_in_archive=True)
            for archive, tree in archives
        ]
        return [place for place in places if place.is_folder] + tops

    def _members_to_unpack(self, rest: Sequence[Part], tree: Tree[str]) -> list[str]:
        search, top = _Search(self._budget), Place(tree)
        places = search.searched(search.folders(top, rest)) if self._names_folders else search.files(top, rest)
        return [place.path for place in places]

    # Searching

    def _searched(self, tops: list[Place]) -> list[Place]:
        if tops and not self._scope.searches:
            raise SourceError(f"{quoted(tops[0].shown, 300)} is a folder", FOLDER_MEND)
        return self.searched(tops)


def _documents_in(places: list[Place]) -> int:
    """Allure's files are read as one for each folder, but on the web each is a request."""
    return sum(place.tree.is_remote or not is_result(place.path) for place in places)


def _run_of(place: Place) -> str:
    return dict(place.fields)["run"]


def _without_linked_runs(places: list[Place]) -> list[Place]:
    if not any(place.is_link for place in places):
        return places
    runs = {place.real_path: _run_of(place) for place in places if not place.is_link}
    return [place for place in places if runs.get(place.real_path, _run_of(place)) == _run_of(place)]


def _within(place: Place) -> str:
    return place.path.removeprefix(posixpath.join(place.top, ""))


def _is_searched(folder: Place) -> bool:
    return is_worth_entering(posixpath.basename(folder.path)) and not _adds_nothing(folder)


def _adds_nothing(place: Place) -> bool:
    return place.is_link and (_is_alias(place) or is_stray_link(place.tree, place.path))


def _without_idle_links(places: list[Place]) -> list[Place]:
    """In an archive, those that repeat another match, and those that lead to no results."""
    members = {(id(place.tree), place.fields, "/" + place.path) for place in places if place.is_in_archive}

    def is_idle(place: Place) -> bool:
        real = place.real_path
        is_repeat = real != "/" + place.path and (id(place.tree), place.fields, real) in members
        return is_repeat or (place.is_link and is_stray_link(place.tree, place.path))

    return [place for place in places if not (place.is_in_archive and is_idle(place))]


def _is_alias(place: Place) -> bool:
    """Whether it is a link to something that the same search finds by its own name."""
    top = place.tree.real_path(place.top)
    target = place.real_path
    if is_within(top, target):
        return True
    is_found = is_within(target, top) and is_worth_searching(posixpath.relpath(target, top), ())
    return is_found and place.tree.is_reached(place.path)


# The members of an archive as folders, in which a symbolic link may lead to another member, and never out.

_MOST_LINKS = 40  # in one path, as in Linux
_DEEPEST = 200


class ArchiveTree(ListedTree[Item]):
    follows_links = False

    def __init__(self, contents: Contents, budget: Budget, item_at: Callable[[str], Item], prefix: str = "") -> None:
        paths = [*contents.names, *contents.links]
        if any(path.count("/") > _DEEPEST for path in paths):
            raise SourceError(f"the archive has folders over {_DEEPEST} deep", "pack only the results")
        super().__init__(paths, item_at, prefix)
        self.contents = contents
        self._budget = budget
        self._targets: dict[str, str | None] = {}  # of the links that have been followed

    def entries(self, folder: str) -> list[Entry]:
        real = self.resolved(folder)
        return [] if real is None else [self._as_link(real, entry) or entry for entry in super().entries(real)]

    def _as_link(self, folder: str, entry: Entry) -> Entry | None:
        path = posixpath.join(folder, entry.name)
        if entry.is_folder or path not in self.contents.links:
            return None
        return Entry(entry.name, self._is_folder(self.resolved(path)), is_link=True)

    def _is_folder(self, real: str | None) -> bool:
        return real in self._folders or real in self.contents.folders

    def real_path(self, path: str) -> str:
        real = self.resolved(path)
        return "/" + (path if real is None else real)

    def link_target(self, path: str) -> str:
        folder, name = posixpath.split(path)
        return self.contents.links.get(posixpath.join(self.resolved(folder) or "", name), "")

    def is_reached(self, path: str) -> bool:
        real = self.resolved(path)
        return real in self.contents.names or self._is_folder(real)

    def resolved(self, path: str, start: str = "", depth: int = 0) -> str | None:
        """The path from the top, through no link. None if it leaves the archive, or its links loop."""
        if not self.contents.links:
            return path
        if path.startswith("/") or path.count("/") > _DEEPEST or depth > _MOST_LINKS:
            return None
        real = start
        for part in path.split("/"):
            self._budget.check()
            if part == "..":
                if not real:
                    return None
                real = posixpath.dirname(real)
            elif part not in ("", "."):
                real = posixpath.join(real, part)
                if real in self.contents.links and real not in self._folders:
                    if (target := self._followed(real, depth)) is None:
                        return None
                    real = target
        return real

    def _followed(self, link: str, depth: int) -> str | None:
        if link not in self._targets:
            self._targets[link] = self.resolved(self.contents.links[link], posixpath.dirname(link), depth + 1)
        return self._targets[link]


# An archive that a name passes through, as a folder.


def archive_tree(source: Source, scope: Scope, wanted: PickMembers) -> Tree[Source]:
    """It lists every member, but only those that are `wanted` are unpacked, and may be asked for."""
    seen: list[ArchiveTree[str]] = []

    def noted(tree: ArchiveTree[str]) -> Iterable[str]:
        seen.append(tree)
        return wanted(tree)

    try:
        members = scope.opener.members(source, noted, scope.budget)
    except WebSedError as error:
        raise type(error)(f"cannot look into {quoted(source.path, 300)}: {error.cause}", error.mend) from None
    return ArchiveTree(seen[0].contents, scope.budget, members.__getitem__, f"{source.path}/")
