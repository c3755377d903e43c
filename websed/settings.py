"""What the operator has decided: trust, limits, hosts, secrets, folders and extensions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from websed.limits import COMMAND_LIMITS, MB, Limits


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
    offline: bool = False
    verbose: bool = False


def user_folder(variable: str, default: str) -> str:
    """WebSed's folder under one of the XDG base directories."""
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "websed")


def load_settings(path: str | None = None, *, trusted: bool = False, allow: Sequence[str] = ()) -> Settings:
    """The settings in `path`, else in WEBSED_CONFIG, else in the user's config folder, over the defaults.

    With `trusted`, blocks reach what curl would and have the command's limits. `allow` adds private hosts.
    """
    settings = Settings(trusted=True, limits=COMMAND_LIMITS) if trusted else Settings()
    usual = os.path.join(user_folder("XDG_CONFIG_HOME", "~/.config"), "websed.toml")
    if path := path or os.environ.get("WEBSED_CONFIG") or (usual if os.path.exists(usual) else None):
        from websed.config import read_config

        settings = read_config(path, settings)
    return settings._replace(allow=settings.allow + tuple(allow))
