"""The real worker, with a model that is slowed and that fails on request.

A file named `fault` in $FAULT_FOLDER names the fault. A record whose id is `poison` always crashes the model.
"""

import os
import time
from pathlib import Path

import torch

from streams.cli.common import load_monitor
from streams.kafka.worker import Worker
from streams.runtime.service import run
from streams.settings import load_settings

SWITCH = Path(os.environ["FAULT_FOLDER"]) / "fault"
PAUSE = float(os.environ.get("FAULT_PAUSE", 0))  # seconds a pass, so that a fault finds work under way


def load():
    monitor = load_monitor(settings)
    plan, encode, poisoned = monitor.engine.planner.windows, monitor.encoder.encode, set()

    def watched_plan(job):
        for window in plan(job):
            if job.record.id == "poison":
                poisoned.add(window)
            yield window

    def faulty_encode(windows):
        fault, _, figure = (SWITCH.read_text() if SWITCH.exists() else "").partition(" ")
        if fault in ("once", "slow"):
            SWITCH.unlink()
        if fault == "memory" and len(windows) > int(figure):
            raise torch.OutOfMemoryError("CUDA out of memory")
        if fault in ("once", "broken") or poisoned.intersection(windows):
            raise RuntimeError("an injected fault")
        time.sleep(float(figure) if fault == "slow" else PAUSE)
        return encode(windows)

    monitor.engine.planner.windows, monitor.encoder.encode = watched_plan, faulty_encode
    return monitor


settings = load_settings()
run(settings, lambda _: Worker(settings, load, None))
