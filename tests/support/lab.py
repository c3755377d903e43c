"""A simulated lab: six boards that are tested each night, and its own record of what really happened.

It writes JUnit files for `SOURCE`. Nothing here knows how WebSed judges them.
"""

import math
import os
import random
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

SOURCE = "lab/{run}/{board}/{attempt}-{shard}.xml"
HOUR = 3600
FIRST_NIGHT = datetime(2025, 6, 1, 2, tzinfo=UTC).timestamp()
SHARDS = {"arm": 1, "mips": 1, "ppc": 1, "riscv": 1, "x86, debug": 2, "x86": 3}
# The chance of each event in a night.
ACCIDENTS = {"regression": 0.05, "outage": 0.02, "lost shard": 0.03, "dead board": 0.02, "cut file": 0.02}
ACCIDENTS |= {"mass skip": 0.015, "few tests": 0.015, "old board": 0.015, "no run": 0.015, "copied run": 0.015}
CHANGES = {"retry": 0.08, "flake": 0.04, "step": 0.06, "creep": 0.04, "new test": 0.1, "reshard": 0.02}
CHANGES |= {"restore": 0.02, "retire board": 0.008, "retire shard": 0.006, "prune": 0.006}
MEANT = {"retire board", "retire shard", "prune"}  # which WebSed cannot tell from accidents


@dataclass
class Case:
    """One test on one board."""

    seconds: float
    noise: float
    broken: range = range(0)  # the nights in which it really fails
    flaky: range = range(0)
    flake_rate: float = 0
    rising: range = range(0)  # the nights over which it gets slower: one for a step
    factor: float = 1
    flaked: list = field(default_factory=list)  # the nights in which it did

    def seconds_in(self, night):
        """Its duration without noise."""
        share = min(max(night - self.rising.start + 1, 0) / len(self.rising), 1) if self.rising else 0
        return self.seconds * (1 + (self.factor - 1) * share)


@dataclass
class Night:
    """The truth about one night."""

    number: int
    clock: float  # at which its report is made
    run: str  # the newest
    faults: set  # what is wrong with it. Empty if it is healthy


class Lab:
    def __init__(self, seed, folder, pace=1):
        """`pace` makes events more frequent, so that a few nights see them all."""
        self.dice, self.folder, self.pace = random.Random(seed), Path(folder), pace
        self.shards = dict(SHARDS)
        self.boards = {board: {f"t{n}": self._new_case() for n in range(60 + 8 * SHARDS[board])} for board in SHARDS}
        self.troubles = {}  # by board: what is wrong, and the night in which it is over
        self.events = []
        self.meant = []  # the changes of that kind that were really made
        self.loads = {board: [] for board in SHARDS}  # by which all its tests were slowed, in each of its runs
        self.runs = []
        self.night = 0

    def _new_case(self):
        return Case(math.exp(self.dice.uniform(-3, 3.5)), self.dice.choice([0.02, 0.05, 0.1, 0.2]))

    def next_night(self):
        self.night += 1
        start = FIRST_NIGHT + 24 * HOUR * self.night
        events = [name for name, rate in (ACCIDENTS | CHANGES).items() if self.dice.random() < rate * self.pace]
        self.troubles = {board: own for board, own in self.troubles.items() if own[1] > self.night}
        if self.night < 4:  # nothing is due in the first runs
            events = []
        if meant := [name for name in events if name in MEANT]:  # a team makes such a change on a quiet day
            events = [] if self.troubles or self._is_red() else meant[:1]
        if {"no run", "copied run"} & set(events):
            events = [name for name in events if name in ("no run", "copied run")][:1]
        self.events += events
        run = datetime.fromtimestamp(start, UTC).date().isoformat()

        if events == ["no run"]:
            return Night(self.night, start + 7 * HOUR, self.runs[-1], {"old"})
        if events == ["copied run"]:  # a script publishes the last results again under tonight's name
            shutil.copytree(self.folder / self.runs[-1], self.folder / run)
            self._touch(self.folder / run, start)
            faults = {"old"}
        else:
            for name in events:
                self._begin(name, start)
            faults = {fault for board in self.boards for fault in self._test(board, run, start, "retry" in events)}
        self.runs.append(run)
        return Night(self.night, start + 7 * HOUR, run, faults)

    def _is_red(self):
        return any(self.night in case.broken for cases in self.boards.values() for case in cases.values())

    def _begin(self, event, start):
        dice, night = self.dice, self.night
        sharded = [board for board in self.boards if self.shards[board] > 1]
        board = dice.choice(sharded if "shard" in event and sharded else list(self.boards))
        cases = self.boards[board]
        case = dice.choice(list(cases.values()))
        if event == "regression":
            name, nights = dice.choice(list(cases)), range(night, night + dice.choice([1, 1, 2, 3, 6]))
            for each in self.boards.values() if dice.random() < 0.5 else [cases]:
                each.get(name, case).broken = nights
        elif event == "flake" and not case.flaky:
            case.flaky, case.flake_rate = range(night, night + dice.randint(15, 50)), dice.uniform(0.1, 0.4)
        elif event in ("step", "creep") and not case.rising:
            case.rising = range(night, night + (1 if event == "step" else dice.randint(10, 25)))
            case.factor = dice.choice([1.5, 2, 3, 10] if event == "step" else [1.7, 2, 3])
        elif event == "new test":
            cases[f"new{night}"] = self._new_case()
        elif event == "reshard" and board not in self.troubles and self.shards[board] > 1:
            if "retire shard" not in self.meant:  # since then, the team would have to keep its list of shards
                self.shards[board] = 5 - self.shards[board]
        elif event == "restore":  # from a backup, which gives every file a new time
            self._touch(self.folder, start)
        elif event == "retire board" and len(self.boards) > 4:
            del self.boards[board]
            self.meant.append(event)
        elif event == "retire shard" and self.shards[board] == 3:
            self.boards[board] = {name: cases[name] for name in cases if self._shard_of(board, name) < 3}
            self.shards[board] = 2
            self.meant.append(event)
        elif event == "prune" and len(cases) > 60:
            self.boards[board] = dict(list(cases.items())[22:])
            self.meant.append(event)
        elif event in ACCIDENTS and board not in self.troubles:
            self.troubles[board] = event, night + (1 if event == "outage" else dice.choice([1, 1, 2, 4]))

    def _shard_of(self, board, name):
        return list(self.boards[board]).index(name) % self.shards[board] + 1

    def _test(self, board, run, start, may_retry):
        """Writes a board's files, and returns what is wrong with it."""
        trouble = self.troubles.get(board, [None])[0]
        faults = {trouble} - {None}
        if trouble == "dead board":
            return faults
        load = self.dice.uniform(1.5, 3) if self.dice.random() < 0.03 else 1  # a slow night, for all its tests
        self.loads[board].append(load)
        shards = {shard: [] for shard in range(1, self.shards[board] + 1)}
        for index, (name, case) in enumerate(self.boards[board].items()):
            child = ""
            if trouble == "few tests" and index >= 4:
                continue
            if trouble == "mass skip" and index:
                child = "<skipped/>"
            elif self.night in case.broken or (trouble == "outage" and index % 10):
                child = '<failure message="no"/>'
            elif self.night in case.flaky and self.dice.random() < case.flake_rate:
                child = self.dice.choice(['<failure message="at times"/>', "<flakyFailure/>"])
                case.flaked.append(self.night)
            if "<failure" in child:
                faults.add("failure")
            hiccup = self.dice.uniform(1.5, 4) if self.dice.random() < 0.01 else 1
            seconds = case.seconds_in(self.night) * self.dice.lognormvariate(0, case.noise) * load * hiccup
            shards[index % len(shards) + 1].append(f'<testcase name="{name}" time="{seconds:.3f}">{child}</testcase>')

        made = datetime.fromtimestamp(start - 72 * HOUR * (trouble == "old board"), UTC).isoformat()
        texts = {n: f'<testsuite timestamp="{made}">{"".join(own)}</testsuite>' for n, own in shards.items()}
        if trouble == "lost shard":
            del texts[len(texts)]
        elif trouble == "cut file":
            texts[1] = texts[1][:-40]
        files = {f"1-{shard}.xml": text for shard, text in texts.items()}
        if may_retry and 1 in texts and self.dice.random() < 0.4:  # the first try died, and the job was run again
            files |= {"1-1.xml": self.dice.choice(["", texts[1][:90]]), "2-1.xml": texts[1]}
        for name, text in files.items():
            path = self.folder / run / board / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            os.utime(path, (start + HOUR, start + HOUR))
        return faults

    def _touch(self, folder, time):
        for path in folder.rglob("*.xml"):
            os.utime(path, (time, time))
