"""What a test or a job prints of its credentials is masked, and nothing else is."""

import gzip
import random

import pytest

from tests.support.keeping import contents, keep, records
from websed.masking import log_without_credentials, without_credentials

KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAhush7hush7hush7\nhush7=\n-----END RSA PRIVATE KEY-----"
MASKED = {
    "t[https://bob:hush7@db.invalid/x]": "t[https://bob:***@db.invalid/x]",
    "redis://:hu@sh@db.invalid:1/0": "redis://:***@db.invalid:1/0",
    "amqp://app:hu/sh@db.invalid": "amqp://app:***@db.invalid",
    "t[/v1?api_key=hush7&page=2&token=hush7]": "t[/v1?api_key=***&page=2&token=***]",
    "Authorization: Bearer hush7": "Authorization: Bearer ***",
    "{'authorization': 'Basic hush7', 'a': 1}": "{'authorization': 'Basic ***', 'a': 1}",
    'curl -H "Authorization: hush7" x': 'curl -H "Authorization: ***" x',
    "+ DEPLOY_TOKEN=hush": "+ DEPLOY_TOKEN=***",
    "  DB_PASSWORD: hush": "  DB_PASSWORD: ***",
    "\x1b[1mAPI_SECRET\x1b[0m=hush": "\x1b[1mAPI_SECRET\x1b[0m=***",
    "password = 'hush hush'": "password = '***'",
    'declare -x SIGNING_KEY="hush"': 'declare -x SIGNING_KEY="***"',
    '{\\"apiKey\\":\\"hush\\"}': '{\\"apiKey\\":\\"***\\"}',
    "<failure>A_TOKEN=hush</failure>": "<failure>A_TOKEN=***</failure>",
    "deploy --token=hush now": "deploy --token=*** now",
    "ghp_" + "a1" * 18: "ghp_***",
    "\x1b[32mghp_" + "a1" * 18: "\x1b[32mghp_***",
    "\x1b[0KAKIA" + "A1" * 8: "\x1b[0KAKIA***",
    "'denied\\nghp_" + "a1" * 18: "'denied\\nghp_***",
    "glpat-" + "a1" * 10: "glpat-***",
    "xoxb-1" + "-a1" * 8: "xoxb-***",
    "AKIA" + "A1" * 8 + " is denied": "AKIA*** is denied",
    "https://hooks.slack.com/services/T0/B0/" + "a1" * 12: "https://hooks.slack.com/services/***",
    f"a\n{KEY}\nb": "a\n-----BEGIN RSA PRIVATE KEY-----***\n\n\n-----END RSA PRIVATE KEY-----\nb",
    KEY[:60] + "\nE boom": "-----BEGIN RSA PRIVATE KEY-----***\n\nE boom",
}
HARMLESS = [
    "MAX_TOKENS=4096",
    "token = read_token()",
    "login(user, password=password)",
    "assert token == other",
    "invalid token: expired",
    "SyntaxError: Unexpected token: }",
    "Authorization: rejects a stranger",
    "tests/test_key.py::Authorization::test_token[a]",
    "http://localhost:8080/a@b /login?code=404",
    "GITHUB_TOKEN: ***",
    "primary_key=True",
]


@pytest.mark.parametrize(("text", "masked"), [*MASKED.items(), *zip(HARMLESS, HARMLESS)])
def test_masking(text, masked):
    assert (without_credentials(text), without_credentials(masked)) == (masked, masked)


@pytest.mark.parametrize("seed", range(20))
def test_a_log_is_masked_wherever_its_pieces_end(seed):
    dice = random.Random(seed)
    lines = dice.sample([*list(MASKED)[:-1], *HARMLESS], 25)
    log = "\n".join(lines).encode() + b"\n\xff"
    size = dice.randint(1, 200)
    masked = b"".join(log_without_credentials(log[start : start + size] for start in range(0, len(log), size)))
    assert masked == "\n".join(MASKED.get(line, line) for line in lines).encode() + b"\n\xff"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_published_log_is_masked(wiki, encoding):
    log = "+ DEPLOY_TOKEN=hush\n1..1\nnot ok 1 café\n"
    wiki.write({"a.log": log.encode(encoding), "index.md": "{{{#!WebSed a.log @use report }}}\n"})
    wiki.run("render", ".", "-o", "../site")
    assert (wiki / "../site/a.log").read_text(encoding) == log.replace("hush", "***")


def test_a_packed_log_with_a_secret_is_not_published(wiki):
    wiki.write({"a.log.gz": gzip.compress(b"DEPLOY_TOKEN=hush\n"), "index.md": "[log](a.log.gz)\n"})
    done = wiki.run("render", ".", "-o", "../site")
    assert ("unpack the file" in done.err, (wiki / "../site/a.log.gz").exists()) == (True, False)


NAME = "get[https://bob:hush%d@db.invalid/]"
FAILURE = '<failure message="A_TOKEN=hush">Authorization: Bearer hush7</failure>'
XML = f'<testsuite><testcase name="{NAME % 1}">{FAILURE}</testcase><testcase name="{NAME % 2}"/></testsuite>'
LAB = f"{NAME % 1} FAIL A_TOKEN=hush\n{NAME % 2} PASS fine\n"
LAB_PATTERN = r"record_line=(?P<test>\S+) (?P<status>\w+) (?P<message>.*)"
OUTPUTS = ["s.html", "s.md", "s.xml", "s.json", "s.svg"]


@pytest.mark.parametrize(("log", "line"), [(XML, "@view tests"), (LAB, LAB_PATTERN)], ids=["view", "patterns"])
@pytest.mark.parametrize("history", [[], ["--keep", "h.db"]])
def test_no_output_has_a_secret_and_masked_names_stay_apart(wiki, log, line, history):
    wiki.write({"a.log": log})
    done = wiki.run("report", "a.log", "-e", line, "--run", "1", *history, *(f"-o{name}" for name in OUTPUTS), status=4)
    written = [done.out, done.err, *((wiki / name).read_text() for name in OUTPUTS)]
    assert "hush" not in "".join([*written, contents(wiki / "h.db") if history else ""])
    tests = records("h.db", "@history") if history else records("a.log", "@history", block=line)
    masked = "get[https://bob:***@db.invalid/]"
    assert [(each["test"], each["status"]) for each in tests] == [(masked, "failed"), (f"{masked} (2)", "passed")]


def test_a_source_that_is_missing_is_stored_without_its_secrets(wiki, server):
    wiki.run("report", f"http://me:hush@{server.host}/a.log?token=hush", "--run", "1", "--keep", "h.db", status=3)
    assert ("a.log" in contents(wiki / "h.db"), "hush" in contents(wiki / "h.db")) == (True, False)


def test_a_field_that_is_stored_for_a_choice_is_masked(wiki):
    wiki.write({"a.log": LAB})
    keep("a.log", "1", block=LAB_PATTERN.replace("message", "note") + '\n@where note != ""')
    assert ("A_TOKEN=***" in contents(wiki / "h.db"), "hush" in contents(wiki / "h.db")) == (True, False)


@pytest.mark.parametrize("command", [["report", "-o", "s.md"], [], ["render"], ["crawl"]])
@pytest.mark.parametrize("wrong", [["--token=hush"], ["--token", "hush"], ["-phush"], ["--offline=hush"]])
def test_a_wrong_command_line_repeats_no_value(wiki, command, wrong):
    done = wiki.run(*command, "a.log", *wrong, status=2)
    written = "".join(file.read_text() for file in wiki.path.iterdir())
    assert (wrong[0][:2] in done.err, "hush" in done.err + written) == (True, False)
