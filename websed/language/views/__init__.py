"""Documents that a real parser reads. A view is a subclass of `View`, and a row here."""

from websed.language.views.base import View
from websed.registry import Registry

VIEWS = Registry[View](
    {
        "text": "websed.language.views.text:TextView",
        "table": "websed.language.views.table:TableView",
        "csv": "websed.language.views.csv:CsvView",
        "feed": "websed.language.views.feed:FeedView",
        "json": "websed.language.views.json:JsonView",
        "junit": "websed.language.views.results:JunitView",
        "tests": "websed.report.view:TestsView",
        "failures": "websed.report.view:FailuresView",
        "errors": "websed.language.views.results:ErrorsView",
        "coverage": "websed.language.views.results:CoverageView",
    }
)
