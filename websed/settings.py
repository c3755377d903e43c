"""What the operator has decided: trust, limits, hosts, secrets, folders and extensions.

config.py reads these from websed.toml. An extension is the operator's own Python: a function for expressions, or a
source with a scheme of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from websed.errors import WrongBlock
from websed.limits import MB, Limits

Group = Literal["functions", "sources"]


class Settings(NamedTuple):
    """The operator's settings.

    The defaults suit a wiki whose authors are not trusted. Make one with `load_settings`.
    """

    trusted: bool = False
    limits: Limits = Limits()
    allow: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None
    post: tuple[str, ...] = ()
    ca_file: str | None = None
    credentials: tuple[Credential, ...] = ()
    folders: tuple[tuple[str, str], ...] = ()
    functions: tuple[tuple[str, str], ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    cache_folder: str | None = None
    cache_bytes: int = 500 * MB
    cache_seconds: float = 60
    raw_html: bool = False
    offline: bool = False
    verbose: bool = False


class Credential(NamedTuple):
    """Secrets for the URLs under `prefix`. Each is the name of an environment variable."""

    prefix: str
    user_env: str = ""
    password_env: str = ""
    header_envs: tuple[tuple[str, str], ...] = ()


def user_folder(variable: str, default: str) -> str:
    """WebSed's folder under one of the XDG base directories."""
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "websed")


def find_extension(group: Group, name: str, settings: Settings) -> str | None:
    """The extension's `module:attribute`. websed.toml is tried first, since listing entry points is slow."""
    named: dict[str, str] = dict(getattr(settings, group))
    return named.get(name) or _entry_points(group).get(name)


@lru_cache
def load_extension(target: str) -> Callable[..., Any]:
    """Imports the extension at `module:attribute`. Raises WrongBlock if that fails."""
    from pkgutil import resolve_name

    try:
        extension: Callable[..., Any] = resolve_name(target)
    except Exception as error:
        cause = f"cannot load the extension {target}: {type(error).__name__}: {error}"
        raise WrongBlock(cause, "the operator must install it, or mend websed.toml") from None
    return extension


def has_loaded_any() -> bool:
    """Whether an extension has been loaded. If so, this process may have done anything."""
    return load_extension.cache_info().misses > 0


@lru_cache
def _entry_points(group: Group) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=f"websed.{group}")}
