"""Runs the cases in fixtures/cases through the command."""

import importlib
import json
import tomllib

import pytest

from tests.conftest import FIXTURES

CASES = [
    pytest.param(case, id=f"{file.stem}: {case['name']}")
    for file in sorted(FIXTURES.glob("cases/*.toml"))
    for case in tomllib.loads(file.read_text("utf-8"))["case"]
]


@pytest.mark.parametrize("case", CASES)
def test_case(case, wiki):
    stdin = case.get("stdin", "").encode(case.get("encoding", "utf-8"))
    if "pack" in case:
        stdin = importlib.import_module(case["pack"]).compress(stdin)
    wiki.write(case.get("files", {}))
    arguments = case.get("args", [])
    if "block" in case:
        wiki.write({"../case.websed": case["block"]})
        arguments = ["-f", "../case.websed", *arguments]
    done = wiki.run(*arguments, stdin=stdin, status=case.get("status", 0))
    if "output" in case:
        assert done.out == case["output"]
    if "json" in case:
        assert json.loads(done.out) == json.loads(case["json"])
    for text in case.get("has", []):
        assert text in done.out
    for text in case.get("message", []):
        assert text in done.err
