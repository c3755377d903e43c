"""@address: turns the address that a person knows into the one that a block must ask."""

from __future__ import annotations

from collections.abc import Sequence

from websed.errors import WrongBlock, quoted
from websed.http.policy import origin
from websed.http.urls import is_url, split_credentials
from websed.limits import Budget
from websed.patterns.pattern import Pattern

# The one service whose API has a host of its own.
_GITHUB_HOSTS = ("github.com", "www.github.com")
_GITHUB_API = ("https", "api.github.com", 443)
_MOST_MATCHES = 50
_MOST_ADDED = 2000  # characters; each rule could multiply them


def rewritten(url: str, rules: Sequence[tuple[Pattern, str]], budget: Budget) -> str:
    """The source's credentials go with the result, so it must be of the same service."""
    result = url + "\n"  # patterns work on whole lines
    has_matched = False
    for pattern, replacement in rules:
        result, count = pattern.sub(replacement, result, budget, _MOST_MATCHES)
        has_matched |= count > 0
        if len(result) > len(url) + _MOST_ADDED:
            raise WrongBlock("@address makes too long an address", "check its pattern", pattern.line)
    result = result.removesuffix("\n")
    line = rules[0][0].line
    if not has_matched:
        mend = "give the address of a job, a workflow or a project, or whatever else @address expects"
        raise WrongBlock(f"no @address fits {quoted(url, 200)}", mend, line)
    if not _is_same_service(url, result):
        raise WrongBlock("@address leads to another server than the source's", "change only the path and query", line)
    return result


def _is_same_service(url: str, result: str) -> bool:
    if not is_url(result) or split_credentials(result) != (result, None):
        return False
    _, host, _ = origin(url)
    return origin(result) == origin(url) or (host in _GITHUB_HOSTS and origin(result) == _GITHUB_API)
