"""Joins the result files in one of Allure's folders into one document.

Each retry and each fixture has a file of its own, so no file can be judged alone.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial

from websed.errors import LimitExceeded, SourceError
from websed.limits import Budget
from websed.matching.decoding import SEPARATOR, file_part, unread_part
from websed.sources.base import Opener, Source
from websed.sources.document import Document, relative_url

_UUID = r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_RESULT = r"-(?:result|container|globals)\.json(?:\.tmp)?\Z"  # a .tmp is left by a run that died while it wrote
_ATTACHMENT = r"-attachment(?:\..*)?\Z"
_SIDE_FILES = ("categories.json", "executor.json", "environment.properties", "environment.xml", "testplan.json")
_REPORT_FILES = r"(?:\A|/)allure-(?:report|maven-plugin)/(?:.*/)?(?:data/|history/|widgets/|export/|summary\.json)"
_RESULTS_FOLDER = r"(?i)allure.?results[^/]*\Z"
_NAMES = "*-result.json"
_REQUESTS_AT_ONCE = 8


def with_results_joined(sources: Sequence[Source]) -> list[Source]:
    """One source for the result files of each folder, and none for the other files that Allure keeps."""
    joined: list[Source] = []
    folders: dict[tuple[object, ...], AllureResults] = {}
    for source in sources:
        if not is_result(source.path):
            joined.append(source)
            continue
        key = (posixpath.dirname(source.path), *source.fields.items())
        if key not in folders:
            folders[key] = AllureResults([source])
            joined.append(folders[key])
        else:
            folders[key].files.append(source)
    if not folders:
        return joined

    paths = {key[0] for key in folders}
    runs = {key[1:] for key in folders}

    def is_side_file(source: Source) -> bool:
        folder, name = posixpath.split(source.path)
        if folder in paths:
            return name in _SIDE_FILES or bool(re.search(_ATTACHMENT, name))
        if posixpath.basename(folder) == "history" and posixpath.dirname(folder) in paths:
            return True
        # The report that Allure made of these results has copies of their retries and attachments.
        return bool(re.search(_REPORT_FILES, source.within or "")) and tuple(source.fields.items()) in runs

    return [source for source in joined if not is_side_file(source)]


class AllureResults(Source):
    """The result files of one folder, read one after another as a single document."""

    may_be_archive = False

    def __init__(self, files: list[Source]) -> None:
        first = files[0]
        super().__init__(_beside(first.path))
        self.files = files
        self.fields = first.fields
        self.within = first.within and _beside(first.within)
        self.request = first.request

    def open(self, opener: Opener, budget: Budget) -> Document:
        read = partial(_read, opener, budget)
        first, data = read(self.files[0])
        notices = {first.notice()} if first else set()

        def pieces() -> Iterator[bytes]:
            yield data
            for document, more in self._read_others(read):
                notices.add(document.notice() if document else "")
                yield SEPARATOR + more

        url = first.url if first else relative_url(self.files[0].path)
        name = posixpath.basename(self.files[0].path)
        return Document(
            self.path,
            url.removesuffix(relative_url(name)) or "./",  # that of a member is its archive's
            pieces(),
            modified=first.modified if first else None,
            has_zone=first.has_zone if first else True,
            notice=lambda: max(notices, default=""),
        )

    def _read_others(self, read: partial[tuple[Document | None, bytes]]) -> Iterator[tuple[Document | None, bytes]]:
        if not self.request:
            yield from map(read, self.files[1:])
            return
        from websed.processes import thread_pool

        with thread_pool(_REQUESTS_AT_ONCE) as executor:
            for start in range(1, len(self.files), _REQUESTS_AT_ONCE):
                yield from executor.map(read, self.files[start : start + _REQUESTS_AT_ONCE])

    def for_worker(self) -> tuple[Source, int] | None:
        files = [portable for file in self.files if (portable := file.for_worker())]
        if len(files) < len(self.files):
            return None
        return AllureResults([file for file, _ in files]).in_place_of(self), sum(size for _, size in files)


def is_result(path: str) -> bool:
    """Whether it is one of Allure's result, container or globals files."""
    return _is_named(path, _RESULT)


def is_attachment(path: str) -> bool:
    """Whether it is a file that a test attached to an Allure result."""
    return _is_named(path, _ATTACHMENT)


def _is_named(path: str, ending: str) -> bool:
    """Whether it is Allure's file, with that ending.

    Other tools write a `test-result.json` too, so the name must start with a UUID, or the folder be Allure's.
    """
    folder, _, name = path.rpartition("/")
    found = re.search(ending, name)
    return bool(found and (re.fullmatch(_UUID, name[: found.start()]) or re.search(_RESULTS_FOLDER, folder)))


def _beside(path: str) -> str:
    """The name that stands for all the result files in the folder of `path`."""
    return posixpath.join(posixpath.dirname(path), _NAMES)


def _read(opener: Opener, budget: Budget, file: Source) -> tuple[Document | None, bytes]:
    """Reads one file as its part of the whole. One that cannot be read does not keep the others from being counted."""
    budget.check()
    name = posixpath.basename(file.path)
    data = bytearray()
    try:
        document = file.open(opener, budget)
        try:
            for piece in document.screen(document.pieces):
                data += piece
                budget.limits.check("held_bytes", len(data), "a result file is too large to hold whole")
        finally:
            document.close()
    except LimitExceeded:
        raise
    except SourceError as error:
        return None, unread_part(name, error.cause.removeprefix("cannot read it: "))
    return document, file_part(name, data)
