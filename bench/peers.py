"""The whole command beside Perl, awk, ripgrep and TextFSM. Each figure is WebSed's speed as a multiple of theirs."""

import os

from bench import jobs
from bench.logs import FORMS, write_log, write_page
from bench.timing import Bench, heading, row, websed

PEERS = {"Perl": jobs.for_perl, "awk": jobs.for_awk, "ripgrep": jobs.for_ripgrep, "TextFSM": jobs.for_textfsm}


def run(bench: Bench) -> None:
    peers = {name: write for name, write in PEERS.items() if name in os.environ.get("PEERS", name)}
    heading("Log", "Form", "Job", "Seconds", "Processor seconds", *peers)
    for kind, its_jobs in jobs.JOBS.items():
        for form in FORMS:
            chosen = [job for job in its_jobs if bench.wants(kind, form, job.name)]
            log = write_log(bench.scratch / "log", kind, form, bench.megabytes if chosen else 0.01)
            for job in chosen:
                ours = bench.time(jobs.for_websed(job, log))
                row(
                    kind,
                    form,
                    job.name,
                    ours.seconds,
                    ours.processor_seconds,
                    *(bench.ratio(ours, write(job, log, form)) for write in peers.values()),
                )
    if bench.wants("page one line"):
        page = write_page(bench.scratch / "page.html", min(bench.megabytes, 100))
        pattern = r'<tr class="bad"><td>([^<]+)</td><td>([^<]+)'
        ours = bench.time(websed([f"record_start={pattern}"], "%(_1)s %(_2)s", page))
        commands = {
            "Perl": ["perl", "-ne", f'print "$1 $2\\n" while m~{pattern}~g'],
            "ripgrep": ["rg", "-o", "-r", "$1 $2", pattern],
        }
        ratios = (bench.ratio(ours, [*commands[name], page] if name in commands else None) for name in peers)
        row("page", "one line", "1 in 100", ours.seconds, ours.processor_seconds, *ratios)
