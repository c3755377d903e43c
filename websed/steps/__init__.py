"""The steps, which reshape records. A step is a `Step` in a file of its own, and a row here."""

from websed.registry import Registry
from websed.steps.base import Step

STEPS = Registry[Step](
    {
        "where": "websed.steps.where:Where",
        "let": "websed.steps.let:Let",
        "check": "websed.steps.check:Check",
        "lookup": "websed.steps.lookup:Lookup",
        "gate": "websed.steps.gate:Gate",
        "pair": "websed.steps.pair:Pair",
        "sort": "websed.steps.sort:Sort",
        "first": "websed.steps.first:First",
        "last": "websed.steps.last:Last",
        "unique": "websed.steps.unique:Unique",
        "group": "websed.steps.group:Group",
        "compare": "websed.steps.compare:Compare",
        "pivot": "websed.steps.pivot:Pivot",
        "runs": "websed.steps.runs:Runs",
        "history": "websed.steps.history:History",
    }
)
