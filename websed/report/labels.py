"""Labels, which describe a run on a platform as its commit does, and what has changed in them between two runs.

records/labels.py has the claims that documents make for them. Here those are settled.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from websed.records.documents import DocumentFacts, RunOptions, text_of
from websed.records.labels import BLOCK, COMMIT, EXPECTED, FIELD, GIVEN, ORIGINS, REPO, REPO_FIELD, Claim, repo_address
from websed.records.values import Column, texts
from websed.report.model import Results, Run
from websed.results.reading.records import FIELDS

_HASH = "[0-9a-fA-F]{7,64}"
_SHORT_HASH = 7
_MOST_VALUES = 10  # that are kept of a field which differs from test to test, and so gives no label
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


def shared_labels(parts: Iterable[Results]) -> dict[str, str]:
    """The labels on which the platforms agree. One that lacks a label, as a lost log does, has no say in it."""
    values: dict[str, list[str]] = {}
    for results in parts:
        for name, value in results.labels.items():
            values.setdefault(name, []).append(value)
    return _where_agreed(values)


def differences(before: Results, after: Results, repo: str | None) -> list[Difference]:
    """The labels that both have and that differ, the commit first."""
    old, new = before.labels, after.labels
    names = sorted(
        (name for name in new if name in old and not _agreed(name, [old[name], new[name]])), key=COMMIT.__ne__
    )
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


def label_runs(runs: Sequence[Run], options: RunOptions) -> str | None:
    """Gives the results of each run their labels, the last being the judged run. Returns the repository's address."""
    repo = None
    for run in runs:
        on_platform: dict[str, list[DocumentFacts]] = {}
        for document in run.documents:
            on_platform.setdefault(document.platform, []).append(document)
        for platform, results in run.platforms.items():
            # A log that gave no result may still tell the commit. The record of a lost platform has another's document.
            documents = {*on_platform.get(platform, ()), *on_platform.get("", ())}
            documents.update(results.documents.values() if any(results.counts) else ())
            claims = claims_of(documents, partial(_values_in, results), options)
            labels = _settled(with_given(claims, options.given_labels if run is runs[-1] else ()))
            labels.pop(EXPECTED, None)
            repo = repo_address(labels.pop(REPO, "")) or repo
            results.labels = {name: labels[name] for name in (*options.label_names, *labels) if name in labels}
    return options.repo or repo


def claims_of(
    documents: Collection[DocumentFacts], column_of: Callable[[str], Column], options: RunOptions
) -> tuple[Claim, ...]:
    """All that some documents claim, with their fields, and with the columns of their tests, which a block may set."""
    claims = {claim for document in documents for claim in document.claims}
    for name in options.label_names:
        inherited = {text_of(document.fields, name) for document in documents}
        own = () if name in FIELDS else set(texts(column_of(name))) - inherited
        claims.update(Claim.of(name, value, FIELD) for value in inherited if value)
        claims.update(Claim.of(name, value, BLOCK) for value in sorted(filter(None, own))[:_MOST_VALUES])
    remotes = {text_of(document.fields, REPO_FIELD) for document in documents}
    claims.update(Claim(REPO, address, FIELD) for address in map(repo_address, filter(None, remotes)) if address)
    return with_given(claims, [Claim(REPO, options.repo, GIVEN)] if options.repo else ())


def with_given(claims: Iterable[Claim], given: Collection[Claim]) -> tuple[Claim, ...]:
    """The claims with those that a caller gives, in place of any that were given before under the same names."""
    names = {claim.name for claim in given}
    return tuple(sorted({*given, *(claim for claim in claims if claim.origin != GIVEN or claim.name not in names)}))


def _values_in(results: Results, name: str) -> Column:
    table = results.table
    return [table.value(name, 0)] if table.is_constant(name) else table.column(name)


def _settled(claims: Iterable[Claim]) -> dict[str, str]:
    """For each label, the value of the first origin that has any. If that origin disagrees with itself, none."""
    values: dict[str, dict[str, list[str]]] = {}
    for name, value, origin in claims:
        if value:
            values.setdefault(name, {}).setdefault(origin, []).append(value)
    return _where_agreed({name: own[min(own, key=ORIGINS.index)] for name, own in values.items()})


def _where_agreed(values: Mapping[str, Collection[str]]) -> dict[str, str]:
    return {name: value for name, own in values.items() if (value := _agreed(name, own))}


def _agreed(name: str, values: Collection[str]) -> str | None:
    """The one value that these are, if they are one. A hash may be cut short, and the longest stands for all."""
    longest = max(values, key=len)
    if name == COMMIT and all(re.fullmatch(_HASH, value) for value in values):
        return longest if all(longest.lower().startswith(value.lower()) for value in values) else None
    return longest if len(set(values)) == 1 else None


def _url(repo: str | None, page: str, *commits: str) -> str | None:
    """GitHub, GitLab and Gitea name these pages alike, but GitLab has them below `/-`."""
    address = repo and repo_address(repo)
    if not address or not all(re.fullmatch(_REF, each) for each in commits):
        return None
    if "gitlab" in (urlsplit(address).hostname or ""):
        address = address.removesuffix("/-") + "/-"
    return f"{address}/{page}/{'...'.join(map(quote, commits))}"
