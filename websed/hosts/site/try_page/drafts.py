"""The block in the editor, as lines to change. It may be unfinished, or wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace

from websed.language.block import split_block
from websed.language.markers import only_block
from websed.language.source import STANDARD_INPUT

TESTS_SPEC = ("@view tests",)
TESTS_OUTPUT = (
    '**%(count(status == "failed"))d failed**,',
    '%(count(status == "passed"))d passed',
    "",
    '@if count(status == "failed")',
    '@table test, message where status == "failed"',
    "@end",
)
_FINDS_THE_TEXT = ("@source", "@header", "@post", "@address", "@encoding", "@sub", "@from", "@to")


@dataclass(frozen=True)
class Draft:
    source: str = STANDARD_INPUT
    spec: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    name: str | None = None

    @classmethod
    def of(cls, text: str) -> Draft:
        """Raises WrongBlock unless the text is one block."""
        block = only_block(text)
        parts = split_block(block)
        spec = tuple(line.text for line in parts.spec)
        source = "" if _adds_source(spec) else STANDARD_INPUT
        if parts.source:
            source = parts.source.text
        return cls(source, spec, tuple(line.text for line in parts.output), block.name)

    @property
    def is_starter(self) -> bool:
        """Whether it holds none of the author's own work."""
        return (self.spec, self.output) in [((), ()), (TESTS_SPEC, TESTS_OUTPUT)]

    @property
    def reads_pasted_log(self) -> bool:
        return self.source == STANDARD_INPUT and not _adds_source(self.spec)

    def cleared(self) -> Draft:
        """With only what says which text it reads."""
        return replace(self, spec=tuple(line for line in self.spec if line.split()[0] in _FINDS_THE_TEXT), output=())

    def with_source(self, source: str) -> Draft:
        """A file's name must not be taken for a statement or a comment."""
        is_read_as_source = Draft.of(source).source == source
        return replace(self, source=source if is_read_as_source else f"./{source}")

    def text(self) -> str:
        """The whole block, as a page has it."""
        opener, closer = "<<<", ">>>"
        if closer in (line.strip() for line in (*self.spec, *self.output)):
            opener, closer = "{{{", "}}}"
        name = f":{self.name}" if self.name else ""
        return "\n".join([f"{opener}#!WebSed{name}", self.source, *self.spec, "---", *self.output, closer])


def _adds_source(spec: tuple[str, ...]) -> bool:
    return any(line.startswith("@source") for line in spec)
