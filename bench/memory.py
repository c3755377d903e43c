"""Peak memory on a log ten times the usual size."""

from bench.logs import write_log
from bench.timing import Bench, heading, row, websed

EVERY = r"record_line=^(?P<file>[^:]+)::(?P<test>\S+) (?P<result>[A-Z]+) (?P<time>[\d.]+)s"
JOBS: dict[str, tuple[list[str], str | None]] = {
    "summary": ([r"(\d+) failed, (\d+) passed"], None),
    "1 in 100": ([r"record_line=^(\S+) FAILED"], None),
    "multi-line": ([r"record_start=^_+ (\S+) _+", r"error=^E +(.*)", "error.end_pattern=^tests"], None),
    "every line, under a heading of aggregates": ([EVERY], "%(count())d in %(sum(time))d\n@each\n%(test)s\n@end"),
    "every line, grouped": ([EVERY, "@group file, n=count(), t=mean(time)"], None),
}


def run(bench: Bench) -> None:
    log = write_log(bench.scratch / "log", "runner", "plain", 10 * bench.megabytes)
    heading("Job", "MB")
    for name, (spec, output) in JOBS.items():
        if bench.wants(name):
            row(name, round(bench.peak_megabytes(websed(spec, output, log))))
