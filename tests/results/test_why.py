"""The passages that say why a job failed, in `explain_log`, `@view errors` and the broken record."""

import json
from random import Random

import pytest

import websed
from tests.support.results import WRAPPINGS, content, records
from websed.cli import scrape
from websed.engine import reader, splitting
from websed.results.reading import log_reader
from websed.results.reading.clues import Clues, Known
from websed.results.reading.passages import MODEL_FILE
from websed.results.reading.why import explain_log

ERROR = "net.c:41:9: error: 'mtu' undeclared (first use in this function)"
MAKE = f"cc -c -Werror=format error.c\ncc -c net.c\n{ERROR}\nmake: *** [Makefile:4: all] Error 2\n"
EXIT = "##[error]Process completed with exit code 1.\n"


def work(count):
    return "".join(f"Compiling part{number} of the shop, in the usual way\n" for number in range(count))


def explained(log, good=None):
    return explain_log([log.encode()], good and [good.encode()])


def headline_of(log, good=None):
    [headline] = [passage.headline for passage in explained(log, good) if passage.headline]
    return headline


def broken(log):
    record = records(log)[-1]
    assert record["kind"] == "broken"
    return record


def test_the_model_was_trained_on_these_features():
    with open(MODEL_FILE, encoding="utf-8") as file:
        names = json.load(file)["features"]
    assert names == list(Clues([log_reader.Part(1, MAKE.encode())], Known()).features())


@pytest.mark.parametrize(
    ("cause", "after"),
    [
        (ERROR, "make[1]: *** [Makefile:9: net.o] Error 1\nmake: *** [Makefile:4: all] Error 2"),
        ("cart.c:(.text+0x1d): undefined reference to `till_open'", "collect2: error: ld returned 1 exit status"),
        ("error[E0425]: cannot find value `mtu` in this scope", "error: could not compile `shop` due to 1 error"),
        ("ERROR: No matching distribution found for till==9.9", "[notice] A new release of pip is available"),
        ("E: Unable to locate package libtill-dev", 'ERROR: "apt" did not complete successfully: exit code: 100'),
        ("cart.py:3:1: F401 'os' imported but unused", "npm ERR! code ELIFECYCLE\nnpm ERR! errno 1"),
        ("BUG: kernel NULL pointer dereference, address: 0000000000000008", "Call Trace:\n till_open+0x1d/0x40"),
        ("ld: till.o:(.data+0x0): multiple definition of `drawer'", "collect2: error: ld returned 1 exit status"),
        ("[ERROR] Failed to execute goal on project shop: Could not resolve dependencies -> [Help 1]",
         "[ERROR] [Help 1] http://maven.invalid/DependencyResolutionException"),
        ("virtual memory exhausted: Cannot allocate memory", "make: *** [Makefile:4: all] Error 1"),
        ("frobnicate: cannot open the ledger: it is locked", "Goodbye."),
    ],
)  # fmt: skip
def test_the_cause_and_not_the_last_words(cause, after):
    assert headline_of(f"{work(200)}warning: the cache is cold\n{work(50)}{cause}\n{after}\n{EXIT}") == cause


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("##[group]Run make\n##[endgroup]", f"{EXIT}Post job cleanup."),
        ("##[section]Starting: Build", "##[error]Bash exited with code '2'.\n##[section]Starting: Publish"),
        ("travis_time:start:0a\n$ make", 'The command "make" exited with 2.\ntravis_time:start:0b'),
        ("section_start:1:step_script\n$ make", "section_end:2:step_script\nRunning after_script"),
        ("[Pipeline] sh\n+ make", "[Pipeline] { (Declarative: Post Actions)\n[Pipeline] sh"),
        ("~~~ Running commands\n$ make", "Error: The command exited with status 2\n~~~ Running global pre-exit hook"),
    ],
)
def test_the_step_that_failed(start, end):
    before, cause, after = (f"error: cannot find the {thing}" for thing in ("cache", "ledger", "core dump"))
    assert headline_of(f"{start}\n{before}\n{work(20)}{start}\n{work(20)}{cause}\n{end}\n{after}\n") == cause


def test_the_clean_up_of_an_earlier_job_does_not_end_the_search():
    passed = "##[group]Run lint\n##[endgroup]\nerror: cannot find the cache\nPost job cleanup.\n"
    assert headline_of(f"{passed}##[group]Run make\n##[endgroup]\n{work(20)}{MAKE}{EXIT}") == ERROR


def test_a_repeated_error_leaves_room_for_another():
    other = "error: the ledger of the shop is locked by another process, and cannot be opened"
    log = f"{work(20)}" + f"{ERROR}\n" * 40 + f"{work(20)}{other}\n{EXIT}"
    shown = "\n".join(passage.text for passage in explained(log))
    assert ERROR in shown
    assert other in shown


def test_a_line_that_the_good_log_has_is_no_evidence():
    noise = "error: cannot reach cache {} after {} ms"
    log = f"{work(9)}the ledger is missing a page\n{noise.format('1a2b3c4d', 31)}\n{EXIT}"
    assert headline_of(log).startswith("error: cannot reach")
    assert headline_of(log, f"{work(12)}{noise.format('99ffe0a1', 7)}\n") == "the ledger is missing a page"


@pytest.mark.parametrize(
    "log",
    [
        "",
        "\n \n",
        f"{ERROR}\nFinished: SUCCESS\n",
        "error: could not reach the cache\n2 passed in 0.1s\n",
        "2 passed in 0.1s\nwarning: could not upload the coverage\n",
        '<testsuite name="s"><testcase name="error"/></testsuite>',
    ],
)
def test_nothing_to_explain(log):
    assert explained(log) == []


@pytest.mark.parametrize("after", ["cart.py:3:1: F401 'os' imported but unused", "##[error]The ledger is locked"])
def test_an_error_after_tests_that_passed(after):
    assert headline_of(f"2 passed in 0.1s\n{after}\n") == after.removeprefix("##[error]")


def test_any_other_log_gives_a_passage():
    assert explained("hello") == [(1, "hello", "hello")]


@pytest.mark.parametrize("wrapping", [*WRAPPINGS.values(), b"^[[31m%s^[[0m\n"])
def test_wrappings_are_taken_off(wrapping):
    assert headline_of(b"".join(wrapping % line for line in MAKE.encode().splitlines()).decode()) == ERROR


def test_a_credential_is_masked_before_its_line_is_cut():
    key = "-----BEGIN PRIVATE KEY-----\n" + ("S3CRETS3" * 8 + "\n") * 40 + "-----END PRIVATE KEY-----\n"
    log = f"{key}fatal: {'x' * 273} https://bob:S3CRETS3CRET@git.invalid/shop.git\n{EXIT}"
    assert "bob:***" in headline_of(log)
    assert "S3" not in str(explained(log)) + str(broken(log))


def random_lines(random):
    kinds = [
        "", "", ERROR, "FAILED test_{}", "    at cart.js:{}:1", "warning: unused é {}", "ok {}", "make: *** Error {}",
        "##[endgroup]", "error: " + "long " * 90 + "{}", "Compiling part{}", "Compiling part{}", "  ^~~~", "x" * 299,
    ]  # fmt: skip
    kinds = random.sample(kinds, random.randint(1, len(kinds)))
    return ["start", *(random.choice(kinds).format(number) for number in range(random.choice([1, 9, 80, 2000])))]


@pytest.mark.parametrize("seed", range(40))
def test_random_logs(seed):
    random = Random(seed)
    lines = [*random_lines(random), "Finished: FAILURE"]
    data = random.choice(["\n", "\r\n", "\r"]).join(lines).encode()
    passages = explain_log([data])

    assert 1 <= len(passages) <= 3
    assert sum(len(passage.text) for passage in passages) <= 1750
    end = 0
    for line, text, _ in passages:
        assert line > end
        end = line + text.count("\n")
        assert text.split("\n") == [each[:300].replace("##[endgroup]", "") for each in lines[line - 1 : end]]
    [passage] = [passage for passage in passages if passage.headline]
    assert passage.headline in map(str.strip, passage.text.split("\n"))

    size = random.randint(1, 5000)
    assert explain_log(data[start : start + size] for start in range(0, len(data), size)) == passages


def test_an_error_far_from_the_end_of_a_long_log():
    log = f"{work(30_000)}{MAKE}{work(70_000)}make: Target 'all' not remade because of errors.\n{EXIT}"
    [(line, text, headline)] = [passage for passage in explained(log) if passage.headline]
    assert (headline, line + text.split("\n").index(ERROR)) == (ERROR, 30_003)
    record = broken(log)
    assert record["headline"] == ERROR
    assert f"30003  {ERROR}" in record["details"]


def test_the_view():
    found = websed.compile("@view errors\n---\ndone").run_text(MAKE).records
    assert found == [passage._asdict() for passage in explained(MAKE)]


def test_the_view_of_a_green_log_is_no_miss():
    block = websed.compile("@view errors\n---\n%(text)s")
    assert block.run_text("2 passed in 0.1s\nFinished: SUCCESS\n").output == ""


def test_a_broken_record_has_the_same_passages():
    log = work(20) + MAKE + EXIT
    record = broken(log)
    assert record["message"] == "There are no test results. The job ended with exit code 1."
    assert record["headline"] == ERROR
    shown = [tuple(line.lstrip().split("  ", 1)) for line in record["details"].split("\n") if line]
    passages = explained(log)
    assert shown == [(str(n), text) for each in passages for n, text in enumerate(each.text.split("\n"), each.line)]


@pytest.mark.parametrize("text", ['<testsuite name="s"><testcase name="a">', f"{ERROR}\nFinished: SUCCESS\n", ""])
def test_broken_records_with_no_headline(text):
    assert broken(text)["headline"] is None


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("pytest/crash.log", "test_crash.py::test_b"),
        ("unittest/crash.log", "test_b (test_crash.Crash.test_b)"),
        ("gtest/crash.log", "Crash.Aborts"),
        ("go/exit.log", "TestNew"),
    ],
)
def test_the_test_that_was_running(name, test):
    record = broken(content(name))
    assert record["details"].startswith(f"The test that was running: {test}\n")
    assert test in record["headline"]
    assert "test_a" not in record["headline"]


START = "=== test session starts ===\ncollected 3 items\n\n"


def test_the_test_in_a_dump_of_the_stack():
    stack = 'Current thread 0x7f (most recent call first):\n  File "/src/test_lab.py", line 6 in test_dma\n'
    record = broken(f"{START}test_lab.py ..Fatal Python error: Segmentation fault\n\n{stack}")
    assert record["headline"].endswith("Segmentation fault (in test_dma)")


def test_a_test_that_has_ended_is_not_named():
    record = broken(f"{START}test_lab.py::test_a PASSED [ 33%]\n")
    assert "was running" not in record["details"]
    assert record["headline"] == record["message"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("ending", ["", EXIT])
def test_workers_change_no_record(ending, wiki, capfd, monkeypatch):
    given = []
    in_order = splitting._in_order
    monkeypatch.setattr(splitting, "_in_order", lambda pipes: (given.append(part) or part for part in in_order(pipes)))
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(reader, "LEAST_SPLIT_BYTES", 0)
    monkeypatch.setattr(splitting, "SHARE_BYTES", 1_100_000)
    coloured = "a line that says \x1b[1mnothing\x1b[0m at all, and at some length\n" * 60_000
    wiki.write({"big.log": coloured + MAKE + coloured + "error: the ledger is locked\n" + work(9000) + ending})

    def output(jobs):
        scrape.main(["-e", "@view failures", "--format", "json", "--jobs", jobs, "big.log"])
        return json.loads(capfd.readouterr().out)

    alone = output("1")
    assert output("2") == alone
    assert given
    assert f"60003  {ERROR}" in alone[0]["details"]
