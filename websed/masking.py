"""Keeps passwords, tokens, header values and request bodies out of text that is shown."""

import re

from websed.parameters import Parameter, replace_secrets

MASK = "***"

# Each rule keeps its first group and masks the rest of its match.
_RULES = (
    # name:password@http://host, alone on a line, where the password may hold spaces, or as a word.
    r"(?im)^([ \t]*+(?:@source[ \t]++|@lookup[ \t]++\w++[ \t]*+,[ \t]*+)?)[^\s:@#]++:(?!//)[^\r\n]*(?=@https?://)",
    r"(?i)(?<!\S)()\S+(?=@[a-z]{3,5}://)",
    # http://name:password@host, even where a / in the password has broken the URL.
    r"(://)(?:[^\s/]+|[^\s/@:]*+:(?!\d*+(?:[/\s]|$))[^\s@]{0,200}+)(?=@)",
    r"(@header[ \t]++[^\s:]*+:?[ \t]*+|@post[ \t]++)[^\r\n]+",
)


def masked(text: str) -> str:
    for rule in _RULES if "@" in text else ():
        text = re.sub(rule, rf"\g<1>{MASK}", text)
    return masked_parameters(text)


def masked_parameters(text: str) -> str:
    if "?" not in text and "://" not in text:
        return text
    return replace_secrets(text, lambda _: MASK)


def public_url(url: str) -> str:
    """A URL as the name of its document, which must stay apart from the names of others."""
    return replace_secrets(url, _public_value)


def _public_value(secret: Parameter) -> str:
    if not secret.may_name_the_document:
        return MASK
    from hashlib import sha256  # every run imports this module

    return MASK + sha256(secret.value.encode(errors="replace")).hexdigest()[:8]
