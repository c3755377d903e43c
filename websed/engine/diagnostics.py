"""What is said of a document that looks wrong: bytes in another encoding, a value with only tags, no match."""

from __future__ import annotations

from websed.errors import Miss, quoted
from websed.language.model import Stage
from websed.match.statement import Statement
from websed.text.chunks import Chunk

ENCODING_MEND = "name its encoding, as in @encoding cp1252 or @encoding utf-16-le"


class Diagnostics:
    """Watches the text of one document."""

    def __init__(self, stage: Stage) -> None:
        self.saw_bad_bytes = False
        # An ASCII pattern can miss over a bad byte only in a line that is decoded anyway.
        patterns = [each.pattern for each in stage.statements] + [*stage.directives.requires, stage.directives.start]
        self._checks_all_bytes = not all(pattern.text.isascii() for pattern in patterns if pattern)
        self._is_first = True

    def watch_for_nuls(self, piece: bytes) -> bytes:
        """UTF-16 less its NULs is right only as far as it is ASCII."""
        if self._checks_all_bytes and b"\0" in piece:
            self.saw_bad_bytes = True
        return piece

    def watch(self, chunk: Chunk) -> Chunk:
        if self._is_first or self._checks_all_bytes:
            self.watch_all_bytes(chunk)
        self._is_first = False
        return chunk

    def watch_all_bytes(self, chunk: Chunk) -> Chunk:
        self.saw_bad_bytes |= chunk.has_bad_bytes()
        return chunk

    def damage(self, damaged_fields: set[str], unmatched: list[Statement], saw_bad_bytes: bool) -> list[str]:
        if damaged_fields:
            name = quoted(min(damaged_fields))
            return [f"{name} holds, or shares a line with, bytes that could not be read as text; {ENCODING_MEND}"]
        if unmatched and saw_bad_bytes:
            name = quoted(unmatched[0].names[0])
            return [f"some bytes could not be read as text, which may be why {name} missed; {ENCODING_MEND}"]
        return []


def only_tags(name: str) -> str:
    """Why a field is absent though its pattern matched, and the mend."""
    mend = f'put the group round an attribute, as in {name}=content="([^"]*)", or keep the tags with {name}.as=source'
    return f"{quoted(name)} matched only tags, which show no text and take no default; {mend}"


def no_evidence(stage: Stage) -> Miss:
    """The miss of a document in which nothing matched. It names the statement that should have matched first."""
    first = min((*stage.context, *stage.record[:1]), key=lambda each: (bool(each.precursors), each.line))
    name = repr(first.names[0]) if first.role == "field" else first.role
    cause = f"{name} matched nothing"
    waiting = [each.names[0] for each in stage.context if set(each.precursors) & set(first.names)]
    if waiting:
        cause += f" (it is the precursor of {waiting[0]!r})"
    if len(stage.statements) > 1:
        cause += ", nor did any other statement"
    mend = "--explain shows why; if a finished run can have no match, name a line that it does have with @require"
    return Miss(cause, mend, first.line)
