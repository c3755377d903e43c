"""Stand-ins for Jenkins, GitHub and GitLab, after their sources and docs. Each keeps its runs oldest first."""

import hashlib
import json
import re
import time
import zlib
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.archives import zipped

TOKEN = "Bearer s3cret"
GREEN = "1..2\nok 1 adds\nok 2 divides\n"
RED = "1..2\nok 1 adds\nnot ok 2 divides\n"
LINT = "All checks passed!\n"
GONE = None
_NOT_SENT = ("log", "jobs", "bridges", "merged_from")


def moment(number, attempt=1):
    """Each run is a minute after the one before, and all are recent."""
    return START + 60 * number + attempt


START = int(time.time()) - 86400


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def artifact_of(log):
    return zipped({"results/tests.tap": log, "results/notes.txt": "nothing\n"})


def commit_of(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


class StandIn:
    """`routes` has a pattern for each path, and the name of the method that answers it."""

    token = TOKEN

    def __init__(self, server, storage):
        self.server, self.storage = server, storage
        self.runs = []
        self.jobs = {}
        self._ids = count(1000)
        server.routes["*"] = self._answer

    def _answer(self, handler):
        parts = urlsplit(handler.path)
        handler.query = dict(parse_qsl(parts.query))
        if self.token and handler.headers["Authorization"] != self.token:
            return handler.reply("", 401)
        for pattern, method in self.routes.items():
            if found := re.fullmatch(pattern, parts.path):
                return getattr(self, method)(handler, *found.groups())
        return handler.reply("", 404)

    def new_job(self, **fields):
        job = {"id": next(self._ids), **fields}
        self.jobs[job["id"]] = job
        return job

    def send(self, handler, value, **headers):
        body = json.dumps(value)
        etag = f'"{zlib.crc32(body.encode())}"'
        if handler.headers["If-None-Match"] == etag:
            return handler.reply("", 304, ETag=etag, **headers)
        return handler.reply(body, Content_Type="application/json", ETag=etag, **headers)

    def send_page(self, handler, items, key=None):
        size = min(int(handler.query.get("per_page", 20)), 100)
        page = int(handler.query.get("page", 1))
        headers = {}
        if page * size < len(items):
            query = urlencode(handler.query | {"page": page + 1})
            headers["Link"] = f'<{self.server.url}{urlsplit(handler.path).path}?{query}>; rel="next"'
        shown = [{name: value for name, value in item.items() if name not in _NOT_SENT} for item in items]
        shown = shown[(page - 1) * size : page * size]
        self.send(handler, {"total_count": len(items), key: shown} if key else shown, **headers)

    def send_signed(self, handler, body):
        path = f"/blob/{next(self._ids)}?sig=abcdef0123456789"
        self.storage.routes[path] = lambda inner: inner.reply(body)
        handler.reply("", 302, Location=self.storage.url + path)

    def run_of(self, number):
        return next(run for run in self.runs if run["id"] == int(number))


class GitHub(StandIn):
    """As GitHub Enterprise Server, whose API is on the same host."""

    api = "/api/v3/repos/shop/cart"
    routes = {
        api: "repository",
        api + r"/actions/workflows/ci\.yml/runs": "list_runs",
        api + r"/actions/runs/(\d+)/jobs": "list_jobs",
        api + r"/actions/runs/(\d+)/artifacts": "list_artifacts",
        api + r"/actions/jobs/(\d+)/logs": "log",
        api + r"/actions/artifacts/(\d+)/zip": "artifact",
    }

    @property
    def address(self):
        return self.server.url + "/shop/cart/actions/workflows/ci.yml"

    def add(self, conclusion, jobs, branch="main", event="push", fork=False):
        """`jobs` maps a name to a conclusion and a log."""
        number = len(self.runs) + 1
        run = {"id": 9000 + number, "run_number": number, "run_attempt": 0, "name": "CI", "jobs": []}
        run |= {"repository": {"id": 1}, "head_repository": {"id": 2 if fork else 1}}
        self.runs.append(run | {"head_branch": branch, "head_sha": commit_of(number), "event": event})
        self.rerun(conclusion, jobs)

    def rerun(self, conclusion, jobs):
        run = self.runs[-1]
        run["run_attempt"] += 1
        at = iso(moment(run["run_number"], run["run_attempt"]))
        run.update(conclusion=conclusion, status="completed" if conclusion else "in_progress")
        run.update(run_started_at=at, updated_at=at)
        for name, (result, log) in jobs.items():
            job = self.new_job(name=name, conclusion=result, log=log, run_attempt=run["run_attempt"], created_at=at)
            run["jobs"].append(job)

    def repository(self, handler):
        self.send(
            handler,
            {"id": 1, "full_name": "shop/cart", "html_url": self.server.url + "/shop/cart", "default_branch": "main"},
        )

    def list_runs(self, handler):
        runs = self.runs[::-1]
        for parameter, key in {"branch": "head_branch", "status": "status", "event": "event"}.items():
            runs = [run for run in runs if handler.query.get(parameter, run[key]) == run[key]]
        self.send_page(handler, runs, "workflow_runs")

    def list_jobs(self, handler, number):
        run = self.run_of(number)
        wants_all = handler.query.get("filter") == "all"
        self.send_page(
            handler, [job for job in run["jobs"] if wants_all or job["run_attempt"] == run["run_attempt"]], "jobs"
        )

    def list_artifacts(self, handler, number):
        jobs = [job for job in self.run_of(number)["jobs"] if job["conclusion"] != "skipped" and job["log"] != LINT]
        self.send_page(handler, [job | {"expired": job["log"] is GONE} for job in jobs], "artifacts")

    def log(self, handler, number, pack=str):
        log = self.jobs[int(number)]["log"]
        return handler.reply("", 410) if log is GONE else self.send_signed(handler, pack(log))

    def artifact(self, handler, number):
        self.log(handler, number, artifact_of)


class GitLab(StandIn):
    api = "/api/v4/projects/(?:7|shop%2Fweb%2Fcart)"
    routes = {
        api: "project",
        api + "/pipelines": "list_pipelines",
        api + r"/pipelines/(\d+)/jobs": "list_jobs",
        api + r"/pipelines/(\d+)/bridges": "list_bridges",
        api + r"/jobs/(\d+)/trace": "trace",
        api + r"/jobs/(\d+)/artifacts": "artifacts",
    }

    @property
    def address(self):
        return self.server.url + "/shop/web/cart"

    def add(self, status, jobs, branch="main", source="push", merged_from=None):
        """A job whose name ends in ? may fail. `merged_from` is the source branch of a merge request."""
        number = len(self.runs) + 1
        run = {
            "id": number,
            "sha": commit_of(number),
            "ref": branch,
            "source": source,
            "created_at": iso(moment(number)),
            "jobs": {},
        }
        self.runs.append(run | {"bridges": [], "merged_from": merged_from})
        self.rerun(status, jobs)
        return self.runs[-1]

    def trigger(self, parent, name, status, downstream=None):
        """Unless the trigger job has a strategy, it succeeds as soon as the downstream pipeline is made."""
        bridge = self.new_job(name=name, status=status, allow_failure=name.endswith("?"), downstream=downstream)
        parent["bridges"].append(bridge)

    def add_child(self, parent, name, trigger_status, status, jobs):
        child = self.add(status, jobs, source="parent_pipeline")
        self.trigger(parent, name, trigger_status, child)
        return child

    def rerun(self, status, jobs, run=None):
        run = run or self.runs[-1]
        run.update(status=status, updated_at=iso(moment(run["id"], next(self._ids))))
        for name, (result, log) in jobs.items():
            erased_at = run["updated_at"] if log is GONE else None
            job = self.new_job(name=name, status=result, log=log, allow_failure=name.endswith("?"), erased_at=erased_at)
            run["jobs"][name] = job

    def project(self, handler):
        self.send(
            handler,
            {"id": 7, "path_with_namespace": "shop/web/cart", "web_url": self.address, "default_branch": "main"},
        )

    def list_pipelines(self, handler):
        """As Ci::PipelinesFinder."""
        runs = [run for run in self.runs[::-1] if handler.query["ref"] in (run["ref"], run["merged_from"])]
        if handler.query.get("source") != "parent_pipeline":
            runs = [run for run in runs if run["source"] != "parent_pipeline"]
        for key in ("source", "status"):
            runs = [run for run in runs if handler.query.get(key, run[key]) == run[key]]
        self.send_page(handler, runs)

    def list_jobs(self, handler, number):
        self.send_page(handler, list(self.run_of(number)["jobs"].values())[::-1])

    def list_bridges(self, handler, number):
        bridges = [dict(bridge) for bridge in self.run_of(number)["bridges"][::-1]]
        for bridge in bridges:
            pipeline = bridge.pop("downstream")
            bridge["downstream_pipeline"] = pipeline and {key: pipeline[key] for key in pipeline.keys() - _NOT_SENT}
        self.send_page(handler, bridges)

    def trace(self, handler, number):
        handler.reply(self.jobs[int(number)]["log"] or "")

    def artifacts(self, handler, number):
        log = self.jobs[int(number)]["log"]
        return handler.reply("", 404) if log in (GONE, LINT) else self.send_signed(handler, artifact_of(log))


class Jenkins(StandIn):
    job = "/ci/job/shop/job/cart"
    routes = {
        job + "/(?:([^/]+=[^/]+)/)?api/json": "list_builds",
        job + r"/(?:([^/]+)/)?(\d+)/api/json": "build",
        job + r"/(?:([^/]+)/)?(\d+)/testReport/api/json": "report",
        job + r"/(?:([^/]+)/)?(\d+)/consoleText": "console",
    }

    @property
    def address(self):
        return self.server.url + self.job + "/"

    def add(self, result, logs, building=False, publishes=True, results=None, plugin=None, checkouts=1):
        """`logs` is one log, or that of each configuration of a matrix. `plugin` is a `urlName` and a `failCount`."""
        number = len(self.runs) + 1
        logs = logs if isinstance(logs, dict) else {None: logs}
        run = {"id": number, "result": result, "building": building, "timestamp": moment(number) * 1000 + 123}
        self.runs.append(run | {"logs": logs, "publishes": publishes, "results": results or {}, "plugin": plugin})
        self.runs[-1]["checkouts"] = checkouts

    def send(self, handler, value):
        """Only what `tree` names is exported."""
        names = {"_class", *re.findall(r"\w+", handler.query.get("tree", ""))}

        def pruned(item):
            if isinstance(item, dict):
                return {name: pruned(inner) for name, inner in item.items() if name in names}
            return list(map(pruned, item)) if isinstance(item, list) else item

        super().send(handler, pruned(value) if "tree" in handler.query else value)

    def list_builds(self, handler, configuration):
        runs = [run for run in self.runs[::-1] if not configuration or configuration in run["logs"]]
        builds = [self._part(run, configuration) for run in runs]
        self.send(handler, {"_class": "hudson.model.FreeStyleProject", "builds": builds[:100]})

    def _has_report(self, run, configuration):
        return run["publishes"] and run["logs"].get(configuration) in (GREEN, RED)

    def _part(self, run, configuration):
        actions = [{"_class": "hudson.model.CauseAction"}, {}]
        for other in range(run["checkouts"]):  # the Git plugin's BuildData
            revision = {"SHA1": commit_of(run["id"] + 100 * other), "branch": [{"name": "refs/remotes/origin/main"}]}
            actions.append({"lastBuiltRevision": revision, "remoteUrls": ["git@git.invalid:shop/cart.git"]})
        if run["plugin"]:
            actions.append({"urlName": run["plugin"][0], "failCount": run["plugin"][1], "totalCount": 5})
        if self._has_report(run, configuration):
            failed = int(run["logs"][configuration] == RED)
            actions.append({"urlName": "testReport", "failCount": failed, "totalCount": 2})
        result = run["results"].get(configuration, run["result"])
        state = {"result": result, "building": run["building"] or not result, "timestamp": run["timestamp"]}
        return {"number": run["id"], "actions": actions, **state}

    def build(self, handler, configuration, number):
        run = self.run_of(number)
        build = self._part(run, configuration)
        if configuration not in run["logs"]:
            latest = {name: earlier for earlier in self.runs[: run["id"]] for name in earlier["logs"]}
            # Its links have the address that Jenkins believes it has, which is often not the one that works.
            url = self.storage.url + self.job
            build["runs"] = [
                self._part(each, name) | {"url": f"{url}/{name}/{each['id']}/"} for name, each in latest.items()
            ]
        self.send(handler, build)

    def report(self, handler, configuration, number):
        if not self._has_report(self.run_of(number), configuration):
            return handler.reply("", 404)
        is_red = self.run_of(number)["logs"][configuration] == RED
        cases = [
            {"className": "Cart", "name": "adds", "status": "PASSED"},
            {"className": "Cart", "name": "divides", "status": "REGRESSION" if is_red else "PASSED"},
        ]
        counts = {"failCount": int(is_red), "passCount": 2 - is_red, "skipCount": 0}
        report = {"_class": "hudson.tasks.junit.TestResult", **counts, "suites": [{"cases": cases}]}
        return self.send(handler, report)

    def console(self, handler, configuration, number):
        handler.reply(self.run_of(number)["logs"][configuration])
