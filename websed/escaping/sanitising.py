"""Makes the HTML of `as=html` values safe to show."""

from __future__ import annotations

from websed.deadline import in_time
from websed.limits import Budget
from websed.records.values import Html


class _Prepared(Html):
    safe: str


def sanitised(value: Html) -> str:
    if isinstance(value, _Prepared):
        return value.safe
    return _cleaned([value])[0]


def with_sanitised(texts: list[str], budget: Budget) -> list[str]:
    """The same texts, with the work of `sanitised` done for the whole column within the deadline."""
    if Html not in set(map(type, texts)):
        return texts
    prepared = {text: _Prepared(text) for text in texts if isinstance(text, Html)}
    cleaned = in_time(budget, _cleaned, list(prepared))
    for value, safe in zip(prepared.values(), cleaned):
        value.safe = safe
    return [prepared[text] if isinstance(text, Html) else text for text in texts]


def _cleaned(fragments: list[str]) -> list[str]:
    import nh3

    return list(map(nh3.clean, fragments))
