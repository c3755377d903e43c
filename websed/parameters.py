"""Tells which parameters of a URL hold secrets."""

from __future__ import annotations

import re
from collections.abc import Callable

from websed.tuples import NamedTuple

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


class Parameter(NamedTuple):
    name: str
    value: str  # as it is written

    @property
    def is_secret(self) -> bool:
        if self._is_secret_itself():
            return True
        # As in next=%2Flog%3Ftoken%3D1.
        inner = _parameters_in(_decoded(_decoded(self.value)))
        return any(parameter._is_secret_itself() for parameter in inner)

    @property
    def may_name_the_document(self) -> bool:
        """`key=` is a secret on one server, and says which project is meant on another."""
        return not self._name_has(_SECRET) and self._name_has(_DOUBTFUL)

    def decoded(self) -> Parameter:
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


def secrets_in(url: str) -> list[Parameter]:
    return [parameter for parameter in _parameters_in(url) if parameter.is_secret]


def replace_secrets(text: str, new_value: Callable[[Parameter], str]) -> str:
    def replaced(found: re.Match[str]) -> str:
        parameter = Parameter(found[1], found[2])
        if not parameter.is_secret:
            return found[0]
        return f"{parameter.name}={new_value(parameter)}"

    return re.sub(_PARAMETER, replaced, text)
