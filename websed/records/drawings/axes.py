"""A chart's axes. Across, places are percentages, so the chart fits any width while its letters keep their size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

from websed.records.drawings.labels import short_number
from websed.records.values import Number

TOP, BOTTOM, HEIGHT = 22, 182, 208  # pixels
_MOST_STEPS = 5
_MOST_LABELS = 7
_LONGEST_LABEL = 14


class Scale:
    """The upright axis, which runs between round numbers."""

    def __init__(self, low: Number, high: Number, is_whole: bool) -> None:
        if high - low <= max(abs(high) * 1e-9, 1e-100):
            low, high = min(low, 0), max(high, 0 if low < 0 else 1)
        least = max((high - low) / _MOST_STEPS, 1 if is_whole else 0)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        counts = range(math.floor(low / step), math.ceil(high / step) + 1)
        self.ticks = [float(f"{count * step:.12g}") for count in counts]

    def y(self, value: Number) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low)

    def label_width(self) -> int:
        return max(len(short_number(tick)) for tick in self.ticks)

    def drawn(self) -> str:
        return "".join(
            f'<line class="websed-rule" x2="100%" y1="{self.y(tick):.1f}" y2="{self.y(tick):.1f}"></line>'
            f'<text x="-8" y="{self.y(tick) + 4:.1f}" text-anchor="end">{short_number(tick)}</text>'
            for tick in self.ticks
        )


def across(place: float, count: int) -> str:
    """Of `count` slots, the first runs from place 0 to place 1."""
    return f"{100 * place / count:.2f}%"


def labels_below(labels: Sequence[str]) -> str:
    """Some of them, counted back from the newest. A narrow chart keeps two."""
    count = len(labels)
    chosen = range(count - 1, -1, -math.ceil(count / _MOST_LABELS))
    narrow = (chosen[0], chosen[-1])
    drawn = []
    for index in chosen:
        label = labels[index]
        if len(label) > _LONGEST_LABEL:
            label = "…" + label[1 - _LONGEST_LABEL :]
        minor = "" if index in narrow else ' class="websed-minor"'
        is_at_edge = index == count - 1 and count > _MOST_LABELS
        x, anchor = ("100%", "end") if is_at_edge else (across(index + 0.5, count), "middle")
        drawn.append(f'<text{minor} x="{x}" y="{BOTTOM + 19}" text-anchor="{anchor}">{escape(label)}</text>')
    return "".join(drawn)
