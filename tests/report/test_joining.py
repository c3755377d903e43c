"""Many small JUnit files are read as one document, and give the report that they give one by one."""

import json
import os
import time
from random import Random

import pytest

import websed
from tests.conftest import FIXTURES
from tests.support.keeping import GREEN, junit
from tests.support.verdicts import kept_report
from websed.limits import Limits
from websed.report import joining
from websed.report.writers import WRITERS

PROPERTIES = '<properties>\r\n<property name="commit" value="1a2b3c4d"/>\n</properties>'
PLAIN = [
    '<testsuite><testcase classname="C{0}" name="a" time="0.5"/></testsuite>',
    '<?xml version="1.0" encoding="UTF-8"?>\r\n<testsuite>\r\n<testcase classname="C{0}" name="é"/>\r\n</testsuite>',
    '<testsuite><testcase name="a{0}"><failure message="TOKEN=abc123">at A</failure></testcase></testsuite>',
    '<testsuite><testcase name="a{0}"/><testcase name="a{0}"><skipped/></testcase></testsuite>',
    '<testsuite><testcase classname="C{0}" name="a"><flakyFailure message="once"/></testcase></testsuite>',
    '<testsuite name="C{0}" tests="2" errors="1"></testsuite>',
    *[f'<testsuite name="S">\n{PROPERTIES}\n<testcase name="p{{0}}"/></testsuite>'] * 4,
]
UNUSUAL = [
    "",
    '<testsuite><testcase name="cut{0}"/><testca',
    '<testsuite name="Abstract{0}" tests="0"/>',
    '<testsuite name="C{0}" tests="3"/>',
    '<testsuite timestamp="2999-01-01T00:00:00"><testcase name="future{0}"/></testsuite>',
    '<testsuite timestamp="2020-01-01T00:00:00"><testcase name="stated{0}"/></testsuite>',
    '<testsuite><testcase name="b{0}"><error type="websed.broken" message="It died."/></testcase></testsuite>',
    '<testsuite><testcase name="s{0}"><failure>[[ATTACHMENT|shot.png]]</failure></testcase></testsuite>',
    '<?xml version="1.0" encoding="ISO-8859-1"?><testsuite><testcase name="\udce9{0}"/></testsuite>',
    '<testsuite><testcase name="\udce9{0}"/></testsuite>',
    '\ufeff<testsuite><testcase name="mark{0}"/></testsuite>\0\0',
    "<project/>",
    GREEN,
]


@pytest.fixture
def joined(monkeypatch):
    """The number of files in each bundle that is made."""
    sizes = []
    bundle = joining._Joining.bundle
    monkeypatch.setattr(joining._Joining, "bundle", lambda self: sizes.append(len(self._files)) or bundle(self))
    return sizes


def all_of(report):
    results = sorted(repr(result) for run in report.runs for result in run.results)
    written = json.loads(WRITERS["json"].of_report(report))
    return results, written["runs"], written["causes"], sorted(report.passed_over), sorted(report.warnings)


def one_by_one(monkeypatch, read):
    with monkeypatch.context() as patch:
        patch.setattr("websed.engine.jobs.LEAST_JOINED", 10**9)
        return all_of(read())


@pytest.mark.parametrize("seed", range(12))
def test_joined_files_give_the_same_report(wiki, seed, monkeypatch, joined):
    random, now = Random(seed), int(time.time())
    for run in range(3):
        for number, second in enumerate(random.sample(range(50), 20)):
            text = random.choice(UNUSUAL if number and random.random() < 0.15 else PLAIN).format(number)
            name = f"lab/{run}/module{number % 2}/TEST-{number}.xml"
            wiki.write({name: text.encode(errors="surrogateescape")})
            os.utime(wiki / name, (0, now - 100 * (3 - run) + second))
    source = random.choice(["lab/{run}/", "lab/{run}/*/*.xml"])
    expected = one_by_one(monkeypatch, lambda: websed.read_report(source))
    assert all_of(websed.read_report(source)) == expected
    assert sum(joined) > 30

    # A history may group the same files otherwise, which changes the order of its messages.
    results, runs, *_ = one_by_one(monkeypatch, lambda: kept_report(source))
    (wiki / "h.db").unlink()
    joined_results, joined_runs, *_ = all_of(kept_report(source))
    assert joined_results == results
    assert [run | {"problem": None} for run in joined_runs] == [run | {"problem": None} for run in runs]


def test_the_reports_of_real_tools_give_the_same_report(wiki, monkeypatch, joined):
    reports = [path for path in sorted(FIXTURES.glob("results/**/*.xml")) if b"<testsuite" in path.read_bytes()]
    wiki.write({f"results/{number}.xml": path.read_bytes() for number, path in enumerate(reports)})
    monkeypatch.setattr("websed.engine.jobs.LEAST_JOINED", 1)
    expected = one_by_one(monkeypatch, lambda: websed.read_report("results/{tool}.xml"))
    assert all_of(websed.read_report("results/{tool}.xml")) == expected
    assert sum(joined) > len(reports) / 2


def test_the_cache_gives_a_bundle_until_one_of_its_files_changes(wiki, monkeypatch, joined):
    monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", -1)
    wiki.write({f"results/{number}.xml": junit(f"t{number}") for number in range(20)})
    assert ([websed.read_report("results").verdict for _ in range(2)], joined) == (["passed"] * 2, [20])
    wiki.write({"results/7.xml": junit("t7!")})
    assert (websed.read_report("results").verdict, joined) == ("failed", [20, 20])
    wiki.write({"results/7.xml": junit("t7")[:-5]})
    assert ([websed.read_report("results").verdict for _ in range(2)], joined) == (["broken"] * 2, [20, 20, 19])


def test_the_cache_does_not_keep_the_time_that_another_name_gave_a_run(wiki, monkeypatch):
    monkeypatch.setattr("websed.sources.document.SETTLING_SECONDS", -1)
    wiki.write({f"results/{number}.xml": junit(f"t{number}") for number in range(20)})
    assert [websed.read_report("results", run=name).verdict for name in ("2020-01-01", "7")] == ["stale", "passed"]


def test_a_file_whose_name_is_not_utf8_counts_once(wiki):
    wiki.write({f"results/{name}.xml": junit(f"t{number}") for number, name in enumerate([*range(19), "caf\udce9"])})
    assert websed.read_report("results").summary.passed == 20


def test_no_joined_file_is_replaced_by_the_output(wiki):
    wiki.write({f"{number}.xml": junit(f"t{number}") for number in range(20)})
    done = wiki.run("-e", "@view tests", "-e", "@runs", "*.xml", "-o", "7.xml", status=2)
    assert ("would replace" in done.err, (wiki / "7.xml").read_text()) == (True, junit("t7"))


def test_a_wiki_masks_the_secrets_of_a_block_in_a_small_file(wiki):
    quoting = "<![CDATA[\n{{{#!WebSed\nhttps://ci.example.org/\n@header X-Pass: hunter2\n}}}\n]]>"
    wiki.write(
        {f"r/{n}.xml": junit(f"t{n}!").replace("<failure/>", f"<failure>{quoting}</failure>") for n in range(20)}
    )
    page = websed.process_page("<<<#!WebSed\nr/\n@view tests\n@history\n---\n%(details)s\n>>>\n", root=wiki.path)
    assert ("X-Pass" in str(page), "hunter2" in str(page)) == (True, False)


def test_joined_files_count_as_one_document_and_others_do_not(wiki):
    settings = websed.Settings(limits=Limits(documents=5))
    wiki.write({f"results/{number}.xml": junit(f"t{number}") for number in range(60)})
    assert websed.read_report("results", settings=settings).summary.passed == 60
    wiki.write({f"results/other-{number}.xml": "<project/>" for number in range(10)})
    with pytest.raises(websed.WebSedError, match="too many documents"):
        websed.read_report("results", settings=settings)
