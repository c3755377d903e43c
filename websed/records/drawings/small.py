"""Small charts: block characters for plain text, and SVG for HTML."""

from __future__ import annotations

from websed.records.drawings.labels import short_number
from websed.records.values import Drawing, Number

_LEVELS = "▁▂▃▄▅▆▇█"
_BAR_CELLS = 10
MOST_POINTS = 200


def _drawing(text: str, kind: str, width: int, label: str, shapes: str) -> Drawing:
    html = (
        f'<svg class="websed-{kind}" role="img" aria-label="{label}" width="{width}" height="16" '
        f'viewBox="0 0 {width} 16" style="vertical-align:middle"><title>{label}</title>{shapes}</svg>'
    )
    return Drawing.of(text, html)


def bar(part: Number, whole: Number) -> Drawing | None:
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
    return _drawing("█" * cells + "░" * (_BAR_CELLS - cells), "bar", 100, label, shapes)


def _heights(values: list[Number]) -> list[float]:
    low, high = min(values), max(values)
    return [(value - low) / (high - low) if high > low else 0.5 * bool(high) for value in values]


def spark_levels(values: list[Number]) -> str:
    return "".join(_LEVELS[round(height * (len(_LEVELS) - 1))] for height in _heights(values))


def spark(values: list[Number]) -> Drawing:
    """A long series shows its latest points."""
    values = values[-MOST_POINTS:]
    step = min(12.0, 160 / len(values))
    points = [(3 + index * step, 13 - 10 * height) for index, height in enumerate(_heights(values))]
    shapes = (
        f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" stroke="currentColor" '
        f'stroke-width="1.5" stroke-linejoin="round"></polyline>'
        f'<circle cx="{points[-1][0]:.1f}" cy="{points[-1][1]:.1f}" r="2.2" fill="currentColor"></circle>'
    )
    label = "trend: " + ("...; " if len(values) > 20 else "") + "; ".join(map(short_number, values[-20:]))
    return _drawing(spark_levels(values), "spark", round(points[-1][0]) + 4, label, shapes)
