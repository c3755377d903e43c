"""Line coverage, from the reports of Cobertura, JaCoCo and lcov, and of the tools that write theirs."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from websed.registry import Registry

if TYPE_CHECKING:
    from websed.results.coverage.base import CoverageReader as CoverageReader

# The format is told from this much of a document's start.
HEAD_BYTES = 65536
READERS = Registry["CoverageReader"](
    {
        "cobertura": "websed.results.coverage.cobertura:Cobertura",
        "jacoco": "websed.results.coverage.jacoco:Jacoco",
        "lcov": "websed.results.coverage.lcov:Lcov",
    }
)


def coverage_format(head: str) -> str | None:
    """The format of the document that starts so, or None if it is not coverage. No reader is loaded for this."""
    if re.match(r"(?:\s++|#.*+)*+(?:TN|SF):", head):
        return "lcov"
    if not head.lstrip().startswith("<"):
        return None
    from websed.text.xml_stream import root_of

    root = root_of(head)
    # Clover's root is <coverage> too, and many tools call theirs <report>.
    if root == "coverage" and re.search(r"\sline-rate\s*=|<packages[\s/>]", head):
        return "cobertura"
    if root == "report" and re.search(r"//JACOCO//|<sessioninfo\s|<sourcefile\s|<counter\s+type=", head):
        return "jacoco"
    return None
