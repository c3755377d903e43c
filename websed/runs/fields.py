"""The fields that say where a document belongs. It has them from its path, or from the record that led to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from websed.records.batch import UNLISTED
from websed.records.values import Value, shown

Fields = Mapping[str, Value]

# These pass through a @follow even if nothing below it names them.
ALWAYS_INHERITED = ("run", "platform", "attempt", "outcome", "optional", "_time")
_NOT_OF_PLATFORM = ("run", "shard", "attempt")


def text_of(fields: Fields, name: str) -> str:
    """Empty if it is absent."""
    return shown(fields.get(name, fields.get(UNLISTED + name)))


def of_platform(path_fields: Iterable[str]) -> list[str]:
    return [name for name in path_fields if name not in _NOT_OF_PLATFORM]


def with_platform(path_fields: Mapping[str, str]) -> dict[str, Value]:
    """It is not listed, since it only repeats the fields that it is made of."""
    fields: dict[str, Value] = dict(path_fields)
    if names := of_platform(path_fields):
        key = "platform" if "platform" in fields else UNLISTED + "platform"
        fields[key] = "/".join(path_fields[name] for name in names)
    return fields
