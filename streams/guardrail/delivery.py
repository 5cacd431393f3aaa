"""All that an inline check waits for after its verdict: a durable append on the local disk."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from monitor.grounding.searches import Search
from monitor.schema.errors import MonitorError
from streams.pipeline.events import Event, Quotation, RagTrigger
from streams.pipeline.retrieval import Retrieval
from streams.review.store import Store
from streams.runtime.metrics import Metrics
from streams.settings import Settings
from streams.sinks.outbox import Deferred, Outbox
from streams.sinks.spool import Spool


class LocalDelivery:
    """Alerts and samples go to the review queue. Where there are brokers, every event goes to the outbox."""

    def __init__(
        self, settings: Settings, store: Store, metrics: Metrics, retrieval: Retrieval | None
    ) -> None:
        unstored = metrics.counter("unstored_events", "Events that a local database refused.", "outcome")
        outcomes = {outcome: unstored.labels(outcome) for outcome in ("held", "lost")}

        def count(outcome: str, events: int) -> None:
            outcomes[outcome].inc(events)

        patience = settings.http.publish_timeout
        self._queue: Spool[Quotation] | None = None
        self._spools: list[Spool[Any]] = []
        if settings.http.own_queue:
            self._queue = Spool(store.database, store.add, patience, count)
            self._spools.append(self._queue)
        elif not settings.brokers:
            raise MonitorError(
                "bad setting: http.own_queue = false needs brokers, or alerts would go nowhere"
            )
        self._outbox = Outbox(settings, metrics, retrieval) if settings.brokers else None
        if self._outbox:
            self._kafka = Spool[Event | Deferred](self._outbox.database, self._outbox.append, patience, count)
            self._spools.append(self._kafka)

    @property
    def works(self) -> bool:
        return not any(spool.problem for spool in self._spools)

    def background_tasks(self) -> list[Coroutine[Any, Any, None]]:
        return [*(spool.run() for spool in self._spools), *([self._outbox.run()] if self._outbox else [])]

    async def publish(self, events: Sequence[Event]) -> None:
        """Append the events. If one database fails, the other still gets them."""
        for_review = [event for event in events if isinstance(event, Quotation)]
        writes = [self._queue.put(for_review)] if for_review and self._queue else []
        if self._outbox:
            writes.append(self._append(self._outbox, events, "events"))
        for result in await asyncio.gather(*writes, return_exceptions=True) if writes else ():
            if result is not None:
                raise result

    async def defer(self, trigger: RagTrigger, search: Search) -> None:
        """Leave a trigger to be searched for later. Without brokers nobody would see it, so it is not."""
        if self._outbox:
            await self._append(self._outbox, [Deferred(trigger, search)], "searches")

    async def drain(self, seconds: float) -> None:
        """Write what is held in memory, and forward the outbox, for as long as `seconds` allows."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(spool.flush() for spool in self._spools))
                if self._outbox:
                    await self._outbox.drain()
                    await self._kafka.flush()  # it closes the file, whose log still holds what was sent

    async def _append(self, outbox: Outbox, items: Sequence[Event | Deferred], queue: str) -> None:
        await self._kafka.put(items)
        outbox.wake(queue)
