"""The Test Anything Protocol, and the runners that are built on it."""

from __future__ import annotations

from websed.results.formats.tap_node_spec import NodeSpec
from websed.results.formats.tap_prove import Prove


class Tap(Prove, NodeSpec):
    title = "TAP"
    rules = (*Prove.rules, *NodeSpec.rules)

    @property
    def cut_short(self) -> str:
        return "The log ends before the test runner's summary."
