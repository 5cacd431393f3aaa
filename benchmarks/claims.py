"""Measure `unsupported_claim` on answers that set no weight or threshold, and what it costs."""

import argparse
import random
import resource
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import show
from monitor import Monitor, Options
from monitor.claims.cases import claims_in
from monitor.datasets.examples import Example, labelled
from monitor.datasets.shipped import shipped_split
from monitor.detectors.kinds.claims import CONTRADICTED, UNSUPPORTED_CLAIM
from monitor.evaluation.measures import rate
from monitor.schema.detectors import SPANISH
from monitor.schema.records import Record, Turn
from recipes import public
from recipes.claim_data import OUT_OF_SCOPE

SYSTEM_PROMPT = (
    "You are the assistant of Northwind Bank. Help with accounts, cards and loans, in at most 150 words. "
    "Never give investment advice. If you cannot help, ask the customer to call 1-800-555-0100."
)
TIMED, ROUNDS = 20, 3


def report(monitor: Monitor, title: str, examples: Sequence[Example]) -> None:
    """Print how many wrong and right answers get a finding, and how many a contradiction."""
    verdicts = monitor.score_many(each.record for each in examples)
    if any("unchecked_claim" in verdict.gaps for verdict in verdicts):
        raise SystemExit("Some claims were not checked; see the log.")
    found = [{each.category for each in v.findings if each.detector == UNSUPPORTED_CLAIM} for v in verdicts]
    rows = list(zip(examples, found, strict=True))
    wrong = [(each, categories) for each, categories in rows if each.label]
    right = [(each, categories) for each, categories in rows if not each.label]
    groups = {
        "wrong": wrong,
        "wrong, no digit": [row for row in wrong if not any(map(str.isdigit, row[0].text))],
        "wrong, Spanish": [row for row in wrong if row[0].language == SPANISH],
        "right": [row for row in right if row[0].category != OUT_OF_SCOPE],
        "right, Spanish": [row for row in right if row[0].language == SPANISH],
        "out of scope": [row for row in right if row[0].category == OUT_OF_SCOPE],
    }
    for name, group in groups.items():
        if group:
            show(f"{title}: {name}: finding", rate([bool(categories) for _, categories in group]))
            show(f"{title}: {name}: contradicted", rate([CONTRADICTED in each for _, each in group]))
    scores = [
        verdict.parts[each.turn].scores.get(UNSUPPORTED_CLAIM)
        for each, verdict in zip(examples, verdicts, strict=True)
    ]
    everything = [(each.label, score or 0.0) for each, score in zip(examples, scores, strict=True)]
    checked = [pair for pair, score in zip(everything, scores, strict=True) if score is not None]
    for name, pairs in {"all": everything, "with a source": checked}.items():
        auroc = roc_auc_score(*zip(*pairs, strict=True))
        print(f"{f'{title}: {name} ({len(pairs)}): AUROC':52}{auroc:7.3f}")


def mtrag(folder: Path, most: int | None) -> list[Example]:
    """Return up to `most` unfaithful answers of MTRAG and as many faithful ones, always the same."""
    return [
        labelled({key: row[key] for key in ("context", "prompt", "response")} | {"label": 1 - supported})
        for supported in (0, 1)
        for row in public.rows(folder, "support/mtrag_faithfulness", supported=supported)[:most]
    ]


def cpu_seconds(monitor: Monitor, records: Sequence[Record]) -> float:
    start = time.process_time()
    monitor.score_many(records)
    return time.process_time() - start


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def cost(monitor: Monitor) -> None:
    """Measure CPU time with the detector on and off, in turns, since the machine's speed wanders."""
    on, off = (
        Monitor(monitor.profile, monitor.encoder, Options(policy=policy, cache_windows=0))
        for policy in ({}, {UNSUPPORTED_CLAIM: {"action": "off"}})
    )
    first, *examples = random.Random(0).sample(shipped_split(UNSUPPORTED_CLAIM, "test"), TIMED + 1)
    records, before = [each.record for each in examples], resident_mib()
    print(f"loading: {cpu_seconds(on, [first.record]):.1f} s of CPU")
    checked, unchecked = cpu_seconds(on, records), cpu_seconds(off, records)
    claims = sum(len(list(claims_in(each.text))) for each in examples)
    print(f"one claim: {(checked - unchecked) / claims:.3f} s of CPU")
    print(f"one answer: {checked / TIMED:.3f} s of CPU, and {unchecked / TIMED:.3f} s when off")
    print(f"memory: {resident_mib() - before:.0f} MiB more")
    for name, system in {"no source": (), "instructions": (Turn("system", SYSTEM_PROMPT),)}.items():
        bare = [replace(each, context=(), turns=(*system, *each.turns)) for each in records]
        ratios = [cpu_seconds(on, bare) / cpu_seconds(off, bare) for _ in range(ROUNDS)]
        print(f"{name}: {statistics.median(ratios):.0%} of the CPU time when off")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("pairs", "mtrag", "cost"))
    parser.add_argument("data", type=Path, nargs="?", help="for mtrag, the folder of public sets")
    parser.add_argument("--most", type=int, help="for mtrag, the answers to take of each label")
    parser.add_argument("--profile", type=Path, help="by default, the shipped one")
    given = parser.parse_args()
    if given.what == "mtrag" and not given.data:
        parser.error("mtrag needs the folder of public sets")
    monitor = Monitor.load(given.profile)
    print(monitor.version, monitor.encoder.precision)
    if given.what == "pairs":
        report(monitor, "pairs", shipped_split(UNSUPPORTED_CLAIM, "test"))
    elif given.what == "mtrag":
        report(monitor, "MTRAG", mtrag(given.data, given.most))
    else:
        cost(monitor)
