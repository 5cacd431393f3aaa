"""The gate for a lower precision: it may change under 0.5% of verdicts and under 0.003 AUROC."""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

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


class Decisions(NamedTuple):
    outcomes: dict[str, list[Any]]  # by validation set
    auroc: float  # of the bias detector


def decisions(monitor: Monitor) -> Decisions:
    """Score the validation sets."""
    validation = validation_datasets()
    sets = {task: getattr(validation, task) for task in ("bias", "topic", "sentiment")}
    found = {task: monitor.score_many(each.record for each in sets[task]) for task in sets}
    outcomes = {task: [outcome(task, verdict) for verdict in found[task]] for task in sets}
    return Decisions(outcomes, detection_of(BIAS, sets["bias"], found["bias"]).auroc)


def passes(name: str, found: Decisions, expected: Decisions) -> bool:
    """Print and return whether the decisions are close enough to those in float32."""
    sets = expected.outcomes
    changed = {
        task: sum(a != b for a, b in zip(found.outcomes[task], sets[task], strict=True)) for task in sets
    }
    share = sum(changed.values()) / sum(map(len, sets.values()))
    # The other sets must not dilute changed flags.
    worst = max(share, changed["bias"] / len(sets["bias"]))
    good = worst < MOST_CHANGED and abs(found.auroc - expected.auroc) < MOST_AUROC
    counts = ", ".join(f"{task} {changed[task]} of {len(sets[task])}" for task in sets)
    result = "passes" if good else "FAILS"
    print(f"{name:10} AUROC {found.auroc:.4f}; {share:.2%} changed ({counts}): {result}", flush=True)
    return good


def gate(device: str, precisions: list[str], profile: Path | None = None, fused: bool = True) -> bool:
    def run(precision: str) -> tuple[str, Decisions]:
        monitor = Monitor.load(profile, Options(device=device, precision=precision, compile=fused))
        return "fused" if monitor.engine.fused else monitor.encoder.precision, decisions(monitor)

    _, expected = run("float32")
    print(f"{'float32':10} AUROC {expected.auroc:.4f}")
    results = [passes(*run(precision), expected) for precision in precisions]
    return all(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precisions", nargs="*", default=["bfloat16", "int8"])
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="on a GPU")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    sys.exit(not gate(given.device, given.precisions, fused=given.compile))
