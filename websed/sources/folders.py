"""Finds the documents of a name that has path fields, passes through an archive, or is a folder to search.

A search takes every file that may hold results, judged by its name alone. A run that is empty or cannot be read becomes
a `Missing`, so that the run before it cannot pass for the newest.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

from websed.errors import EmptyRun, NoMatch, SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.records.values import natural_key
from websed.sources.allure import is_attachment, is_result
from websed.sources.base import Missing, PickMembers, Scope, Source
from websed.sources.document import FOLDER_MEND
from websed.sources.names import Piece
from websed.sources.walk import FolderEntry, Place, Segment, Tree, Walk, is_within, segments_of

_MEDIA = "png jpg jpeg gif webp bmp ico svg tif tiff avif mp4 webm mov avi mkv mp3 wav ogg pdf woff woff2 ttf otf eot"
_BUILT = "jar war ear aar apk class whl egg pyc pyo o a so dll dylib exe pdb rlib rmeta wasm deb rpm"
_PAGES = "html htm xhtml css js mjs cjs map md markdown rst xsl xslt xsd dtd"
_CODE = "py pyi java kt scala groovy c h cc cpp cxx hpp cs fs go rs rb php pl pm ts tsx jsx swift dart sh bat ps1"
_SUREFIRES_OWN = "dump dumpstream"
_SIDE_ENDINGS = frozenset(f"{_MEDIA} {_BUILT} {_PAGES} {_CODE} {_SUREFIRES_OWN}".split())

_REPORTS_IN_A_DOCUMENT = 20

_SIDE_FOLDERS = ("node_modules", "__pycache__", "__MACOSX")
_SUREFIRE_FOLDERS = ("surefire-reports", "failsafe-reports")

# A link that leads to one of these, or has such a name, is not one to results.
_NO_RESULTS = r"""(?x)
    \A/ (?: dev(?!/shm) | proc | sys | etc | s?bin | lib\w* | usr/(?:local/)?(?:s?bin|lib\w*|include|share) ) (?:/|\Z)
  | \A (?:\.\./?)+ \Z
  | (?:\A|/) (?: s?bin/[^/]* | lock | Singleton\w+ ) \Z
  | \. (?: sock | pid | lock | conf | cfg | ini | toml | pem | crt | key | so(?:\.\d+)+ ) \Z
"""
_SHORTCUT = r"(?i)latest|current|\blast\b"


def find_documents(tree: Tree[Source], pieces: Sequence[Piece], scope: Scope, start: str = "") -> list[Source]:
    """The documents that a name matches, in natural order, with a `Missing` for each gap. Empty if none matches."""
    segments = segments_of(pieces, scope.budget)
    names_folders = isinstance(pieces[-1], str) and pieces[-1].endswith("/")
    return _DocumentWalk(scope, names_folders).documents(Place(tree, start), segments)


def search_folder(tree: Tree[Source], folder: str, scope: Scope) -> list[Source]:
    """The documents at any depth in a folder that may hold results. Raises SourceError if there are none."""
    if found := find_documents(tree, ["/"], scope, folder):
        return found
    raise NoMatch(f"the folder {quoted(tree.shown(folder or '.'), 300)} holds no results", "check that the tests ran")


def results_in(tree: Tree[str], budget: Budget) -> list[str]:
    """The paths that a search of the whole tree finds."""
    return [place.path for place in _Search(budget).searched([Place(tree)])]


def is_worth_searching(path: str, sibling_paths: Collection[str]) -> bool:
    """Whether a file may hold results, by its name.

    Paths start at the folder that is searched. `sibling_paths` has at least those beside `path`: give a set.
    """
    *folders, name = path.split("/")
    if name.startswith(".") or not all(map(_is_worth_entering, folders)) or is_attachment(path):
        return False
    ending = posixpath.splitext(name)[1][1:].lower()
    if ending == "txt":
        return not _is_surefires_text(path, sibling_paths)
    return ending not in _SIDE_ENDINGS and name != "trace.zip"


def is_stray_link(tree: Tree[Any], link: str) -> bool:
    """Whether the symbolic link cannot be followed, and nothing is lost by that. Any other may be a failing log."""
    if tree.is_reached(link):
        return False
    target = tree.link_target(link)
    folder, name = posixpath.split(link)
    target_name = posixpath.basename(target.rstrip("/"))
    if re.search(_NO_RESULTS, target) or re.search(_NO_RESULTS, name) or "node_modules" in link.split("/"):
        return True
    if not is_worth_searching(name, ()) or not is_worth_searching(target_name.lstrip("."), ()):
        return True
    # Such a shortcut is often an absolute link to its neighbour, which still stands there once both are moved.
    neighbour = posixpath.join(folder, target_name)
    return bool(re.search(_SHORTCUT, name)) and target_name not in ("", ".", "..") and tree.is_reached(neighbour)


class _Search(Walk):
    """A walk that can also search folders for results."""

    def searched(self, tops: list[Place]) -> list[Place]:
        """The files at any depth in these folders that may hold results."""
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
    """A walk that gives sources. It looks into archives, and only into the runs that are wanted, and notes gaps."""

    def __init__(self, scope: Scope, names_folders: bool) -> None:
        super().__init__(scope.budget)
        self._scope = scope
        self._names_folders = names_folders
        self._run_field = scope.run_field
        self._run_folders: list[Place] = []
        self._has_other_runs = False
        self._failures: list[tuple[Place, SourceError]] = []

    def documents(self, start: Place, segments: Sequence[Segment]) -> list[Source]:
        if self._names_folders:
            places = self._searched(self.folders(start, segments))
        else:
            places = _without_idle_links(self.files(start, segments))
        self._budget.limits.check(
            "documents", _documents_in(places, self._scope), "the source matches too many documents"
        )
        if not places and not self._has_other_runs:
            if self._failures:
                raise self._failures[0][1]
            return []

        found = [(place, self._source(place)) for place in places]
        gaps = self._failures + self._empty_runs(places)
        found += [(place, Missing(place.shown, error, place.tree.modified(place.path))) for place, error in gaps]
        for place, source in found:
            source.fields = dict(place.fields)
            if self._run_field in source.fields:
                source.fields["run"] = source.fields[self._run_field]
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

    def _matched(self, places: list[Place], segment: Segment) -> list[Place]:
        if self._run_field not in segment.fields or not places:
            return places
        places = self._without_linked_runs(places)
        names = list(dict.fromkeys(map(self._run_of, places)))
        kept = set(self._scope.keep_runs(names))
        self._has_other_runs = len(kept) < len(names)
        self._run_folders = [place._replace(run_folder=place.shown) for place in places if self._run_of(place) in kept]
        return self._run_folders

    def _run_of(self, place: Place) -> str:
        return dict(place.fields)[self._run_field]

    def _without_linked_runs(self, places: list[Place]) -> list[Place]:
        """Leaves out a run that is only a link to another, as `latest` is."""
        if not any(place.is_link for place in places):
            return places
        runs = {place.real_path: self._run_of(place) for place in places if not place.is_link}
        return [place for place in places if runs.get(place.real_path) in (None, self._run_of(place))]

    def _unreadable(self, place: Place, error: SourceError) -> None:
        if not self._scope.reports_gaps or place.run_folder is None:
            raise error
        self._failures.append((place, error))

    def _empty_runs(self, found: list[Place]) -> list[tuple[Place, SourceError]]:
        """The folders of the runs in which nothing was found, each with its error."""
        if not self._scope.searches and not self._scope.reports_gaps:
            return []
        known = {place.run_folder for place in found} | {place.run_folder for place, _ in self._failures}
        cause = "it holds no results" if self._names_folders else "it holds nothing that the source's name matches"
        mend = "check that the run has finished, or remove it"
        return [(place, EmptyRun(cause, mend)) for place in self._run_folders if place.run_folder not in known]

    def _folder_name(self, segment: Segment, place: Place, entry: FolderEntry) -> str | None:
        # A run whose link leads nowhere is missing, and the one before must not pass for the newest.
        is_run = self._run_field in segment.fields
        is_lost_run = is_run and entry.is_link and not place.tree.is_reached(place.child(entry).path)
        return entry.name if entry.is_folder or is_lost_run or segment.names_archives else None

    def _opened(self, places: list[Place], rest: Sequence[Segment]) -> list[Place]:
        def opened(archive: Place) -> Tree[Source]:
            if archive.is_in_archive:
                raise SourceError(f"{quoted(archive.shown, 300)} is an archive within another", "unpack the outer one")
            wanted = partial(self._members_to_unpack, rest)
            return _archive_tree(archive.tree.item_at(archive.path), self._scope, wanted)

        archives = self._read_each([place for place in places if not place.is_folder], opened)
        tops = [
            Place(tree, fields=archive.fields, run_folder=archive.run_folder, is_in_archive=True)
            for archive, tree in archives
        ]
        return [place for place in places if place.is_folder] + tops

    def _members_to_unpack(self, rest: Sequence[Segment], tree: Tree[str]) -> list[str]:
        """The members of an archive that the rest of the name matches."""
        search, top = _Search(self._budget), Place(tree)
        places = search.searched(search.folders(top, rest)) if self._names_folders else search.files(top, rest)
        return [place.path for place in places]

    def _searched(self, tops: list[Place]) -> list[Place]:
        if tops and not self._scope.searches:
            raise SourceError(f"{quoted(tops[0].shown, 300)} is a folder", FOLDER_MEND)
        return self.searched(tops)


def _archive_tree(source: Source, scope: Scope, wanted: PickMembers) -> Tree[Source]:
    """Opens an archive as a folder.

    Every member is listed, but only the `wanted` are unpacked, and may be asked for.
    """
    from websed.sources.archive_members import ArchiveTree

    seen: list[ArchiveTree[str]] = []

    def noted(tree: ArchiveTree[str]) -> Iterable[str]:
        seen.append(tree)
        return wanted(tree)

    try:
        members = scope.opener.members(source, noted, scope.budget)
    except WebSedError as error:
        raise type(error)(f"cannot look into {quoted(source.path, 300)}: {error.cause}", error.mend) from None
    return ArchiveTree(seen[0].contents, scope.budget, members.__getitem__, f"{source.path}/")


def _documents_in(places: list[Place], scope: Scope) -> float:
    """Counts documents for the limit.

    Allure's files are read as one for each folder, and small JUnit files many at a time. On the web each is a request.
    """
    local = [place.path for place in places if not place.tree.is_remote]
    reports = sum(path.endswith(".xml") for path in local) if scope.searches else 0
    return len(places) - sum(map(is_result, local)) - reports + reports / _REPORTS_IN_A_DOCUMENT


def _within(place: Place) -> str:
    """The place's path from the folder that is searched."""
    return place.path.removeprefix(posixpath.join(place.top, ""))


def _is_searched(folder: Place) -> bool:
    return _is_worth_entering(posixpath.basename(folder.path)) and not _adds_nothing(folder)


def _adds_nothing(place: Place) -> bool:
    """Whether it is a link that repeats what is found anyway, or that leads to no results."""
    return place.is_link and (_is_alias(place) or is_stray_link(place.tree, place.path))


def _without_idle_links(places: list[Place]) -> list[Place]:
    """Leaves out an archive's links that repeat another match, or that lead to no results."""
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


def _is_worth_entering(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in _SIDE_FOLDERS


def _is_surefires_text(path: str, sibling_paths: Collection[str]) -> bool:
    """Whether it is the text that Surefire writes beside an XML report of the same tests."""
    folder, name = posixpath.split(path)
    if posixpath.basename(folder) in _SUREFIRE_FOLDERS:
        return True
    suite = name.removesuffix(".txt").removesuffix("-output")
    return posixpath.join(folder, f"TEST-{suite}.xml") in sibling_paths
