"""Runs a TextFSM template over a log, a few MB at a time: TEMPLATE KIND FORM LOG."""

import gzip
import io
import re
import sys
from collections import Counter

import textfsm

template, kind, form, log = sys.argv[1:]
machine = textfsm.TextFSM(io.StringIO(template))
counts: Counter[str] = Counter()
with gzip.open(log, "rt", encoding="utf-8") if form == "gzip" else open(log, encoding="utf-8") as file:
    while text := file.read(1 << 20) + file.readline():
        rows = machine.ParseText(re.sub(r"\x1b\[[0-9;]*m", "", text) if form == "coloured" else text, eof=False)
        if kind == "groups":
            counts.update(row[0] for row in rows)
        else:
            sys.stdout.write("".join([" ".join(row) + "\n" for row in rows]))
        rows.clear()
sys.stdout.writelines(f"{value} {count}\n" for value, count in counts.items())
