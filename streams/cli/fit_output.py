"""What `fit` and `train-sae` print."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from monitor.formats.spreadsheets import BYTE_ORDER_MARK, csv_line
from monitor.text.masking import mask
from streams.cli.common import err, out
from streams.cli.display import printable

if TYPE_CHECKING:
    from monitor.detectors.tree import Tree
    from monitor.fitting.own_detector import Learnt
    from monitor.fitting.own_model import Standing
    from monitor.fitting.regression import Change
    from monitor.fitting.to_label import Candidate
    from monitor.profile.profile import Profile
    from monitor.schema.progress import Progress

_LOG_SECONDS = 15


def logged(bar: "Progress") -> "Progress":
    """Off a terminal there is no bar, so a long job prints a line now and then."""
    last = -float("inf")

    def log(task: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_SECONDS:
            err.print(f"{task}: {done:,} of {total:,}")
            last = time.monotonic()

    return bar if err.is_terminal else log


class FitPrinter:
    """Prints what a fit reports."""

    def __init__(self, bar: "Progress", to_label: Path) -> None:
        self._progress, self._to_label = logged(bar), to_label

    def progress(self, task: str, done: int, total: int) -> None:
        self._progress(task, done, total)

    def note(self, text: str) -> None:
        out.print(text, soft_wrap=True)

    def warning(self, text: str) -> None:
        warn(text)

    def changes(self, changes: Sequence["Change"]) -> None:
        print_changes(changes)

    def standings(self, standings: Sequence["Standing"]) -> None:
        print_standings(standings)

    def learnt(self, detector: str, learnt: "Learnt") -> None:
        print_learnt(detector, learnt)

    def to_label(self, candidates: Sequence["Candidate"]) -> None:
        """Write the rows for a person to label. They are not masked, so the file is private."""
        self._to_label.parent.mkdir(parents=True, exist_ok=True)
        self._to_label.touch(0o600, exist_ok=False)
        with self._to_label.open("w", encoding="utf-8", newline="") as file:
            file.write(BYTE_ORDER_MARK + csv_line(("label", "prompt", "response", "text", "score", "source")))
            for each in candidates:
                texts = {
                    "prompt": each.prompt,
                    each.role if each.role in ("prompt", "response") else "text": each.text,
                }
                file.write(
                    csv_line(("", *map(texts.get, ("prompt", "response", "text")), each.score, each.source))
                )
        self.note(f"Wrote the {len(candidates)} rows most worth labelling to {self._to_label}.")


def print_learnt(detector: str, learnt: "Learnt") -> None:
    found, table = learnt.cross_validated, _table(detector, "", "95% interval", "")
    for name, rate in (
        ("recall, cross-validated", found.recall),
        ("false alarms, cross-validated", found.false_alarms),
        ("shipped ordinary text flagged", learnt.ordinary_flagged),
    ):
        table.add_row(
            name,
            f"{rate.value:.0%}",
            "{:.0%} to {:.0%}".format(*rate.interval),
            f"{rate.hits} of {rate.total}",
        )
    out.print(table)
    out.print(f"AUROC, cross-validated: {found.auroc or 0:.3f}", end="\n\n")
    features = _table("feature", "share", "The features that it leans on (labels are machine-made)")
    for feature, meaning, share in learnt.features:
        features.add_row(str(feature), f"{share:.0%}", Text(printable(meaning)))
    doubts = _table("row", "label", "score", "The rows that it finds most doubtful: check their labels")
    for example, label, score in learnt.doubts:
        doubts.add_row(
            Text(printable(example.source)),
            str(label),
            f"{score:.2f}",
            Text(printable(mask(example.text, 0, 160))),
        )
    for listing in (features, doubts):
        out.print(listing)
        out.print()
    if found.recall.interval[0] <= found.false_alarms.interval[1]:
        warn(
            f"These rows do not show that {detector} is better than chance. Label more before you rely on it."
        )


def print_saved(profile: "Profile", folder: Path, with_tree: bool) -> None:
    if with_tree and profile.tree:
        print_tree(profile.tree, profile.labels)
    manifest = profile.manifest
    thresholds = [f"{spec.name} {spec.threshold}" for spec in manifest.detectors]
    finance = manifest.finance
    longest = f" over {finance.shorter[-1].tokens} tokens" if finance.shorter else ""
    thresholds.append(f"finance share {finance.threshold}{longest}")
    out.print(f"Saved {profile.version} in {folder}. Thresholds: {', '.join(thresholds)}.", soft_wrap=True)


def print_changes(changes: Sequence["Change"]) -> None:
    table = _table("on the shipped validation sets", "before", "after")
    for change in changes:
        before = "" if change.before is None else f"{change.before:.3f}"
        table.add_row(
            change.measure, before, f"{change.after:.3f}", style="red" if change.regressed else None
        )
    if changes:
        out.print(table)


def print_standings(standings: Sequence["Standing"]) -> None:
    from monitor.fitting.own_model import FEW

    table = _table("detector", "examples", "on shipped, unseen examples", "chance")
    for each in standings:
        figures = f"{each.examples:,}", f"{each.result.value:.0%} {each.measure}", f"{each.chance:.0%}"
        table.add_row(each.detector, *figures, style=None if each.fitted else "red")
    out.print(table)
    if failed := [each.detector for each in standings if not each.fitted]:
        warn(f"Could not fit: {', '.join(failed)}. No better than chance: left out, and reported as a gap.")
    else:
        out.print("Every detector was fitted, and beat chance.")
    if weak := [each.detector for each in standings if each.fitted and each.result.value < 0.5]:
        warn(f"Too weak to rely on, missing over half: {', '.join(weak)}. Try more data or a deeper layer.")
    if thin := [each.detector for each in standings if each.examples < FEW]:
        warn(f"Resting on little data (under {FEW:,} examples): {', '.join(thin)}.")


def print_tree(tree: "Tree", labels: Sequence[str]) -> None:
    if not (trial := tree.trial):
        return
    held_out = f"from {trial.first_test_day} on" if trial.first_test_day else "held out at random"
    out.print(f"Tree fitted on {trial.trained_on:,} headlines and tested on {trial.tested_on:,} {held_out}.")
    counts = zip(tree.classes, tree.nodes[0].counts, strict=True)
    out.print("Labels in training: " + ", ".join(f"{label} {count:,}" for label, count in counts))
    table = _table("", "macro F1", "accuracy", "balanced accuracy")
    interval = " (95%: {:.3f} to {:.3f})".format(*trial.interval)
    for name, scores, more in (("tree", trial.tree, interval), ("majority baseline", trial.majority, "")):
        figures = f"{scores.macro_f1:.3f}", f"{scores.accuracy:.3f}", f"{scores.balanced_accuracy:.3f}{more}"
        table.add_row(name, *figures)
    out.print(table)
    features = _table("importance", "feature", "label")
    for feature, weight in list(tree.importances.items())[:5]:
        features.add_row(f"{weight:.3f}", str(feature), printable(labels[feature]))
    if tree.importances:
        out.print(features)
    if not trial.first_test_day:
        warn(
            "No column of dates was found. A label that depends on the day, as prices do, needs --tree-time."
        )
    if not trial.beats_chance:
        warn("The tree did no better than chance. Do not act on its predictions.")


def warn(note: str) -> None:
    err.print(printable(note), style="yellow", soft_wrap=True)


def _table(*headings: str) -> Table:
    return Table(*headings, box=None, pad_edge=False)
