"""Keeps passwords, tokens, header values and request bodies out of text that is shown, stored or sent.

`masked` is for what an author wrote: a block, or a URL. `without_credentials` is for what tests and jobs print. Both
use `Parameter` to tell which parameters of a URL hold secrets.

Every run imports this module, so its patterns are compiled, and its libraries imported, only when they are used.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

MASK = "***"

# For the parameters of a URL.
_NAME = r"[\w.%\[\]-]{1,80}+"
# A value may hold ; ? or #, unless another parameter starts there.
_PARAMETER = rf"(?<=[?&;#])({_NAME})=((?:(?![;?#]{_NAME}=)[^&\s])++)"
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"

# These three are matched against a name's words, in lower case with a blank between them.
_HARMLESS = r"""(?x)
    (page|next|continuation|pagination|skip) \ ?token
  | (project|build|job|plan|result|issue|branch|repo|component|metric|cache|sort) \ ?key
  | (status|exit|error|return|result|country|language|lang) \ ?code
"""
_SECRET = r"""(?x)
    (tokens?|secret|signature|credentials?|jwt|hmac|auth|authorization|bearer|assertion|sig|pwd) \b
  | pass \ ?(word|wd|phrase|code)
  | (api|access|private|app|subscription) \ ?key
  | sess(ion)? \ ?id
  | \b (pass|pw|otp|pin|sas|pat|sign) $
"""
_DOUBTFUL = r"(key|\bcode|\bsession|\bsid|\bticket)$"
# A JSON Web Token, and the prefixes of GitHub's, GitLab's and Slack's tokens.
_SECRET_VALUE = r"eyJ[\w-]{8,}\.[\w-]+\.|gh[pousr]_\w{20}|github_pat_|glpat-|xox[abp]-"

# For the text of a block. Each rule keeps its first group and masks the rest of its match.
_BLOCK_RULES = (
    # name:password@http://host, alone on a line, where the password may hold spaces, or as a word.
    r"(?im)^([ \t]*+(?:@(?:source|known|against)[ \t]++|@lookup[ \t]++\w++[ \t]*+,[ \t]*+)?)[^\s:@#]++:(?!//)[^\r\n]*(?=@https?://)",
    r"(?i)(?<!\S)()\S+(?=@[a-z]{3,5}://)",
    # http://name:password@host, even where a / in the password has broken the URL.
    r"(://)(?:[^\s/]+|[^\s/@:]*+:(?!\d*+(?:[/\s]|$))[^\s@]{0,200}+)(?=@)",
    r"(@header[ \t]++[^\s:]*+:?[ \t]*+|@post[ \t]++)[^\r\n]+",
)

# For what tests and jobs print: see `_CREDENTIAL_RULES`.
_TOKEN_LITERALS = """ghp_ gho_ ghu_ ghs_ ghr_ npm_ github_pat_ glpat- gldt- glrt- glcbt- glptt- pypi-ag sk-ant- sk-proj-
    k_live_ xox xapp- akia asia aiza eyj hooks.slack.com /api/webhooks/ bearer"""
_WELL_KNOWN_TOKEN = r"""(?x)
    (?: (?<![A-Za-z0-9]) | (?<=[\[;\d][mK]) | (?<=\\[nrt]) )  # or after a colour, or an escape such as \n
    (?:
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


def masked(text: str) -> str:
    """Masks the secrets of a block or URL: passwords, secret parameters, and the values of @header and @post."""
    for rule in _BLOCK_RULES if "@" in text else ():
        text = re.sub(rule, rf"\g<1>{MASK}", text)
    return masked_parameters(text)


def masked_parameters(text: str) -> str:
    """Masks the value of each secret parameter in the text's URLs."""
    if "?" not in text and "://" not in text:
        return text
    return replace_secrets(text, lambda _: MASK)


def public_url(url: str) -> str:
    """A URL without its secrets, as the name of its document.

    A value that may name the document becomes a short hash, so that the name stays apart from those of others.
    """
    return replace_secrets(url, _public_value)


def without_credentials(text: str) -> str:
    """The text with each credential replaced by `***`. Its lines stay where they were."""
    data = text.encode(errors="surrogatepass")
    changed = _masked_bytes(data)
    return text if changed == data else changed.decode(errors="replace")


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


def secrets_in(url: str) -> list[Parameter]:
    """The parameters of a URL that hold secrets."""
    return [parameter for parameter in _parameters_in(url) if parameter.is_secret]


def replace_secrets(text: str, new_value: Callable[[Parameter], str]) -> str:
    """The text with what `new_value` gives in place of the value of each secret parameter."""

    def replaced(found: re.Match[str]) -> str:
        parameter = Parameter(found[1], found[2])
        if not parameter.is_secret:
            return found[0]
        return f"{parameter.name}={new_value(parameter)}"

    return re.sub(_PARAMETER, replaced, text)


class Parameter(NamedTuple):
    """One `name=value` of a URL."""

    name: str
    value: str  # as it is written

    @property
    def is_secret(self) -> bool:
        """Whether its name or value is that of a secret, or its value is a URL that holds one."""
        if self._is_secret_itself():
            return True
        # As in next=%2Flog%3Ftoken%3D1.
        inner = _parameters_in(_decoded(_decoded(self.value)))
        return any(parameter._is_secret_itself() for parameter in inner)

    @property
    def may_name_the_document(self) -> bool:
        """Whether it may be no secret after all: `key=` is one on some servers, and names a project on others."""
        return not self._name_has(_SECRET) and self._name_has(_DOUBTFUL)

    def decoded(self) -> Parameter:
        """The parameter with its percent escapes decoded."""
        return Parameter(_decoded(self.name), _decoded(self.value))

    def _is_secret_itself(self) -> bool:
        if re.match(_SECRET_VALUE, self.value):
            return True
        if re.fullmatch(_HARMLESS, self._words()):
            return False
        return self._name_has(_SECRET) or self._name_has(_DOUBTFUL)

    def _name_has(self, pattern: str) -> bool:
        # A name such as toKen does not part into its words by case.
        spellings = (self._words(), _decoded(self.name).lower())
        return any(re.search(pattern, spelling) for spelling in spellings)

    def _words(self) -> str:
        return " ".join(re.findall(_WORD, _decoded(self.name))).lower()


def _decoded(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote  # every run imports this module

    return unquote(text)


def _parameters_in(text: str) -> list[Parameter]:
    return [Parameter(*found) for found in re.findall(_PARAMETER, text)]


def _public_value(secret: Parameter) -> str:
    if not secret.may_name_the_document:
        return MASK
    from hashlib import sha256  # every run imports this module

    return MASK + sha256(secret.value.encode(errors="replace")).hexdigest()[:8]


def _masked_bytes(data: bytes) -> bytes:
    import stringzilla  # every run imports this module

    if stringzilla.contains(data, b"PRIVATE KEY"):
        data = re.sub(_PRIVATE_KEY, _masked_key, data)
    lowered = data.lower()
    # A rule runs only on the lines that hold one of its literals, which few lines do.
    lines: dict[tuple[int, int], list[_Rule]] = {}
    for rule in _CREDENTIAL_RULES:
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
    """One kind of credential: the literals that its line must hold, its pattern, and how a match is masked."""

    literals: str  # in lower case, with blanks between them
    pattern: str
    mask: Callable[[re.Match[str]], str]


_CREDENTIAL_RULES = (
    _Rule(_TOKEN_LITERALS, _WELL_KNOWN_TOKEN, _mask_after_groups),
    _Rule("://", _URL_PASSWORD, _mask_after_groups),
    _Rule("? ://", _URL, _masked_url),
    _Rule("authorization", _AUTHORIZATION, _mask_after_groups),
    _Rule("token secret passw key", _VARIABLE, _masked_variable),
)
