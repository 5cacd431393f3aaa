"""The gate for a lower precision: it may change under 0.5% of verdicts and under 0.003 AUROC."""

import argparse

from monitor import Monitor, Options, Verdict
from monitor.fitting.datasets import validation_datasets
from monitor.fitting.measures import bias_detection


def outcome(verdict: Verdict) -> list[bool]:
    return [part.bias.flagged for part in verdict.parts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precisions", nargs="*", default=["bfloat16", "int8"])
    parser.add_argument("--device", default="cpu")
    given, examples = parser.parse_args(), validation_datasets().bias
    found = {}
    for precision in ("float32", *given.precisions):
        monitor = Monitor.load(options=Options(device=given.device, precision=precision))
        found[precision] = verdicts = monitor.score_many(example.record for example in examples)
        changed = sum(outcome(a) != outcome(b) for a, b in zip(verdicts, found["float32"], strict=True))
        auroc = bias_detection(examples, verdicts).auroc
        print(f"{precision:10}AUROC {auroc:.4f}; {changed} of {len(examples)} verdicts differ from float32's")
