"""`@view junit`: the XML reports of pytest, Surefire, Gradle and their like, streamed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.parsers import expat

from websed.errors import Miss
from websed.records.batch import Batch
from websed.text.clean import without_bytes
from websed.views.base import View, ViewInput
from websed.views.junit_parser import FIELDS, ReportParser
from websed.views.kinds import HEAD_SIZE, JUNIT, wrong_kind

# XML forbids these, but tools copy them from a test's output all the same.
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
_CONTROL_REFERENCE = rb"""(?x)
    &\# (?: x0* (?:[0-8bcefBCEF]|1[0-9a-fA-F])      # in hexadecimal
          |  0* (?:[0-8]|1[124-9]|2\d|3[01])        # in decimal
        ) ;
    (?: \[ [0-9;]* m )?                             # the rest of a colour sequence
"""


class JunitView(View):
    fields = FIELDS
    words = {"status": ("passed", "failed", "error", "skipped")}
    is_markup = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        parser = ReportParser(given.budget)
        head = b""
        try:
            for chunk in given.chunks:
                data = without_bytes(chunk.clean().data, _CONTROLS)
                if not head:
                    data = data.lstrip()  # nothing may stand before an XML declaration
                    head = data[:HEAD_SIZE]
                if chunk.has_bad_bytes():
                    data = data.decode(errors="replace").encode()
                if b"#" in data:
                    data = re.sub(_CONTROL_REFERENCE, b"", data)
                parser.feed(data)
                yield parser.take_batch()
            parser.close()
        except expat.ExpatError as error:
            raise wrong_kind(JUNIT, head.decode(errors="replace"), parser.problem(error)) from None
        yield parser.take_batch()

        if parser.has_records:
            return
        if not parser.has_suite:
            raise wrong_kind(JUNIT, head.decode(errors="replace"), "it has no testsuite")
        if not given.has_require:
            mend = "the run may have broken before its tests; @require ^ accepts that"
            raise Miss("the report has no test cases", mend)
