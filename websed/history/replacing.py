"""Decides what a run that is stored again replaces. Results replace anything, and their absence replaces nothing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from websed.history.model import Heading


class Slot(NamedTuple):
    """What is replaced as a whole, within a run. Each may come from a job of its own."""

    platform: str
    shard: str
    attempt: str

    def holds(self, other: Slot) -> bool:
        """An empty folder is found before its path has given every field."""
        has_platform = not self.platform or f"{other.platform}/".startswith(f"{self.platform}/")
        return has_platform and self.shard in ("", other.shard) and self.attempt in ("", other.attempt)


def slot_of(heading: Heading) -> Slot:
    return Slot(heading.platform, heading.shard, heading.attempt)


def changes(stored: Mapping[int, Heading], found: Sequence[Heading]) -> tuple[list[int], set[Slot]]:
    """For one run: the stored documents to remove, and the slots whose new documents are to be added."""
    old, new = _in_slots(stored.values()), _in_slots(found)
    had_results, has_results = _with_results(old), _with_results(new)
    added = {slot for slot in has_results if not _is_remnant(new[slot], old.get(slot, []))}
    added |= {slot for slot in new.keys() - has_results if not any(map(slot.holds, had_results))}
    filled = {slot for slot in old.keys() - had_results - new.keys() if any(map(slot.holds, has_results))}
    removed = added | filled
    return [number for number, heading in stored.items() if slot_of(heading) in removed], added


def _in_slots(headings: Iterable[Heading]) -> dict[Slot, list[Heading]]:
    slots: dict[Slot, list[Heading]] = {}
    for heading in headings:
        slots.setdefault(slot_of(heading), []).append(heading)
    return slots


def _with_results(slots: Mapping[Slot, list[Heading]]) -> set[Slot]:
    return {slot for slot, headings in slots.items() if any(map(_tells_of_tests, headings))}


def _tells_of_tests(heading: Heading) -> bool:
    return not heading.is_absent and not heading.evidence.coverage


def _is_remnant(new: list[Heading], old: list[Heading]) -> bool:
    """Whether these are just some of the same logs, the others having been deleted."""
    return _fingerprints(new) < _fingerprints(old)


def _fingerprints(headings: list[Heading]) -> set[object]:
    present = (heading for heading in headings if not heading.is_absent)
    return {(each.path, each.evidence, None if each.is_file_time else each.time) for each in present}
