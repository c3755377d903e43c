"""An item of the `results` that @history gives, or a `verdict` of @runs."""

from __future__ import annotations


class RunResult(str):
    """A status, or `none`, that knows its run. Everything but `strip()` takes it for plain text."""

    run: str = ""
    url: str | None = None

    @classmethod
    def of(cls, status: str, run: str, url: str | None) -> RunResult:
        result = cls(status)
        result.run = run
        result.url = url
        return result
