"""A log format whose tool prints one JSON object on each line."""

from __future__ import annotations

import json
from typing import Any

from websed.results.log_format import LogFormat

Event = dict[str, Any]
_LARGEST_NUMBER = 10**15


class JsonLines(LogFormat):
    """A rule calls `read_events` at a line that may be an event."""

    def take(self, event: Event) -> bool:
        """Returns False if the object is not one of this tool's events."""
        raise NotImplementedError

    def note_unreadable(self) -> None:
        """The line that a rule matched is not whole JSON."""
        raise NotImplementedError

    def read_events(self) -> None:
        event = _parsed(self.log.text)
        if event is None:
            self.note_unreadable()
        elif self.take(event):
            self.log.follow(self._read_event)  # events quote what tests print, which no other rule may see

    def _read_event(self, text: str) -> bool:
        event = _parsed(text)
        return event is not None and self.take(event)


def _parsed(text: str) -> Event | None:
    if not text.startswith("{"):
        return None
    try:
        event: Event = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return event


def text_at(event: Event, key: str) -> str:
    value = event.get(key)
    return value if isinstance(value, str) else ""


def number_at(event: Event, key: str) -> float | None:
    value = event.get(key)
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST_NUMBER else None


def object_at(event: Event, key: str) -> Event:
    value = event.get(key)
    return value if isinstance(value, dict) else {}
