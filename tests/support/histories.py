"""Random histories of runs: their logs, and what `plain_history` is to be told of them."""

import os

from tests.support.plain_history import Result

SEEDS = range(int(os.environ.get("WEBSED_FUZZ", 3000)) // 100)
CHILDREN = {"passed": "", "failed": '<failure message="no"/>', "skipped": "<skipped/>"}


def random_statuses(dice, count):
    return dice.choices(["passed", "failed", "skipped"], [6, 3, 1], k=count)


def junit_report(dice):
    """Names each test, some of them twice."""
    names = [f"t.py::{name}" for name in "abcdefa" if dice.random() < 0.8] or ["t.py::a"]
    results = [
        Result(name, status, dice.randint(1, 8) / 4, status == "passed" and dice.random() < 0.05)
        for name, status in zip(names, random_statuses(dice, len(names)))
    ]
    return results, junit_of(results)


def junit_of(results):
    cases = [
        f'<testcase name="{test}" classname="{test}" time="{duration}">'
        f"{'<flakyFailure/>' if is_flaky else CHILDREN[status]}</testcase>"
        for test, status, duration, is_flaky, _ in results
    ]
    return f"<testsuite>{''.join(cases)}</testsuite>"


def pytest_log(dice):
    """Names only its failures, and not always those."""
    failing = [Result(f"t.py::{name}", "failed") for name in "abc" if dice.random() < 0.3]
    passed, failed, skipped = dice.choice([3, 4, 4, 40]), int(dice.random() < 0.15), dice.randint(0, 1)
    unnamed = ["passed"] * passed + ["failed"] * failed + ["skipped"] * skipped
    lines = [f"FAILED {result.test} - no\n" for result in failing]
    counts = {"failed": len(failing) + failed, "passed": passed, "skipped": skipped}
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return failing + [Result(None, status) for status in unnamed], "".join(lines) + f"{summary} in 0.1s\n"


def random_history(dice, wiki):
    history = []
    for number in range(1, dice.randint(1, 11) + 1):
        run = {}
        for platform in [name for name in ("arm", "mac", "x86") if dice.random() < 0.8] or ["arm"]:
            make = dice.choices([junit_report, pytest_log, lambda dice: (None, "Killed\n")], [5, 4, 1])[0]
            run[platform], text = make(dice)
            wiki.write({f"{number}/{platform}.log": text})
        history.append(run)
    return history


def random_suite(dice):
    """A night of sixty tests, of which a few are flaky, and to which anything may happen."""
    night = dice.choices(["usual", "outage", "half fail", "skips", "few", "fewer"], [16, 2, 1, 1, 1, 1])[0]
    size = {"few": dice.choice([5, 11, 12]), "fewer": dice.choice([40, 41, 59])}.get(night, 60)
    results = []
    for number in range(size):
        status = "failed" if dice.random() < {0: 0.6, 1: 0.3, 2: 0.1}.get(number, 0) else "passed"
        if number >= {"outage": 29, "half fail": 32}.get(night, size):
            status = "failed"
        elif night == "skips" and number >= 12:
            status = "skipped"
        results.append(Result(f"t.py::{number}", status, 1, number < 5 and status == "passed" and dice.random() < 0.04))
    return results


def random_sharded_history(dice, wiki):
    """Up to 36 runs for `{run}/{board}/{shard}.xml`, in which shards are lost, or their tests are shared out anew."""
    history = []
    for number in range(1, dice.randint(3, 36) + 1):
        run = {}
        for platform in ["arm", "x86"][: 1 + (dice.random() < 0.9)]:
            count, lost = dice.choice([2, 3, 3, 3]), dice.choice([None] * 8 + ["1", "3"])
            shards = ["1", "2", "1", "2", "1", str(count)]
            results = [each._replace(shard=shards[index % 6]) for index, each in enumerate(random_suite(dice))]
            run[platform] = [each for each in results if each.shard != lost]
            for shard in {each.shard for each in run[platform]}:
                own = [each for each in run[platform] if each.shard == shard]
                wiki.write({f"{number}/{platform}/{shard}.xml": junit_of(own)})
        history.append(run)
    return history
