"""Each preset on a real run after a long build, beside a Perl one-liner that only adds up the summary lines."""

from pathlib import Path

from bench.logs import write_log
from bench.timing import Bench, heading, row, websed

RUNS = Path(__file__).parent.parent / "fixtures" / "runners"
PERL = {
    "pytest": r"if (/\d (?:passed|failed).* in [\d.]+s/) { $p += $1 if /(\d+) passed/; $f += $1 if /(\d+) failed/; $e += $1 if /(\d+) error/; $s += $1 if /(\d+) skipped/ }",  # noqa: E501
    "unittest": r"$p += $1 if /Ran (\d+) test/; if (/(?:OK|FAILED) \(/) { $f += $1, $p -= $1 if /failures=(\d+)/; $e += $1, $p -= $1 if /errors=(\d+)/; $s += $1, $p -= $1 if /skipped=(\d+)/ }",  # noqa: E501
    "maven": r"$p += $1 - $2 - $3 - $4, $f += $2, $e += $3, $s += $4 if /Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)\s*$/",  # noqa: E501
    "ctest": r"$p += $2 - $1, $f += $1 if /(\d+) tests failed out of (\d+)/; $s++, $p-- if / \(Skipped\)/",
    "gtest": r"$p += $1 if /PASSED  \] (\d+) test/; $f += $1 if /FAILED  \] (\d+) test/; $s += $1 if /SKIPPED \] (\d+) test/",  # noqa: E501
    "cargo": r"$p += $1, $f += $2, $s += $3 if /test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored/",
    "go": r"/--- (?:(PASS)|(FAIL)|SKIP): / and $1 ? $p++ : $2 ? $f++ : $s++; $e++ if /\[build failed\]/",
    "jest": r"if (/Tests: +\d/) { $p += $1 if /(\d+) passed/; $f += $1 if /(\d+) failed/; $s += $1 if /(\d+) skipped/ }",  # noqa: E501
    "tap": r"/^(not )?ok / or next; my $bad = $1; /# skip/i ? $s++ : $bad ? $f++ : $p++",
}
PRINT = r'; END { printf "%d passed, %d failed, %d errors, %d skipped\n", $p, $f, $e, $s }'
BEFORE = ("runner", "build", "kernel")


def run(bench: Bench) -> None:
    heading("Preset", *(f"Times Perl's speed after a {kind}'s log" for kind in BEFORE))
    logs = [write_log(bench.scratch / kind, kind, "plain", bench.megabytes, ending=b"") for kind in BEFORE]
    sizes = [log.stat().st_size for log in logs]
    for name, code in PERL.items():
        if not bench.wants(name):
            continue
        for log, size in zip(logs, sizes):
            with log.open("ab") as file:
                file.truncate(size)
                file.write((RUNS / f"{name}-mixed.log").read_bytes())
        row(
            name,
            *(
                bench.ratio(bench.time(websed([f"@use {name}"], None, log)), ["perl", "-ne", code + PRINT, log])
                for log in logs
            ),
        )
