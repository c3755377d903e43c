"""Which hosts, addresses and methods a block may use. Pure functions of the settings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urlsplit

from websed.errors import SourceError, WrongBlock, quoted
from websed.limits import Budget
from websed.matching.pattern import Pattern
from websed.settings import Settings
from websed.sources.http.request import SCHEMES, is_url, split_credentials

Origin = tuple[str, str, int]  # scheme, host and port

_GLOBAL_UNICAST = ip_network("2000::/3")
# Tunnels that lead to an IPv4 address of the sender's choosing, and ranges that older Pythons call global.
_NOT_PUBLIC = (
    ip_network("2002::/16"),  # 6to4
    ip_network("2001::/23"),  # protocol assignments, Teredo among them
    ip_network("3fff::/20"),  # documentation
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
)


def origin(url: str) -> Origin:
    parts = urlsplit(url)
    # With a dot at its end, a name means the same host.
    host = (parts.hostname or "").rstrip(".")
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, host, parts.port or default_port


def is_under(url: str, prefix: str) -> bool:
    """Whether the URL is at or below the prefix, however the server reads its dots and slashes."""
    if origin(url) != origin(prefix):
        return False
    path = urlsplit(url).path or "/"
    folder = urlsplit(prefix).path.rstrip("/")
    # Whole segments are compared, so that /api2 is not under /api.
    if not (path + "/").startswith(folder + "/"):
        return False
    is_whole_host = not folder
    return is_whole_host or not _has_parent_segment(path)


def _has_parent_segment(path: str) -> bool:
    # Some servers decode twice, some read a backslash as a slash, and some drop what follows a semicolon.
    decoded = unquote(unquote(path))
    segments = decoded.replace("\\", "/").split("/")
    return any(segment.partition(";")[0] == ".." for segment in segments)


def _parse_address(text: str) -> IPv4Address | IPv6Address:
    """An IPv4 address that is written as IPv6 counts as IPv4. Raises ValueError for a name."""
    without_zone = text.partition("%")[0]
    address = ip_address(without_zone)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


def is_public(text: str) -> bool:
    address = _parse_address(text)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    if address.is_multicast or not address.is_global:
        return False
    return not any(address in network for network in _NOT_PUBLIC)


def _split_rule(rule: str) -> tuple[str, int | None]:
    """The hosts that a rule names, and its port if it has one."""
    without_scheme = rule.lower().rpartition("://")[2]
    authority = without_scheme.rstrip("/")
    hosts, colon, port = authority.rpartition(":")
    # In ::1 the last number is no port, but in [::1]:80 it is.
    is_bare_ipv6 = ":" in hosts and not hosts.endswith("]")
    if colon and port.isdigit() and not is_bare_ipv6:
        return hosts, int(port)
    return authority, None


def _matches_rule(rule: str, host: str, port: int) -> bool:
    """A rule is a name (with * for any part), an address or a network, perhaps with a port."""
    hosts, rule_port = _split_rule(rule)
    if rule_port is not None and rule_port != port:
        return False
    hosts = hosts.strip("[]").rstrip(".")
    try:
        return _parse_address(host) in ip_network(hosts, strict=False)
    except ValueError:  # one of the two is a name
        return fnmatchcase(host.lower().rstrip("."), hosts)


def _matches_any(rules: Iterable[str], host: str, port: int) -> bool:
    return any(_matches_rule(rule, host, port) for rule in rules)


def is_allowed_name(host: str, port: int, settings: Settings) -> bool:
    """Whether the host may be read even if it is private."""
    return settings.trusted or _matches_any(settings.allow, host, port)


def may_connect(host: str, port: int, address: str, settings: Settings) -> bool:
    """`address` is one that `host` resolves to. The operator may have allowed either."""
    if is_public(address):
        return True
    return is_allowed_name(host, port, settings) or is_allowed_name(address, port, settings)


def private_address(host: str) -> SourceError:
    mend = f"the operator can allow it with --allow {host}, or network.allow in websed.toml"
    return SourceError(f"{quoted(host)} is a private address, which pages may not read", mend)


def check_request(url: str, is_post: bool, settings: Settings) -> None:
    """Everything that can be judged before a connection is made."""
    scheme, host, port = origin(url)
    if scheme not in SCHEMES:
        raise SourceError(f"{quoted(scheme)} URLs are not read", "only http and https are")
    if settings.only is not None and not _matches_any(settings.only, host, port):
        raise SourceError(f"{quoted(host)} is not one of the allowed hosts", "the operator can add it to network.only")
    if is_post and not _may_post(url, settings):
        raise SourceError("POST is not permitted to this URL", "the operator can add it to network.post")


def _may_post(url: str, settings: Settings) -> bool:
    return settings.trusted or any(is_under(url, prefix) for prefix in settings.post)


# @address: turns the address that a person knows into the one that a block must ask.

# The one service whose API has a host of its own.
_GITHUB_HOSTS = ("github.com", "www.github.com")
_GITHUB_API = ("https", "api.github.com", 443)
_MOST_MATCHES = 50
_MOST_ADDED = 2000  # characters; each rule could multiply them


def rewritten(url: str, rules: Sequence[tuple[Pattern, str]], budget: Budget) -> str:
    """The source's credentials go with the result, so it must be of the same service."""
    result = url + "\n"  # patterns work on whole lines
    has_matched = False
    for pattern, replacement in rules:
        result, count = pattern.sub(replacement, result, budget, _MOST_MATCHES)
        has_matched |= count > 0
        if len(result) > len(url) + _MOST_ADDED:
            raise WrongBlock("@address makes too long an address", "check its pattern", pattern.line)
    result = result.removesuffix("\n")
    line = rules[0][0].line
    if not has_matched:
        mend = "give the address of a job, a workflow or a project, or whatever else @address expects"
        raise WrongBlock(f"no @address fits {quoted(url, 200)}", mend, line)
    if not _is_same_service(url, result):
        raise WrongBlock("@address leads to another server than the source's", "change only the path and query", line)
    return result


def _is_same_service(url: str, result: str) -> bool:
    if not is_url(result) or split_credentials(result) != (result, None):
        return False
    _, host, _ = origin(url)
    return origin(result) == origin(url) or (host in _GITHUB_HOSTS and origin(result) == _GITHUB_API)
