"""The `review` server, which fills the queue from the alerts topic."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from monitor.schema.errors import MonitorError
from streams.review.app import build_app
from streams.review.context import ReviewContext
from streams.review.feed import Feed
from streams.review.store import Store
from streams.runtime.database import StorageError
from streams.runtime.logs import log
from streams.runtime.problems import Refusal
from streams.runtime.processes.child import Health
from streams.runtime.service import Service
from streams.settings import Settings

if TYPE_CHECKING:
    from monitor.scoring import Monitor


Load = Callable[[], "Monitor"]
EXPIRE_EVERY, PROBE_EVERY = 3600.0, 2.0  # seconds
PURGE_PAUSE = 0.1  # seconds between batches, in which waiting writers get their turn


class QueueService(Service):
    """A server that holds a review queue, and deletes its alerts and samples as they expire."""

    def __init__(self, settings: Settings, load: Load) -> None:
        super().__init__(settings)
        self._load, self.store = load, Store(settings.home, self.pseudonyms)

    def background_tasks(self) -> list[Coroutine[Any, Any, None]]:
        return [self._expire()]

    async def _expire(self) -> None:
        kept = self.settings.review
        purges = {"samples": lambda: self.store.samples.expire_batch(kept.sample_days, kept.retention_days)}
        if days := kept.retention_days:
            purges["alerts"] = lambda: self.store.expire_batch(days)
        while True:
            for what, purge in purges.items():
                deleted = 0
                try:
                    while batch := await asyncio.to_thread(purge):
                        deleted += batch
                        await asyncio.sleep(PURGE_PAUSE)
                except StorageError as error:
                    log.error("expiry_failed", error=str(error))
                if deleted:
                    log.info(f"{what}_expired", **{what: deleted}, retention_days=days)
            await asyncio.sleep(EXPIRE_EVERY)


class Review(QueueService):
    def __init__(self, settings: Settings, load: Load) -> None:
        super().__init__(settings, load)
        self._feed = feed = Feed(settings, self.store, self.metrics) if settings.brokers else None
        self._monitor: Monitor | None = None
        self._loading = asyncio.Lock()
        self._storage_works = True
        context = ReviewContext(settings, self.store, self._loaded, self._notice)
        self.app = build_app(context, self.metrics, health=self.health)
        if feed is None:
            log.warning("no_brokers", advice="only stored alerts are shown; give --brokers to read new ones")

    def background_tasks(self) -> list[Coroutine[Any, Any, None]]:
        return [*super().background_tasks(), self._probe(), *([self._feed.run()] if self._feed else [])]

    def health(self) -> Health:
        return Health(alive=True, ready=self._storage_works and not (self._feed and self._feed.problem))

    async def _probe(self) -> None:
        """Keep finding out whether the database takes writes, since an idle queue makes none."""
        while True:
            try:
                await asyncio.to_thread(self.store.database.probe)
            except StorageError as error:
                if self._storage_works:
                    log.error("storage_failed", error=str(error))
                self._storage_works = False
            else:
                if not self._storage_works:
                    log.info("storage_back", database=self.store.database.path.name)
                self._storage_works = True
            await asyncio.sleep(PROBE_EVERY)

    def _notice(self) -> str | None:
        if not self._storage_works:
            return "The database cannot be written, so decisions and new alerts cannot be stored."
        if self._feed is None:
            return "No Kafka brokers are set, so this page shows only the alerts in its database."
        if self._feed.problem:
            return f"New alerts are not arriving: {self._feed.problem}."
        if count := self._feed.unreadable:
            return (
                f"Messages on the alerts topic that could not be read: {count}. The server's log names them."
            )
        return None

    async def _loaded(self) -> "Monitor":
        """Load the model, which is needed only once somebody tries a text or asks for an explanation."""
        async with self._loading:
            try:
                monitor = self._monitor = self._monitor or await asyncio.to_thread(self._load)
            except MonitorError as error:
                raise Refusal(503, "no_model", str(error)) from None
        return monitor
