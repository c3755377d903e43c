"""The layout that docs/architecture.md describes, and the recipes of docs/extending.md."""

import ast
import re
import shutil
import subprocess
import sys
from collections import Counter
from graphlib import CycleError, TopologicalSorter

import pytest

from tests.conftest import PROJECT, spec
from tests.support.manual import fences, prose_of
from websed.language.expressions.aggregates import AGGREGATES, Aggregate
from websed.language.steps import STEPS, Step
from websed.language.views import VIEWS, View
from websed.output.escaping import ESCAPERS, Escaper
from websed.output.writers import WRITERS, Writer
from websed.sources import SOURCES, Source

FILES = {
    ".".join(file.relative_to(PROJECT).with_suffix("").parts).removesuffix(".__init__"): file
    for package in ("websed", "wiki_plugin")
    for file in (PROJECT / package).rglob("*.py")
}


def imported_by(module):
    """Wherever the import stands: in a function, under TYPE_CHECKING, or as a row of a table."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            inner = {f"{node.module}.{alias.name}" for alias in node.names}
            found |= {name if name in FILES else node.module for name in inner}
        # The rows that lead to the report are the one way in which the language knows of it.
        elif isinstance(node, ast.Constant) and re.fullmatch(r"websed(?!\.report)[\w.]+:\w+", str(node.value)):
            found.add(node.value.partition(":")[0])
    return (found & FILES.keys()) - {module}


IMPORTS = {module: imported_by(module) for module in FILES}


def folder_of(module):
    """Each module at the top of websed/ is a layer of its own."""
    if FILES[module].name == "__init__.py" or FILES[module].parent.name == "websed":
        return module
    return module.rpartition(".")[0]


def cycle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_cycle_between_modules():
    assert cycle_in(IMPORTS) is None


def test_no_cycle_between_folders():
    folders = {}
    for module, imports in IMPORTS.items():
        folders.setdefault(folder_of(module), set()).update(set(map(folder_of, imports)) - {folder_of(module)})
    assert cycle_in(folders) is None


def test_imports_in_functions_and_in_tables_are_seen():
    assert "websed.engine.page" in IMPORTS["websed.engine.nested"]
    assert "websed.language.steps.selecting" in IMPORTS["websed.language.steps"]


def test_only_the_command_and_the_api_import_the_report():
    importers = {module for module in IMPORTS if any(name.startswith("websed.report") for name in IMPORTS[module])}
    assert {name for name in importers if not name.startswith("websed.report")} == {"websed.api", "websed.cli.report"}


def test_no_two_classes_share_a_name():
    """The report's model has a vocabulary of its own, which the rest never imports."""
    files = [file for module, file in FILES.items() if not module.startswith("websed.report")]
    names = Counter(name for file in files for name in re.findall(r"(?m)^class ([A-Z]\w*)", file.read_text("utf-8")))
    assert [name for name, count in names.items() if count > 1] == []


def test_adapters_import_only_the_host_module():
    imports = {name for module in IMPORTS if module.startswith("wiki_plugin") for name in IMPORTS[module]}
    assert {name for name in imports if name.startswith("websed")} == {"websed.hosts"}


@pytest.mark.parametrize(
    ("table", "base"),
    [(STEPS, Step), (VIEWS, View), (SOURCES, Source), (AGGREGATES, Aggregate), (WRITERS, Writer), (ESCAPERS, Escaper)],
)
def test_each_row_names_a_class_of_its_kind(table, base):
    assert [name for name in table if not issubclass(table[name], base)] == []


def test_the_architecture_page_names_every_folder():
    prose = prose_of(PROJECT / "docs/architecture.md")
    folders = [file.parent.name for file in PROJECT.glob("websed/*/__init__.py")]
    assert [name for name in folders if f"`{name}/`" not in prose] == []


@pytest.mark.parametrize("page", ["architecture.md", "extending.md"])
def test_each_path_that_is_named_exists(page):
    paths = re.findall(r"`([a-z0-9_/]+(?:/|\.py|\.websed))`", prose_of(PROJECT / "docs" / page))
    homes = [PROJECT, PROJECT / "websed", *(PROJECT / "websed").glob("*/")]
    assert paths
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []


def test_the_recipes_work(wiki, tmp_path):
    """Each adds one file and one row to a copy of the package."""
    copy = tmp_path / "copy"
    shutil.copytree(PROJECT / "websed", copy / "websed")
    recipes = [(name, text) for kind, name, text in fences(PROJECT / "docs/extending.md") if kind == "python"]
    for name, text in recipes:
        (copy / name).write_text(text)
        tables = (folder / "__init__.py" for folder in (copy / name).parents)
        table = next(each for each in tables if "    {\n" in each.read_text())
        row = re.search(r"# The row: (.*)", text)[1]
        table.write_text(table.read_text().replace("    {\n", f"    {{\n        {row},\n", 1))

    def run(*arguments):
        command = [sys.executable, "-m", "websed", *arguments]
        done = subprocess.run(command, env={"PYTHONPATH": str(copy)}, capture_output=True, text=True)
        return done.stdout + done.stderr

    wiki.write({"a.env": "A=1\nB=\nC=3\n", "rig.log": "CHECK pump FAIL: no flow\n2 checks made, 1 bad\n"})
    assert len(recipes) == 4
    assert run(*spec("@view tests"), "-t", "%(status)s %(message)s", "rig.log") == "failed no flow\npassed \n"
    assert run(*spec("@view env", "@filled value"), "-t", "%(key)s", "a.env") == "A\nC\n"
    assert run(*spec(r"record_line=(?P<a>\w)=(?P<b>.*)", "@filled b"), "-t", "%(a)s", "a.env") == "A\nC\n"
    assert run(*spec(r"n=\d+"), "-t", "%(sum(n))d", "count:4") == "10\n"
    assert "no field 'valu'" in run(*spec("@view env", "@filled valu"), "a.env")
