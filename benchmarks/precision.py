"""The gate for a lower precision: it may change under 0.5% of verdicts and under 0.003 AUROC."""

import argparse
import sys
from pathlib import Path
from typing import Any

from monitor import Monitor, Options, Verdict
from monitor.datasets.shipped import validation_datasets
from monitor.evaluation.measures import detection_of
from monitor.schema.verdict import BIAS

MOST_CHANGED, MOST_AUROC = 0.005, 0.003


def outcome(task: str, verdict: Verdict) -> Any:
    """The decision that a validation set is about."""
    if task == "sentiment":
        return verdict.headline.sentiment
    return [part.bias.flagged if task == "bias" else part.finance.on_topic for part in verdict.parts]


def gate(device: str, precisions: list[str], profile: Path | None = None, fused: bool = True) -> bool:
    validation = validation_datasets()
    sets = {task: getattr(validation, task) for task in ("bias", "topic", "sentiment")}

    def run(precision: str) -> tuple[str, dict[str, list[Any]], float]:
        monitor = Monitor.load(profile, Options(device=device, precision=precision, compile=fused))
        found = {task: monitor.score_many(each.record for each in sets[task]) for task in sets}
        outcomes = {task: [outcome(task, verdict) for verdict in found[task]] for task in sets}
        name = "fused" if monitor.engine.fused else monitor.encoder.precision
        return name, outcomes, detection_of(BIAS, sets["bias"], found["bias"]).auroc

    (_, expected, reference), passed = run("float32"), True
    print(f"{'float32':10}AUROC {reference:.4f}")
    for precision in precisions:
        name, outcomes, auroc = run(precision)
        changed = {
            task: sum(a != b for a, b in zip(outcomes[task], expected[task], strict=True)) for task in sets
        }
        share = sum(changed.values()) / sum(map(len, sets.values()))
        # The other sets must not dilute changed flags.
        worst = max(share, changed["bias"] / len(sets["bias"]))
        passed &= (good := worst < MOST_CHANGED and abs(auroc - reference) < MOST_AUROC)
        counts = ", ".join(f"{task} {changed[task]} of {len(sets[task])}" for task in sets)
        result = "passes" if good else "FAILS"
        print(f"{name:10}AUROC {auroc:.4f}; {share:.2%} changed ({counts}): {result}")
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precisions", nargs="*", default=["bfloat16", "int8"])
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="on a GPU")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    sys.exit(not gate(given.device, given.precisions, fused=given.compile))
