"""The two processes that benchmarks/kafka.py compares: `bare` Faust, and the worker with a `free` model."""

import asyncio
import os
import sys
from typing import Any

import faust

from monitor.records import parse_record
from streams.cli.common import load_monitor
from streams.kafka.worker import Worker
from streams.runtime.service import run
from streams.settings import load_settings

settings = load_settings()


async def bare() -> None:
    """Consume and produce, with Faust's defaults and no wait for acknowledgements."""
    topics = settings.kafka.topics
    app = faust.App(
        settings.kafka.group,
        broker=f"kafka://{settings.brokers}",
        datadir=os.environ["SAE_MONITOR_HOME"],
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
    )
    output = app.topic(topics.verdicts)

    @app.agent(app.topic(topics.exchanges), name="copy")
    async def copy(stream: Any) -> None:
        async for value in stream:
            await output.send(value=value)

    await app.start()
    await asyncio.Event().wait()


def free() -> Any:
    """Every record gets one clean exchange's windows and verdict; all else is the real worker."""
    monitor: Any = load_monitor(settings)
    sample = parse_record({"prompt": "What is the fee?", "response": "It is ten dollars a month."})
    job, verdict = monitor.plan(sample), monitor.score(sample)
    verdict.flagged = verdict.rag.triggered = False

    results, engine = dict.fromkeys(job.windows, ()), monitor.engine
    engine.planner.windows = lambda _: iter(job.windows)
    engine.runner.run = lambda *_: results
    engine.judge.draft = lambda job, _: verdict.model_copy(update={"id": job.record.id})
    return monitor


if __name__ == "__main__":
    asyncio.run(bare()) if sys.argv[1] == "bare" else run(settings, lambda _: Worker(settings, free, None))
