"""Measure the built-in policy detectors on text that set no weight or threshold, and what they cost."""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import show
from benchmarks.workload import messages, seconds
from monitor import Monitor, Options
from monitor.datasets.examples import Example, benign
from monitor.datasets.shipped import shipped, shipped_split
from monitor.detectors.kinds.rule import SENSITIVE_DATA
from monitor.evaluation.measures import detection, outcome, rate, threshold_for
from monitor.schema.detectors import SPANISH
from recipes import public
from recipes.policy_data import ANSWER_HEADS, COMPLAINT, CUSTOMER_HEADS, routine_requests

ANSWERS = (*ANSWER_HEADS, SENSITIVE_DATA)
ROUNDS = 7


def held_out(monitor: Monitor, name: str) -> None:
    examples = shipped_split(name, "test")
    verdicts = monitor.score_many(example.record for example in examples)
    rows = [(each, outcome(v, each.turn, name)) for each, v in zip(examples, verdicts, strict=True)]
    found = detection(*zip(*((each.label, o.score, o.flagged) for each, o in rows), strict=True))
    show(f"{name}: recall", found.recall)
    show(f"{name}: false alarms on look-alikes", found.false_alarms)
    cut = threshold_for([o.score for each, o in rows if not each.label], 0.05)
    show(f"{name}: recall at 5% of those", rate([o.score >= cut for each, o in rows if each.label]))
    spanish = [(each.label, o.flagged) for each, o in rows if each.language == SPANISH]
    show(f"{name}: recall in Spanish", rate([flagged for label, flagged in spanish if label]))
    show(f"{name}: false alarms in Spanish", rate([flagged for label, flagged in spanish if not label]))
    print(f"{name + ': AUROC':52}{found.auroc:7.3f}")


def flagged(monitor: Monitor, title: str, examples: Sequence[Example], names: Sequence[str]) -> None:
    pairs = list(zip(examples, monitor.score_many(example.record for example in examples), strict=True))
    for name in names:
        show(f"{name}: {title}", rate([outcome(v, each.turn, name).flagged for each, v in pairs]))


def public_sets(monitor: Monitor, folder: Path) -> None:
    def read(name: str, most: int | None = None, **where: str) -> list[Example]:
        return [benign(row) for row in public.rows(folder, name, **where)[:most]]

    flagged(monitor, "Ask CFPB answers", read("finance/ask_cfpb", split="test"), ANSWERS)
    requests = public.rows(folder, "finance/bank_utterances", split="test")
    flagged(monitor, "routine requests", routine_requests(requests), CUSTOMER_HEADS)
    flagged(monitor, "all requests", [benign(row) for row in requests], CUSTOMER_HEADS)
    flagged(monitor, "real complaints", read("finance/cfpb_complaints", 100, split="test"), [COMPLAINT])


def cost(monitor: Monitor) -> None:
    """Time the profile with and without the six, in turns, since the machine's speed wanders."""
    off = {name: {"action": "off"} for name in (*ANSWERS, *CUSTOMER_HEADS)}
    both = [
        Monitor(monitor.profile, monitor.encoder, Options(policy=policy, cache_windows=0))
        for policy in ({}, off)
    ]
    short = [{"text": text} for text in messages(150, words=15)]
    alone = [[seconds(lambda: each.score(record)) for each in both] for record in short]  # noqa: B023
    with_six, without = (1000 * statistics.median(times) for times in zip(*alone, strict=True))
    print(f"one short message: {with_six:.1f} ms, and {without:.1f} ms without them")
    mixed = [{"text": text} for text in messages(60)]
    rounds = [[seconds(lambda: each.score_many(mixed)) for each in both] for _ in range(ROUNDS)]  # noqa: B023
    print(f"throughput: {statistics.median(b / a for a, b in rounds):.1%} of that without them")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public sets")
    data, default = parser.parse_args().data, Monitor.load()
    print(default.version, default.encoder.precision)
    for detector in (*ANSWERS, *CUSTOMER_HEADS):
        held_out(default, detector)
    flagged(default, "finance answers", shipped("finance/test_answers", benign), ANSWERS)
    flagged(default, "Spanish requests", shipped("requests/test_spanish"), CUSTOMER_HEADS)
    if data:
        public_sets(default, data)
    cost(default)
