"""What a block says about labels, and what documents claim for them. A label describes a run, as its commit does.

Several places may give one label, and they may disagree. So each value is kept as a `Claim` with its origin, also in a
store, and report/labels.py settles them once it has all the documents of a run.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from websed.errors import WrongBlock, quoted
from websed.masking import without_credentials
from websed.records.wording import cut

COMMIT = "commit"  # always a label
REPO = "_repo"  # the repository's address is claimed and stored as a label is, under a name that no label can have
EXPECTED = "_expected"  # so is each value of the @expect under which a run was stored, as `board=arm`
REPO_FIELD = "repo_url"  # by which documents inherit that address
# Where a value comes from. The first wins.
ORIGINS = GIVEN, BLOCK, FIELD, PROPERTY, LOG = "given", "block", "field", "property", "log"
# These say where a document belongs, so they describe nothing.
PLACE_FIELDS = ("run", "platform", "shard", "attempt")

_LONGEST_VALUE = 200
_HOST = r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*+)"
_PATH = r"(?P<path>[\w.~%+-]++(?:/[\w.~%+-]++)*+)/*+"
_REMOTES = (
    rf"(?P<scheme>(?i:https?))://(?:.*@)?{_HOST}(?P<port>:\d{{1,5}})?/{_PATH}",
    rf"ssh://(?:.*@)?{_HOST}(?::\d++)?/{_PATH}",
    rf"[\w.-]++@{_HOST}:/?{_PATH}",
)


class Label(NamedTuple):
    """`@label version`, and `@label kernel = PATTERN`."""

    name: str
    pattern: Any = None  # a `Pattern` of matching/
    line: int | None = None  # None if it comes from a block that is used


class Claim(NamedTuple):
    """A value for a label, and where it comes from."""

    name: str
    value: str
    origin: str

    @classmethod
    def of(cls, name: str, value: str, origin: str) -> Claim:
        """The claim with its value masked, on one line, and short."""
        # With its name, by which a secret may be known.
        masked = without_credentials(f"{name}={value.strip()}").partition("=")[2]
        text = "".join(filter(str.isprintable, " ".join(masked[: 10 * _LONGEST_VALUE].split())))
        return cls(name, cut(text, _LONGEST_VALUE), origin)


def check_label_name(name: str, mend: str, line: int | None = None) -> None:
    """Raises WrongBlock if no label can have this name. What is no name at all is not quoted: it may be a secret."""
    if not (name.isidentifier() and name[0].isalpha()):
        raise WrongBlock("a label's name must be one word, which starts with a letter", mend, line)
    if name in PLACE_FIELDS:
        raise WrongBlock(f"{quoted(name)} cannot be a label, since it says where results belong", "rename it", line)


def repo_address(remote: str) -> str | None:
    """The web address of a repository, without credentials, from that address or one to clone it by. Else None.

    It ends in `/-` if the remote showed that it is on GitLab, whose pages are below that.
    """
    remote = re.split("[?#]", remote.strip())[0]
    found = next(filter(None, (re.fullmatch(form, remote, re.ASCII) for form in _REMOTES)), None)
    if not found:
        return None
    parts = found.groupdict("")
    path, gitlab, _ = f"{parts['path']}/".partition("/-/")
    path = path.removesuffix("/").removesuffix(".git") + gitlab.removesuffix("/")
    address = f"{parts.get('scheme', 'https').lower()}://{parts['host']}{parts.get('port', '')}/{path}"
    return address if without_credentials(address) == address else None
