"""Which hosts, addresses and methods a block may use. Pure functions of the settings."""

from __future__ import annotations

from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urlsplit

from websed.errors import SourceError, quoted
from websed.settings import Settings

Origin = tuple[str, str, int]

_GLOBAL_UNICAST = ip_network("2000::/3")
# Tunnels that lead to an IPv4 address of the sender's choosing, and ranges that older Pythons call global.
_NOT_PUBLIC = tuple(map(ip_network, ("2002::/16", "2001::/23", "3fff::/20", "192.0.0.0/24", "192.88.99.0/24")))


def origin(url: str) -> Origin:
    parts = urlsplit(url)
    return parts.scheme, (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)


def is_under(url: str, prefix: str) -> bool:
    """Whether the URL is at or below the prefix, however the server reads its dots and slashes."""
    path, start = urlsplit(url).path or "/", urlsplit(prefix).path.rstrip("/")
    segments = unquote(unquote(path)).replace("\\", "/").split("/")
    climbs = bool(start) and any(segment.partition(";")[0] == ".." for segment in segments)
    return origin(url) == origin(prefix) and (path + "/").startswith(start + "/") and not climbs


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address


def is_public(text: str) -> bool:
    address = _address(text)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _NOT_PUBLIC)


def _names(rule: str, host: str, port: int) -> bool:
    """A rule is a name (with * for any part), an address or a network, perhaps with a port."""
    rule = rule.lower().rpartition("://")[2].rstrip("/")
    name, colon, rule_port = rule.rpartition(":")
    if colon and rule_port.isdigit() and (":" not in name or name.endswith("]")):
        if int(rule_port) != port:
            return False
        rule = name
    rule = rule.strip("[]").rstrip(".")
    try:
        return _address(host) in ip_network(rule, strict=False)
    except ValueError:
        return fnmatchcase(host.lower().rstrip("."), rule)


def is_allowed_name(host: str, port: int, settings: Settings) -> bool:
    return settings.trusted or any(_names(rule, host, port) for rule in settings.allow)


def may_connect(host: str, port: int, address: str, settings: Settings) -> bool:
    return is_public(address) or is_allowed_name(host, port, settings) or is_allowed_name(address, port, settings)


def private_address(host: str) -> SourceError:
    mend = f"the operator can allow it with --allow {host}, or network.allow in websed.toml"
    return SourceError(f"{quoted(host)} is a private address, which pages may not read", mend)


def check_request(url: str, is_post: bool, settings: Settings) -> None:
    """Everything that can be judged before a connection is made."""
    scheme, host, port = origin(url)
    if scheme not in ("http", "https"):
        raise SourceError(f"{quoted(scheme)} URLs are not read", "only http and https are")
    if settings.only is not None and not any(_names(rule, host, port) for rule in settings.only):
        raise SourceError(f"{quoted(host)} is not one of the allowed hosts", "the operator can add it to network.only")
    if is_post and not settings.trusted and not any(is_under(url, prefix) for prefix in settings.post):
        raise SourceError("POST is not permitted to this URL", "the operator can add it to network.post")
