"""The functions over many records. An aggregate is an `Aggregate` in a file of its own, and a row here."""

from websed.aggregates.base import Aggregate
from websed.registry import Registry

AGGREGATES = Registry[Aggregate](
    {
        "count": "websed.aggregates.count:Count",
        "sum": "websed.aggregates.sums:Sum",
        "min": "websed.aggregates.extremes:Min",
        "max": "websed.aggregates.extremes:Max",
        "mean": "websed.aggregates.sums:Mean",
        "median": "websed.aggregates.series:Median",
        "first": "websed.aggregates.ends:First",
        "last": "websed.aggregates.ends:Last",
        "all": "websed.aggregates.series:All",
        "distinct": "websed.aggregates.distinct:Distinct",
        "spark": "websed.aggregates.series:Spark",
        "chart": "websed.aggregates.chart:Chart",
    }
)
