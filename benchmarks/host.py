"""Time the host's work from text to verdicts, with the pass replaced by a no-op."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.workload import FLAGGED_SHARE, workloads

_HERE = Path(__file__).parent
# One passage in this many is flagged, for each of `workloads`. An exchange has about three passages.
_FLAG_EVERY = round(3 / FLAGGED_SHARE), 1, 0


@contextmanager
def scorer(checkout: Path) -> Iterator[Callable[[int, list[dict]], list[float]]]:
    """Run `no_op` on a checkout's code. It has one thread for torch, whose idle ones would spin."""
    env = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", _HERE / "no_op.py"], env=env, **pipes) as process:

        def score(flag_every: int, records: list[dict]) -> list[float]:
            print(json.dumps([flag_every, records]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout of dfa7893, to time in turns with this one")
    parser.add_argument("--records", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=7)
    given = parser.parse_args()
    checkouts = [_HERE.parent, *filter(None, [given.against])]
    rounds = [workloads(given.records, seed) for seed in range(given.rounds)]
    with ExitStack() as stack:
        scorers = [stack.enter_context(scorer(checkout.resolve())) for checkout in checkouts]
        for name, flag_every in zip(rounds[0], _FLAG_EVERY, strict=True):
            found = np.array([[score(flag_every, each[name]) for score in scorers] for each in rounds])
            took, tokens, flagged = found.T  # each is [checkouts, rounds]
            cost, count = 1e6 * took / tokens, len(rounds[0][name])
            print(
                f"{name}: {tokens[0].mean() / count:.0f} tokens each, {flagged[0].mean() / count:.1%} flagged"
            )
            for checkout, own in zip(checkouts, cost, strict=True):
                print(f"  {np.median(own):.2f} µs a token, and {own[0]:.2f} in the first round: {checkout}")
            if given.against:
                print(f"  this checkout takes {np.median(cost[0] / cost[1]):.2f} of the other's time")


if __name__ == "__main__":
    main()
