"""Shows requests and responses for --verbose, with their secrets masked."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from typing import Any

import requests

from websed.errors import printable
from websed.http.headers import is_secret
from websed.masking import MASK, masked

_LONGEST_VALUE = 500


def log_request(request: requests.PreparedRequest, secret_names: Collection[str]) -> None:
    url = masked(str(request.url))
    _log(">", f"{request.method} {url}", request.headers, secret_names)


def log_response(response: requests.Response) -> None:
    reason = printable(response.reason)
    _log("<", f"{response.status_code} {reason}", response.headers, secret_names=())


def _log(sign: str, first_line: str, headers: Mapping[str, Any], secret_names: Collection[str]) -> None:
    lines = [f"{sign} {first_line}\n"]
    for name, value in headers.items():
        shown = printable(value, _LONGEST_VALUE)
        if name in secret_names or is_secret(name):
            shown = MASK
        lines.append(f"{sign} {name}: {shown}\n")
    # One write, so that the lines of two threads do not mix.
    sys.stderr.write("".join(lines))
