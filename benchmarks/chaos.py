"""Strike real workers on real Apache Kafka with each fault, and count what was lost. Exits 1 on any loss."""

# ruff: noqa: E402

import argparse
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])  # also keeps benchmarks/kafka.py from hiding the library

from tests.kafka_broker import Broker
from tests.kafka_broker.drill import Drill
from tests.kafka_broker.faults import FAULTS
from tests.tiny import build_profile

ROW = "{:<24} {:>8} {:>5} {:>11} {:>13} {:>9}  {}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"By default all: {', '.join(FAULTS)}")
    parser.add_argument("--records", type=int, default=10_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.faults) - FAULTS.keys():
        parser.error(f"no such fault: {', '.join(unknown)}")
    failed = False
    with tempfile.TemporaryDirectory() as scratch, Broker() as broker:
        profile = build_profile(Path(scratch))
        print(ROW.format("fault", "records", "lost", "duplicated", "ids differ", "recovery", ""), flush=True)
        for name in arguments.faults or FAULTS:
            (folder := Path(scratch) / name).mkdir()
            with Drill(broker, folder, profile, arguments.records, batch_tokens=2048) as drill:
                result = drill.result(FAULTS[name](drill.open()))
            print(ROW.format(name, *result[:4], f"{result.recovery:.1f} s", result.note), flush=True)
            failed |= bool(result.lost or result.mismatched)
    return failed


if __name__ == "__main__":
    sys.exit(main())
