"""The Faust worker. A record's offset is committed only after the brokers have all its events."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

from fastapi import FastAPI

from monitor.schema.errors import MonitorError
from streams.kafka.admin import start_at_latest
from streams.kafka.ledger import Ledger
from streams.kafka.patches import App, Consumer
from streams.pipeline.events import Origin
from streams.pipeline.otlp import process_message
from streams.pipeline.pipeline import Pipeline
from streams.pipeline.retrieval import Retrieval, SearchMany
from streams.runtime.logs import log
from streams.runtime.processes.child import Health
from streams.runtime.server import health_router
from streams.runtime.service import Service
from streams.settings import Settings
from streams.sinks.publisher import Publisher
from streams.sinks.webhook import open_webhook

if TYPE_CHECKING:
    from monitor.scoring import Monitor

COMMIT_EVERY, LAG_EVERY = 0.3, 2.0
REBALANCE_GRACE, SHUTDOWN_GRACE = 1.0, 4.0  # seconds for records in hand; the rest are delivered again


class Worker(Service):
    shutdown_limit = 9.0

    def __init__(self, settings: Settings, load: Callable[[], "Monitor"], search: SearchMany | None) -> None:
        super().__init__(settings)
        self._load, self._search = load, search
        self._publisher = Publisher(settings, self.metrics, stop_if_denied=True)
        self._consumer: Consumer | None = None
        self._records: set[asyncio.Task[None]] = set()
        self._lag: dict[tuple[str, int], int] = {}
        self.metrics.lag = lambda: self._lag
        self.app = FastAPI(openapi_url=None)
        self.app.include_router(health_router(self.metrics, self.health))

    def background_tasks(self) -> list[Coroutine[Any, Any, None]]:
        return [self._work()]

    async def drain(self) -> None:
        """Commit what can be finished soon, and leave the group."""
        if self._consumer:
            self._consumer.fetching = False
            await self._let_go(0 if self.failure else SHUTDOWN_GRACE)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._consumer.app.stop(), 3)

    def health(self) -> Health:
        joined = bool(self._consumer and self._consumer.joined)
        return Health(alive=not self.failure, ready=joined and not self.stopping.is_set())

    async def _work(self) -> None:
        await self._held.enter_async_context(self._publisher)
        # The group is joined last, so that no partition waits on a worker that is still warming up.
        monitor, _ = await asyncio.gather(asyncio.to_thread(self._load), self._prepare_kafka())
        log.info("model_ready", profile=monitor.version, device=str(monitor.device))
        self._pipeline = Pipeline(
            monitor,
            metrics=self.metrics,
            pseudonyms=self.pseudonyms,
            webhook=open_webhook(self.settings.webhook, self.metrics),
            retrieval=Retrieval(self._search, self.metrics) if self._search else None,
            publish=self._publisher.publish,
            sample_rate=self.settings.review.sample_rate,
        )
        await self._held.enter_async_context(self._pipeline)
        datadir = TemporaryDirectory(prefix="sae-monitor-")  # Faust wants one, and leaves it empty
        app = self._build(self._held.enter_context(datadir))
        self._consumer = consumer = cast(Consumer, app.consumer)
        self.metrics.kafka_contact = time.time()  # so that never joining the group shows too
        await asyncio.gather(
            app.start(),
            self._every(COMMIT_EVERY, consumer.commit_finished),
            self._every(COMMIT_EVERY, consumer.raise_if_broken),
            self._every(LAG_EVERY, self._measure_lag),
            self._every(COMMIT_EVERY, self._inspect),
        )

    async def _prepare_kafka(self) -> None:
        inputs = await self._wait_for_topics()
        if self.settings.kafka.start_from == "latest":
            while not await asyncio.to_thread(start_at_latest, self.settings, inputs):
                await asyncio.sleep(1)

    async def _wait_for_topics(self) -> list[str]:
        """Return the input topics that can be read, once there is one and every output exists."""
        topics, tries = self.settings.kafka.topics, 0
        while missing := await self._publisher.missing([*topics.inputs, *self.settings.output_topics]):
            if tries % 20 == 3:
                # One input is enough to start with.
                if (denied := {name for name in missing if missing[name]}) and not denied < set(
                    topics.inputs
                ):
                    raise MonitorError(f"Kafka refuses access to {', '.join(sorted(denied))}; check the ACLs")
                advice = "run `sae-monitor topics`; check ACLs"
                log.warning("topics_missing", topics=list(missing), advice=advice)
                if set(missing) < set(topics.inputs):
                    break
            tries += 1
            await asyncio.sleep(0.5)
        return [name for name in topics.inputs if name not in missing]

    def _build(self, datadir: str) -> App:
        app = App(self.settings, self.metrics, datadir, self.fail)
        inputs = self.settings.kafka.topics.inputs
        source = app.topic(*inputs, key_serializer="raw", value_serializer="raw", acks=False)

        @app.agent(source, name="score")
        async def score(stream: Any) -> None:
            consumer = cast(Consumer, app.consumer)
            async for event in stream.noack().events():
                if ledger := consumer.take(event.message):
                    task = asyncio.create_task(self._handle(event.message, ledger))
                    self._records.add(task)
                    task.add_done_callback(self._records.discard)

        async def on_revoked(*_: Any, **__: Any) -> None:
            await self._let_go(REBALANCE_GRACE)

        app.on_partitions_revoked.connect(on_revoked)
        return app

    async def _handle(self, message: Any, ledger: Ledger) -> None:
        origin = Origin(message.topic, message.partition, message.offset)
        arrived = message.timestamp if (message.timestamp or 0) > 0 else None
        try:
            await process_message(self._pipeline, message.value, message.tp, origin=origin, arrived=arrived)
        except Exception as error:
            self.fail(error)
        else:
            ledger.finish(message.offset)

    async def _let_go(self, grace: float) -> None:
        """Finish what can be finished soon, drop the rest, and commit."""
        assert self._consumer is not None
        self._consumer.revoke()
        if self._records:
            await asyncio.wait(self._records, timeout=grace)
        for task in self._records:
            task.cancel()
        await self._consumer.commit_finished()

    async def _every(self, seconds: float, step: Callable[[], Awaitable[None]]) -> None:
        while not self.stopping.is_set():
            await step()
            await asyncio.sleep(seconds)

    async def _measure_lag(self) -> None:
        assert self._consumer is not None
        if await self._consumer.measure_lag():
            self.metrics.kafka_contact = time.time()

    async def _inspect(self) -> None:
        assert self._consumer is not None
        self._lag = {tp: ledger.lag for tp, ledger in self._consumer.ledgers.items()}
        self._pipeline.watch.raise_if_broken(self.settings.kafka.stall_timeout)
