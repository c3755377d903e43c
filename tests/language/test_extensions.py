"""The operator's own functions and sources."""

import pytest

from tests.conftest import block, spec

MODULE = """
def share(part, whole):
    return f"{100 * float(part) / float(whole):.0f}%"

def rates(currency):
    if currency != "USD":
        raise KeyError(currency)
    yield "USD 1."
    yield b"08\\n"
"""
PAGE = block("rates:USD", r"rate=USD (\S+)", output="%(share(rate, 2))s")


@pytest.fixture
def operator(wiki, monkeypatch):
    wiki.write(
        {
            "../lib/mine.py": MODULE,
            "../c.toml": '[functions]\nshare = "mine:share"\n[sources]\nrates = "mine:rates"',
        }
    )
    monkeypatch.setenv("PYTHONPATH", str(wiki / "../lib"))


def test_named_in_the_settings(wiki, operator):
    assert wiki.run("--config", "../c.toml", stdin=PAGE).out == "54%\n"
    assert "no function 'share'" in wiki.run(stdin=PAGE, status=2).err


def test_registered_by_entry_point(wiki, operator):
    points = "[websed.functions]\nshare = mine:share\n[websed.sources]\nrates = mine:rates\n"
    wiki.write(
        {
            "../lib/mine-1.dist-info/entry_points.txt": points,
            "../lib/mine-1.dist-info/METADATA": "Name: mine\nVersion: 1\n",
        }
    )
    assert wiki.run(stdin=PAGE).out == "54%\n"


def test_a_failure_in_an_extension_is_reported(wiki, operator):
    assert "KeyError" in wiki.run("--config", "../c.toml", *spec("n=(.)"), "rates:EUR", status=3).err
    assert (
        "ZeroDivisionError"
        in wiki.run("--config", "../c.toml", *spec("n=(.)"), "-t", "%(share(n, 0))s", stdin="1", status=1).err
    )
    wiki.write({"../lib/mine.py": "import nothing_of_this_name"})
    assert "cannot load" in wiki.run("--config", "../c.toml", stdin=PAGE, status=2).err
