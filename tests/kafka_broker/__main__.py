"""Run Apache Kafka in the foreground, on loopback, with fresh data."""

import argparse
import shutil
import signal
import sys

from tests.kafka_broker import Broker

parser = argparse.ArgumentParser(prog="python -m tests.kafka_broker", description=__doc__)
parser.add_argument("--port", type=int, default=9092)
port = parser.parse_args().port
if not (shutil.which("java") and shutil.which("mvn")):
    sys.exit("Kafka needs Java 17 or later, and Maven. On Debian: apt install default-jre-headless maven")
for number in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.default_int_handler)
try:
    print("Starting Apache Kafka; the first run downloads its jars.", flush=True)
    with Broker(port) as broker:
        print(f"Kafka is ready at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        sys.exit(broker.process.wait())
except KeyboardInterrupt:
    pass
except (OSError, RuntimeError) as error:
    sys.exit(f"error: {error}")
