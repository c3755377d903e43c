"""Logs of unlike shapes, and the table that the try page's first proposals make of each.

A log holds its own right table: each value is in « », and each line that has one is a row. The values of the first such
line are selected in turn.
"""

import re

import pytest

import websed
from websed.hosts.site.try_page.alignment import SelectedText
from websed.hosts.site.try_page.fields import Draft, offer_field
from websed.limits import Budget, Limits

LOGS = {
    "a status in brackets": """
        03:00:00 rig 4 is starting
        03:00:01 [«PASS»] «door_seal» took «1.2»s
        03:00:03 [«FAIL»] «fan_speed» took «0.4»s: expected 1200, got 0
        03:00:04 [INFO] cooling down
        03:00:09 [«PASS»] «lamp» took «12»s
        03:00:39 [«FAIL»] «defrost» timed out
        03:00:40 2 passed, 2 failed
    """,
    "a label, a name and a status": """
        Booting the board
        RESULT «boot» «PASS»
        link is up
        RESULT «net» «FAIL» (no carrier)
        RESULT «usb» «WEDGED»
        RESULT «rtc» «PASS»
        Overall FAIL
    """,
    "a status of two words": """
        | «TC-001» | «Power on» | «Passed» |
        | «TC-002» | «Brown out reset» | «Failed» |
        | «TC-010» | «Sleep» | «Not run» |
    """,
    "a leader of dots": """
        Self test, version 2
        «boot» ... «OK»
        «disk check» ... «FAILED» (3 bad blocks)
        «net»........ «OK»
        «clock» ... «skipped»
        Finished in 3s
    """,
    "readings below zero": """
        2026-01-02T03:00:00Z logger started
        2026-01-02T03:00:01Z unit=«fridge» temp=«21.5»C
        2026-01-02T03:00:02Z unit=«freezer» temp=«-18.5»C door=open
        2026-01-02T03:00:03Z unit=«oven» temp=«ERR»
        2026-01-02T03:00:04Z unit=«cellar» temp=«+4»C
    """,
    "one key among several": """
        probe=a temp=«21.5»C
        probe=a hum=40%
        probe=b temp=«-3»C
        probe=b volts=3.3V
    """,
    "pytest": """
        collected 5 items
        «test_cart.py::test_add» «PASSED»        [ 25%]
        «test_cart.py::test_remove» «PASSED»     [ 30%]
        «test_cart.py::test_sum[1-2]» «FAILED»   [ 50%]
        «test_pay.py::TestCard::test_visa» «SKIPPED» (no key) [ 75%]
        «test_pay.py::test_cash» «ERROR»         [100%]
        FAILED test_cart.py::test_sum[1-2] - assert 3 == 4
        ===== 1 failed, 2 passed, 1 skipped, 1 error in 0.31s =====
    """,
    "TAP": """
        TAP version 13
        1..3
        «ok» 1 - «opens the file»
        «not ok» 2 - «reads it»
        # expected 3 lines
        «ok» 3 - «closes»
    """,
    "padded brackets": """
        [  «OK»  ] «Started Journal Service».
                 Starting Network Manager...
        [«FAILED»] «Failed to mount /data».
        [ «TIME» ] «Waited too long for sda1».
        [  «OK»  ] «Reached target Sockets».
    """,
    "padded columns": """
        NAME        STATUS     RESTARTS   AGE
        «web-1»       «Running»    «0»          3d
        «web-2»       «Running»    «1»          3d
        «database-12» «Error»      «14»         12h
        «cache»       «Evicted»    «2»          5m
    """,
    "a table with bars": """
        | Check        | Result | Seconds |
        |--------------|--------|---------|
        | «log in»       | «pass»   |     «1.5» |
        | «pay by card»  | «fail»   |    «30.0» |
        | «search»       | «pass»   |     «0.2» |
    """,
    "commas": """
        name,result,ms,tries
        «boot»,«pass»,«120»,1
        «cold start»,«fail»,«3400.5»,3
        «halt»,«pass»,«7»,1
    """,
    "JSON lines": """
        {"event": "start", "pid": 71}
        {"check": "«dns»", "result": "«ok»", "ms": «12»}
        {"check": "«smtp relay»", "result": "«error»", "ms": «3000», "why": "refused"}
        {"check": "«ntp»", "result": "«ok»", "ms": «4»}
    """,
    "requests": """
        listening on port 8080
        10.0.0.1 - [02/Jan/2026:03:00:01] "GET «/cart» HTTP/1.1" «200» 512
        10.0.0.27 - [02/Jan/2026:03:00:02] "POST «/pay?id=7» HTTP/1.1" «500» 31
        10.0.0.1 - [02/Jan/2026:03:00:04] "GET «/» HTTP/2.0" «404» 0
    """,
    "symbols": """
        Cart
          «✓» «adds an item» («3» ms)
          «✕» «sums 2 prices» («41» ms)
          «✓» «empties»
        Tests: 1 failed, 2 passed
    """,
    "a status first, and a reason last": """
        Running 4 checks
        «PASS» «door»
        «PASS» «lid_switch»
        «FAIL» «fan»: expected 1200, got 0
        «SKIP» «heater»
        Report written
    """,
    "Go": """
        === RUN   TestAdd
        --- «PASS»: «TestAdd» («0.00»s)
        --- «PASS»: «TestSub» («0.01»s)
        === RUN   TestDiv
            div_test.go:12: got 1, want 2
        --- «FAIL»: «TestDiv» («0.31»s)
            --- «FAIL»: «TestDiv/by_zero» («0.30»s)
        FAIL
    """,
    "a name and a colon": """
        Checks for release 2.1
        «licence»: «ok»
        «change log»: «missing»
        «signature»: «FAILED», the key has expired
        «size»: «ok»
    """,
    "colons only": """
        «test/led.c»:21:«test_on»:«PASS»
        «test/led.c»:25:«test_dim»:«PASS»
        «test/led.c»:30:«test_off»:«FAIL»: Expected 0 Was 1
        «test/adc.c»:8:«test_read»:«IGNORE»
        4 Tests 1 Failures 1 Ignored
    """,
    "levels that follow the result": """
        2026-01-02 03:00:00,120 INFO  runner - loading 3 jobs
        2026-01-02 03:00:01,007 INFO  runner - job «backup» «succeeded» after «12»s
        2026-01-02 03:00:02,950 DEBUG runner - queue is short
        2026-01-02 03:00:09,431 ERROR runner - job «mail-out» «failed» after «7»s
        2026-01-02 03:00:10,002 INFO  runner - job «prune» «succeeded» after «1»s
    """,
    "syslog": """
        Jan  9 23:59:58 gate cron[88]: session opened for root
        Jan  9 23:59:59 gate backup[412]: volume «home» copied, «1,204» files
        Jan 10 00:00:07 gate backup[412]: volume «srv/www» copied, «87» files
        Jan 10 00:00:09 gate kernel: eth0 link is up
    """,
    "units that change": """
        Benchmarks, best of 5
        «parse_small»    «850us»
        «parse_large»   «12.5ms»
        «render»         «1.02s»
    """,
    "a counter": """
        Test project /build
            Start  9: codec
         9/11 Test  #9: «codec» ............   «Passed»    «0.52» sec
        10/11 Test #10: «mux_long» .........***«Failed»   «12.01» sec
        11/11 Test #11: «io» ...............   «Passed»    «0.01» sec
    """,
    "a numbered case": """
        case «12» «passed»
        case «13» «failed»
        cleaning 2 folders
        case «14» «passed»
    """,
    "exponents, in another language": """
        Prüfung beginnt
        Schritt «1»: Fehlerquote «0.25»
        Schritt «2»: Fehlerquote «3.1e-05»
        Schritt «10»: Fehlerquote «nan»
    """,
}
FAILURE = r"«(?:(?i:fail|failed|error|not ok)|✕)»"
NOT_PASSED = FAILURE + r"|«(?i:skip\w*|ignore|wedged|time|evicted|missing)»"
WITH_FAILURES = [name for name, log in LOGS.items() if re.search(FAILURE, log)]


def plain(text):
    return re.sub("[«»]", "", text)


def offers_for(marked_line, log, step=1):
    """The offer for each value of the line, once the first proposal for each earlier one is in the block."""
    draft = Draft()
    for number, value in list(enumerate(re.finditer("«(.*?)»", marked_line)))[::step]:
        selection = SelectedText(plain(marked_line[: value.start()]), value[1], plain(marked_line[value.end() :]))
        proposals = offer_field(draft, selection, f"v{number}", plain(log).split("\n"), Budget(Limits()))["proposals"]
        draft = Draft.of(proposals[0]["block"])
        yield proposals


def block_for(log):
    *_, proposals = offers_for(first_row(log), log)
    return proposals[0]["block"]


def first_row(log):
    return re.search(".*«.*", log)[0]


def table(block, log):
    records = websed.compile(block).run_text(plain(log)).records
    return [[each[name] for name in sorted(each) if name[0] == "v" and each[name] is not None] for each in records]


def right_table(log):
    return [row for line in log.split("\n") if (row := re.findall("«(.*?)»", line))]


def unindented(log):
    return re.sub("(?m)^ {8}", "", log).strip("\n ")


@pytest.mark.parametrize("name", LOGS)
def test_selections_give_the_right_table(name):
    log = unindented(LOGS[name])
    assert table(block_for(log), log) == right_table(log)


@pytest.mark.parametrize("name", WITH_FAILURES)
def test_a_block_made_on_a_green_night_shows_the_failures_of_a_red_one(name):
    log = unindented(LOGS[name])
    green = "\n".join(line for line in log.split("\n") if not re.search(NOT_PASSED, line))
    statuses = [value for row in table(block_for(green), log) for value in row]
    assert [f"«{value}»" for value in statuses if re.match(FAILURE, f"«{value}»")] == re.findall(FAILURE, log)


@pytest.mark.parametrize("name", WITH_FAILURES)
def test_in_any_order_no_proposal_leaves_out_a_failure_unseen(name):
    log = unindented(LOGS[name])
    failures = {index for index, line in enumerate(log.split("\n")) if re.search(FAILURE, line)}
    for step in 1, -1:
        for proposal in next(offers_for(first_row(log), log, step)):
            assert failures <= {index for index, _, _ in proposal["matches"]} | set(proposal["leftOut"])


def test_a_narrower_proposal_counts_the_failures_that_it_leaves_out_and_lists_them_first():
    log = "[PASS] «door» took 1s\n[SKIP] lid took 0s\n[FAIL] fan took 2s\n[PASS] lamp took 1s\nbye"
    proposals = next(offers_for(first_row(log), log))
    assert [(each["leftOut"], each["failuresLeftOut"]) for each in proposals] == [([], 0), ([2, 1], 1)]
