"""Reads and checks the operator's websed.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from websed.errors import WrongBlock, quoted, suggestion
from websed.limits import COMMAND_LIMITS, Limits
from websed.settings import Credential, Settings, user_folder

# What a value must be: a test, and the words for it.
Kind = tuple[Callable[[Any], bool], str]

TEXT: Kind = (lambda v: isinstance(v, str), "a quoted text")
AMOUNT: Kind = (lambda v: type(v) in (int, float) and v >= 0, "a number, 0 or more")
SWITCH: Kind = (lambda v: isinstance(v, bool), "true or false")
TEXTS: Kind = (lambda v: isinstance(v, list) and _all_text(v), 'a list such as ["a", "b"]')
TABLE: Kind = (lambda v: isinstance(v, dict), "a table")
TABLES: Kind = (lambda v: isinstance(v, list) and all(isinstance(t, dict) for t in v), "a list of [[tables]]")
NAMES: Kind = (lambda v: isinstance(v, dict) and _all_text(v.values()), 'a table of name = "text"')

SECTIONS = {
    "limits": TABLE, "network": TABLE, "cache": TABLE, "credentials": TABLES,
    "folders": NAMES, "functions": NAMES, "sources": NAMES, "pages": TABLE,
}  # fmt: skip
NETWORK = {"allow": TEXTS, "only": TEXTS, "post": TEXTS, "ca_file": TEXT}
CACHE = {"folder": TEXT, "bytes": AMOUNT, "seconds": AMOUNT}
PAGES = {"raw_html": SWITCH}
CREDENTIAL = {"prefix": TEXT, "user_env": TEXT, "password_env": TEXT, "header_envs": NAMES}


def load_settings(path: str | None = None, *, trusted: bool = False, allow: Sequence[str] = ()) -> Settings:
    """The settings in `path`, else in WEBSED_CONFIG, else in the user's config folder, over the defaults.

    With `trusted`, blocks reach what curl would and have the command's limits. `allow` adds private hosts.
    """
    settings = Settings(trusted=True, limits=COMMAND_LIMITS) if trusted else Settings()
    path = path or os.environ.get("WEBSED_CONFIG")
    usual = os.path.join(user_folder("XDG_CONFIG_HOME", "~/.config"), "websed.toml")
    if path or os.path.exists(usual):
        settings = _read(path or usual, settings)
    return settings._replace(allow=settings.allow + tuple(allow))


def _read(path: str, defaults: Settings) -> Settings:
    """The settings in a file, over the defaults. Any fault is a WrongBlock that names the file."""
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            return _settings(tomllib.loads(file.read()), os.path.dirname(os.path.abspath(path)), defaults)
    except OSError as error:
        raise WrongBlock(f"cannot read the settings in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise WrongBlock(f"{path} is not UTF-8", "save it as UTF-8, as TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise WrongBlock(f"{path} is not valid TOML: {error}") from None
    except WrongBlock as error:
        raise WrongBlock(f"{path}: {error.cause}", error.mend) from None


def _checked(table: dict[str, Any], kinds: Mapping[str, Kind], section: str) -> dict[str, Any]:
    """Returns the table, once each of its keys is known and each value is of its key's kind."""
    for key, value in table.items():
        if key not in kinds:
            raise WrongBlock(f"unknown key {quoted(section + key)}", suggestion(key, kinds, "keys"))
        fits, words = kinds[key]
        if not fits(value):
            raise WrongBlock(f"{section}{key} must be {words}")
    return table


def _settings(top: dict[str, Any], folder: str, defaults: Settings) -> Settings:
    """The settings in a parsed file. Its paths are relative to `folder`."""

    def beside_file(path: str) -> str:
        return os.path.join(folder, os.path.expanduser(path))

    _checked(top, SECTIONS, "")
    limits = _checked(top.get("limits", {}), dict.fromkeys(Limits._fields, AMOUNT), "limits.")
    network = _checked(top.get("network", {}), NETWORK, "network.")
    cache = _checked(top.get("cache", {}), CACHE, "cache.")
    pages = _checked(top.get("pages", {}), PAGES, "pages.")
    return defaults._replace(
        limits=defaults.limits._replace(**limits),
        allow=tuple(network.get("allow", ())),
        only=tuple(network["only"]) if "only" in network else None,
        post=tuple(_url_prefix(prefix, "network.post") for prefix in network.get("post", ())),
        ca_file=beside_file(network["ca_file"]) if "ca_file" in network else None,
        credentials=tuple(map(_credential, top.get("credentials", ()))),
        folders=tuple((name, beside_file(path)) for name, path in top.get("folders", {}).items()),
        functions=_functions(top.get("functions", {})),
        sources=tuple(top.get("sources", {}).items()),
        cache_folder=beside_file(cache["folder"]) if "folder" in cache else None,
        cache_bytes=cache.get("bytes", defaults.cache_bytes),
        cache_seconds=cache.get("seconds", defaults.cache_seconds),
        raw_html=pages.get("raw_html", defaults.raw_html),
    )


def _functions(table: dict[str, str]) -> tuple[tuple[str, str], ...]:
    """The rows of [functions], none of which may have the name of one of WebSed's own."""
    if not table:
        return ()
    from websed.language.expressions.calls import function_names

    for name in function_names():
        if name in table:
            raise WrongBlock(f"functions.{name} has the name of one of WebSed's own", "rename it, here and in blocks")
    return tuple(table.items())


def _url_prefix(prefix: str, key: str) -> str:
    """Returns the prefix, once it is known to be the start of a URL."""
    if not re.fullmatch(r"(?i)https?://(\[[\w:.]+\]|[\w.-]+)(:\d{1,5})?(/[^?#]*)?", prefix):
        raise WrongBlock(f"{key} must be the start of a URL", 'write it like "https://ci.example.org/api/"')
    return prefix


def _credential(table: dict[str, Any]) -> Credential:
    _checked(table, CREDENTIAL, "credentials.")
    return Credential(
        _url_prefix(table.get("prefix", ""), "credentials.prefix"),
        table.get("user_env", ""),
        table.get("password_env", ""),
        tuple(table.get("header_envs", {}).items()),
    )


def _all_text(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)
