"""`chart()`: stacked bars for counts of statuses, and lines for anything else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise

from websed.records.drawings.axes import BOTTOM, HEIGHT, Scale, across, labels_below
from websed.records.drawings.labels import short_number
from websed.records.drawings.looks import look_of
from websed.records.drawings.small import spark_levels
from websed.records.values import Column, Drawing, Number
from websed.tuples import NamedTuple

_LEAST_BAR = 4  # pixels, so that one failure among thousands shows
_MOST_COUNTED_BARS = 40  # more leave no room for a number above each
_MOST_COUNTED_WHEN_NARROW = 12
_STACKING = ("good", "info", "none", "quiet", "warn", "bad")  # from the bottom
_OTHER_TONES = ("info", "second", "third", "quiet")


class Series(NamedTuple):
    name: str
    values: Column  # a number, or None, for each label

    @property
    def present(self) -> list[Number]:
        return [value for value in self.values if value is not None]


def chart(labels: Sequence[str], all_series: Sequence[Series]) -> Drawing | None:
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
        f"{scale.drawn()}{shapes}{labels_below(labels)}{_tooltips(labels, shown)}</svg></span>"
    )
    return Drawing.of("\n".join(map(_spark_line, shown)), html)


def _tone(series: Series, index: int) -> str:
    look = look_of(series.name)
    return look.tone if look else _OTHER_TONES[index % len(_OTHER_TONES)]


def _latest(series: Series) -> str:
    latest = series.values[-1]
    return "none" if latest is None else short_number(latest)


def _spark_line(series: Series) -> str:
    levels = iter(spark_levels(series.present))
    spark = "".join("·" if value is None else next(levels) for value in series.values)
    return f"{spark} {series.name} {_latest(series)}"


def _legend(shown: Sequence[Series], tones: Sequence[str]) -> str:
    keys = (f'<span><i class="websed-{tone}"></i>{escape(series.name)}</span>' for series, tone in zip(shown, tones))
    return f'<span class="websed-legend">{" ".join(keys)}</span>'


def _bars(shown: Sequence[Series], tones: Sequence[str], scale: Scale) -> Iterator[str]:
    count = len(shown[0].values)
    width = min(0.76, count / 14)
    stack = sorted(zip(tones, shown), key=lambda pair: _STACKING.index(pair[0]))
    for index in range(count):
        place = f'x="{across(index + (1 - width) / 2, count)}" width="{across(width, count)}"'
        top: float = BOTTOM
        failures = 0
        for tone, series in stack:
            if value := series.values[index]:
                height = max(BOTTOM - scale.y(value), _LEAST_BAR)
                top -= height
                failures += value if tone == "bad" else 0
                yield f'<rect class="websed-{tone}" {place} y="{top:.1f}" height="{height:.1f}"></rect>'
        if failures and count <= _MOST_COUNTED_BARS:
            middle = f'x="{across(index + 0.5, count)}" y="{top - 4:.1f}" text-anchor="middle"'
            minor = " websed-minor" if count > _MOST_COUNTED_WHEN_NARROW and index < count - 1 else ""
            yield f'<text class="websed-bad{minor}" {middle}>{short_number(failures)}</text>'


def _line(series: Series, tone: str, scale: Scale) -> str:
    """An absent value leaves a gap."""
    count = len(series.values)
    points = [
        None if value is None else (across(index + 0.5, count), f"{scale.y(value):.1f}")
        for index, value in enumerate(series.values)
    ]
    pairs = [(start, end) for start, end in pairwise(points) if start and end]
    lines = [f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"></line>' for (x1, y1), (x2, y2) in pairs]
    dots = [f'<circle cx="{x}" cy="{y}" r="2"></circle>' for x, y in filter(None, points)]
    return f'<g class="websed-{tone}">{"".join(lines + dots)}</g>'


def _reading(labels: Sequence[str], shown: Sequence[Series], index: int) -> str:
    values = [(series.name, series.values[index]) for series in shown]
    readings = [f"{name} {short_number(value)}" for name, value in values if value is not None]
    return f"{labels[index]}: {', '.join(readings) or 'no value'}"


def _tooltips(labels: Sequence[str], shown: Sequence[Series]) -> str:
    count = len(labels)
    return "".join(
        f'<rect class="websed-slot" x="{across(index, count)}" width="{across(1, count)}" height="{BOTTOM}" '
        f'fill-opacity="0"><title>{escape(_reading(labels, shown, index))}</title></rect>'
        for index in range(count)
    )
