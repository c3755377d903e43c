"""The steps, which reshape records. A step is a subclass of `Step`, and a row here."""

from websed.language.steps.base import Step
from websed.registry import Registry

STEPS = Registry[Step](
    {
        "where": "websed.language.steps.selecting:Where",
        "let": "websed.language.steps.deriving:Let",
        "check": "websed.language.steps.checks:Check",
        "lookup": "websed.language.steps.lookup:Lookup",
        "gate": "websed.language.steps.checks:Gate",
        "pair": "websed.language.steps.checks:Pair",
        "sort": "websed.language.steps.selecting:Sort",
        "first": "websed.language.steps.selecting:First",
        "last": "websed.language.steps.selecting:Last",
        "unique": "websed.language.steps.selecting:Unique",
        "group": "websed.language.steps.grouping:GroupStep",
        "compare": "websed.language.steps.compare:Compare",
        "pivot": "websed.language.steps.grouping:Pivot",
        "known": "websed.report.known:Known",
        "runs": "websed.report.steps:Runs",
        "history": "websed.report.steps:History",
        "part": "websed.report.steps:Part",
    }
)
