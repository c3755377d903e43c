"""Documents that a real parser reads. A view is a `View` in a file of its own, and a row here."""

from websed.registry import Registry
from websed.views.base import View

VIEWS = Registry[View](
    {
        "text": "websed.views.text:TextView",
        "table": "websed.views.table:TableView",
        "csv": "websed.views.csv:CsvView",
        "feed": "websed.views.feed:FeedView",
        "json": "websed.views.json:JsonView",
        "junit": "websed.views.junit:JunitView",
        "tests": "websed.views.tests:TestsView",
        "failures": "websed.views.tests:FailuresView",
        "coverage": "websed.views.coverage:CoverageView",
    }
)
