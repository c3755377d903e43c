import random

import pytest

from websed.report.grouping import Failure, differs, groups_of, place_of
from websed.report.tracebacks import essential_details


def failure(name, message, details="", *, suite="test_shop.py", platform="", since="7"):
    return Failure(f"{suite}::{name}", suite, name, platform, message, details, since)


def in_pytest(name, message, *places, **more):
    frames = "".join(f"    go()\n\n{place}: \n_ _ _ _\n" for place in places[:-1])
    return failure(name, message, f"{frames}>   go()\nE   {message}\n\n{places[-1]}: Error", **more)


def in_java(name, message, *frames, suite="com.shop.CartTest"):
    frames = ("org.junit.Assert.fail(Assert.java:88)", *frames, f"{suite}.{name}(CartTest.java:{len(name)})")
    return failure(name, message, "\n\tat ".join((message, *frames)), suite=suite)


def broken(message, platform):
    return Failure("(run)", "", "(run)", platform, message, "", "7")


REFUSED = "ConnectionRefusedError: cannot reach 10.0.0.{0}:4{0}112 (request e187{0}d7e-22b5-49da-b4d9-86e7d0144d92)"
JEST = "Error: expect(received).toBe(expected) // Object.is equality"
NULL = "java.lang.NullPointerException"
UNEQUAL = "java.lang.AssertionError: expected:<{}> but was:<{}>"

TOGETHER = {
    "ports and ids": (failure("test_pays", REFUSED.format(1)), failure("test_b", REFUSED.format(2), suite="test_b.py")),
    "temporary paths": (
        failure("test_a", "OSError: cannot lock /tmp/tmpab_xq/db"),
        failure("test_b", "OSError: cannot lock /var/folders/zz/T/db"),
    ),
    "one test on two platforms": (
        failure("test_a", "assert 0", platform="arm"),
        failure("test_a", "assert 0", platform="x86", since="3"),
    ),
    "two versions' words": (
        in_pytest("test_a", "AttributeError: can't set attribute", "test_shop.py:4", platform="py310"),
        in_pytest("test_a", "AttributeError: property has no setter", "test_shop.py:4", platform="py312"),
    ),
    "parameters": (
        in_pytest("test_a[1]", "assert 3 == 4", "test_shop.py:4"),
        in_pytest("test_a[2]", "assert 'a' == 'b'", "test_shop.py:4"),
    ),
    "subtests": (failure("TestSum/one", "got 1, want 2"), failure("TestSum/many", "got 5, want 6")),
    "raised in one place, under a library": (
        in_pytest("test_a", "KeyError: 'gold'", "test_shop.py:4", "shop/tax.py:9", "/v/site-packages/a.py:1"),
        in_pytest("test_b", "KeyError: 'iron'", "test_shop.py:8", "shop/tax.py:9"),
    ),
    "raised in one method": (
        in_java("adds", NULL, "com.shop.Tax.rate(Tax.java:4)"),
        in_java("locks", NULL, "java.util.Map.get(Map.java:1)", "com.shop.Tax.rate(Tax.java:6)", suite="com.shop.B"),
    ),
    "a panic": tuple(
        failure(name, "panic: runtime error: index out of range", "shop.Sum()\n\t/w/shop/sum.go:7 +0x2c", suite=name)
        for name in ("TestA", "TestB")
    ),
    "one helper": (
        in_java("adds", UNEQUAL.format(1, 2), "com.shop.CartTest.check(CartTest.java:90)"),
        in_java("rounds", UNEQUAL.format(5, 7), "com.shop.CartTest.check(CartTest.java:90)"),
    ),
    "names": (in_java("parsesEmptyCoupon", UNEQUAL.format(1, 2)), in_java("emptyCouponIsFree", NULL)),
    "a ticket": (failure("test_issue_412", "assert 0"), failure("test_bug412_too", "assert 0", suite="test_b.py")),
    "a build error": (broken("net.c:41: 'mtu' undeclared", "arm"), broken("net.c:41: 'mtu' undeclared", "x86")),
}

APART = {
    **{
        message or "no message": (failure("test_cart_adds", message), failure("test_cart_locks", message))
        for message in (
            *("", "AssertionError", "assert 0", "assert False", "Failed", JEST, "expected:<true> but was:<false>"),
            *("It ended with exit code 1.", "Assertio...", "A hook failed."),
            *(NULL, "IndexError: list index out of range"),
        )
    },
    "a runtime's words": (
        in_pytest("test_a", "IndexError: list index out of range", "shop/tax.py:9"),
        in_pytest("test_b", "IndexError: list index out of range", "shop/tax.py:70"),
    ),
    "one word, two files": (
        in_pytest("test_cart_adds", "ZeroDivisionError: division by zero", "shop/tax.py:9"),
        in_pytest("test_cart_locks", "ZeroDivisionError: division by zero", "shop/keys.py:9"),
    ),
    "one library's line": (
        in_pytest("test_a", "ValueError", "test_shop.py:4", "/usr/lib/python3.12/json/decoder.py:1"),
        in_pytest("test_b", "ValueError", "test_shop.py:9", "/usr/lib/python3.12/json/decoder.py:1"),
    ),
    "one framework's line": (
        in_java("adds", NULL, "org.big.Beans.make(Beans.java:4)"),
        in_java("rounds", NULL, "org.big.Beans.make(Beans.java:4)"),
    ),
    "one place, two errors": (
        in_pytest("test_a", "RuntimeError: Command failed: no space left", "shop/run.py:9"),
        in_pytest("test_b", "RuntimeError: Command failed: permission denied", "shop/run.py:9"),
    ),
    "the message's second line": tuple(
        failure(name, "Error: git says:", f"Error: git says:\n{name}\n    at t.js:{len(name)}:1")
        for name in ("no space", "denied")
    ),
    "files that do not load": tuple(
        failure(name, "collection failure", f"{name}.py:1: in <module>\nE   ImportError: {name}", suite=name)
        for name in ("yaml", "till")
    ),
    "places as messages": (
        failure("adds", "java.lang.AssertionError at CartTest.java:20"),
        failure("locks", "java.lang.AssertionError at CartTest.java:31"),
    ),
    "modules": (failure("test_a", "ImportError: no mod1"), failure("test_b", "ImportError: no mod2")),
    "parameters, two errors": (failure("test_a[1]", "KeyError: 'a'"), failure("test_a[2]", "assert 3 == 4")),
    "an old and a new parameter": (failure("test_a[1]", "assert 0", since="2"), failure("test_a[2]", "assert 0")),
    "names, two errors": (failure("test_old_coupon", "KeyError: 'a'"), failure("test_old_coupon_tax", "OSError: full")),
    "one word, two assertions": (failure("test_args_help", "assert 2 == 0"), failure("test_help", "assert 'a' in 'b'")),
    "one short name": (failure("test_init", "assert 0"), failure("test_init", "assert 0", suite="test_b.py")),
    "a broken record and a test": (broken("no space left on device", ""), failure("test_a", "no space left on device")),
    "exit codes": (broken("The job ended with exit code 1.", "a"), broken("The job ended with exit code 137.", "b")),
    "unnamed": tuple(Failure("(unnamed)", "", "(unnamed)", platform, "", "", "7") for platform in "ab"),
}


@pytest.mark.parametrize("case", TOGETHER)
def test_one_cause(case):
    assert groups_of(TOGETHER[case]) == [0, 0]


@pytest.mark.parametrize("case", APART)
def test_two_causes(case):
    assert sorted(groups_of(APART[case])) == [0, 1]


def test_an_outage_does_not_take_in_an_assertion_with_a_like_name():
    outage = [failure(f"test_old_coupon_{n}", REFUSED.format(n)) for n in range(9)]
    *others, last = groups_of([*outage, failure("test_old_coupon_total", "assert 95 == 90")])
    assert len(set(others)) == 1
    assert last not in others


def test_an_assertion_is_no_bridge_between_two_errors():
    one, _, other = groups_of(
        [
            failure("test_old_coupon", "KeyError: 'rate'"),
            failure("test_old_coupon_gift_card", "assert 95 == 90"),
            failure("test_gift_card", "OSError: disk full"),
        ]
    )
    assert one != other


@pytest.mark.parametrize("seed", range(30))
def test_groups_do_not_depend_on_order_and_never_mix_broken_records_with_tests(seed):
    rng = random.Random(seed)
    pool = [each for pair in (*TOGETHER.values(), *APART.values()) for each in pair]
    failures = [rng.choice(pool)._replace(message=rng.choice(pool).message) for _ in range(20)] + rng.sample(pool, 40)
    groups = dict(zip(failures, groups_of(failures)))
    rng.shuffle(failures)
    assert dict(zip(failures, groups_of(failures))) == groups
    of_broken = {group for each, group in groups.items() if each.test == "(run)"}
    assert of_broken.isdisjoint(group for each, group in groups.items() if each.test != "(run)")


@pytest.mark.parametrize(
    ("message", "before"),
    [
        ("timed out on port 40112", "timed out on port 51877"),
        (REFUSED.format(1), REFUSED.format(2)),
        ("no answer from db:40112 in 5.02s", "no answer from db:51877 in 310 ms"),
        ("refused by ('localhost', 4011)", "refused by ('localhost', 5187)"),
        ("late at 2026-01-02T03:04:05Z", "late at 2026-01-03 11:00:59"),
        ("<Cart at 0x7f3a2c001d90> is shop.Cart@1b6d3586", "<Cart at 0xffff900abaa0> is shop.Cart@4554617"),
        ("pid 41 lost order_id=9 in 1a2b3c4", "pid 977 lost order_id=12 in 5d6e7f8"),
        (r"no C:\Users\a\Temp\x1\a.db", r"no C:\Users\a\Temp\y2\a.db"),
        ("no /tmp/pytest-3/a0/db", "no /tmp/pytest-4/a0/db"),
        ("KeyError: 'ten...", "KeyError: 'tenant'"),
        ("cannot reach 127.0....", "cannot reach 127.0.0.1:4011 today"),
        ("x" * 1000, "x" * 1200),
    ],
)
def test_the_same_message(message, before):
    assert not differs(message, before)
    assert not differs(before, message)


@pytest.mark.parametrize(
    ("message", "before"),
    [
        ("HTTP 404", "HTTP 500"),
        ("assert 31 < 10", "assert 32 < 10"),
        ("assert 1000000 == 0", "assert 2000000 == 0"),
        ("register is 0x1f", "register is 0x2f"),
        ("needs 1.2.3", "needs 1.2.4"),
        ("no /etc/a.conf", "no /etc/b.conf"),
        ("KeyError: 'a'", "KeyError: 'a' and more"),
        ("got 40...", "got 500 items"),
        ("ImportError", ""),
    ],
)
def test_another_message(message, before):
    assert differs(message, before)
    assert differs(before, message)


PYTHON = (
    'Traceback (most recent call last):\n  File "/w/test_cart.py", line 8, in test_a\n  File "/w/cart.py", line 2, in f'
)


@pytest.mark.parametrize(
    ("suite", "message", "details", "place"),
    [
        ("t/test_a.py", "", "", ("t/test_a.py", None)),
        ("t.test_a", "E", "t/test_a.py:4: \n\nt/test_a.py:30: \nE   E\n\nshop.py:2: KeyError", ("t/test_a.py", 4)),
        ("test_cart.Cart", "KeyError", PYTHON, ("/w/test_cart.py", 8)),
        ("a.CartTest", "", "\tat a.Tax.f(Tax.java:1)\n\tat a.CartTest.test_a(CartTest.java:9)", ("a/CartTest.java", 9)),
        ("a.CartTest", "", "\tat a.CartTest.test_a(Unknown Source)", (None, None)),
        ("[Firefox] › a.spec.js", "", "at f (/w/cart.js:1:2)\nat /w/a.spec.js:5:79", ("a.spec.js", 5)),
        (
            "Cart",
            "",
            "at f (/w/cart.js:1:2)\nat g (test/a.js:7:1)\nat h (node:internal/timers.js:4:2)",
            ("test/a.js", 7),
        ),
        ("shop", "got 41", "a_test.go:3: starting\na_test.go:4: got 41\na_test.go:9: done", ("a_test.go", 4)),
        ("", "read.c:31: TFAIL: short", "tst_test.c:15: TINFO: go\nread.c:31: TFAIL: short", ("read.c", 31)),
        ("shop", "assertion failed", "thread 'a' panicked at src/lib.rs:5:1:\nassertion failed", ("src/lib.rs", 5)),
        ("shop", "no cart", "thread 'a' panicked at src/cart.rs:5:1:\nno cart", (None, None)),
        ("./a_spec.rb", "", "# ./lib/a.rb:1:in `f'\n# ./a_spec.rb:6:in `block'", ("a_spec.rb", 6)),
        ("Shop.CartTests", "", r"at Shop.CartTests.test_a() in C:\w\CartTests.cs:line 9", (r"C:\w\CartTests.cs", 9)),
        ("Cart", "41 != 42", "41 != 42", (None, None)),
    ],
)
def test_place(suite, message, details, place):
    assert place_of(failure("test_a", message, details, suite=suite)) == place


NOISE = "DEBUG loaded a row\n" * 500
LONG = {
    "pytest": "a.py:1: in far\n" * 500 + "a.py:2: in nearest\nE   KeyError: boom\n--- Captured log call ---\n" + NOISE,
    "python": '  File "a.py", line 1, in far\n' * 500 + '  File "a.py", line 2, in nearest\nKeyError: boom\n' + NOISE,
    "java": NOISE + "a.BadException: boom\n\tat a.B.nearest(B.java:1)\n" + "\tat a.B.far(B.java:2)\n" * 500,
    "cause": "a.E: x\n"
    + "\tat a.B.far(B.java:2)\n" * 500
    + "Caused by: a.F: boom\n\tat a.B.nearest(B.java:1)\n"
    + NOISE,
    "long message": "Error: boom\n"
    + "- a line\n" * 900
    + "    at nearest (a.js:1:2)\n"
    + "    at far (a.js:3:4)\n" * 99,
    "go": NOISE + "panic: boom\n\ngoroutine 6 [running]:\nshop.nearest()\n" + "shop.far()\n" * 500,
    "rust": NOISE + "thread 'a' panicked at src/nearest.rs:5:1:\nboom\n" + NOISE,
    "long line": "E   KeyError: boom " + "x" * 9000 + "\n\nnearest.py:2: KeyError",
}


@pytest.mark.parametrize("case", LONG)
def test_long_details_keep_the_exception_and_the_nearest_frame(case):
    kept = essential_details(LONG[case], 1000)
    assert len(kept) <= 1000
    assert all(text in kept for text in ("boom", "nearest", "left out"))


def test_details_say_how_many_lines_are_left_out():
    kept = essential_details(LONG["rust"].rstrip(), 300).split("\n")
    gaps = [int(line.split()[1]) for line in kept if line.endswith("left out …]")]
    assert sum(gaps) + len(kept) - len(gaps) == 1002


@pytest.mark.parametrize("seed", range(30))
def test_details_are_whole_if_they_fit_and_never_too_long(seed):
    rng = random.Random(seed)
    lines = sorted({line for details in LONG.values() for line in details.split("\n")})
    details = "\n".join(rng.choices(lines, k=rng.randrange(1, 60)))
    assert essential_details(details, len(details)) == details
    for most in (0, 1, *rng.choices(range(len(details) + 1), k=20), *rng.choices(range(600), k=20)):
        assert len(essential_details(details, most)) <= most
