"""Masks the credentials that tests and jobs print, before a result or a log is shown, stored or sent."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import stringzilla

from websed.masking import MASK
from websed.parameters import Parameter, replace_secrets

_TOKEN_LITERALS = """ghp_ gho_ ghu_ ghs_ ghr_ npm_ github_pat_ glpat- gldt- glrt- glcbt- glptt- pypi-ag sk-ant- sk-proj-
    k_live_ xox xapp- akia asia aiza eyj hooks.slack.com /api/webhooks/ bearer"""
_WELL_KNOWN_TOKEN = r"""(?x)
    (?<![A-Za-z0-9]) (?:
        (gh[pousr]_|npm_) [A-Za-z0-9]{20,}+
      | (github_pat_|gl(?:pat|dt|rt|cbt|ptt)-|pypi-(?=Ag)|sk-(?:ant|proj)-|[sr]k_live_) [\w-]{16,}+ (?:\.[\w-]++)*+
      | (xox[abeprs]-|xapp-) \d [\w-]{8,}+
      | (AKIA|ASIA) [A-Z0-9]{16} \b
      | (AIza) [\w-]{35}
      | (?<!-) (eyJ) [\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]*+
      | (hooks\.slack\.com/\w++/|discord(?:app)?\.com/api/webhooks/) [\w/-]{16,}+
      | (Bearer\ ) (?=[A-Za-z._~+/-]{0,200}+\d) [\w.~+/-]{16,}+ =*+
    )
"""
# A password may hold an @ or a /. A port is no password.
_URL_PASSWORD = r"""(://[^\s/?#@:'"]{0,200}+:)(?!\d*+[/?#])(?:[^\s/'"]{1,500}|[^\s@'"]{1,500}+)(?=@)"""
_URL = r"""\?[\w.%\[\]-]{1,80}+[=&][^\s'"<>]*+|://(?=[^\s'"<>=]{0,2000}+=)[^\s'"<>]*+"""

_COLOUR = r"(?:\x1b\[[0-9;]{0,20}m){0,4}+"
_QUOTE = r"""(?:\\?['"]|&quot;|&apos;)"""
_BARE_VALUE = r"""(?:(?!&quot;|&apos;|&\#|\\[nrt'"])[^\s'"<>\x1b])++"""
_AUTHORIZATION = rf"""(?ix)
    ( authorization (?: {_QUOTE} \]? \ *+ [:=,] | \ *+ [:=](?!:) ) \ *+ {_COLOUR} (?:[bu]?{_QUOTE})? )
    (?: ((?:digest|oauth|aws4-[\w-]++) \ ++) (?=\w++=) [^\r\n<]++
      | ((?:bearer|basic|token|negotiate|ntlm|api-?key|bot) \ ++) {_BARE_VALUE}
      | (?=[a-z._~+/-]{{0,200}}+\d | [\w.~+/-]{{20}}) (?!\d{{1,5}}\b) [\w.~+/=-]++ )
"""
_VARIABLE = rf"""(?x)
    (?P<name> (?i: (?<!PublicKey)token | secret | passw(?:or)?d | _key | (?:api|access|secret|private)-?key ) )
    {_COLOUR} (?:{_QUOTE}\]?)? (?P<sign> [ \t]{{0,40}}+ (?: =&gt; | => | :?=(?!=) | :(?!:) ) [ \t]{{0,40}}+ ) {_COLOUR}
    (?: [bu]? (?P<quote>{_QUOTE}) (?P<quoted> (?:(?!(?P=quote))[^\r\n<]){{1,5000}}+ ) | (?P<bare> {_BARE_VALUE} ) )
"""
# What stands for no value, for one that is kept elsewhere, or for one that is masked already.
_NO_SECRET = r"(?i)(?:none|null|nil|true|false|undefined|\*+|\[(?:masked|secure)\]|\$\{?\w+\}?|\$\{\{.*|\W+)[,;)\]}]*"
_CLOSERS = ",;)]}"

_PRIVATE_KEY = rb"""(?x)
    (-----BEGIN\ [A-Z0-9 ]{0,40}PRIVATE\ KEY[A-Z ]{0,10}-----) (?!\*\*\*)
    (?: (?s:(?:(?!-----BEGIN\ ).){0,20000}?) (?=-----END\ )
      | (?: [^\n]{0,60}? [\w+/=]{16,}+ | \s ){0,400}+ )  # one that was cut short is the lines of base64 that follow
"""
_LONGEST_KEY_BYTES = 21_000


def without_credentials(text: str) -> str:
    """The text with each credential replaced by `***`. Its lines stay where they were."""
    data = text.encode(errors="surrogatepass")
    masked = _masked_bytes(data)
    return text if masked == data else masked.decode(errors="replace")


def log_without_credentials(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """As `without_credentials`, for a stream in any encoding that agrees with ASCII. Other bytes stay as they are."""
    held = b""
    for piece in pieces:
        held += piece
        # A line or a key that may go on in the next piece waits for it.
        reach = max(len(held) - _LONGEST_KEY_BYTES, 0)
        key = held.find(b"-----BEGIN ", reach)
        end = held.rfind(b"\n", 0, key if key >= 0 else None) + 1 or held.rfind(b" ", 0, reach) + 1 or reach
        yield _masked_bytes(held[:end])
        held = held[end:]
    yield _masked_bytes(held)


def _masked_bytes(data: bytes) -> bytes:
    if stringzilla.contains(data, b"PRIVATE KEY"):
        data = re.sub(_PRIVATE_KEY, _masked_key, data)
    lowered = data.lower()
    # A rule runs only on the lines that hold one of its literals, which few lines do.
    lines: dict[tuple[int, int], list[_Rule]] = {}
    for rule in _RULES:
        for literal in rule.literals.encode().split():
            end = 0
            while (found := stringzilla.find(lowered, literal, end)) >= 0:
                end = data.find(b"\n", found) + 1 or len(data)
                lines.setdefault((data.rfind(b"\n", 0, found) + 1, end), []).append(rule)
    pieces = []
    position = 0
    for start, end in sorted(lines):
        line = data[start:end].decode(errors="surrogateescape")
        for rule in dict.fromkeys(lines[start, end]):
            line = re.sub(rule.pattern, rule.mask, line)
        pieces += [data[position:start], line.encode(errors="surrogateescape")]
        position = end
    return b"".join([*pieces, data[position:]])


def _masked_key(key: re.Match[bytes]) -> bytes:
    return key[1] + MASK.encode() + b"\n" * key[0].count(b"\n")


def _mask_after_groups(found: re.Match[str]) -> str:
    return "".join(found.groups("")) + MASK


def _masked_url(found: re.Match[str]) -> str:
    def new_value(parameter: Parameter) -> str:
        is_status = parameter.may_name_the_document and re.fullmatch(r"\d{1,4}\W*", parameter.value)
        return parameter.value if is_status else MASK

    url = found[0].rstrip(_CLOSERS)
    return replace_secrets(url, new_value) + found[0][len(url) :]


def _masked_variable(found: re.Match[str]) -> str:
    group = "quoted" if found["quoted"] else "bare"
    value = found[group]
    if re.fullmatch(_NO_SECRET, value) or value.startswith((f"{MASK}&", "&")) or not _is_secret(found):
        return found[0]
    closers = "" if found["quoted"] else value[len(value.rstrip(_CLOSERS)) :]
    return found[0][: found.start(group) - found.start()] + MASK + closers


def _is_secret(variable: re.Match[str]) -> bool:
    """Tells a value from what follows such a name in code (`token = read()`) and in prose (`bad token: expired`)."""
    if variable["quoted"] or variable["name"].isupper():
        return True
    value = variable["bare"].rstrip(_CLOSERS)
    if re.match(r"[A-Za-z_][\w.]*[(\[]|self\.|this\.", value) or value.lower().endswith(variable["name"].lower()):
        return False
    return variable["sign"] == "=" or re.match(r"(?=.*\d)(?=.*[A-Za-z]).{6}|.{20}", value) is not None


class _Rule(NamedTuple):
    literals: str  # in lower case, with blanks between them
    pattern: str
    mask: Callable[[re.Match[str]], str]


_RULES = (
    _Rule(_TOKEN_LITERALS, _WELL_KNOWN_TOKEN, _mask_after_groups),
    _Rule("://", _URL_PASSWORD, _mask_after_groups),
    _Rule("? ://", _URL, _masked_url),
    _Rule("authorization", _AUTHORIZATION, _mask_after_groups),
    _Rule("token secret passw key", _VARIABLE, _masked_variable),
)
