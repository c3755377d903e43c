"""Runs the shell lines of docs/guides/ci-job.md through sequences of pipelines, on a model of each server.

`./run-tests` and the installers are stand-ins. Each job has a workspace of its own, and runs the real command.
"""

import fnmatch
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

import websed
from tests.conftest import PROJECT
from tests.support.hosts import BIN

PAGES = "".join((PROJECT / "docs/guides" / name).read_text("utf-8") for name in ("ci-job.md", "wiki.md"))
RECIPES = dict(re.findall(r"(?ms)^##+ ([^\n]*)\n(?:(?!^#).)*?^```\w+\n(.*?)^```$", PAGES))
INSTALL = re.compile(r'(pipx|pip|python3 -m venv \.websed && \.websed/bin/pip) install "\$WEBSED_REQUIREMENT"')


class Outcome(NamedTuple):
    """What `./run-tests` prints, and its status."""

    log: str
    status: int


def failing(*failed):
    names = ["login", "export", "search"]
    lines = [f"{'not ' * (name in failed)}ok {number} {name}\n" for number, name in enumerate(names, 1)]
    return Outcome("1..3\n" + "".join(lines), int(bool(failed)))


GREEN = failing()


class Job:
    def __init__(self, parent, outcome, variables):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.variables = variables
        self.status = 0
        self.write({"run-tests": f"#!/bin/sh\nprintf '{outcome.log}'\nexit {outcome.status}\n".encode()})
        (self.folder / "run-tests").chmod(0o755)
        (self.folder / ".websed").mkdir()
        (self.folder / ".websed/bin").symlink_to(BIN)

    def run(self, shell, line, **variables):
        if not INSTALL.fullmatch(line):
            env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | self.variables | variables
            status = subprocess.run([*shell.split(), "-c", line], cwd=self.folder, env=env).returncode
            self.status = self.status or status

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)

    def read(self, names):
        paths = [path for name in names for path in (self.folder / name, *self.folder.glob(f"{name}/*"))]
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths if path.is_file()}


class Server:
    """Runs pipelines. A matrix's `outcomes` are by version, and a job with none dies before its first step."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = {}
        self.artifacts = {}

    def pipeline(self, recipe, number, outcomes):
        """The last job's status, and the text of the report that it published."""
        job, published = self.run(RECIPES[self.headings[recipe]], number, outcomes, is_main=recipe != "pull")
        return job.status, re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", published.decode())

    def stored(self):
        (self.folder / "latest.db").write_bytes(self.history())
        return [(each.run.name, each.verdict) for each in websed.read_report("latest.db", root=self.folder).summaries]

    def history(self):
        [content] = list(self.cache.values())[-1].values()
        return content

    def lose_cache(self):
        self.cache.clear()


class GitHub(Server):
    """A cache is written once, and belongs to a branch and a path. An artifact belongs to a run."""

    headings = {"nightly": "Nightly on GitHub", "pull": "A pull request on GitHub", "matrix": "A matrix on GitHub"}

    def __init__(self, folder):
        super().__init__(folder)
        self.attempts = []

    def run(self, recipe, number, outcomes, is_main):
        self.attempts.append(number)
        branch = "main" if is_main else "pull"
        context = {"github.run_id": 9000 + number, "github.run_attempt": self.attempts.count(number)}
        variables = {
            "GITHUB_RUN_NUMBER": str(number),
            "GITHUB_SHA": str(number).ljust(40, "a"),
            "GITHUB_SERVER_URL": "https://github.com",
            "GITHUB_REPOSITORY": "shop/cart",
            "GITHUB_STEP_SUMMARY": "step-summary",
        }
        for spec in yaml.safe_load(recipe)["jobs"].values():
            assert "needs" not in spec or spec["if"] == "always()"
            for python in spec["strategy"]["matrix"]["python"] if "strategy" in spec else [None]:
                if python and python not in outcomes:
                    continue
                job = Job(self.folder, outcomes.get(python, GREEN), variables)
                for step in spec["steps"]:
                    if not job.status or step.get("if") == "always()":
                        values = context | {"matrix.python": python, "vars.WEBSED_REQUIREMENT": "."}
                        self.step(job, step, values, branch, self.artifacts.setdefault(number, {}))
        return job, job.read(["step-summary"])["step-summary"]

    def step(self, job, step, context, branch, artifacts):
        given = {
            name: re.sub(r"\$\{\{ (\S+) }}", lambda found: str(context[found[1]]), str(value))
            for name, value in step.get("with", step.get("env", {})).items()
        }
        match step.get("uses", "run").partition("@")[0]:
            case "run":
                assert "${{" not in step["run"]
                job.run("bash -e", step["run"], **given)
            case "actions/cache/restore":
                found = [
                    files
                    for scope in (branch, "main")
                    for prefix in (given["key"], given["restore-keys"])
                    for (owner, path, key), files in reversed(self.cache.items())
                    if (owner, path) == (scope, given["path"]) and key.startswith(prefix)
                ]
                job.write(found[0] if found else {})
            case "actions/cache/save":
                self.cache.setdefault((branch, given["path"], given["key"]), job.read([given["path"]]))
            case "actions/upload-artifact":
                assert given["name"] not in artifacts or step["with"].get("overwrite")
                artifacts[given["name"]] = job.read(given["path"].split())
            case "actions/download-artifact":
                assert step["with"]["merge-multiple"]
                for name in fnmatch.filter(artifacts, given["pattern"]):
                    job.write({f"{given['path']}/{file}": content for file, content in artifacts[name].items()})
            case other:
                assert other in ("actions/checkout", "actions/setup-python")


class GitLab(Server):
    """A cache is replaced, by default only after a job that passed. Protected branches have their own."""

    headings = {"nightly": "Nightly on GitLab", "pull": "A merge request on GitLab", "matrix": "A matrix on GitLab"}

    def run(self, recipe, number, outcomes, is_main):
        artifacts = self.artifacts.setdefault(number, {})
        for spec in yaml.safe_load(recipe).values():
            for python in spec["parallel"]["matrix"][0]["PYTHON"] if "parallel" in spec else [None]:
                if python and python not in outcomes:
                    continue
                variables = {"CI_PIPELINE_IID": str(number), "PYTHON": python or ""}
                job = Job(self.folder, outcomes.get(python, GREEN), variables)
                cache = spec.get("cache", {})
                key = cache.get("key"), is_main and not cache.get("unprotect")
                job.write(self.cache.get(key, {}))
                if "dependencies" in spec:
                    assert spec["rules"][0]["when"] == "always"
                    job.write(artifacts)
                script = [spec["script"]] if isinstance(spec["script"], str) else spec["script"]
                for line in spec.get("before_script", []) + script:
                    if not job.status:
                        job.run("bash -eo pipefail", line)
                if cache and cache.get("policy") != "pull" and (not job.status or cache.get("when") == "always"):
                    self.cache[key] = job.read(cache["paths"])
                kept = job.read(spec["artifacts"]["paths"]) if spec["artifacts"]["when"] == "always" else {}
                if python:
                    artifacts |= kept
        return job, kept["status.html"]


class Jenkins(Server):
    """The cache is the artifacts of main's last build, or the shared disk."""

    headings = {"nightly": "Nightly on Jenkins", "pull": "A pull request on Jenkins", "matrix": "A matrix on Jenkins"}

    def run(self, recipe, number, outcomes, is_main):
        for node in re.split(r"(?m)^ *node\b", recipe)[1:]:
            assert "deleteDir()" in node
            for python in outcomes if "PYTHON=" in node else [None]:
                variables = {"BUILD_NUMBER": str(number), "PYTHON": python or "", "HISTORY": str(self.folder / "h.db")}
                job = Job(self.folder, outcomes.get(python, GREEN), variables)
                steps, _, finally_steps = node.partition("finally")
                for step, arguments in re.findall(r"(?m)^ *(sh|copyArtifacts) (.*)", steps):
                    if step == "copyArtifacts":
                        assert arguments.endswith("lastWithArtifacts(), filter: 'history.db', optional: true")
                        job.write(self.cache.get("main", {}))
                    elif not job.status:
                        job.run("sh -e", re.fullmatch(r"'([^']*)'", arguments)[1].replace(r"\n", "\n"))
        kept = job.read(re.search(r"archiveArtifacts '(.*)'", finally_steps)[1].split(", "))
        assert job.read(re.findall(r"junit '(.*)'", finally_steps))
        if is_main and "history.db" in kept:
            self.cache["main"] = {"history.db": kept["history.db"]}
        return job, kept["status.html"]

    def history(self):
        return super().history() if self.cache else (self.folder / "h.db").read_bytes()


@pytest.fixture(params=[GitHub, GitLab, Jenkins])
def ci(request, tmp_path):
    return request.param(tmp_path)


def check(result, status, *phrases):
    assert (result[0], [phrase for phrase in phrases if phrase not in result[1]]) == (status, []), result[1]


def test_nights_and_pull_requests(ci):
    def night(number, outcome):
        return ci.pipeline("nightly", number, {None: outcome})

    def pull(outcome):
        return ci.pipeline("pull", 50, {None: outcome})

    check(night(1, failing("login")), 4, "1 of 3 tests failed in run 1")
    check(night(1, GREEN), 0, "3 tests passed in run 1")
    check(night(3, failing("export")), 4, "1 of 3 tests failed in run 3")
    check(night(2, GREEN), 0, "3 tests passed in run 2", "not the newest run")

    check(pull(failing("export")), 0, "none new")
    check(pull(failing("export", "login")), 4, "broke 1 test")
    assert ci.stored() == [("1", "passed"), ("2", "passed"), ("3", "failed")]

    ci.lose_cache()
    check(pull(failing("export")), 4, "1 of 3 tests failed", "every failure is new")
    # The tests pass, and then the command fails in the middle of a line.
    check(night(4, Outcome(GREEN.log + "cleaning up", 1)), 4, "exit code 1")
    assert ci.stored() == [("4", "broken")]


def test_a_matrix(ci):
    # With no history, as at first or after a loss, only `--expect` knows of the job that died.
    check(ci.pipeline("matrix", 2, {"3.12": GREEN}), 4, "3.13", "left no results")
    check(ci.pipeline("matrix", 2, {"3.13": GREEN}), 0, "passed in run 2")
    check(ci.pipeline("matrix", 1, {"3.12": failing("login"), "3.13": GREEN}), 4, "login", "not the newest run")
    assert ci.stored() == [("1", "failed"), ("2", "passed")]


def test_five_projects_on_one_page(wiki):
    red = failing("login").log
    wiki.write({"Status.md": RECIPES["Five projects on one page"], "lab/1/arm.log": GREEN.log, "lab/2/arm.log": red})
    wiki.write({"py3.12.log": GREEN.log, "search.log": GREEN.log, "mobile.log": GREEN.log})
    os.utime(wiki / "mobile.log", (time.time() - 30 * 86_400,) * 2)
    for source, history in ("py{python}.log", "cart.db"), ("search.log", "search.db"), ("mobile.log", "mobile.db"):
        expected = ["--expect", "python=3.12,3.13"] if history == "cart.db" else []
        wiki.run("report", source, *expected, "--run", "1", "--keep", history, "--exit-zero")
    done = wiki.run("render", "Status.md", status=3)
    cells = re.findall(r"(?s)<td>\w+</td>\s*<td>(.*?)</td>", done.out)
    words = [re.search(r"passed|failed|broken|stale|billing\.db", cell)[0] for cell in cells]
    assert words == ["broken", "passed", "billing.db", "stale", "failed"]
    assert done.err.count("websed: ") == 1
