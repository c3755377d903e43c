"""Labels, which describe a run on a platform as its commit does, and what has changed in them between two runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from websed.records.documents import COMMIT
from websed.report.model import Results

_HASH = "[0-9a-fA-F]{7,64}"
_SHORT_HASH = 7
# Narrower than git's own rule, so that a name means nothing to a URL or to a range.
_REF = r"(?!.*\.\.)\w[\w.+@-]*(?:/\w[\w.+@-]*)*(?<!\.)"


class Difference(NamedTuple):
    """A label that has one value in an earlier run, and another in a later one."""

    name: str
    before: str
    after: str
    url: str | None  # of the commits between the two

    @property
    def text(self) -> str:
        """As in `1a2b3c4…5d6e7f8` for the commit, and `click 8.1.8 → 8.2.0` for any other label."""
        if self.name == COMMIT:
            return f"{short_commit(self.before)}…{short_commit(self.after)}"
        return f"{self.name} {self.before} → {self.after}"


def labels_of(results: Results) -> Mapping[str, str]:
    """The labels of one run on one platform."""
    return results.labels


def shared_labels(parts: Iterable[Results]) -> dict[str, str]:
    """The labels on which the platforms agree. One that lacks a label, as a lost log does, has no say in it."""
    values: dict[str, list[str]] = {}
    for results in parts:
        for name, value in results.labels.items():
            values.setdefault(name, []).append(value)
    return {name: own[0] for name, own in values.items() if len(set(own)) == 1}


def differences(before: Results, after: Results, repo: str | None) -> list[Difference]:
    """The labels that both have and that differ, the commit first."""
    old, new = before.labels, after.labels
    names = sorted((name for name in new if name in old and old[name] != new[name]), key=COMMIT.__ne__)
    return [
        Difference(name, old[name], new[name], _url(repo, "compare", old[name], new[name]) if name == COMMIT else None)
        for name in names
    ]


def commit_url(repo: str | None, commit: str) -> str | None:
    """The address of a commit's page. None if there is no repository, or it is not plainly a hash or a ref's name."""
    return _url(repo, "commit", commit)


def short_commit(commit: str) -> str:
    """A hash cut to seven characters. A ref's name stays whole."""
    return commit[:_SHORT_HASH] if re.fullmatch(_HASH, commit) else commit


def _url(repo: str | None, page: str, *commits: str) -> str | None:
    if (
        not repo
        or urlsplit(repo).scheme not in ("http", "https")
        or not all(re.fullmatch(_REF, each) for each in commits)
    ):
        return None
    return f"{repo}/{page}/{'...'.join(map(quote, commits))}"
