"""1,000 logs of 1 MB, on one core and on two."""

from bench.logs import write_log
from bench.timing import Bench, heading, row, websed

JOBS = {
    "a summary line": [r"failed=(\d+) failed, "],
    "`@use pytest`": ["@use pytest"],
    "1 line in 100, grouped": [r"record_line=^(?P<file>[^:]+)::\S+ FAILED", "@group file, n=count()"],
    "every line, grouped": [r"record_line=^\S+ (?P<result>[A-Z]+) ", "@group result, n=count()"],
}


def run(bench: Bench) -> None:
    log = write_log(bench.scratch / "log", "runner", "plain", 1).read_bytes()
    for number in range(1000):
        (bench.scratch / f"build-{number}.log").write_bytes(log)
    heading("Job", "Seconds on one", "On two", "Times as fast", "MB for 100 logs", "MB for 1,000")
    for name, spec in JOBS.items():
        if bench.wants(name):
            one, two = (bench.time(websed(spec, None, "--jobs", jobs, "build-*.log")) for jobs in "12")
            if one.digest != two.digest:
                raise SystemExit("the outputs differ")
            memory = [
                round(bench.peak_megabytes(websed(spec, None, "--jobs", "2", logs)))
                for logs in ("build-1??.log", "build-*.log")
            ]
            row(name, one.seconds, two.seconds, one.seconds / two.seconds, *memory)
