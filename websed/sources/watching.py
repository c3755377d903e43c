"""Notes what is asked of a wiki's folder, so as to tell later whether every answer would still be the same."""

from __future__ import annotations

import os
import stat

from websed.sources.fingerprint import fingerprint
from websed.sources.walking.tree import leads_to_folder
from websed.sources.wiki import Folder


class WatchedFolder(Folder):
    """No file is read without `path`, and no folder is listed without `is_folder`. Each notes the state first."""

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
        states = self._states.copy()  # another thread may add to them
        return all(state is not None and state == _state_of(path) for path, state in states.items())

    def _note(self, path: str) -> None:
        if path not in self._states:
            self._states[path] = _state_of(path)


def _state_of(path: str) -> object:
    """None if a change to it might not show."""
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
    """What a link leads to can change while its folder does not."""
    with os.scandir(folder) as entries:
        return {(entry.name, leads_to_folder(entry)) for entry in entries}
