"""Keeps passwords, header values and request bodies out of text that is shown."""

import re

MASK = "***"

# Each rule keeps its first group and masks the rest of its match.
_RULES = (
    # name:password@http://host, alone on a line, where the password may hold spaces, or as a word.
    r"(?im)^([ \t]*+(?:@source[ \t]++)?)[^\s:@#]++:(?!//)[^\r\n]*(?=@https?://)",
    r"(?i)(?<!\S)()\S+(?=@[a-z]{3,5}://)",
    # http://name:password@host, even where a / in the password has broken the URL.
    r"(://)(?:[^\s/]+|[^\s/@:]*+:(?!\d*+(?:[/\s]|$))[^\s@]{0,200}+)(?=@)",
    r"(@header[ \t]++[^\s:]*+:?[ \t]*+|@post[ \t]++)[^\r\n]+",
    r"(?i)([?&][\w-]{0,40}(?:token|key|secret|passw(?:or)?d|sig|signature|auth)=)[^&\s]+",
)


def masked(text: str) -> str:
    for rule in _RULES if "@" in text or "?" in text else ():
        text = re.sub(rule, rf"\g<1>{MASK}", text)
    return text
