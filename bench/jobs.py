"""The jobs, each said once and then written out for WebSed and for every peer."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from bench.timing import Command, websed


class Job(NamedTuple):
    """`kind` is "first", "lines", "groups" (a count for each value) or "records" (a start, then a field a pattern).

    Every line that matches holds one of `words`; with them, a peer need not remove the colour of other lines.
    """

    name: str
    kind: str
    patterns: tuple[str, ...]
    words: tuple[str, ...] = ()

    @property
    def fields(self) -> int:
        return sum(re.compile(pattern).groups for pattern in self.patterns)


def _jobs(*specs: tuple[str | tuple[str, ...], str]) -> list[Job]:
    names = ("summary", "1 in 100", "multi-line", "alternation", "(?i)", "every line", "grouped", "no literal")
    kinds = ("first", "lines", "records", "lines", "lines", "lines", "groups", "lines")
    return [
        Job(name, kind, (patterns,) if isinstance(patterns, str) else patterns, tuple(filter(None, words.split("|"))))
        for name, kind, (patterns, words) in zip(names, kinds, specs)
    ]


JOBS = {
    "runner": _jobs(
        (r"(\d+) failed, (\d+) passed", " failed, "),
        (r"^(\S+) FAILED ([\d.]+)s", "FAILED"),
        ((r"^_+ (\S+) _+", r"^E +(\w+Error)", r"\.py:(\d+): in"), "___|Error|: in"),
        (r"^(\S+) (FAILED|SKIPPED|XPASS) ", "FAILED|SKIPPED|XPASS"),
        (r"(?i)timeout after (\d+)", "after"),
        (r"^(\S+) ([A-Z]+) ([\d.]+)s", ""),
        (r"^(tests/[^:]+)::", ""),
        (r"([A-Z]{3}\d{4})", ""),
    ),
    "build": _jobs(
        (r"Build finished: (\d+) targets in (\d+)", "Build finished"),
        (r"^([^:]+):(\d+):\d+: warning: (\S+)", "warning:"),
        ((r"^FAILED: (\S+)", r"error: no member named '(\w+)'", r"^(\d+) errors generated"), "FAILED|error"),
        (r"^(\S+) (warning|error|note): ", "warning:|error:|note:"),
        (r"(?i)deprecated symbol (\w+)", "symbol"),
        (r"^\[(\d+)/\d+\] (\w+) (\S+)", ""),
        (r"^\[\d+/\d+\] (\w+) ", ""),
        (r"^(\w+)\s(\w+)\s(\w+)\s*$", ""),
    ),
    "kernel": _jobs(
        (r"reboot: (\w+) down after (\d+)", "reboot"),
        (r"(\w+): I/O error, sector (\d+)", "I/O error"),
        ((r"BUG: unable to handle (\w+)", r"PID: (\d+)", r"RIP: 0010:(\w+)"), "BUG|PID|RIP"),
        (r"(BUG|Oops|RIP|watchdog): (\w+)", "BUG|Oops|RIP|watchdog"),
        (r"(?i)soft lockup on (\w+)", "soft"),
        (r"^\[ *([\d.]+)\] (\w+): (\S+)", ""),
        (r"^\[ *[\d.]+\] (\w+): ", ""),
        (r"([0-9a-f]{16})", ""),
    ),
}


def for_websed(job: Job, log: Path) -> Command:
    fields = " ".join(f"%(_{number})s" for number in range(1, job.fields + 1))
    if job.kind == "groups":
        return websed([f"record_line={job.patterns[0]}", "@group _1, n=count()"], fields + " %(n)s", log)
    role = {"first": "", "lines": "record_line=", "records": "record_start="}[job.kind]
    return websed([role + job.patterns[0], *job.patterns[1:]], fields, log)


def _reading(log: Path, form: str, *commands: Command) -> Command:
    """The commands as a pipe, the first of which reads the log."""
    first, *rest = [["gzip", "-dc"], *commands] if form == "gzip" else commands
    stages = [[*first, log], *rest]
    return stages[0] if not rest else ["sh", "-c", " | ".join(shlex.join(map(str, stage)) for stage in stages)]


def for_perl(job: Job, log: Path, form: str) -> Command:
    first, *others = (f"m~{pattern}~" for pattern in job.patterns)
    fields = " ".join(f"${number}" for number in range(1, job.fields + 1))
    code = {
        "first": f'if ({first}) {{ print "{fields}\\n"; exit }}',
        "lines": f'print "{fields}\\n" if {first}',
        "groups": f'{first} and $n{{$1}}++ || push @k, $1; END {{ print "$_ $n{{$_}}\\n" for @k }}',
        "records": f"if ({first}) {{ @r = $1 }} elsif (@r) {{ "
        + " ".join(f"$r[{n}] //= $1 if {pattern};" for n, pattern in enumerate(others, 1))
        + f' if (@r > {len(others)}) {{ print "@r\\n"; @r = () }} }}',
    }[job.kind]
    if form == "coloured":
        guard = " or ".join(f"index($_, '{word}') >= 0" for word in job.words)
        code = (f"{guard} or next; " if guard else "") + r"s/\e\[[\d;]*m//g; " + code
    return _reading(log, form, ["perl", "-ne", code])


def for_awk(job: Job, log: Path, form: str) -> Command | None:
    def matching(pattern: str) -> str:
        pattern = pattern.replace(r"[\d.]", "[0-9.]").replace(r"\d", "[0-9]").replace("/", r"\/")
        if pattern.startswith("(?i)"):
            pattern = re.sub(r"(?<!\\)[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern[4:])
        return f"/{pattern}/ && match($0, /{pattern}/, m)"  # the first test is the faster, having no groups to fill

    first, *others = map(matching, job.patterns)
    fields = ", ".join(f"m[{number}]" for number in range(1, job.fields + 1))
    code = {
        "first": f"{first} {{ print {fields}; exit }}",
        "lines": f"{first} {{ print {fields} }}",
        "groups": f"{first} {{ if (!n[m[1]]++) k[++c] = m[1] }} END {{ for (i = 1; i <= c; i++) print k[i], n[k[i]] }}",
        "records": f"{first} {{ r = m[1]; s = 1; next }} "
        + " ".join(f's == {n} && {each} {{ r = r " " m[1]; s++ }}' for n, each in enumerate(others, 1))
        + f" s > {len(others)} {{ print r; s = 0 }}",
    }[job.kind]
    if form == "coloured":
        guard = f"!/{'|'.join(job.words)}/ {{ next }} ".replace("I/O", r"I\/O") if job.words else ""
        code = guard + r'{ gsub(/\033\[[0-9;]*m/, "") } ' + code
    return _reading(log, form, ["env", "LC_ALL=C", "gawk", code]) if shutil.which("gawk") else None


def for_ripgrep(job: Job, log: Path, form: str) -> Command | None:
    if job.kind in ("groups", "records") or not shutil.which("rg"):
        return None
    fields = " ".join(f"${{{number}}}" for number in range(1, job.fields + 1))
    extract = ["rg", "--no-unicode", "-o", "-r", fields, *["-m1"] * (job.kind == "first"), "-e", job.patterns[0]]
    if form != "coloured":
        return _reading(log, form, extract)
    guard = [["rg", "|".join(job.words)]] if job.words else []
    return _reading(log, form, *guard, ["rg", "--passthru", "-r", "", r"\x1b\[[0-9;]*m"], extract)


def for_textfsm(job: Job, log: Path, form: str) -> Command:
    values: list[str] = []

    def value(group: re.Match[str]) -> str:
        values.append(f"Value v{len(values)} {group[0]}")
        return f"${{v{len(values) - 1}}}"

    def rule(pattern: str) -> str:
        text = re.sub(r"\([^()]*\)", value, pattern.removeprefix("(?i)").replace("$", "$$")).replace(" ", "[ ]")
        text = f"(?i:{text})" if pattern.startswith("(?i)") else text
        return "  " + (text if text.startswith("^") else "^.*?" + text)

    rules = [rule(pattern) for pattern in job.patterns]
    states = ["Start", *(f"Field{number}" for number in range(1, len(rules)))]
    actions = [*states[1:], "Record End" if job.kind == "first" else "Record Start"]
    template = "\n".join(values) + "".join(f"\n\n{s}\n{r} -> {a}" for s, r, a in zip(states, rules, actions)) + "\n"
    return [sys.executable, Path(__file__).with_name("run_textfsm.py"), template, job.kind, form, log]
