"""Time the default profile beside itself with eight more detectors."""

import argparse
import copy
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.workload import exchanges, messages, seconds
from monitor import Monitor, Options

MORE = 8
_COPIED = "misleading_claim"  # its head is far larger than one that `fit` makes for a user's own detector


def with_more(monitor: Monitor) -> Monitor:
    """Return a monitor on the same encoder, which also has copies of a built-in detector."""
    profile, names = monitor.profile, [f"copy_{number}" for number in range(MORE)]
    specs = [profile.manifest.detector(_COPIED).model_copy(update={"name": name}) for name in names]
    manifest = profile.manifest.model_copy(update={"detectors": [*profile.manifest.detectors, *specs]})
    heads = profile.heads | {name: copy.deepcopy(profile.heads[_COPIED]) for name in names}
    return Monitor(replace(profile, manifest=manifest, heads=heads), monitor.encoder, monitor.options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    monitor = Monitor.load(options=Options(cache_windows=0))
    monitors, many = (monitor, with_more(monitor)), exchanges(16, flagged=0)
    calls = {
        "exchanges, four to a call": [many[start::4] for start in range(4)],
        "one short answer": [[{"response": text}] for text in messages(25, 1, 15)],
    }
    for name, groups in calls.items():
        # The two take turns on each call, so that a busy spell of the machine favours neither.
        times = [[seconds(partial(each.score_many, group)) for each in monitors] for group in groups * rounds]
        base, more = np.transpose(times)
        print(f"{name}: {1000 * np.median(base):.1f} ms; {MORE} more add {np.median(more / base) - 1:.1%}")


if __name__ == "__main__":
    main()
