"""Time the guard on streamed answers, against one pass over each finished answer."""

import argparse
import re
from functools import partial

import numpy as np

from benchmarks.workload import exchanges, seconds
from monitor import Monitor, Options, Verdict
from monitor.text.sentences import sentences


def guarded(monitor: Monitor, exchange: dict[str, str]) -> Verdict | None:
    """Stream an exchange's answer a word at a time, and return the guard's verdict."""
    guard = monitor.guard(re.findall(r"\s*\S+", exchange["response"]), exchange["prompt"])
    for _ in guard:
        pass
    return guard.verdict


def decided(verdict: Verdict) -> tuple:
    return verdict.action, verdict.rag, [(found.detector, found.span) for found in verdict.findings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    monitor = Monitor.load(options=Options(cache_windows=0, shadow=True))  # so that no stream ends early
    records = exchanges(given.answers)
    whole = monitor.score_many(records)
    same = sum(decided(guarded(monitor, each)) == decided(v) for each, v in zip(records, whole, strict=True))
    ways = monitor.score, partial(guarded, monitor)
    # The two take turns on each answer, which keeps its best round, so that a busy spell favours neither.
    times = [[[seconds(partial(way, each)) for way in ways] for each in records] for _ in range(given.rounds)]
    once, streamed = 1000 * np.min(times, axis=0).mean(0)
    tokens = np.mean([sum(part.tokens for part in verdict.parts) for verdict in whole])
    count = np.mean([len(list(sentences(each["response"]))) for each in records])
    print(f"{len(records)} exchanges of {tokens:.0f} tokens, with {count:.1f} sentences in an answer")
    print(f"one pass {once:.0f} ms; guard {streamed:.0f} ms, or {streamed / count:.1f} ms a sentence")
    print(f"the guard costs {streamed / once:.2f}x one pass, and decides the same on {same} of them")


if __name__ == "__main__":
    main()
