"""The recorded files of test results in fixtures/results, and the records that a text gives."""

import tomllib
from functools import cache

import websed
from tests.conftest import FIXTURES
from websed.results.formats import LOG_FORMATS

EXPECTED = {
    f"{table.parent.name}/{name}": expected
    for table in sorted(FIXTURES.glob("results/*/expected.toml"))
    for name, expected in tomllib.loads(table.read_text("utf-8")).items()
}
LOGS = [name for name in EXPECTED if name.split("/")[0] in LOG_FORMATS]
WRAPPINGS = {
    "github": b"2026-01-02T03:04:05.1234567Z %s\n",
    "gh": b"test (3.12)\tRun tests\t2026-01-02T03:04:05.1234567Z %s\n",
    "gitlab": b"2026-01-02T03:04:05.000000Z 01O %s\n",
    "jenkins": b"[2026-01-02T03:04:05.123Z] %s\n",
    "jenkins page": b"03:04:05  %s\n",
    "buildkite": b"\x1b_bk;t=1767323045000\x07%s\r\n",
    "colour": b"\x1b[1m%s\x1b[0m  \r\n",
    "buildkit in azure": b"2026-01-02T03:04:05.1234567Z #12 3.456 %s\n",
    "compose": b"tests-1  | %s\n",
    "turborepo": b"@shop/cart:test: %s\n",
    "pnpm": b"packages/cart test: %s\n",
    "lerna": b"@shop/cart: %s\n",
    "concurrently": b"[0] %s\n",
    "kernel": b"<6>[   12.345678][    T1] %s\n",
}


def content(name):
    return (FIXTURES / "results" / name).read_bytes()


@cache
def view(argument="tests"):
    return websed.compile(f"@view {argument}\n---\ndone")


def records(data, argument="tests"):
    return view(argument).run_text(data).records


def failed(found):
    return [record for record in found if record["status"] == "failed"]
