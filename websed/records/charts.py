"""Draws numbers: `bar()` and `spark()` within a line, and `chart()` with axes.

Each has block characters for plain text, and SVG for HTML. Across a chart, places are percentages, so it fits any width
while its letters keep their size.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from websed.records.drawings import look_of, short_number
from websed.records.values import Column, Drawing, Number

TOP, BOTTOM, HEIGHT = 22, 182, 208  # pixels
_MOST_STEPS = 5
_MOST_LABELS = 7
_LONGEST_LABEL = 14

_LEVELS = "▁▂▃▄▅▆▇█"
_BAR_CELLS = 10
MOST_POINTS = 200

_LEAST_BAR = 4  # pixels, so that one failure among thousands shows
_MOST_COUNTED_BARS = 40  # more leave no room for a number above each
_MOST_COUNTED_WHEN_NARROW = 12
_STACKING = ("good", "info", "none", "quiet", "warn", "bad")  # from the bottom
_OTHER_TONES = ("info", "second", "third", "quiet")


def bar(part: Number, whole: Number) -> Drawing | None:
    """Draws a part of a whole as a bar. None if the whole is 0."""
    if not whole:
        return None
    share = min(max(part / whole, 0), 1)
    # Only all looks full, and only none looks empty.
    cells = round(share * _BAR_CELLS) if share in (0, 1) else min(max(round(share * _BAR_CELLS), 1), _BAR_CELLS - 1)
    width = 100 * share if share in (0, 1) else min(max(100 * share, 2), 97)
    shapes = (
        '<rect y="3" width="100" height="10" rx="2" fill="currentColor" opacity=".2"></rect>'
        f'<rect y="3" width="{width:.1f}" height="10" rx="2" fill="currentColor"></rect>'
    )
    label = f"{short_number(part)} of {short_number(whole)}"
    return _inline_svg("█" * cells + "░" * (_BAR_CELLS - cells), "bar", 100, label, shapes)


def spark(values: list[Number]) -> Drawing:
    """Draws a series as a sparkline. A long one shows its latest points."""
    values = values[-MOST_POINTS:]
    step = min(12.0, 160 / len(values))
    points = [(3 + index * step, 13 - 10 * height) for index, height in enumerate(_heights(values))]
    shapes = (
        f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" stroke="currentColor" '
        f'stroke-width="1.5" stroke-linejoin="round"></polyline>'
        f'<circle cx="{points[-1][0]:.1f}" cy="{points[-1][1]:.1f}" r="2.2" fill="currentColor"></circle>'
    )
    label = "trend: " + ("...; " if len(values) > 20 else "") + "; ".join(map(short_number, values[-20:]))
    return _inline_svg(_spark_levels(values), "spark", round(points[-1][0]) + 4, label, shapes)


class Series(NamedTuple):
    """One line of a chart, or one colour of its bars."""

    name: str
    values: Column  # a number, or None, for each label

    @property
    def present(self) -> list[Number]:
        """The values that are not absent."""
        return [value for value in self.values if value is not None]


def chart(labels: Sequence[str], all_series: Sequence[Series]) -> Drawing | None:
    """Draws stacked bars for counts of statuses, and lines for anything else. None if no series has a value."""
    shown = [series for series in all_series if series.present]
    if not shown:
        return None
    tones = [_tone(series, index) for index, series in enumerate(shown)]
    numbers = [value for series in shown for value in series.present]
    is_whole = all(value == int(value) for value in numbers)
    is_stacked = min(numbers) >= 0 and all(look_of(series.name) for series in shown)
    if is_stacked:
        totals = [sum(filter(None, values)) for values in zip(*(series.values for series in shown))]
        scale = Scale(0, max(totals), is_whole)
        shapes = "".join(_bars(shown, tones, scale))
    else:
        scale = Scale(min(numbers), max(numbers), is_whole)
        shapes = "".join(_line(series, tone, scale) for series, tone in zip(shown, tones))

    summary = f"Chart from {labels[0]} to {_reading(labels, shown, len(labels) - 1)}"
    kind = "bars" if is_stacked else "lines"
    html = (
        f'<span class="websed-chart websed-{kind}" style="padding-left:{scale.label_width() + 2}ch">'
        f'{_legend(shown, tones)}<svg role="img" aria-label="{escape(summary)}" width="100%" height="{HEIGHT}">'
        f"{scale.drawn()}{shapes}{_labels_below(labels)}{_tooltips(labels, shown)}</svg></span>"
    )
    return Drawing.of("\n".join(map(_spark_line, shown)), html)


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
        """The pixels from the chart's top down to a value."""
        low, high = self.ticks[0], self.ticks[-1]
        return BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low)

    def label_width(self) -> int:
        """The characters in the longest label."""
        return max(len(short_number(tick)) for tick in self.ticks)

    def drawn(self) -> str:
        """The SVG of the axis: a rule and a label for each tick."""
        return "".join(
            f'<line class="websed-rule" x2="100%" y1="{self.y(tick):.1f}" y2="{self.y(tick):.1f}"></line>'
            f'<text x="-8" y="{self.y(tick) + 4:.1f}" text-anchor="end">{short_number(tick)}</text>'
            for tick in self.ticks
        )


def _inline_svg(text: str, kind: str, width: int, label: str, shapes: str) -> Drawing:
    html = (
        f'<svg class="websed-{kind}" role="img" aria-label="{label}" width="{width}" height="16" '
        f'viewBox="0 0 {width} 16" style="vertical-align:middle"><title>{label}</title>{shapes}</svg>'
    )
    return Drawing.of(text, html)


def _heights(values: list[Number]) -> list[float]:
    """Each value's height from 0 to 1, between the lowest and the highest."""
    low, high = min(values), max(values)
    return [(value - low) / (high - low) if high > low else 0.5 * bool(high) for value in values]


def _spark_levels(values: list[Number]) -> str:
    """A block character for each value."""
    return "".join(_LEVELS[round(height * (len(_LEVELS) - 1))] for height in _heights(values))


def _across(place: float, count: int) -> str:
    """A place as a percentage of the width. Of `count` slots, the first runs from place 0 to place 1."""
    return f"{100 * place / count:.2f}%"


def _labels_below(labels: Sequence[str]) -> str:
    """The SVG of some of the labels, counted back from the newest. A narrow chart keeps two."""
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
        x, anchor = ("100%", "end") if is_at_edge else (_across(index + 0.5, count), "middle")
        drawn.append(f'<text{minor} x="{x}" y="{BOTTOM + 19}" text-anchor="{anchor}">{escape(label)}</text>')
    return "".join(drawn)


def _tone(series: Series, index: int) -> str:
    look = look_of(series.name)
    return look.tone if look else _OTHER_TONES[index % len(_OTHER_TONES)]


def _latest(series: Series) -> str:
    latest = series.values[-1]
    return "none" if latest is None else short_number(latest)


def _spark_line(series: Series) -> str:
    levels = iter(_spark_levels(series.present))
    spark = "".join("·" if value is None else next(levels) for value in series.values)
    return f"{spark} {series.name} {_latest(series)}"


def _legend(shown: Sequence[Series], tones: Sequence[str]) -> str:
    keys = (f'<span><i class="websed-{tone}"></i>{escape(series.name)}</span>' for series, tone in zip(shown, tones))
    return f'<span class="websed-legend">{" ".join(keys)}</span>'


def _bars(shown: Sequence[Series], tones: Sequence[str], scale: Scale) -> Iterator[str]:
    """The SVG of a stacked bar for each label, with the number of failures above it."""
    count = len(shown[0].values)
    width = min(0.76, count / 14)
    stack = sorted(zip(tones, shown), key=lambda pair: _STACKING.index(pair[0]))
    for index in range(count):
        place = f'x="{_across(index + (1 - width) / 2, count)}" width="{_across(width, count)}"'
        top: float = BOTTOM
        failures = 0
        for tone, series in stack:
            if value := series.values[index]:
                height = max(BOTTOM - scale.y(value), _LEAST_BAR)
                top -= height
                failures += value if tone == "bad" else 0
                yield f'<rect class="websed-{tone}" {place} y="{top:.1f}" height="{height:.1f}"></rect>'
        if failures and count <= _MOST_COUNTED_BARS:
            middle = f'x="{_across(index + 0.5, count)}" y="{top - 4:.1f}" text-anchor="middle"'
            minor = " websed-minor" if count > _MOST_COUNTED_WHEN_NARROW and index < count - 1 else ""
            yield f'<text class="websed-bad{minor}" {middle}>{short_number(failures)}</text>'


def _line(series: Series, tone: str, scale: Scale) -> str:
    """The SVG of one series as a line, in which an absent value leaves a gap."""
    count = len(series.values)
    points = [
        None if value is None else (_across(index + 0.5, count), f"{scale.y(value):.1f}")
        for index, value in enumerate(series.values)
    ]
    pairs = [(start, end) for start, end in pairwise(points) if start and end]
    lines = [f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"></line>' for (x1, y1), (x2, y2) in pairs]
    dots = [f'<circle cx="{x}" cy="{y}" r="2"></circle>' for x, y in filter(None, points)]
    return f'<g class="websed-{tone}">{"".join(lines + dots)}</g>'


def _reading(labels: Sequence[str], shown: Sequence[Series], index: int) -> str:
    """The values at one label, in words."""
    values = [(series.name, series.values[index]) for series in shown]
    readings = [f"{name} {short_number(value)}" for name, value in values if value is not None]
    return f"{labels[index]}: {', '.join(readings) or 'no value'}"


def _tooltips(labels: Sequence[str], shown: Sequence[Series]) -> str:
    count = len(labels)
    return "".join(
        f'<rect class="websed-slot" x="{_across(index, count)}" width="{_across(1, count)}" height="{BOTTOM}" '
        f'fill-opacity="0"><title>{escape(_reading(labels, shown, index))}</title></rect>'
        for index in range(count)
    )
