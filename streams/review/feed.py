"""Fills the queue from the alerts topic, and from the samples topic where traffic is sampled.

It keeps no offsets and joins no group: each start reads from the beginning, and the store drops
what it already has. So a new or restored database is complete, and two pages never split the alerts.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError

from monitor.schema.errors import MonitorError
from streams.pipeline.events import SOURCE, Alert, Quotation, Sample
from streams.review.store import Store
from streams.runtime.brokers import client_options, diagnose
from streams.runtime.client_patches import pace_retries
from streams.runtime.database import StorageError
from streams.runtime.logs import describe_exception, log
from streams.runtime.metrics import Metrics
from streams.settings import Settings

PAUSE, PATIENCE = 1.0, 10.0  # seconds between tries, and for a broker's answer
BATCH = 500
_KINDS: dict[str, type[Quotation]] = {Alert.kind: Alert, Sample.kind: Sample}


def _has_finite_figures(event: Quotation) -> bool:
    if not isinstance(event, Alert):
        return True
    weights = (each.weight for each in event.features)
    return all(map(math.isfinite, (event.score, event.ratio or 0, event.threshold, *weights)))


class Feed:
    def __init__(self, settings: Settings, store: Store, metrics: Metrics) -> None:
        self.problem: str | None = "connecting to Kafka"  # why alerts are not arriving
        self.unreadable = 0  # messages, since it last began to read the topic
        self._options, topics = client_options(settings), settings.kafka.topics
        self._topics = sorted({topics.alerts, *([topics.samples] if settings.review.sample_rate else [])})
        self._store, self._inspected = store, 0.0
        self._lag: dict[tuple[str, int], int] = {}
        metrics.lag = lambda: self._lag
        self._metrics, metrics.kafka_contact = metrics, time.time()
        about = "Messages on the alerts topic that are not readable alerts."
        self._skipped = metrics.counter("review_unreadable", about)

    async def run(self) -> None:
        """Until cancelled; it waits out a broker, a topic or a disk that is away."""
        while True:
            consumer = AIOKafkaConsumer(
                **{**self._options, "metadata_max_age_ms": 5000},  # to see new partitions
                auto_offset_reset="earliest",
                enable_auto_commit=False,
            )
            pace_retries(consumer._client)
            try:
                await consumer.start()
                self.unreadable = 0
                consumer.subscribe(self._topics)
                while True:
                    await self._step(consumer)
            except KafkaError as error:
                self._report(f"cannot read from Kafka ({await self._cause(error)})")
            finally:
                with suppress(TimeoutError, KafkaError):
                    await asyncio.wait_for(consumer.stop(), PAUSE)
            await asyncio.sleep(PAUSE)

    async def _cause(self, error: Exception) -> str:
        """Name a refused login too. It does not stop the server, since reviewers can go on working."""
        try:
            return describe_exception(await diagnose(self._options) or error)
        except MonitorError as refusal:
            return str(refusal)

    async def _step(self, consumer: Any) -> None:
        batches = await consumer.getmany(timeout_ms=int(PAUSE * 1000), max_records=BATCH)
        events = [event for batch in batches.values() for each in batch if (event := self._read(each))]
        while events:
            try:
                await asyncio.to_thread(self._store.add, events)
                break
            except StorageError as error:
                self._report(str(error))
                await asyncio.sleep(PAUSE)
        # The question queues behind a fetch, so asking after every batch would slow catching up.
        if self.problem or time.monotonic() > self._inspected + PAUSE:
            self._report(await self._inspect(consumer))
            self._inspected = time.monotonic()

    async def _inspect(self, consumer: Any) -> str | None:
        """An idle topic and a dead broker look alike until the broker is asked something."""
        partitions = list(consumer.assignment())
        if unseen := set(self._topics) - {each.topic for each in partitions}:
            return f"the topic {min(unseen)} cannot be seen; run `sae-monitor topics`, and check ACLs"
        try:
            async with asyncio.timeout(PATIENCE):
                ends = await consumer.end_offsets(partitions)
                self._lag = {tp: max(0, end - await consumer.position(tp)) for tp, end in ends.items()}
        except (TimeoutError, KafkaError):
            return "Kafka does not answer"
        return None

    def _read(self, message: Any) -> Quotation | None:
        header = (dict(message.headers).get("ce_type") or b"").decode(errors="replace")
        kind = header.split(".")[1] if header.startswith(f"{SOURCE}.") else Alert.kind
        if kind not in _KINDS:
            return None  # settings may send several kinds of event to one topic
        with suppress(ValueError, OverflowError):
            event = _KINDS[kind].model_validate_json(message.value or b"")
            if _has_finite_figures(event) and event.time.timestamp() > 0 and event.time.year < 9999:
                return event
        self.unreadable += 1
        self._skipped.inc()
        advice = "it is damaged, or from a newer sae-monitor; it is tried again at the next start"
        place = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
        log.error("unreadable_alert", **place, advice=advice)
        return None

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("alerts_not_arriving", problem=problem)
        elif self.problem and not problem:
            log.info("reading_alerts", topics=self._topics)
        if not problem:
            self._metrics.kafka_contact = time.time()
        self.problem = problem
