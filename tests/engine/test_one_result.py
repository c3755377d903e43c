"""A block gives one result however it is run: with one job or two, with --explain, and through the API."""

import gzip
import json
import os
from random import Random

import pytest

import websed
from tests.conftest import spec
from websed.cli import scrape
from websed.engine import workers
from websed.sources import document

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "150")) // 5

STATEMENTS = [
    ["title=^title (.*)"],
    [r"total=^total (\S+)", "total.pick=sum"],
    [r"total=^total (\S+)", "total.pick=sum", "total.default=0"],
    ["@require ^end"],
]
RECORDS = [
    [r"record_line=^r (?P<k>\w) (?P<n>\S+) (?P<more>.*)"],
    [r"record_start=^r (?P<k>\w) (?P<n>\S+)", r"more=^r \S+ \S+ (.*)"],
    [r"^r (?P<k>\w) (?P<n>\S+) (?P<more>.*)"],  # each document is a record
]
DERIVED = [r"s=(\S+)", "s.in=more", "s.pick=sum"]
STEPS = [
    "@where n > 1", '@where k != "a"', "@where s", "@let u = n + 1", "@let v = s * 2", "@let w = n / sum(n)",
    "@let n = n * 2", "@check k", "@check n < 9", "@first 0", "@first 1", "@first 3", "@last 2", "@sort -n",
    "@sort k, s", "@unique k", "@group k, n=sum(n), s=max(s)", "@group _path, k=first(k), n=count(), s=mean(s)",
    "@compare k", '@gate n < 3, "%(k)s"', "@gate count() < 4", "@gate k", "@let m = median(n, k != 'a')",
]  # fmt: skip
OUTPUTS = [
    "", "done", "%(k)s", "%(k)s %(n)s %(s)s", "%(count())d", "%(sum(n))d", "@table", "@table k",
    "@each first 1\n%(k)s\n@end", "@each first 0\n%(k)s\n@end", "@each where n > 1 first 2\n%(k)s\n@else\nnone\n@end",
    "@if n > 1\n%(k)s\n@else\n%(s)s\n@end", "@if count() > 9\n%(sum(n))d\n@else\n@table k first 2\n@end",
    "@each first 3\n@if n > mean(n, k == 'a')\n%(percent(n, sum(n)))s\n@end\n@end",
    "@table k, Twice=n * 2 where s first 2", "@each by k first 2\n%(k)s %(median(n))s\n@table n\n@end",
]  # fmt: skip


def random_block(random):
    context = random.sample(STATEMENTS[::3], random.randrange(3)) + random.sample(STATEMENTS[1:3], random.randrange(2))
    lines = [line for statement in context for line in statement] + random.choice(RECORDS) + DERIVED
    return lines + random.sample(STEPS, random.randrange(4)), random.choice(OUTPUTS)


def random_log(random, badness):
    def value():
        return "oops" if random.random() < badness else str(random.randrange(5))

    lines = [f"r {random.choice('abc')} {value()} {value()} {value()}" for _ in range(random.randrange(1, 6))]
    lines = ["title t", *lines, f"total {value()}"] + ["end"] * (random.random() > badness)
    return "".join(line + "\n" for line in lines)


def by_command(capfd, *arguments):
    try:
        status = scrape.main(list(arguments))
    except websed.WebSedError as error:
        status = error.status
    return status, capfd.readouterr().out


def by_api(text):
    """What the output comes to, and what the records do."""
    try:
        result = websed.compile(text).run("*.log")
    except websed.WebSedError as error:
        return (error.status, ""), None
    try:
        return (result.status, result.output), (result.status, result.records)
    except websed.WebSedError as error:
        return (result.status, result.output), (error.status, None)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", range(4))
def test_random_blocks(seed, wiki, capfd, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr(workers, "SMALLEST_POOL_BYTES", 0)
    monkeypatch.setattr("threading.active_count", lambda: 1)  # forked workers start in no time
    statuses = []
    for _ in range(ROUNDS):
        badness = random.choice([0, 0.02, 0.1])
        wiki.write({f"{number}.log": random_log(random, badness) for number in range(4)})
        lines, output = random_block(random)
        call = [*spec(*lines), "-t", output, "*.log"]

        def run(*options, call=call):
            monkeypatch.setattr(document, "PIECE_BYTES", random.choice([1, 30, 10_000]))
            return by_command(capfd, *call, *options)

        plain = run("--jobs", "1")
        api_output, api_records = by_api("\n".join([*lines, "---", output]))
        assert (run("--jobs", "2"), run("--explain"), api_output) == (plain, plain, plain), (lines, output)
        if api_records:
            status, listed = run("--format", "json", "--jobs", "2")
            # The listing also fails over a bad value in a record that a step then drops.
            if status in (0, 4) or api_records[0] not in (0, 4):
                assert api_records == (status, json.loads(listed) if listed else None), (lines, output)
        statuses.append(plain[0])
    assert statuses.count(0) + statuses.count(4) > ROUNDS / 3
    assert statuses.count(1) > ROUNDS / 15


def test_a_bad_value_that_no_output_takes_fails_no_worker(wiki):
    wiki.write({f"{number}.log": "n=1\n" for number in range(600)} | {"500.log": "n=oops\n"})
    call = [*spec(r"record_line=n=(?P<n>\w+)", "@where n > 0", "@first 1"), "-t", "%(n)s", "*.log"]
    assert [wiki.run(*call, "--jobs", jobs).out for jobs in "12"] == ["1\n", "1\n"]


def test_an_unused_let_fails_only_the_records(wiki):
    lines = [r"record_line=n=(?P<n>\w+)", "@let double = n * 2"]
    assert wiki.run(*spec(*lines), "-t", "%(n)s", "--explain", stdin="n=oops\n").out == "oops\n"
    result = websed.compile("\n".join([*lines, "---", "%(n)s"])).run_text("n=oops\n")
    assert result.output == "oops\n"
    with pytest.raises(websed.Miss, match="n is 'oops', which is not a number"):
        _ = result.records


def test_damage_beyond_what_the_output_needs_fails_only_the_records(wiki):
    wiki.write({"log.gz": gzip.compress(b"a=1\n" + os.urandom(2_000_000).hex("\n", 40).encode())[:-100]})
    lines = [r"a=a=(\d)", r"b=b=(\d)"]
    assert wiki.run(*spec(*lines), "-t", "%(a)s", "--explain", "log.gz").out == "1\n"
    result = websed.compile("\n".join([*lines, "---", "%(a)s"])).run("log.gz")
    assert result.output == "1\n"
    with pytest.raises(websed.SourceError, match="cut short"):
        _ = result.records


def test_context_can_be_named_after_first_and_group(wiki):
    lines = spec("title=^title (.*)", r"record_line=^r (?P<k>\w)", "@first 1", "@group k")
    assert wiki.run(*lines, "-t", "%(title)s %(k)s", stdin="title T\nr a\nr b\n").out == "T a\n"


LINKS = {
    "a/i.txt": "link ra.log\n",
    "b/i.txt": "link rb.log\n",
    "a/ra.log": "0\n",
    "a/rb.log": "0\n",
    "b/rb.log": "7\n",
}


@pytest.mark.parametrize(
    "step",
    ["@group link", "@pivot link, _line, _path", "@sort -link", "@unique link", "@last 2", "@compare link",
     "@where count() > 1"],
)  # fmt: skip
def test_a_link_keeps_its_document_through_every_step(wiki, step):
    wiki.write(LINKS)
    lines = spec(r"record_line=link (?P<link>\S+)", step, "@follow link", r"n=\d")
    assert wiki.run(*lines, "-t", "%(sum(n))d", "*/i.txt").out == "7\n"


def test_a_grouped_link_that_leads_to_two_places_is_a_miss(wiki):
    wiki.write(LINKS | {"a/i.txt": "link rb.log\n", "b/j.txt": "link rb.log\n"})
    lines = spec(r"record_line=link (?P<link>\S+)", "@group link", "@follow link", r"n=\d")
    assert "from a/i.txt and to another from b/i.txt" in wiki.run(*lines, "*/i.txt", status=1).err
    assert wiki.run(*lines, "-t", "%(sum(n))d", "b/*.txt").out == "7\n"
