"""`chart()`, whose values are rows: a label, and a number for each series."""

from __future__ import annotations

from websed.aggregates.base import Aggregate
from websed.records.drawings.charts import Series, chart
from websed.records.drawings.small import MOST_POINTS
from websed.records.values import Column, Value, shown


class Chart(Aggregate):
    row_usage = "chart(label, series, ...)"

    def start(self, values: Column) -> Column:
        return values[-MOST_POINTS:]

    def merge(self, earlier: Column, later: Column) -> Column:
        return (earlier + later)[-MOST_POINTS:]

    def result(self, state: Column) -> Value:
        labels, *columns = zip(*state)
        series = [
            Series(name, self.environment.numbers([None if value == "" else value for value in column], name))
            for name, column in zip(self.row_names[1:], columns)
        ]
        return chart(list(map(shown, labels)), series)
