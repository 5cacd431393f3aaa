"""Keep inline checks' events on disk, and forward them to Kafka after the reply has gone."""

import asyncio
import fcntl
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, get_args

from prometheus_client import Gauge
from pydantic import ConfigDict

from monitor.grounding.searches import Search
from monitor.schema.errors import MonitorError
from monitor.text.masking import mask
from streams.pipeline.events import Event, Kind, RagTrigger
from streams.pipeline.retrieval import Retrieval
from streams.runtime.database import Database, StorageError
from streams.runtime.logs import log
from streams.runtime.metrics import PREFIX, Metrics
from streams.settings import Settings
from streams.sinks.publisher import Publisher
from streams.sinks.spool import OnlyAlertsWritten

FILE = "outbox.db"
PAUSE = 1.0  # seconds between looks at a queue that nothing has been added to
LINGER = 0.05  # seconds for more events to gather, since each round of forwarding costs a write
_BATCH = {"events": 500, "searches": 32}
_FORMATS = (
    "CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, body TEXT)",
    "CREATE TABLE searches (number INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT, query TEXT, answer TEXT)",
)
_USED = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class _Stored(Event):
    """An event as it was written, so that one from another version gains no field and loses none."""

    model_config = ConfigDict(extra="allow")


_KINDS: dict[str, type[Event]] = {kind: type("Stored", (_Stored,), {"kind": kind}) for kind in get_args(Kind)}


class Deferred(NamedTuple):
    """A trigger that still needs its passages."""

    trigger: RagTrigger
    search: Search


class Outbox:
    """Events and deferred triggers wait in a queue each, so that a slow search never delays an alert.

    Processes that share the file take turns to forward a queue, so that no event is sent twice.
    """

    def __init__(self, settings: Settings, metrics: Metrics, retrieval: Retrieval | None) -> None:
        self.database = Database(settings.home / FILE, *_FORMATS)
        self._publisher, self._retrieval, self._limits = (
            Publisher(settings, metrics),
            retrieval,
            settings.http,
        )
        self._added = {queue: asyncio.Event() for queue in _BATCH}
        self._caught_up = dict.fromkeys(_BATCH, 0.0)  # when each queue last held nothing older
        about = "Events that have waited on disk for Kafka for longer than http.publish_timeout."
        Gauge("outbox_events", about, namespace=PREFIX, registry=metrics.registry).set_function(self._overdue)

    def append(self, items: Sequence[Event | Deferred]) -> None:
        """Write items in one transaction. It blocks. Once the outbox is full it still takes alerts."""
        events = [(item.kind, item.model_dump_json()) for item in items if isinstance(item, Event)]
        searches = [
            (item.trigger.model_dump_json(), *map(mask, item.search))
            for item in items
            if isinstance(item, Deferred)
        ]
        with self.database.write() as db:
            if full := db.execute(_USED).fetchone()[0] >= self._limits.outbox_bytes:
                events, searches = [row for row in events if row[0] == "alert"], []
            db.executemany("INSERT INTO events (kind, body) VALUES (?, ?)", events)
            db.executemany("INSERT INTO searches (body, query, answer) VALUES (?, ?, ?)", searches)
        if full:
            raise OnlyAlertsWritten("Kafka is away and the outbox is full; see the setting http.outbox_bytes")

    def wake(self, queue: str) -> None:
        """Say that something has been appended to `events` or to `searches`."""
        self._added[queue].set()

    async def run(self) -> None:
        """Forward what waits, until cancelled. A refused login or a dead producer ends it."""
        async with self._publisher:
            await self._publisher.connect()
            queues = [
                asyncio.create_task(self._forward(*each))
                for each in (("events", self._events), ("searches", self._triggers))
            ]
            try:
                await asyncio.gather(*queues)
            finally:
                for task in queues:
                    task.cancel()

    async def drain(self) -> None:
        """Wait until `run` has forwarded what is on disk. If this is cancelled, the next start does that."""
        asked = time.monotonic()
        for queue in _BATCH:
            self.wake(queue)
        while min(self._caught_up.values()) < asked:
            await asyncio.sleep(LINGER)

    async def _forward(
        self, queue: str, load: Callable[[list[tuple[str, ...]]], Awaitable[list[Event]]]
    ) -> None:
        added = self._added[queue]
        while True:
            added.clear()
            asked, rows = time.monotonic(), []
            try:
                async with self._turn(queue) as needed:
                    if needed and (rows := await asyncio.to_thread(self._oldest, queue)):
                        await self._publisher.publish(await load([row[1:] for row in rows]))
                        await asyncio.to_thread(self._drop, queue, rows[-1][0])
            except StorageError as error:
                log.error("outbox_failed", error=str(error))
                await asyncio.sleep(PAUSE)
                continue
            if len(rows) < _BATCH[queue]:
                self._caught_up[queue] = asked
                with suppress(TimeoutError):
                    await asyncio.wait_for(added.wait(), PAUSE)
                await asyncio.sleep(LINGER)

    @asynccontextmanager
    async def _turn(self, queue: str) -> AsyncIterator[bool]:
        """Hold a queue's lock, or give False once another process has forwarded all that waits now."""
        path, newest = f"{self.database.path}-{queue}.lock", None
        while (lock := _take(path)) is None:
            first, last = await asyncio.to_thread(self._span, queue)
            if first is None or first > (newest := newest or last):
                yield False
                return
            await asyncio.sleep(LINGER)
        try:
            yield True
        finally:
            os.close(lock)

    async def _events(self, rows: list[tuple[str, ...]]) -> list[Event]:
        try:
            return [_KINDS[kind].model_validate_json(body) for kind, body in rows]
        except (KeyError, ValueError):
            raise MonitorError(f"{self.database.path} holds an event that this version cannot read") from None

    async def _triggers(self, rows: list[tuple[str, ...]]) -> list[Event]:
        async def grounded(body: str, query: str, answer: str) -> Event:
            trigger = RagTrigger.model_validate_json(body)
            return (
                trigger.grounded(await self._retrieval.ground(Search(query, answer)))
                if self._retrieval
                else trigger
            )

        return await asyncio.gather(*(grounded(*row) for row in rows))

    def _oldest(self, queue: str) -> list[tuple[Any, ...]]:
        with self.database.read() as db:
            return [
                tuple(row)
                for row in db.execute(f"SELECT * FROM {queue} ORDER BY number LIMIT ?", (_BATCH[queue],))
            ]

    def _span(self, queue: str) -> tuple[Any, Any]:
        """Return the numbers of a queue's oldest and newest rows, which are None if it is empty."""
        query = f"SELECT (SELECT min(number) FROM {queue}), (SELECT max(number) FROM {queue})"
        with self.database.read() as db:
            first, last = db.execute(query).fetchone()
        return first, last

    def _drop(self, queue: str, last: int) -> None:
        with self.database.write() as db:
            db.execute(f"DELETE FROM {queue} WHERE number <= ?", (last,))

    def _overdue(self) -> float:
        # Every event passes through, so those that are merely on their way do not count.
        since = time.monotonic() - PAUSE - self._limits.publish_timeout
        late = [queue for queue, moment in self._caught_up.items() if moment < since]
        with suppress(StorageError):  # numbers have no holes, so this takes no scan
            return float(sum(last - first + 1 for first, last in map(self._span, late) if first))
        return float("nan")


def _take(path: str) -> int | None:
    """Return a descriptor that holds the lock, or None if another has it. A process's death frees it."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
    except BlockingIOError:
        return None
    except OSError as error:
        raise StorageError(f"cannot lock the outbox: {error}") from None
    return descriptor
