"""Trains the model of `websed why` on labelled logs, or cross-validates it by project. It needs LightGBM.

Each folder has a LABELS.tsv, whose `file` is SET/PROJECT/NAME.log.xz and whose `lines` are spans such as `12-15,40-40`,
counted at line feeds. Any one span is a right answer. NAME.good.log.xz, if it is there, is a log of the job passing.
"""

from __future__ import annotations

import argparse
import csv
import json
import lzma
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import lightgbm
import numpy

from websed.limits import Budget, Limits
from websed.matching.chunks import count_lines
from websed.results.reading.clues import Clues
from websed.results.reading.passages import MODEL_FILE, passages_in
from websed.results.reading.why import clues_in, usual_shapes

TREES = 150
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 10,
    "max_depth": 5,
    "min_data_in_leaf": 40,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 20,
    "feature_fraction": 0.25,
    "max_bin": 31,
    "seed": 1,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}
# There are few projects to learn from, so the model is told which way most features must point.
RISING = """diagnostic error_label exception crash failed_test assertion missing complaint error_word place loudness
    annotation in_failed_test in_failed_step last_loudness head_loudness paragraph_loudness loudness_above
    loudness_below loudness_around from_warning from_work"""
FALLING = """logged warning passed progress last_words advice command script repeats is_repeat failed_steps_before
    to_step_end passes_after said_after loud_after commands_after work_after loud_before loud_in_step below_loudest
    peaks_before from_peak to_peak from_first_peak from_last_peak from_known to_known from_loud to_loud from_diagnostic
    from_failed_test from_numbered from_heading to_assertion to_frame"""


class Example(NamedTuple):
    """A labelled log."""

    file: str
    clues: Clues
    features: dict[str, Sequence[float]]
    spans: list[set[int]]  # the numbers of each span's lines that are not empty

    @property
    def project(self) -> str:
        """A log that is in no project's folder is a project of its own."""
        return self.file.split("/")[1]

    @property
    def rows(self) -> Any:
        return numpy.array(list(self.features.values()), dtype=float).T


def examples_in(folder: Path) -> Iterator[Example]:
    """The folder's logs. One that seems to have succeeded is reported, and left out."""
    budget = Budget(Limits())
    with open(folder / "LABELS.tsv", encoding="utf-8") as table:
        labels = list(csv.DictReader(table, delimiter="\t"))
    for label in labels:
        data = lzma.decompress((folder / label["file"]).read_bytes())
        good = folder / label["file"].replace(".log", ".good.log")
        usual = usual_shapes([lzma.decompress(good.read_bytes())], budget) if good.exists() else ()
        clues = clues_in([data], usual, budget)
        if not clues:
            print("seems to have succeeded:", label["file"])
            continue
        # WebSed ends a line at a carriage return too. Of a line that was redrawn, the last text is what was labelled.
        ends = [0, *accumulate(count_lines(line + b"\n") for line in data.split(b"\n"))]
        worded = {number for number, text in zip(clues.numbers, clues.texts) if re.search("[A-Za-z0-9]", text)}
        spans = []
        for span in label["lines"].split(","):
            first, last = map(int, span.split("-"))
            drawn = (worded.intersection(range(ends[line - 1] + 1, ends[line] + 1)) for line in range(first, last + 1))
            spans.append({max(numbers) for numbers in drawn if numbers})
        yield Example(label["file"], clues, clues.features(), [span for span in spans if span])


def train(examples: Sequence[Example]) -> lightgbm.Booster:
    """A model of how likely each line is to be labelled. A long span counts for little more than a short one."""
    logs = Counter(example.project for example in examples)
    labels, weights = [], []
    for example in examples:
        weight = logs[example.project] ** -0.6
        labelled = set().union(*example.spans)
        for index in example.clues.candidates:
            is_labelled = example.clues.numbers[index] in labelled
            labels.append(is_labelled)
            weights.append(weight * (20 / len(labelled) ** 0.8 if is_labelled else 1))
    names = list(examples[0].features)
    signs = [(name in RISING.split()) - (name in FALLING.split()) for name in names]
    rows = numpy.vstack([example.rows for example in examples])
    data = lightgbm.Dataset(rows, numpy.array(labels), weight=numpy.array(weights), feature_name=names)
    return lightgbm.train({**PARAMETERS, "monotone_constraints": signs}, data, TREES)


def judge(example: Example, model: lightgbm.Booster) -> tuple[bool, float, bool]:
    """Whether some of the cause is shown, the share of its lines that is, and whether the headline is one of them."""
    passages = passages_in(example.clues, model.predict(example.rows, num_threads=1).tolist())
    text_of = dict(zip(example.clues.numbers, example.clues.texts))
    shown = {line.strip() for passage in passages for line in passage.text.split("\n")}
    spans = [[text_of[number].strip() for number in span] for span in example.spans]
    share = max((mean(line in shown for line in span) for span in spans), default=0)
    return share > 0, share, any(passage.headline in span for passage in passages for span in spans)


def cross_validate(examples: Sequence[Example], folds: int) -> dict[str, tuple[bool, float, bool]]:
    """Judges each log by a model that has seen no log of its project."""
    projects = list(dict.fromkeys(example.project for example in examples))
    scores: dict[str, tuple[bool, float, bool]] = {}
    for fold in range(folds):
        unseen = projects[fold::folds]
        model = train([example for example in examples if example.project not in unseen])
        scores |= {example.file: judge(example, model) for example in examples if example.project in unseen}
    return scores


def print_scores(scores: dict[str, tuple[bool, float, bool]]) -> None:
    """Prints the means for each set of logs."""
    by_set = defaultdict(list)
    for file, score in scores.items():
        by_set[file.split("/")[0]].append(score)
    for name, each in sorted(by_set.items()):
        shown, lines, headline = map(mean, zip(*each))
        print(f"{name}: {len(each)} logs, shown {shown:.1%}, lines {lines:.1%}, headline {headline:.1%}")


def save(model: lightgbm.Booster) -> None:
    """Writes the model as `passages.py` reads it, with a tree on each line."""

    def plain(node: dict[str, Any]) -> object:
        if "leaf_value" in node:
            return round(node["leaf_value"], 3)
        branches = plain(node["left_child"]), plain(node["right_child"])
        return [node["split_feature"], round(node["threshold"], 1), *branches]

    trees = [
        json.dumps(plain(tree["tree_structure"]), separators=(",", ":")) for tree in model.dump_model()["tree_info"]
    ]
    lines = ",\n".join(trees)
    Path(MODEL_FILE).write_text(
        f'{{"features": {json.dumps(model.feature_name())},\n"trees": [\n{lines}\n]}}\n', "utf-8"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.train_why", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--folds", type=int, metavar="N", help="cross-validate in N folds, and write no model")
    options = parser.parse_args()
    labelled_logs = [example for folder in options.folders for example in examples_in(folder)]
    if options.folds:
        print_scores(cross_validate(labelled_logs, options.folds))
    else:
        save(train(labelled_logs))
