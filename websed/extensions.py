"""The operator's own Python: functions for expressions, and sources with a scheme of their own."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from websed.errors import WrongBlock
from websed.settings import Settings

Group = Literal["functions", "sources"]


def find_extension(group: Group, name: str, settings: Settings) -> str | None:
    """The extension's `module:attribute`. websed.toml is tried first, since listing entry points is slow."""
    named: dict[str, str] = dict(getattr(settings, group))
    return named.get(name) or _entry_points(group).get(name)


@lru_cache
def _entry_points(group: Group) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=f"websed.{group}")}


def has_loaded_any() -> bool:
    """If so, this process may have done anything."""
    return load_extension.cache_info().misses > 0


@lru_cache
def load_extension(target: str) -> Callable[..., Any]:
    from pkgutil import resolve_name

    try:
        extension: Callable[..., Any] = resolve_name(target)
    except Exception as error:
        cause = f"cannot load the extension {target}: {type(error).__name__}: {error}"
        raise WrongBlock(cause, "the operator must install it, or mend websed.toml") from None
    return extension
