"""The presets for CI servers, on stand-ins."""

import json
import time

import pytest

import websed
from tests.conftest import PROJECT, block, spec
from tests.support.ci_servers import GONE, GREEN, LINT, RED, TOKEN, GitHub, GitLab, Jenkins, commit_of, iso, moment
from tests.support.manual import fences
from websed.engine.planning import Library
from websed.language.pages import only_block
from websed.language.parser import parse_block, split_block
from websed.limits import Budget, Limits
from websed.sources.http.policy import rewritten
from websed.sources.wiki import Folder

PASSES, TIDY = ("success", GREEN), ("success", LINT)


@pytest.fixture
def github(new_server):
    return GitHub(new_server(), new_server())


@pytest.fixture
def gitlab(new_server):
    return GitLab(new_server(), new_server())


@pytest.fixture
def jenkins(new_server):
    return Jenkins(new_server(), new_server())


@pytest.fixture
def read(wiki):
    def run(address, preset, *lines, **options):
        lines = spec(f"@header Authorization: {TOKEN}", f"@use {preset}", *lines)
        return wiki.run(address, *lines, "--format", "json", **options)

    return run


@pytest.fixture
def verdicts(read):
    def of(address, preset, *lines, by=""):
        found = json.loads(read(address, preset, *lines, "@view tests", f"@runs {by}").out)
        return sorted(" ".join(str(run[name]) for name in ("run", by, "verdict") if name) for run in found)

    return of


@pytest.mark.parametrize("preset", ["github-actions", "github-actions-artifacts"])
def test_github_runs(github, verdicts, preset):
    github.add("success", {"test": ("success", GONE)})
    github.add("success", {"test": PASSES, "lint": TIDY, "deploy": ("skipped", GONE)})
    github.add("failure", {"test": ("failure", RED), "lint": TIDY})
    github.add("cancelled", {"test": PASSES, "deploy": ("skipped", GONE)})
    github.add("failure", {"test": PASSES})
    github.add("startup_failure", {})
    github.add("success", {"test": ("success", GONE)})
    github.add("success", {"test": PASSES, "flaky-lint": ("failure", LINT)})
    github.add("skipped", {"test": ("skipped", GONE)})
    github.add("failure", {"test": ("failure", RED)}, event="pull_request")
    github.add("failure", {"test": ("failure", RED)}, branch="other")
    github.add(None, {"test": (None, "1..2\n")})
    expected = ["2 passed", "3 failed", "4 broken", "5 broken", "6 broken", "7 broken", "8 passed"]
    assert verdicts(github.address, preset) == expected
    assert github.storage.seen and not any(seen.headers["Authorization"] for seen in github.storage.seen)


def test_github_blames_the_job_that_failed(github, verdicts):
    github.add("failure", {"test (3.12)": PASSES, "lint": ("failure", "E501 line too long\n")})
    assert verdicts(github.address, "github-actions", by="platform") == ["1 lint broken", "1 test (3.12) passed"]


@pytest.mark.parametrize("preset", ["github-actions", "github-actions-artifacts"])
def test_github_reruns_of_failed_jobs(github, verdicts, preset):
    github.add("failure", {"test-linux": PASSES, "test-mac": ("failure", RED)})
    assert verdicts(github.address, preset, by="platform") == ["1 test-linux passed", "1 test-mac failed"]
    github.rerun("success", {"test-mac": PASSES})
    assert verdicts(github.address, preset, by="platform") == ["1 test-linux passed", "1 test-mac passed"]
    github.rerun("failure", {"test-mac": PASSES})
    assert verdicts(github.address, preset) == ["1 broken"]


@pytest.mark.parametrize(
    "path, runs",
    [
        ("/api/v3/repos/shop/cart/actions/workflows/ci.yml/runs", ["1 passed", "3 passed"]),
        ("/api/v3/repos/shop/cart/actions/workflows/ci.yml/runs?branch=v/1&status=success", ["2 passed"]),
        ("/shop/cart/actions/workflows/ci.yml?query=branch%3Av%2F1+is%3Asuccess", ["2 passed"]),
        ("/shop/cart/actions/workflows/ci.yml?query=event%3Aschedule", ["3 passed"]),
    ],
)
def test_github_addresses(github, verdicts, path, runs):
    github.add("success", {"test": PASSES})
    github.add("success", {"test": PASSES}, branch="v/1")
    github.add("success", {"test": PASSES}, event="schedule")
    assert verdicts(github.server.url + path, "github-actions") == runs


def test_only_the_pages_that_are_needed_are_read_and_a_finished_run_once(github, verdicts):
    for _ in range(200):
        github.add("success", {"test": PASSES})
    github.add("success", {"test": PASSES} | {f"lint {number}": TIDY for number in range(100)})
    for _ in range(60):
        github.add("failure", {}, event="pull_request")
    assert len(verdicts(github.address, "github-actions")) == 30
    asked, downloaded = len(github.server.seen), len(github.storage.seen)
    assert verdicts(github.address, "github-actions", "@newest 2") == ["200 passed", "201 passed"]
    assert [path.partition("?")[0].split("/")[-1] for path in github.server.paths[asked:]] == ["cart", "runs", "runs"]
    assert len(github.storage.seen) == downloaded
    assert len(verdicts(github.address, "github-actions", "@newest 45")) == 45


def test_what_a_test_inherits(github, read):
    github.add("success", {"test (3.12)": PASSES})
    record = json.loads(read(github.address, "github-actions", "@view tests", "@let at = _time").out)[0]
    assert (record["run"], record["platform"], record["outcome"]) == (1, "test (3.12)", "success")
    assert record["at"] == iso(moment(1))
    assert not {"api", "job_id", "optional", "run_list", "_link"} & record.keys()


@pytest.mark.parametrize("status, header", [(403, "X_RateLimit_Reset"), (429, "RateLimit_Reset")])
def test_a_rate_limit_says_when_it_ends(github, read, status, header):
    reset = int(time.time()) + 1800
    github.server.routes["*"] = lambda handler: handler.reply("", status, X_RateLimit_Remaining=0, **{header: reset})
    message = read(github.address, "github-actions", "@view tests", status=3).err
    assert time.strftime("rate limit that ends at %Y-%m-%d %H:%M:%S UTC", time.gmtime(reset)) in message


def test_a_page_reads_with_the_operators_credentials(github, wiki, monkeypatch):
    github.add("failure", {"test": ("failure", RED)})
    monkeypatch.setenv("CI_TOKEN", TOKEN)
    credentials = f'prefix = "{github.server.url}/api/v3/"\nheader_envs = {{ Authorization = "CI_TOKEN" }}'
    wiki.write({"../websed.toml": f'[network]\nallow = ["127.0.0.1"]\n[[credentials]]\n{credentials}\n'})
    page = block(github.address, "@use github-actions", "@view tests", "@runs", output="%(verdict)s")
    assert websed.process_page(page, settings=websed.load_settings("../websed.toml")).text == "failed\n"
    assert [seen.headers["Authorization"] for seen in github.storage.seen] == [None]


def test_github_blames_the_job_that_failed_again(github, verdicts):
    github.add("failure", {"test": PASSES, "lint": ("failure", LINT)})
    github.rerun("failure", {"lint": ("failure", LINT)})
    assert verdicts(github.address, "github-actions", by="platform") == ["1 lint broken", "1 test passed"]


@pytest.mark.parametrize("outcome, meanwhile", [("failure", "broken"), ("cancelled", "broken"), ("success", "passed")])
def test_a_github_job_with_no_conclusion_is_asked_for_until_it_has_one(github, verdicts, outcome, meanwhile):
    github.add(outcome, {"linux": PASSES, "mac": (None, GREEN)})
    for _ in range(2):
        assert verdicts(github.address, "github-actions") == [f"1 {meanwhile}"]
    github.runs[0]["jobs"][1].update(conclusion="failure", log=RED)
    assert verdicts(github.address, "github-actions") == ["1 failed"]
    asked = len(github.server.seen)
    assert verdicts(github.address, "github-actions") == ["1 failed"]
    assert len(github.server.seen) == asked + 2


@pytest.mark.parametrize("preset", ["github-actions", "github-actions-artifacts"])
def test_an_empty_list_is_asked_for_again(github, verdicts, preset):
    github.add("success", {"test": PASSES})
    jobs, github.runs[0]["jobs"] = github.runs[0]["jobs"], []
    assert verdicts(github.address, preset) == ["1 broken"]
    github.runs[0]["jobs"] = jobs
    assert verdicts(github.address, preset) == ["1 passed"]


def test_a_host_reuses_a_provisional_list_as_it_does_any_document(github):
    github.token = None
    github.add("success", {"linux": PASSES, "mac": (None, GREEN)})
    page = block(github.address, "@use github-actions", "@view tests", "@runs", output="%(verdict)s")

    def verdict(seconds):
        return websed.process_page(page, settings=websed.Settings(allow=("127.0.0.1",), cache_seconds=seconds)).text

    assert verdict(3600) == "passed\n"
    github.runs[0]["jobs"][1].update(conclusion="failure", log=RED)
    assert (verdict(3600), verdict(0)) == ("passed\n", "failed\n")


def test_a_step_that_may_fail_does_not_break_a_job_that_succeeded(github, verdicts):
    log = GREEN + "##[group]Run flaky-upload\n##[endgroup]\n##[error]Process completed with exit code 1.\n"
    github.add("success", {"test": ("success", log)})
    github.add("failure", {"test": ("success", log), "lint": ("failure", LINT)})
    github.add("failure", {"test": ("success", log)})
    github.add("failure", {"test": ("failure", log)})
    expected = ["1 test passed", "2 lint broken", "2 test passed", "3 test broken", "4 test broken"]
    assert verdicts(github.address, "github-actions", by="platform") == expected


def test_a_completed_github_run_with_no_conclusion_is_not_green(github, verdicts):
    github.add("success", {"test": PASSES})
    github.runs[0]["conclusion"] = None
    assert verdicts(github.address, "github-actions") == ["1 broken"]


def test_no_run_of_a_pull_request_passes_for_the_branchs(github, verdicts):
    github.add("failure", {"test": ("failure", RED)})
    for event in ("pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment"):
        github.add("success", {"test": PASSES}, event=event)
    github.add("success", {"test": PASSES}, event="issue_comment")
    github.add("success", {"test": PASSES}, event="dynamic", fork=True)
    assert verdicts(github.address, "github-actions") == ["1 failed"]
    assert verdicts(github.address + "?event=issue_comment", "github-actions") == ["6 passed"]


@pytest.mark.parametrize(
    "path",
    [
        "/actions/runs/9001",
        "/actions/runs/9001/job/1000",
        "/pull/5/checks",
        "/blob/dev/.github/workflows/ci.yml",
        "/actions/workflows/ci.yml/timing",
        "/actions/workflows/ci.yml?ref=dev",
        "/actions/workflows/ci.yml?branch=",
        "/actions/workflows/ci.yml/runs?branch=main&head_sha=abc",
        "/actions/workflows/ci.yml?query=actor%3Adependabot",
        "/actions/workflows/ci.yml?query=branch%3Amain+dev",
        "/actions/workflows/ci.yml?query=event%3Apull_request",
    ],
)
def test_github_addresses_that_are_refused(github, read, path):
    github.add("success", {"test": PASSES})
    message = read(github.server.url + "/shop/cart" + path, "github-actions", "@view tests", status=1).err
    assert f"{github.server.url}{github.api}/actions/workflows/ci.yml" in message
    assert len(github.server.seen) == 1


def test_a_default_branch_whose_name_needs_encoding(github, gitlab, verdicts):
    github.repository = lambda handler: github.send(handler, {"default_branch": "c++&#1"})
    gitlab.project = github.repository
    for server, preset in (github, "github-actions"), (gitlab, "gitlab"):
        server.add("success", {"test": PASSES}, branch="c++&#1")
        assert verdicts(server.address, preset) == ["1 passed"]


@pytest.mark.parametrize("preset", ["gitlab", "gitlab-artifacts"])
@pytest.mark.parametrize("parent, trigger", [("manual", "failed"), ("failed", "failed"), ("success", "success")])
def test_a_failed_child_pipeline(gitlab, verdicts, preset, parent, trigger):
    gitlab.add_child(gitlab.add(parent, {"unit": PASSES}), "web", trigger, "failed", {"e2e": ("failed", RED)})
    assert verdicts(gitlab.address, preset, by="platform") == ["1 unit passed", "1 web/e2e failed"]


def test_a_failed_job_in_a_grandchild_that_waits_for_a_person(gitlab, verdicts):
    child = gitlab.add_child(gitlab.add("manual", {}), "web", "manual", "manual", {"unit": PASSES})
    gitlab.add_child(child, "ui", "manual", "manual", {"lint": ("failed", LINT), "deploy": ("manual", "")})
    assert verdicts(gitlab.address, "gitlab", by="platform") == ["1 web/ui/lint broken", "1 web/unit passed"]


@pytest.mark.parametrize(
    "name, status, downstream, verdict",
    [
        ("deploy", "failed", None, "broken"),
        ("deploy", "failed", {"id": 99, "source": "pipeline", "status": "failed"}, "broken"),
        ("deploy", "canceled", {"id": 99, "source": "pipeline", "status": "canceled"}, "broken"),
        ("deploy", "success", {"id": 99, "source": "pipeline", "status": "failed"}, "passed"),
        ("deploy", "manual", None, "passed"),
        ("deploy?", "failed", {"id": 99, "source": "parent_pipeline", "status": "failed"}, "passed"),
    ],
)
@pytest.mark.parametrize("before, after", [(0, 0), (100, 0), (0, 100)])
def test_gitlab_trigger_jobs(gitlab, verdicts, name, status, downstream, verdict, before, after):
    parent = gitlab.add("manual", {"test": PASSES})
    for job in [("other", "skipped")] * before + [(name, status, downstream)] + [("other", "skipped")] * after:
        gitlab.trigger(parent, *job)
    assert verdicts(gitlab.address, "gitlab") == [f"1 {verdict}"]
    assert sum(path.endswith("/trace") for path in gitlab.server.paths) == 1


def test_a_child_pipeline_changes_while_its_parent_does_not(gitlab, verdicts):
    gitlab.add("success", {"unit": PASSES})
    child = gitlab.add_child(gitlab.add("success", {"unit": PASSES}), "web", "success", "running", {})
    assert verdicts(gitlab.address, "gitlab") == ["1 passed"]
    for status, log, verdict in ("success", GREEN, "passed"), ("failed", RED, "failed"):
        gitlab.rerun(status, {"e2e": (status, log)}, child)
        assert verdicts(gitlab.address, "gitlab") == ["1 passed", f"2 {verdict}"]


def test_a_failed_parent_does_not_wait_for_its_child(gitlab, verdicts):
    gitlab.add_child(gitlab.add("failed", {"unit": ("failed", RED)}), "web", "success", "running", {})
    assert verdicts(gitlab.address, "gitlab") == ["1 failed"]


def test_a_failed_job_whose_log_was_erased(gitlab, verdicts):
    gitlab.add("manual", {"unit": PASSES, "e2e": ("failed", GONE)})
    assert verdicts(gitlab.address, "gitlab") == ["1 broken"]


def test_a_gitlab_list_is_asked_for_until_its_jobs_have_ended(gitlab, verdicts):
    pipeline = gitlab.add("canceled", {"unit": PASSES, "e2e": ("canceling", "")})
    assert verdicts(gitlab.address, "gitlab") == ["1 broken"]
    pipeline["jobs"]["e2e"].update(status="canceled", log=RED)
    assert verdicts(gitlab.address, "gitlab") == ["1 failed"]
    asked = len(gitlab.server.seen)
    verdicts(gitlab.address, "gitlab")
    assert len(gitlab.server.seen) == asked + 2


def test_only_the_branchs_own_pipelines_count(gitlab, verdicts):
    gitlab.add("failed", {"test": ("failed", RED)})
    gitlab.add("success", {"test": PASSES}, "refs/merge-requests/5/head", "merge_request_event", merged_from="main")
    for source in ("merge_request_event", "external_pull_request_event", "webide", "external", "chat"):
        gitlab.add("success", {"test": PASSES}, source=source)
    for source in ("security_orchestration_policy", "ondemand_dast_scan", "duo_workflow", "external"):
        gitlab.add("failed", {"scan": ("failed", LINT)}, source=source)
    assert verdicts(gitlab.address, "gitlab") == ["1 failed", "11 broken"]
    assert verdicts(gitlab.address + "?source=webide", "gitlab") == ["5 passed"]
    assert verdicts(gitlab.address + "?source=merge_request_event", "gitlab") == ["3 passed"]
    assert verdicts(gitlab.address + "?ref=refs/merge-requests/5/head", "gitlab") == ["2 passed"]


@pytest.mark.parametrize(
    "path, ending",
    [
        ("/shop/web/cart/-/pipelines/2", "?ref=BRANCH"),
        ("/shop/web/cart/-/jobs/1000", "?ref=BRANCH"),
        ("/shop/web/cart/-/blob/dev/README.md", "?ref=BRANCH"),
        ("/shop/web/cart/-/commit/abc/pipelines?ref=main", "?ref=BRANCH"),
        ("/shop/web/cart/-/merge_requests/5/pipelines", "?ref=refs/merge-requests/5/head"),
        ("/shop/web/cart/-/pipelines?scope=tags", ", with ?ref=BRANCH"),
        ("/shop/web/cart?branch=dev", ", with ?ref=BRANCH"),
        ("/api/v4/projects/shop%2Fweb%2Fcart/pipelines/2", "?ref=BRANCH"),
        ("/api/v4/projects/shop%2Fweb%2Fcart/pipelines?sha=abc", ", with ?ref=BRANCH"),
    ],
)
def test_gitlab_addresses_that_are_refused(gitlab, read, path, ending):
    gitlab.add("success", {"test": PASSES})
    message = read(gitlab.server.url + path, "gitlab", "@view tests", status=1).err
    assert f"{gitlab.server.url}/api/v4/projects/shop%2Fweb%2Fcart{ending}" in message


@pytest.mark.parametrize("preset", ["gitlab", "gitlab-artifacts"])
def test_gitlab_pipelines(gitlab, verdicts, preset):
    gitlab.add("success", {"test": ("success", GONE)})
    gitlab.add("success", {"test": PASSES, "lint": TIDY, "nightly?": ("failed", RED), "deploy": ("skipped", "")})
    gitlab.add("failed", {"test": ("failed", RED)})
    gitlab.add("failed", {"test": PASSES, "lint": ("failed", LINT)})
    gitlab.add("failed", {"test": PASSES, "nightly?": ("failed", RED)})
    gitlab.add("canceled", {"test": PASSES})
    gitlab.add("failed", {})
    gitlab.add("manual", {"test": PASSES, "deploy": ("manual", "")})
    gitlab.add("skipped", {})
    gitlab.add("failed", {"test": ("failed", RED)}, branch="refs/merge-requests/1/head")
    gitlab.add("running", {"test": ("running", "1..2\n")})
    expected = ["2 passed", "3 failed", "4 broken", "5 broken", "6 broken", "7 broken", "8 passed"]
    assert verdicts(gitlab.address, preset) == expected
    assert not any(seen.headers["Authorization"] for seen in gitlab.storage.seen)


def test_gitlab_retries_and_parallel_jobs(gitlab, verdicts):
    gitlab.add("failed", {"rspec 1/2": PASSES, "rspec 2/2": ("failed", RED), "jest: [20]": PASSES})
    assert verdicts(gitlab.address, "gitlab", by="platform") == ["1 jest: [20] passed", "1 rspec failed"]
    gitlab.rerun("success", {"rspec 2/2": PASSES})
    assert verdicts(gitlab.address, "gitlab") == ["1 passed"]
    assert sum(path.endswith("/trace") for path in gitlab.server.paths) == 4


@pytest.mark.parametrize(
    "path, runs",
    [
        ("/shop/web/cart.git", ["1 passed", "3 passed"]),
        ("/shop/web/cart/-/pipelines?page=1&scope=all&ref=v%2F1", ["2 passed"]),
        ("/shop/web/cart/-/tree/v/1?ref_type=heads", ["2 passed"]),
        ("/shop/web/cart/?source=schedule", ["3 passed"]),
        ("/api/v4/projects/7", ["1 passed", "3 passed"]),
        ("/api/v4/projects/shop%2Fweb%2Fcart/pipelines?ref=v/1", ["2 passed"]),
    ],
)
def test_gitlab_addresses(gitlab, verdicts, path, runs):
    gitlab.add("success", {"test": PASSES})
    gitlab.add("success", {"test": PASSES}, branch="v/1")
    gitlab.add("success", {"test": PASSES}, source="schedule")
    assert verdicts(gitlab.server.url + path, "gitlab") == runs


@pytest.mark.parametrize(
    "preset, ending", [("jenkins", ""), ("jenkins", "api/json"), ("jenkins-log", "lastBuild/console")]
)
def test_jenkins_builds(jenkins, verdicts, preset, ending):
    jenkins.add("SUCCESS", GREEN)
    jenkins.add("UNSTABLE", RED)
    jenkins.add("FAILURE", "cart.c:1: error: expected ';'\nFinished: FAILURE\n")
    jenkins.add("ABORTED", GREEN)
    jenkins.add("SUCCESS", GREEN, publishes=False)
    jenkins.add("NOT_BUILT", "Finished: NOT_BUILT\n")
    jenkins.add("SUCCESS", "1..2\n", building=True)
    for _ in range(2):
        asked = len(jenkins.server.seen)
        assert verdicts(jenkins.address + ending, preset) == [
            "1 passed",
            "2 failed",
            "3 broken",
            "4 broken",
            "5 passed",
        ]
    assert len(jenkins.server.seen) == asked + 1


def test_a_jenkins_job_that_was_made_anew_is_read_anew(jenkins, verdicts):
    jenkins.add("SUCCESS", GREEN)
    assert verdicts(jenkins.address, "jenkins") == ["1 passed"]
    jenkins.runs[0].update(logs={None: RED}, timestamp=moment(9) * 1000)
    assert verdicts(jenkins.address, "jenkins") == ["1 failed"]


def test_a_jenkins_matrix(jenkins, verdicts):
    jenkins.add("UNSTABLE", {"os=linux": GREEN, "os=mac": RED})
    jenkins.add("SUCCESS", {"os=linux": GREEN})
    expected = ["1 os=linux passed", "1 os=mac failed", "2 os=linux passed"]
    assert verdicts(jenkins.address, "jenkins", by="platform") == expected
    assert not jenkins.storage.seen


def test_jenkins_blames_the_configuration_that_failed(jenkins, verdicts):
    jenkins.add("FAILURE", {"os=linux": GREEN, "os=mac": GREEN}, results={"os=linux": "SUCCESS"})
    assert verdicts(jenkins.address, "jenkins", by="platform") == ["1 os=linux passed", "1 os=mac broken"]
    assert verdicts(jenkins.address + "os=linux/", "jenkins") == ["1 passed"]
    assert verdicts(jenkins.address + "os=mac", "jenkins") == ["1 broken"]


def test_a_configuration_that_outlives_its_build_is_asked_for_again(jenkins, verdicts):
    jenkins.add("ABORTED", {"os=linux": GREEN, "os=mac": GREEN}, results={"os=mac": None})
    assert verdicts(jenkins.address, "jenkins") == ["1 broken"]
    jenkins.runs[0].update(results={}, logs={"os=linux": GREEN, "os=mac": RED})
    assert verdicts(jenkins.address, "jenkins") == ["1 failed"]


@pytest.mark.parametrize("plugin", ["robot", "testngreports"])
def test_another_plugin_that_counts_tests(jenkins, verdicts, plugin):
    jenkins.add("SUCCESS", GREEN, publishes=False, plugin=(plugin, 0))
    jenkins.add("UNSTABLE", RED, publishes=False, plugin=(plugin, 1))
    jenkins.add("SUCCESS", GREEN, plugin=(plugin, 0))
    jenkins.add("SUCCESS", GREEN, plugin=(plugin, 1))
    assert verdicts(jenkins.address, "jenkins") == ["1 passed", "2 failed", "3 passed", "4 broken"]


@pytest.mark.parametrize("ending", ["1/", "1/console", "lastSuccessfulBuild/", "view/change-requests/", "shop$cart/"])
def test_jenkins_addresses_that_are_refused(jenkins, read, ending):
    jenkins.add("SUCCESS", GREEN)
    assert f"address, {jenkins.address}" in read(jenkins.address + ending, "jenkins", "@view tests", status=1).err


def test_with_no_run_that_counts_the_block_fails(github, gitlab, jenkins, read):
    github.add("success", {"test": PASSES}, event="pull_request_review")
    assert "no finished run" in read(github.address, "github-actions", "@view tests", status=1).err
    gitlab.add_child(gitlab.add("success", {"test": PASSES}), "web", "success", "running", {})
    assert "wait for their children" in read(gitlab.address, "gitlab", "@view tests", status=1).err
    jenkins.add(None, GREEN, building=True)
    assert "have finished" in read(jenkins.address, "jenkins", "@view tests", status=1).err


def test_a_wrong_address_is_told_so(github, gitlab, jenkins, read):
    gitlab.add("success", {"test": PASSES})
    assert "?ref=BRANCH" in read(gitlab.address + "/-/tree/main/src", "gitlab", "@view tests", status=1).err
    assert "name one workflow" in read(github.server.url + "/shop/cart", "github-actions", "@view tests", status=1).err
    assert "no @address fits" in read(jenkins.server.url + "/ci/", "jenkins", "@view tests", status=2).err
    assert "has no builds" in read(jenkins.address, "jenkins", "@view tests", status=1).err


def test_cache_0_asks_again_for_what_is_immutable(jenkins, verdicts):
    jenkins.add("SUCCESS", GREEN)
    for _ in range(2):
        verdicts(jenkins.address, "jenkins", "@cache 0")
    assert len(jenkins.server.seen) == 6


def test_the_examples_of_the_manual(github, wiki):
    github.token = None
    github.add("success", {"test": PASSES, "lint": TIDY})
    github.add("failure", {"test": ("failure", RED), "lint": TIDY})
    pages = [text for kind, _, text in fences(PROJECT / "docs/reference/ci-servers.md") if kind == "text"]
    outputs = [wiki.run(stdin=page.replace("https://github.com", github.server.url)).out for page in pages]
    assert outputs == ["1 passed  \n2 failed\n"] * 2


def test_with_no_runs_or_no_jobs_no_field_is_called_unknown(github, read, verdicts):
    assert "no finished run" in read(github.address, "github-actions", "@view tests", status=1).err
    github.add("startup_failure", {})
    assert verdicts(github.address, "github-actions") == ["1 broken"]


def address(url, line):
    """Nothing is fetched."""
    library = Library(Folder(), websed.Settings())
    parsed = parse_block(split_block(only_block(f"{line}\n@view tests\n")), Limits(), library)
    return rewritten(url, parsed.fetching.addresses, Budget(Limits()))


@pytest.mark.parametrize("start", ["https://github.com", "http://www.github.com", "https://api.github.com/repos"])
def test_github_has_its_api_on_another_host(start):
    found = address(start + "/shop/cart/actions/workflows/ci.yml", "@use github-actions")
    assert found == "https://api.github.com/repos/shop/cart#actions/workflows/ci.yml"


@pytest.mark.parametrize(
    "url, target",
    [
        ("https://a.example/", "https://b.example/"),
        ("https://a.example/", "http://a.example/"),
        ("https://a.example/", "https://a.example:8443/"),
        ("https://a.example/", "https://me:pw@a.example/"),
        ("https://a.example/", "Page"),
        ("https://a.example/", "https://api.github.com/"),
        ("https://github.com/", "http://api.github.com/"),
    ],
)
def test_an_address_stays_on_its_server(url, target):
    with pytest.raises(websed.WrongBlock, match="another server"):
        address(url, f"@address ~.+~{target}~")


@pytest.mark.parametrize("server, preset", [("github", "github-actions-artifacts"), ("gitlab", "gitlab-artifacts")])
def test_a_failed_rerun_that_left_no_artifact_breaks_the_kept_run(request, wiki, server, preset):
    server, failed = request.getfixturevalue(server), "failure" if server == "github" else "failed"
    server.token = None
    server.add("success", {"test": PASSES})
    report = ("report", server.address, "-e", f"@use {preset}", "--keep", "history.db")
    wiki.run(*report)
    server.rerun(failed, {"test": (failed, LINT)})
    if preset.startswith("github"):  # it deletes the artifacts of the earlier attempt
        del server.runs[0]["jobs"][0]
    assert "Broken" in wiki.run(*report, status=4).out


@pytest.mark.parametrize(
    "server, preset, outcome, logs, repo",
    [
        ("github", "github-actions", "success", {"test": PASSES}, "/shop/cart"),
        ("github", "github-actions-artifacts", "success", {"test": PASSES}, "/shop/cart"),
        ("gitlab", "gitlab", "success", {"test": PASSES}, "/shop/web/cart/-"),
        ("jenkins", "jenkins", "SUCCESS", GREEN, "https://git.invalid/shop/cart"),
        ("jenkins", "jenkins-log", "SUCCESS", {"os=linux": GREEN}, "https://git.invalid/shop/cart"),
    ],
)
def test_the_commit_the_branch_and_the_repository(request, wiki, server, preset, outcome, logs, repo):
    server = request.getfixturevalue(server)
    server.add(outcome, logs)
    server.add(outcome, logs)
    lines = [f"@header Authorization: {TOKEN}", f"@use {preset}"]
    wiki.run("report", server.address, *spec(*lines), "--keep", "h.db", "--exit-zero")
    for made in (websed.read_report(server.address, lines=lines), websed.read_report("h.db")):
        assert [each.labels for each in made.summaries] == [{"commit": commit_of(n), "branch": "main"} for n in (1, 2)]
        assert made.repo.removeprefix(server.server.url) == repo


@pytest.mark.parametrize("checkouts", [0, 2])
def test_a_jenkins_build_with_no_one_commit(jenkins, checkouts):
    jenkins.add("SUCCESS", GREEN, checkouts=checkouts)
    made = websed.read_report(jenkins.address, lines=[f"@header Authorization: {TOKEN}", "@use jenkins"])
    assert (made.summary.passed, made.summary.labels, made.repo) == (2, {}, None)


def test_a_branch_as_the_base(wiki, jenkins):
    wiki.write({"pr.log": RED})
    accepting = ("report", "pr.log", "--against", f"{jenkins.address} @use jenkins", "--accept", "old")
    accepting += ("-e", f"@header Authorization: {TOKEN}", "-e", "@cache 0s")
    assert "holds no run" in wiki.run(*accepting, status=4).out
    jenkins.add("SUCCESS", GREEN)
    assert "broke 1 test" in wiki.run(*accepting, status=4).out
    jenkins.add("UNSTABLE", RED)
    assert "Against run 2 of" in wiki.run(*accepting, status=4).out  # its test report has other names than the log
