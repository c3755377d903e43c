"""Decides where a request may go, and which secrets go with it.

Hosts, addresses and methods are judged by pure functions of the settings. The secrets are the block's, the operator's
and those of .netrc, and each goes only to the place that it was given for.
"""

from __future__ import annotations

import os
from base64 import b64encode
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urlsplit

from websed.errors import SourceError, WrongBlock, quoted
from websed.limits import Budget
from websed.matching.pattern import Pattern
from websed.settings import Credential, Settings
from websed.sources.http.request import SCHEMES, Request, is_url, origin, split_credentials

_GLOBAL_UNICAST = ip_network("2000::/3")
# Tunnels that lead to an IPv4 address of the sender's choosing, and ranges that older Pythons call global.
_NOT_PUBLIC = (
    ip_network("2002::/16"),  # 6to4
    ip_network("2001::/23"),  # protocol assignments, Teredo among them
    ip_network("3fff::/20"),  # documentation
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
)

# The one service whose API has a host of its own.
_GITHUB_HOSTS = ("github.com", "www.github.com")
_GITHUB_API = ("https", "api.github.com", 443)
_MOST_ADDRESS_MATCHES = 50
_MOST_ADDED_TO_ADDRESS = 2000  # characters; each rule could multiply them


def check_request(url: str, is_post: bool, settings: Settings) -> None:
    """Refuses a scheme, a host or a POST that is not allowed. Addresses are judged later, by `may_connect`."""
    scheme, host, port = origin(url)
    if scheme not in SCHEMES:
        raise SourceError(f"{quoted(scheme)} URLs are not read", "only http and https are")
    if settings.only is not None and not _matches_any(settings.only, host, port):
        raise SourceError(f"{quoted(host)} is not one of the allowed hosts", "the operator can add it to network.only")
    if is_post and not _may_post(url, settings):
        raise SourceError("POST is not permitted to this URL", "the operator can add it to network.post")


def may_connect(host: str, port: int, address: str, settings: Settings) -> bool:
    """Whether an address that `host` resolves to may be read: it is public, or the operator allows either."""
    if is_public(address):
        return True
    return is_allowed_name(host, port, settings) or is_allowed_name(address, port, settings)


def is_allowed_name(host: str, port: int, settings: Settings) -> bool:
    """Whether the host may be read even if it is private."""
    return settings.trusted or _matches_any(settings.allow, host, port)


def is_public(text: str) -> bool:
    """Whether an IP address is one of the public internet."""
    address = _parse_address(text)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    if address.is_multicast or not address.is_global:
        return False
    return not any(address in network for network in _NOT_PUBLIC)


def private_address(host: str) -> SourceError:
    """The error for a host that `may_connect` refuses."""
    mend = f"the operator can allow it with --allow {host}, or network.allow in websed.toml"
    return SourceError(f"{quoted(host)} is a private address, which pages may not read", mend)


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


def secret_headers(request: Request, url: str, settings: Settings, *, is_own_origin: bool) -> dict[str, str]:
    """The headers for one hop, to `url`. The block's own go only to the origin that it named."""
    headers: dict[str, str] = {}
    matching = [credential for credential in settings.credentials if is_under(url, credential.prefix)]

    # As in curl, .netrc is the last resort. It belongs to a person, so authors do not get it.
    if settings.trusted and is_own_origin and not matching and not request.credentials:
        headers |= _netrc_headers(url)

    # A longer prefix overrides a shorter one, and the block overrides both.
    matching.sort(key=lambda credential: len(credential.prefix))
    for credential in matching:
        headers |= _operator_headers(credential)
    if is_own_origin:
        for header in request.headers:
            headers[header.name.title()] = header.value
        if request.credentials:
            headers |= _basic_auth(*request.credentials)
    return headers


def rewritten(url: str, rules: Sequence[tuple[Pattern, str]], budget: Budget) -> str:
    """Applies @address, which turns the URL that a person knows into the one that a block must ask.

    The source's credentials go with the result, so it must be of the same service.
    """
    result = url + "\n"  # patterns work on whole lines
    has_matched = False
    for pattern, replacement in rules:
        result, count = pattern.sub(replacement, result, budget, _MOST_ADDRESS_MATCHES)
        has_matched |= count > 0
        if len(result) > len(url) + _MOST_ADDED_TO_ADDRESS:
            raise WrongBlock("@address makes too long an address", "check its pattern", pattern.line)
    result = result.removesuffix("\n")
    line = rules[0][0].line
    if not has_matched:
        mend = "give the address of a job, a workflow or a project, or whatever else @address expects"
        raise WrongBlock(f"no @address fits {quoted(url, 200)}", mend, line)
    if not _is_same_service(url, result):
        raise WrongBlock("@address leads to another server than the source's", "change only the path and query", line)
    return result


def _has_parent_segment(path: str) -> bool:
    # Some servers decode twice, some read a backslash as a slash, and some drop what follows a semicolon.
    decoded = unquote(unquote(path))
    segments = decoded.replace("\\", "/").split("/")
    return any(segment.partition(";")[0] == ".." for segment in segments)


def _parse_address(text: str) -> IPv4Address | IPv6Address:
    """Parses an IP address, and gives one of IPv4 that is written as IPv6 as IPv4. Raises ValueError for a name."""
    without_zone = text.partition("%")[0]
    address = ip_address(without_zone)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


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
    """Whether a host fits a rule: a name (with * for any part), an address or a network, perhaps with a port."""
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


def _may_post(url: str, settings: Settings) -> bool:
    return settings.trusted or any(is_under(url, prefix) for prefix in settings.post)


def _is_same_service(url: str, result: str) -> bool:
    if not is_url(result) or split_credentials(result) != (result, None):
        return False
    _, host, _ = origin(url)
    return origin(result) == origin(url) or (host in _GITHUB_HOSTS and origin(result) == _GITHUB_API)


def _netrc_headers(url: str) -> dict[str, str]:
    has_netrc = "NETRC" in os.environ or os.path.exists(os.path.expanduser("~/.netrc"))
    if not has_netrc:
        return {}

    # Slow to import, and a run that the cache answers has no other use for it.
    from requests.utils import get_netrc_auth

    login = get_netrc_auth(url)
    if not login:
        return {}
    return _basic_auth(*login)


def _operator_headers(credential: Credential) -> dict[str, str]:
    headers = {}
    for name, variable in credential.header_envs:
        headers[name.title()] = _from_environment(variable)
    if credential.user_env or credential.password_env:
        user = _from_environment(credential.user_env)
        password = _from_environment(credential.password_env)
        headers |= _basic_auth(user, password)
    return headers


def _from_environment(variable: str) -> str:
    if not variable:
        return ""
    if variable not in os.environ:
        raise SourceError(f"the environment variable {variable} is not set", "websed.toml names it for this URL")
    # A secret that came from a file often keeps its line end, which no header may hold.
    return os.environ[variable].strip("\r\n")


def _basic_auth(user: str, password: str) -> dict[str, str]:
    login = f"{user}:{password}".encode(errors="surrogateescape")
    return {"Authorization": "Basic " + b64encode(login).decode()}
