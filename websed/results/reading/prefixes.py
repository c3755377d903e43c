"""What a CI server, Docker or the kernel puts before each line. It is taken off once, for all formats."""

from __future__ import annotations

import re
from collections.abc import Container

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_MOMENT = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}(?:Z|[-+]\d\d:?\d\d| UTC)?"
# Each takes just the space that it adds, since a tool's own indent has meaning.
_PREFIXES = (
    # GitHub Actions and Azure; `gh run view --log` adds the job and the step, and GitLab the stream.
    rf"(?:[^\t]{{1,200}}\t[^\t]{{1,200}}\t)?(?P<moment>{_MOMENT})(?: \d\d[OE][ +]?| |$)",
    # Jenkins' Timestamper, in a pipeline and as its pages show it; Buildkite; `ts`.
    rf"\[(?P<bracketed>{_MOMENT})\] ?",
    rf"\[{_CLOCK}\] ?",
    rf"{_CLOCK}(?:  | |$)",
    # GitHub's and Azure's marks on a line.
    r"##\[(?:error|warning|notice|group|command|debug|section)\]",
    # BuildKit, and Compose.
    r"#\d+ \d+\.\d+(?: |$)",
    r"[a-zA-Z0-9][\w.-]*[-_]\d+ +\|(?: |$)",
    # Turborepo, pnpm, Lerna and concurrently.
    r"[@\w][\w./-]*:test[\w:-]*:(?: |$)",
    r"(?:\.|[@\w.-]+/[\w./-]+) test[\w:-]*:(?: |$)",
    r"@[\w.-]+/[\w.-]+:(?: |$)",
    r"\[\d\d?\](?: |$)",
    # The kernel: its level, its clock, and the task that printed.
    r"(?:<\d+>)?\[ *\d+\.\d{1,9}\](?:\[ *[TC]\d+\])? ?",
    r"<\d>",
)
_MOST_NESTED = 4  # such as the kernel, in a container, in a job
_prefix = re.compile("|".join(f"(?:{prefix})" for prefix in _PREFIXES)).match


def without_prefix(line: str) -> str:
    """Nor trailing space."""
    position = 0
    for _ in range(_MOST_NESTED):
        found = _prefix(line, position)
        if not found:
            break
        position = found.end()
    return line[position:].rstrip()


def without_label(line: str, labels: Container[str]) -> str:
    """A label such as `cart: ` looks like any tool's own words, so a format must first have known it for one."""
    label, colon, rest = line.partition(":")
    if colon and label in labels:
        return rest.removeprefix(" ")
    return line


def time_in_prefix(line: str) -> str | None:
    found = _prefix(line)
    if not found:
        return None
    return found["moment"] or found["bracketed"]
