"""What the operator has decided: trust, limits, hosts, secrets, folders and extensions."""

from __future__ import annotations

import os

from websed.limits import MB, Limits
from websed.tuples import NamedTuple


class Credential(NamedTuple):
    """Secrets for the URLs under `prefix`. Each is the name of an environment variable."""

    prefix: str
    user_env: str = ""
    password_env: str = ""
    header_envs: tuple[tuple[str, str], ...] = ()


class Settings(NamedTuple):
    """The defaults suit a wiki whose authors are not trusted. Make one with `load_settings`."""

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


def user_folder(variable: str, default: str) -> str:
    """WebSed's folder under one of the XDG base directories."""
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "websed")
