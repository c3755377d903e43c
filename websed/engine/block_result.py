"""What a block gives to its page."""

from __future__ import annotations

from collections.abc import Sequence

from websed.errors import FailedGate, WebSedError
from websed.tuples import NamedTuple


class BlockResult(NamedTuple):
    text: str  # its output, or its message
    error: WebSedError | None = None
    warnings: Sequence[str] = ()
    notices: Sequence[str] = ()
    failed_gates: Sequence[FailedGate] = ()
