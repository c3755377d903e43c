"""`--notify`, against a webhook and an SMTP server on loopback. The chat services' HTTP calls are mocked."""

import email
import email.policy
import json
import logging
import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from xml.sax.saxutils import quoteattr

import pytest
import requests
from aiosmtpd.controller import Controller

import websed
from tests.conftest import PROJECT
from websed.notifying import Notice, recipients_of
from websed.report.news import tell_news

SECRET = "s3cr3tT0ken"
LINK = "https://ci.example.org/lab_1/status.html"
MENTIONS = "<!channel> <!subteam^S1> <@U123> <@&42> <at>Ann</at> <AT>Bo</AT> @everyone x@here <users/all> [a](//b)"


class Hook:
    """A webhook, and a lab that reports to it."""

    def __init__(self, wiki, server):
        self.wiki, self.server = wiki, server
        self.url = f"json://{server.host}/{SECRET}"
        self.answer(200)

    def answer(self, status):
        self.server.routes["*"] = lambda handler: handler.reply(f"about {SECRET}", status)

    def take(self):
        """The messages since the last call, each as its title and its text."""
        sent = [json.loads(each.body) for each in self.server.seen]
        self.server.seen.clear()
        return [f"{each['title']}\n{each['message']}" for each in sent]

    def night(self, run, *options, notify=True, status=0, **boards):
        """Each board has a letter for each of its tests a, b, c…: `.` passes, and another is a failure's message."""
        for board, results in boards.items():
            self.wiki.write({f"{run}/{board}.xml": junit(results)})
        notifying = ("--notify", self.url) if notify else ()
        arguments = ("report", f"{run}/{{board}}.xml", "--run", run, "--keep", "h.db", "--exit-zero")
        self.done = self.wiki.run(*arguments, *notifying, *options, status=status)
        return self.take()


def junit(results):
    cases = (
        f'<testcase name="test_{name}">{"" if each == "." else failure(each)}</testcase>'
        for name, each in zip("abcdefghijklmnopqrstuvwxyz", results)
    )
    return f"<testsuite>{''.join(cases)}</testsuite>"


def failure(message):
    return f"<failure message={quoteattr(f'{message.upper()}Error: no {message}')}/>"


def named(messages):
    """The tests that each message names."""
    return ["".join(re.findall(r"test_(\w)", message)) for message in messages]


@pytest.fixture
def hook(wiki, server):
    return Hook(wiki, server)


def test_a_regression_is_told_once_with_its_commits_and_then_its_end(hook):
    def night(run, results):
        options = ("--label", f"commit={str(run) * 7}", "--repo", "https://git.example.org/lab/os", "--link", LINK)
        return hook.night(run, *options, arm=results, x86="...")

    assert night(1, "...") == []
    assert night(2, ".x.") == [
        "[os] ✗ failed: 1 of 6 tests failed in run 2\ntest_b on arm, 1111111…2222222\nXError: no x\n\n"
        f"https://git.example.org/lab/os/compare/1111111...2222222\n{LINK}"
    ]
    assert night(2, ".x.") == night(3, ".x.") == []
    [message] = night(4, ".xy")
    assert (named([message]), "And 1 older or flaky failure." in message) == (["c"], True)
    assert night(5, "...") == [f"[os] ✓ passed: 6 tests passed in run 5\nThe run is green again.\n\n{LINK}"]
    assert night(6, "...") == []


def test_another_message_and_a_second_regression_are_news(hook):
    assert named(hook.night(1, arm="xy")) == ["ab"]
    assert named(hook.night(2, arm="zy")) == ["a"]
    assert hook.night(3, arm=".y", notify=False) == []
    assert named(hook.night(4, arm="zy")) == ["a"]


def test_a_failed_send_and_an_unreported_night_lose_nothing(hook):
    hook.night(1, arm="...")
    hook.answer(500)
    hook.night(2, arm="x..")
    assert "warning: --notify 1 (JSON) could not be sent to" in hook.done.err
    assert SECRET not in hook.done.err + hook.done.out
    hook.answer(200)
    hook.night(3, arm="xy.", notify=False)
    [message] = hook.night(4, arm="xy.")
    assert ("test_a on arm, since 2" in message, "test_b on arm, since 3" in message) == (True, True)
    assert SECRET.encode() not in (hook.wiki / "h.db").read_bytes()


def test_with_a_base_a_failure_is_told_once_and_an_accepted_one_is_not_green(hook):
    hook.wiki.write({"main/arm.xml": junit(".."), "Known.md": "| test | issue |\n|---|---|\n| test_a | BUG-7 |\n"})
    options = ("--against", "main/{board}.xml", "--known", "Known", "--accept", "known")
    [message] = hook.night(2, *options, arm="x.")
    assert (message.startswith("✗ failed"), "BUG-7" in message) == (True, True)
    assert hook.night(3, *options, arm="x.") == hook.night(1, *options, arm=".y") == []


def test_each_url_has_its_own_memory(hook):
    hook.night(1, arm="x")
    assert named(hook.night(2, "--notify", hook.url + "2", "--notify", hook.url, arm="x")) == ["a"]


def test_nothing_is_sent_for_a_past_run(hook):
    hook.night(1, arm="..")
    assert named(hook.night(4, arm="x.")) == ["a"]
    assert hook.night(2, arm=".y") == hook.night(3, status=3) == hook.night(3, arm="..") == []
    assert hook.night(5, arm="x.") == []


def test_a_report_that_is_overtaken_while_it_is_made_is_not_told(hook):
    hook.night(1, arm="x", notify=False)
    slow = websed.read_report("h.db")
    hook.night(2, arm=".")
    assert (tell_news(slow, recipients_of([hook.url], None, []), "h.db"), hook.take()) == ([], [])


def test_two_jobs_at_once_tell_it_once(hook):
    hook.wiki.write({"a.xml": junit("x")})
    jobs = [hook.wiki.start("report", "a.xml", "--run", 1, "--keep", "h.db", "--notify", hook.url) for _ in range(3)]
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [(b"", 4)] * 3
    assert named(hook.take()) == ["a"]


def test_a_flaky_test_is_told_on_its_third_failure_in_a_row(hook):
    hook.wiki.write({f"old/{run}/arm.xml": junit(result) for run, result in enumerate(".x.x.", 1)})
    hook.wiki.run("report", "old/{run}/{board}.xml", "--keep", "h.db")
    assert [named(hook.night(run, arm="x")) for run in (6, 7, 8)] == [[], [], ["a"]]


def test_a_dead_board_is_told_once_and_its_old_failure_is_not_told_again(hook):
    hook.night(0, arm="x", x86=".")
    hook.night(1, arm="x", x86=".")
    [message] = hook.night(2, x86=".")
    assert "The job on arm is broken" in message
    assert hook.night(3, x86=".") == hook.night(4, arm="x", x86=".") == []


def test_a_red_run_that_turns_stale_is_told_once(hook):
    hook.night(1, arm="x")
    os.utime(hook.wiki / "1/arm.xml", (time.time() - 20 * 86400,) * 2)
    [message] = hook.night(1)
    assert "The newest result of arm is 20" in message
    assert hook.night(1) == []


def test_failures_with_no_name_and_failed_gates_are_news(hook):
    def night(run, log, *options):
        hook.wiki.write({"a.log": log})
        hook.wiki.run("report", "a.log", "--run", run, "--keep", "h.db", "--notify", hook.url, *options, status=4)
        return hook.take()

    assert "2 unnamed tests failed." in night(1, "=== 2 failed, 1 passed in 0.1s ===\n")[0]
    gate = ("-e", "@view tests", "-e", '@gate status == "skipped"')
    assert "A gate failed" in night(2, "=== 3 passed in 0.1s ===\n", *gate)[0]
    assert night(3, "=== 3 passed in 0.1s ===\n", *gate) == []


def test_that_no_report_can_be_made_is_told_once(hook):
    [message] = hook.night(1, status=3)
    assert "no report can be made of run 1" in message
    assert hook.night(2, status=3) == []
    assert "green again" in hook.night(3, arm=".")[0]


def test_a_history_that_cannot_remember_does_not_silence_it(hook):
    hook.wiki.write({"h.db": "something else, and long enough to have a header " * 5})
    [message] = hook.night(1, arm=".", status=3)
    assert ("not a history" in message, "may be told the same again" in hook.done.err) == (True, True)


def test_a_damaged_memory_counts_as_none(hook):
    hook.night(1, arm="x")
    with closing(sqlite3.connect("h.db")) as connection, connection:
        connection.execute("UPDATE told SET news = x'00'")
    assert named(hook.night(2, arm="x")) == ["a"]


@pytest.mark.parametrize("name", ["version-1", "version-2"])
def test_a_stored_history_can_be_told_of(hook, name):
    hook.wiki.write({"h.db": (PROJECT / f"fixtures/history/{name}.db").read_bytes()})
    for _ in range(2):
        hook.wiki.run("report", "h.db", "--keep", "h.db", "--notify", hook.url, status=4)
    assert len(hook.take()) == 1


def test_many_causes_fit_a_phone(hook):
    [message] = hook.night(1, "--link", LINK, arm=[letter * 500 for letter in "abcdefghijklmnopqrst"])
    assert (len(message) < 700, message.endswith(f"And 17 more new causes.\n\n{LINK}")) == (True, True)


def test_mail(wiki):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    inbox = Inbox()
    smtp = Controller(inbox, "127.0.0.1", port, server_hostname="localhost")
    smtp.start()
    url = f"mailto://127.0.0.1:{port}?from=ci@example.org&to=team@example.org"
    try:
        wiki.write({"a.xml": junit(["<b>x"])})
        wiki.run("report", "a.xml", "--run", 7, "--keep", "h.db", "--notify", url, "--link", LINK, status=4)
        header = "\r\nBcc: other@example.org\r\n"
        assert recipients_of([url], None, [])[0].send(Notice(f"a{header}", f"b{header}", "info"))
    finally:
        smtp.stop()
    [(to, report), (second_to, second)] = inbox
    assert to == second_to == ["team@example.org"]
    assert (report["Subject"], report.get_content_type()) == ("✗ failed: 1 of 1 test failed in run 7", "text/plain")
    assert report.get_content().splitlines() == ["test_a", "<B>XError: no <b>x", "", LINK]
    assert second["Bcc"] is None


@pytest.fixture
def payload_for(monkeypatch):
    """Sends a notice to a service, and returns what would have been posted. No socket can be opened."""
    posted = []

    def request(self, method, url, data=None, **options):
        posted.append(json.loads(data))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    def send(url, notice, link=LINK):
        assert recipients_of([url], link, [])[0].send(notice)
        [payload] = posted
        return payload

    monkeypatch.setattr(requests.Session, "request", request)
    monkeypatch.delattr(socket, "getaddrinfo")
    monkeypatch.setattr(socket.socket, "connect", None)
    return send


SLACK, DISCORD, TEAMS = "slack://T1/B1/abc", f"discord://{'1' * 24}/{'a' * 64}", "workflows://127.0.0.1/flow/signature"


@pytest.mark.parametrize(
    "url", [SLACK, f"{SLACK}?blocks=yes", f"{SLACK}?format=markdown", DISCORD, f"{DISCORD}?format=markdown", TEAMS]
)
def test_no_value_mentions_anyone(payload_for, url):
    hidden = "@\x00everyone @\u202ehere https://example.org/@everyone"
    payload = payload_for(url, Notice(MENTIONS, f"{MENTIONS} {hidden}", "failure"), f"{LINK}?branch=@here")
    text = json.dumps(payload, ensure_ascii=False)
    assert ("everyone" in text, "status" in text) == (True, True)
    assert re.findall(r"(?i)@[\w&]|<[!#]|<at>|<users|mention|\[a\]\(", text) == []


def test_teams_gets_its_lines_apart_and_a_link_that_works(payload_for):
    card = payload_for(TEAMS, Notice("t", "test_a\n*no*", "failure"))["attachments"][0]["content"]
    assert re.fullmatch(rf"test\\_a\n\n\\\*no\\\*\n\n\[.*\]\({LINK}\)", card["body"][-1]["text"])


def test_a_long_text_is_cut_for_the_service_and_keeps_its_link(payload_for):
    content = payload_for(DISCORD, Notice("t", "word " * 5000, "info"))["content"]
    assert (len(content) <= 2000, content.endswith(f"…\n\n{LINK}")) == (True, True)


def test_apprise_logs_nothing(hook, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    logging.getLogger().addHandler(seen := logging.Handler())
    seen.emit = lambda record: pytest.fail(record.getMessage())
    hook.answer(500)
    try:
        assert not recipients_of([hook.url], None, [])[0].send(Notice("t", "b", "info"))
    finally:
        logging.getLogger().removeHandler(seen)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--notify", f"nosuch://{SECRET}"], "Apprise cannot use the URL of --notify 1"),
        (["--notify", f"slack://{SECRET}"], "Apprise cannot use the URL of --notify 1"),
        (["--notify", "HOOK", "--notify", ""], "--notify 2 is empty"),
        (["--notify", "HOOK, HOOK"], "has several URLs"),
        (["--notify", "HOOK", "HOOK"], "give each URL a --notify of its own"),
        (["--notify", "HOOK", "--link", f"https://me:{SECRET}@example.org/"], "with no login"),
        (["--link", LINK], "add --notify URL"),
    ],
)
def test_a_wrong_call_never_repeats_the_url(hook, arguments, message):
    arguments = [each.replace("HOOK", hook.url) for each in arguments]
    hook.wiki.write({"a.xml": junit("x")})
    done = hook.wiki.run("report", "a.xml", "--run", 1, "--keep", "h.db", "-o", "a.html", *arguments, status=2)
    assert message in done.err
    assert (SECRET in done.err + (hook.wiki / "a.html").read_text(), hook.take()) == (False, [])


def test_it_needs_a_history_and_the_extra(hook):
    assert "add --keep" in hook.wiki.run("report", "a.xml", "--notify", hook.url, status=2).err
    script = "import sys; sys.modules['apprise'] = None; from websed.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "-e", "a=b", "--notify", hook.url], capture_output=True)
    assert (done.returncode, b"pip install '.[notify]'" in done.stderr) == (2, True)


def test_an_output_is_sent_when_it_changes(hook, own_home):
    def watch(text, name="shop.txt", status=0):
        hook.wiki.write({name: text})
        hook.wiki.run("-e", r"price=\d+", "-t", "%(price)s euros", name, "--notify", hook.url, status=status)
        return hook.take()

    assert watch("5") == ["Changed: shop.txt\n5 euros"]
    assert watch("7", "other.txt") == ["Changed: other.txt\n7 euros"]
    assert watch("still 5") == watch("closed", status=1) == watch("5") == []
    hook.answer(500)
    watch("6")
    hook.answer(200)
    assert (watch("6"), watch("6")) == (["Changed: shop.txt\n6 euros"], [])
    assert not any(SECRET.encode() in file.read_bytes() for file in own_home.rglob("*") if file.is_file())


def test_a_page_is_sent_with_its_credentials_masked(hook):
    hook.wiki.write({"a.txt": "API_TOKEN=abcdef123456\n"})
    for _ in range(2):
        hook.wiki.run(
            "--notify", hook.url, "--escape", "none", stdin="Now:\n<<<#!WebSed\na.txt\nv=.+\n---\n%(v)s\n>>>\n"
        )
    assert hook.take() == ["Changed: the page\nNow:\nAPI_TOKEN=***"]


def test_an_output_that_cannot_be_remembered_is_not_sent(hook, own_home):
    (own_home / "cache").write_text("")
    done = hook.wiki.run("-e", "a=b", "--notify", hook.url, stdin="b")
    assert ("needs the cache" in done.err, hook.take()) == (True, [])


def test_the_cookbooks_cron_line(hook):
    recipe = (PROJECT / "docs/guides/cookbook.md").read_text().partition("## Be told when a page changes")[2]
    block, line = re.search(r"(?s)```text price.websed\n(.*?)```.*\n\*/30 \* \* \* \* (.*?)\n", recipe).groups()
    shop = "https://ci.example.org/samples/quote.json"
    quote = (PROJECT / "fixtures/wiki/samples/quote.json").read_text()
    hook.wiki.write({"price.websed": block.replace(shop, "quote.json"), "quote.json": quote, ".notify-url": hook.url})
    line = line.replace("~/.venv/bin/websed", f"{sys.executable} -m websed")
    for _ in range(2):
        done = subprocess.run(line, shell=True, env=os.environ | {"HOME": str(hook.wiki.path)}, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert hook.take() == ["Changed: quote.json\nACME is at 97.25"]
