"""The errors that WebSed reports, and the helpers that word their messages.

Each error has a cause, the line that it concerns, and a mend, which tells the reader what to do. Put any value from a
page or a source through `quoted` or `printable` before it goes into a message.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from websed.masking import masked, without_credentials


class WebSedError(Exception):
    """The base of WebSed's errors. `status` is the command's exit status."""

    status = 1
    # A page leads with these two, as a sentence for its reader.
    subject = "The source"
    meaning = "gave no result"
    url = ""  # of the document, if it could be opened

    def __init__(self, cause: str, mend: str = "", line: int | None = None) -> None:
        super().__init__(cause, mend, line)
        self.cause = cause
        self.mend = mend
        self.line = line

    def at(self, line: int | None) -> WebSedError:
        """This error, placed on `line` unless it already has a line."""
        self.line = self.line or line
        return self

    def means(self, meaning: str, subject: str = "") -> WebSedError:
        """This error, with more to tell a reader than its kind does."""
        self.meaning = meaning
        self.subject = subject or self.subject
        return self

    def __str__(self) -> str:
        place = f"line {self.line}: " if self.line else ""
        return place + self.cause + (f"; {self.mend}" if self.mend else "")


class Miss(WebSedError):
    """The source does not hold what the block needs, or holds a bad value."""

    meaning = "does not hold the expected results"


class EmptyDocument(Miss):
    """A miss whose message already says that the document is empty."""

    meaning = "is empty"


class WrongBlock(WebSedError):
    """The block, the call or the settings are wrong, whatever the source holds."""

    status = 2
    subject = "This part of the page"
    meaning = "has a mistake for its author to mend"


class SourceError(WebSedError):
    """A source could not be read."""

    status = 3
    meaning = "could not be read"


class NotFound(SourceError):
    """A source is not there, or no longer."""

    meaning = "is missing"


class NoMatch(SourceError):
    """A pattern matches nothing, or a folder or an archive holds nothing to read."""


class EmptyRun(SourceError):
    """The folder or archive of a run holds nothing to read."""


class LimitExceeded(SourceError):
    """One of the operator's limits was passed."""

    meaning = "was too slow or too large to read"


class NotAnswered(WebSedError):
    """A source is still being fetched. It is no `SourceError`, which a report would show as a broken run."""

    status = 3
    meaning = "has not answered yet"


class FailedGate(WebSedError):
    """The output is right, and the news is bad. It is reported beside the output, and never raised."""

    status = 4


def exit_status(reported: Iterable[WebSedError]) -> int:
    """The command's status for these errors: the highest, but any other failure outranks a gate."""
    statuses = {each.status for each in reported}
    return max(statuses - {FailedGate.status} or statuses, default=0)


def printable(value: object, longest: int = 80) -> str:
    """A value for a message: short, with no password, and with no character that a terminal would obey."""
    text = masked(str(value)[: 10 * longest + 1000])
    if re.search(r"[=:]|[\w-]{20}", text):  # spares most labels the search
        text = without_credentials(text)
    text = text if len(text) <= longest else text[:longest] + "..."
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(value: object, longest: int = 80) -> str:
    """What `printable` gives, in single quotes."""
    return f"'{printable(value, longest)}'"


def suggestion(word: str, known: Iterable[str], plural: str) -> str:
    """The mend for an unknown word: its nearest neighbour, else all that are known."""
    import difflib

    names = list(known)
    by_case = [name for name in names if name.lower() == word.lower()]
    if near := by_case or difflib.get_close_matches(word[:100], names[:1000], n=1):
        return f"did you mean {quoted(near[0])}?"
    return listing(names, plural)


def listing(names: list[str], plural: str) -> str:
    """A mend that lists the known names, as in `the fields are a, b`."""
    shown = ", ".join(printable(name) for name in names[:40]) + (", ..." if len(names) > 40 else "")
    return f"the {plural} are {shown}" if names else f"there are no {plural}"


def changed_meanwhile(how: str = "was rewritten") -> SourceError:
    """The error for a source that changed while it was read."""
    return SourceError(f"it {how} while it was read", "read it again once it has been written")


def out_of_memory() -> LimitExceeded:
    """The error to report for a MemoryError."""
    return LimitExceeded("out of memory", "keep fewer records with @where or @group, or lower limits.records")
