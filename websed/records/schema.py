"""What is known of the records at one point of a block, before any document is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from websed.errors import WrongBlock, quoted, suggestion
from websed.tuples import NamedTuple

BUILT_IN_FIELDS = ("_path", "_url", "_line", "_time")


class Schema(NamedTuple):
    several: bool  # whether there may be several documents
    has_records: bool  # false for a single document with no record statement
    listed: tuple[str, ...] = ()  # the fields that a listing shows, in order
    unlisted: frozenset[str] = frozenset()  # those that can only be named
    context: frozenset[str] = frozenset()  # those with one value for a whole document
    words: Mapping[str, tuple[str, ...]] = {}  # for a field with few values, all of them
    is_open: bool = False  # whether the data adds fields of its own
    leading: tuple[str, ...] = ()  # the fields that are listed before those of the data
    compared: frozenset[str] | None = None  # below @compare, the fields that have an old value
    path_is_data: bool = False  # whether `_path` may be one of the data's own fields

    @property
    def names(self) -> list[str]:
        return [*self.listed, *sorted(self.unlisted.difference(self.listed))]

    def has(self, name: str) -> bool:
        return name in self.listed or name in self.unlisted

    def listing(self, names: Iterable[str]) -> Schema:
        """With these fields listed after the others."""
        return self._replace(listed=tuple(dict.fromkeys([*self.listed, *names])))

    def setting(self, names: Sequence[str]) -> Schema:
        """After each record is given new values for these fields. What was known of the old ones no longer holds."""
        words = {name: words for name, words in self.words.items() if name not in names}
        return self.listing(names)._replace(words=words, context=self.context.difference(names))

    def with_words(self, words: Mapping[str, tuple[str, ...]]) -> Schema:
        return self._replace(words={**self.words, **words})

    def only(self, kept: Sequence[str], is_open: bool = False) -> Schema:
        """For new records that have just these of the fields. What is true of a whole document can still be named."""
        context = self.context.difference(kept, BUILT_IN_FIELDS)
        return self._replace(
            listed=tuple(kept),
            unlisted=context,
            context=context,
            words={name: self.words[name] for name in kept if name in self.words},
            is_open=is_open,
            leading=tuple(kept) if is_open else (),
            compared=None,
        )

    def require_records(self, what: str, line: int) -> None:
        if not self.has_records:
            mend = "add record_line, record_start or a @view, or read several documents"
            raise WrongBlock(f"{what} needs records", mend, line)


def no_field(name: str, known: Iterable[str], line: int | None) -> WrongBlock:
    return WrongBlock(f"no field {quoted(name)}", suggestion(name, known, "fields"), line)
