"""A stretch that a format takes at once gives just what its lines give one by one."""

import json
import os
from random import Random

import pytest

from bench.verbose import TOOLS, cases
from tests.support.results import LOGS, WRAPPINGS, content
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk
from websed.results.formats import LOG_FORMATS
from websed.results.reading import document, log_reader, stretches

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "25"))
# Each is put into a line, so that the line only looks plain, or is wanted by another rule too.
INSERTS = (
    *(
        " ",
        "  ",
        "\\n",
        '"',
        "\\",
        "\t",
        "/",
        ".",
        ",",
        ":",
        "::",
        "::()::",
        "[",
        "]",
        "[a] ",
        "(",
        ")",
        " (b)",
        "#",
        " # TODO",
        "\\#",
    ),
    *("é", "\x01", "\x1c", " {", " > b", " PASSED", " SKIPPED", " FAILED", " 3 failed", " ...", " ... ok", "x" * 4000),
    *("--- ", "--- FAIL: TestOther (0.00s)", "panic: ", "ok ", "not ", "FAIL", " - should panic", "cart:test: "),
)
STRAYS = (
    *("", "PASS", "FAIL", "ok  \texample.org/inner\t0.1s", "=== RUN   TestInner", "--- PASS: TestInner (0.00s)"),
    *("Killed", "panic: boom", "PASSED", "1..3", "ok 1", "    ok 1 - inner", "# a comment", "running 1 test", "ok"),
    *("failures:", "  stdout ───", "==== test session starts ====", "==== PASSES ====", "1: output", "..F.."),
)


@pytest.fixture(autouse=True)
def taken(monkeypatch):
    """The size of each stretch. Any may be taken, however short."""
    sizes = []
    cut = stretches.StretchCutter.cut

    def measured(self, data, start, limit):
        end, columns = cut(self, data, start, limit)
        sizes.append(end - start)
        return end, columns

    monkeypatch.setattr(stretches.StretchCutter, "cut", measured)
    monkeypatch.setattr(stretches, "_FIRST_BYTES", 100)
    monkeypatch.setattr(document, "_HEAD_BYTES", 1)
    monkeypatch.setattr(document.ResultsDocument, "_why_broken", lambda *_: (None, None))  # slow, and reads no test
    for name in ("_LEAST_STRETCH_BYTES", "_BYTES_BETWEEN_TRIES", "_BYTES_WORTH_AN_IMPORT"):
        monkeypatch.setattr(log_reader, name, 0)
    return sizes


def read(chunks, wants_passes, in_stretches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretches.StretchCutter, "is_worth_it", lambda _: in_stretches)
        log = document.ResultsDocument(None, Budget(Limits()), wants_passes)
        batches = [batch for chunk in chunks for batch in log.feed(Chunk(chunk))] + list(log.close())
    return [batch.row(row) for batch in batches for row in range(batch.size)], log.evidence(), log.explanation()


def assert_agree(lines, random):
    form = random.choice([b"%s\n", random.choice(list(WRAPPINGS.values()))])
    size = random.choice([17, len(lines) + 1])
    chunks = [b"".join(form % line for line in lines[start : start + size]) for start in range(0, len(lines), size)]
    wants_passes = random.random() < 0.8
    assert read(chunks, wants_passes, True) == read(chunks, wants_passes, False)


def log_of(tool, seed):
    write, _ = TOOLS[tool]
    return [line.encode() for line in write(cases(40, seed, one_failure_in=20))]


def mangled(lines, random):
    lines = list(lines)
    literals = [literal for kind in LOG_FORMATS.values() for rule in kind.rules for literal in rule.literals]
    for _ in range(random.randrange(6)):
        if not lines:
            break
        here, there = random.randrange(len(lines)), random.randrange(len(lines))
        line = lines[here]
        place = random.choice([0, len(line), random.randint(0, len(line)), random.randint(0, len(line))])
        insert = random.choice(random.choice([INSERTS, INSERTS, literals])).strip("\n").encode()
        match random.randrange(11):
            case 0:
                del lines[here:]
            case 1:
                del lines[here]
            case 2:
                lines.insert(there, line)
            case 3:
                lines.insert(there, lines.pop(here))
            case 4:
                lines[here : here + 8] = random.sample(lines[here : here + 8], len(lines[here : here + 8]))
            case 5:
                lines[here:here] = random.choice([lines, log_of(random.choice(list(TOOLS)), here)])[: 2 * there]
            case 6:
                lines.insert(here, random.choice(STRAYS).encode())
            case 7:  # the same test with another result
                other = random.choice(
                    [
                        (b"PASSED", b"SKIPPED"),
                        (b"PASSED", b"RERUN"),
                        (b"PASS", b"FAIL"),
                        (b"ok", b"FAILED"),
                        (b"pass", b"fail"),
                        (b"=== ", b"panic: "),
                        (b"\\n", b""),
                    ]
                )
                lines.insert(there, line.replace(*other))
            case 8:  # in a name, on every line that has it
                word = random.choice([b"cart", b"order", b"empty", b"user", b"Reads"])
                lines = [each.replace(word, word[:2] + insert + word[2:]) for each in lines]
            case _:
                lines[here] = line[:place] + insert + line[place:]
    return lines


@pytest.mark.parametrize("wrapping", ["none", "github", "colour"])
@pytest.mark.parametrize("tool", [tool for tool in TOOLS if tool != "TAP"])
def test_most_of_a_verbose_log_is_taken_in_stretches(tool, wrapping, taken):
    write, _ = TOOLS[tool]
    log = b"".join(WRAPPINGS.get(wrapping, b"%s\n") % line.encode() for line in write(cases(300)))
    assert read([log], True, True) == read([log], True, False)
    assert sum(taken) > len(log) * 0.7


@pytest.mark.parametrize("tool", TOOLS)
def test_they_agree_on_logs_that_are_cut_shuffled_and_interleaved(tool):
    for seed in range(ROUNDS):
        random = Random(f"{tool} {seed}")
        assert_agree(mangled(log_of(tool, seed), random), random)


def go(script):
    """`+A` starts TestA, `A` passes it, `!A` fails it, and `>A` resumes it. A part with a space is a line as it is."""
    forms = {"+": "=== RUN   Test{}", "!": "--- FAIL: Test{} (0.00s)", ">": "=== CONT  Test{}"}
    return [
        part if " " in part else forms.get(part[0], "--- PASS: Test{} (0.00s)").format(part.lstrip("+!>"))
        for part in script.split(",")
    ]


def events(script):
    """As `go`, in JSON. `A:text` is output, and `A@b` is of another package."""
    lines = []
    for part in script.split(","):
        name, _, output = part.lstrip("+!").partition(":")
        name, _, package = name.partition("@")
        action = "output" if output else {"+": "run", "!": "fail"}.get(part[0], "pass")
        event = {"Time": "2026-01-02T03:04:05Z", "Action": action, "Package": package or "a", "Test": name}
        rest = {"Output": output} if output else {} if action == "run" else {"Elapsed": 0}
        lines.append(json.dumps({key: value for key, value in (event | rest).items() if value != ""}, separators=",:"))
    return lines


def pytest_run(*lines):
    return ["=== test session starts ===", "t.py::a PASSED", "t.py::b PASSED", *lines, "=== 3 passed in 1.00s ==="]


TRAPS = {
    "two results": go("+A,+B,!B,B,+C,C,A"),
    "started again": go("+A,+A,A,+B,B"),
    "a run inside a test": go("+A,+B,B,+A/x,A/x,+C,C,ok  inner 0.1s,A,ok  outer 0.1s"),
    "output after the last test named": go("+A,+B,+C,C,>A,>B,B,>A,+D,D,>A,>D, é,!A"),
    "output after the last to be resumed": go("+A,+B,+C,B,C,>A,>B, é,!A"),
    "a subtest of the last to finish": go("+A,+B,!A,B,+C,    --- FAIL: TestB/é (0.00s),C"),
    "a name that ends in dashes": go("+A,+A/---,A/---,+B,B,A"),
    "a reason that is a failure": ["running 2 tests", "test a ... ok", "test b ... ok, c --- FAILED"],
    "a panic": go("+A,+B,panic: boom,B,+C,C,FAIL  shop 0.1s"),
    "output for a name that ran before": events("+A,+B,!B,!A,!,+C,+B,B: hello\n,B,+D,D,C,+E,E,B: é\n"),
    "half a line of output": events("+A,B:pan,+C,+B,B:ic: boom\n,B,+D,D,!"),
    "two packages": events("+A,+C,+B@b,B@b,C,A"),
    "passed and then skipped": pytest_run("t.py::b SKIPPED (why)", "t.py::c SKIPPED", "t.py::c PASSED"),
    "passed twice": pytest_run("t.py::b PASSED"),
    "a retry": pytest_run("t.py::c RERUN", "t.py::d PASSED", "t.py::c PASSED"),
    "output of a pass": pytest_run("=== PASSES ===", "___ b ___", "hello"),
    "durations": pytest_run("0.50s call     t.py::b"),
    "a line of another tool": ["> Task :test", *pytest_run("t.py::c[a > b] PASSED", "t.py::d PASSED")],
    "a line that a rule would cut": pytest_run(f"t.py::{'c' * 4000} PASSED"),
    "another tool's follower": ["test_a (m.T)", "--- FAIL: TestA (0.00s) ... ok", "test_b (m.T) ... ok"],
}


@pytest.mark.parametrize("trap", TRAPS)
def test_they_agree_on_every_trap(trap):
    log = "".join(line + "\n" for line in TRAPS[trap]).encode()
    assert read([log], True, True) == read([log], True, False)


def test_they_agree_on_the_recorded_logs():
    for name in LOGS:
        random = Random(name)
        lines = content(name).splitlines()
        assert_agree(lines, random)
        for _ in range(ROUNDS // 100):
            assert_agree(mangled(lines, random), random)
