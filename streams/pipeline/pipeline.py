"""One record's whole way: first its verdict, then its events, their delivery and its metrics."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

from monitor.claims.verdicts import awaits_index
from monitor.grounding.searches import Search, search_for
from monitor.records import parse_record
from monitor.schema.errors import RecordError
from monitor.schema.records import RawRecord, Record
from monitor.schema.verdict import Finding, Verdict
from streams.pipeline.alerts import Alerter, Notifier
from streams.pipeline.events import Alert, Event, Events, Origin, RagTrigger
from streams.pipeline.retrieval import Retrieval
from streams.pipeline.sampling import draw
from streams.runtime.database import StorageError
from streams.runtime.engine_watch import EngineWatch
from streams.runtime.logs import log
from streams.runtime.metrics import Metrics
from streams.runtime.parsing import LARGE, start_parsing
from streams.runtime.pseudonyms import Pseudonyms

if TYPE_CHECKING:
    from monitor.scoring import Monitor

T = TypeVar("T")

Publish = Callable[[Sequence[Event]], Awaitable[None]]
Defer = Callable[[RagTrigger, Search], Awaitable[None]]


class Outcome(NamedTuple):
    verdict: Verdict
    events: list[Event]
    unstored: StorageError | None = None  # why some of the events are not on disk
    shadow: bool = False  # the record's app is in shadow mode

    @property
    def alerts(self) -> list[Alert]:
        return [event for event in self.events if isinstance(event, Alert)]

    @property
    def trigger(self) -> RagTrigger | None:
        return next((event for event in self.events if isinstance(event, RagTrigger)), None)


async def _result(work: Future[T], unwanted: asyncio.Future[None] | None) -> T:
    """Wait for another thread's work. Once it is unwanted, it is cancelled unless it has a result."""
    if unwanted is not None:
        unwanted.add_done_callback(lambda _: work.cancel())
    return await asyncio.wrap_future(work)


async def _all_of(*deliveries: Awaitable[None]) -> None:
    """Wait for every delivery, then raise the gravest of their errors."""
    results = await asyncio.gather(*deliveries, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, StorageError))


class Pipeline:
    """Use it as `async with`, on one event loop.

    `publish` returns once the events are safe. `defer` does the same for a trigger whose search nobody waits
    for. A StorageError of theirs goes into the outcome, and any other error is raised.
    """

    def __init__(
        self,
        monitor: "Monitor",
        *,
        metrics: Metrics | None = None,
        pseudonyms: Pseudonyms | None = None,
        webhook: Notifier | None = None,
        retrieval: Retrieval | None = None,
        publish: Publish | None = None,
        defer: Defer | None = None,
        choose_lane: Callable[[Record, Hashable], Hashable] = lambda _, lane: lane,
        sample_rate: float = 0,
    ) -> None:
        self.monitor, self.metrics = monitor, metrics or Metrics()
        self._pseudonyms = pseudonyms or Pseudonyms()
        self.watch = EngineWatch(monitor, self.metrics)
        self._webhook, self._retrieval, self._publish, self._defer = webhook, retrieval, publish, defer
        self._choose_lane, self._sample_rate = choose_lane, sample_rate
        self._alerter = Alerter(monitor, self.metrics, self._deliver, webhook, sample_rate)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._webhook:
            await self._webhook.close()

    async def process(
        self,
        record: Record | RawRecord | None,
        lane: Hashable = None,
        *,
        origin: Origin | None = None,
        arrived: float | None = None,
        retrieve: bool = True,
        unwanted: asyncio.Future[None] | None = None,
    ) -> Outcome:
        """Score a record and deliver its events. One that cannot be scored becomes a dead letter.

        None is a tombstone. `arrived` is in seconds since the epoch. Without `retrieve`, it waits for no
        search. It raises DeviceError if the model is broken. Once `unwanted` is done, it is cancelled unless
        the verdict exists.
        """
        arrived = arrived or time.time()
        judged = await self._judge(record, lane, str(origin) if origin else None, unwanted)
        make = Events(*judged, self._pseudonyms)
        unstored, events = None, list[Event]()
        try:
            if make.verdict.status == "error":
                await self._reject(make, events, origin, record if isinstance(record, bytes) else None)
            else:
                await self._announce(make, events, retrieve)
                if self._sample_rate:
                    events += (samples := list(draw(make, self._sample_rate)))
                    await self._deliver(samples)
        except StorageError as error:
            unstored = error
        self.metrics.observe_verdict(make.verdict, make.record.app, make.record.model)
        self.metrics.latency.observe(max(0.0, time.time() - arrived))
        return Outcome(make.verdict, events, unstored, self.monitor.policy(make.real_app).shadow)

    async def _judge(
        self,
        raw: Record | RawRecord | None,
        lane: Hashable,
        fallback_id: str | None,
        unwanted: asyncio.Future[None] | None,
    ) -> tuple[Record, Verdict]:
        try:
            if isinstance(raw, bytes) and len(raw) > LARGE:
                record = await _result(start_parsing(self._parse, raw), unwanted)
            else:
                record = self._parse(raw)
        except RecordError as error:
            error.record_id = fallback_id if error.record_id is None else error.record_id
            return Record(id=error.record_id), self.monitor.refuse(error)
        if record.id is None and fallback_id:
            record = replace(record, id=fallback_id)
        scoring = self.monitor.engine.submit(record, self._choose_lane(record, lane))
        return record, await _result(scoring, unwanted)

    def _parse(self, raw: Record | RawRecord | None) -> Record:
        if raw is None:
            raise RecordError("tombstone", "the message has no value")
        return raw if isinstance(raw, Record) else parse_record(raw, self.monitor.options.fields)

    async def _reject(
        self, make: Events, events: list[Event], origin: Origin | None, original: bytes | None
    ) -> None:
        events.append(letter := make.dead_letter(origin, original))
        await self._deliver([letter])
        self.metrics.dead_letters.labels(letter.cause).inc()
        log.warning("dead_letter", cause=letter.cause, event_id=letter.event_id, **letter.origin or {})

    async def _announce(self, make: Events, events: list[Event], retrieve: bool) -> None:
        """Deliver a scored record's events side by side, so that only what needs a search waits for it."""
        verdict, claims = make.verdict, self.monitor.engine.claims
        triggered = bool(verdict.rag and verdict.rag.triggered)
        falls_back = triggered and retrieve and self._retrieval and claims and claims.is_on(make.real_app)
        plain: list[Event] = [] if falls_back else [make.verdict_event()]
        if verdict.headline:
            plain.append(make.headline_vector(verdict.headline))
        events += plain
        final = [each for each in verdict.findings if not (falls_back and awaits_index(each, make.record))]
        others = self._alert(make, events, final)
        if falls_back:
            others.append(self._fall_back(make, events, final))
        elif triggered:
            others.append(self._trigger(make, events, retrieve))
        await (_all_of(self._deliver(plain), *others) if others else self._deliver(plain))

    def _alert(self, make: Events, events: list[Event], findings: Sequence[Finding]) -> list[Awaitable[None]]:
        alerts, deliveries = self._alerter.raise_alerts(make, findings)
        events += alerts
        # A caller that goes away must not take an alert's delivery with it.
        return [asyncio.shield(delivery) for delivery in deliveries]

    async def _trigger(self, make: Events, events: list[Event], retrieve: bool) -> None:
        trigger, search = make.trigger(), search_for(make.record, make.verdict)
        if retrieve:
            if self._retrieval:
                trigger = trigger.grounded(await self._retrieval.ground(search))
            events.append(trigger)
            await self._deliver([trigger])
        elif self._defer:
            await self._defer(trigger, search)

    async def _fall_back(self, make: Events, events: list[Event], announced: list[Finding]) -> None:
        """Check a trigger's claims against the index, then deliver it with the verdict and any new alerts."""
        assert self._retrieval
        found = await self._retrieval.ground(search_for(make.record, make.verdict))
        if found.passages:
            record = replace(make.record, app=make.real_app)
            checking = self.monitor.check_claims(record, make.verdict, found.documents)
            make.verdict, make.passages = await asyncio.wrap_future(checking), found.passages
        last = [make.verdict_event(), make.trigger().grounded(found)]
        events += last
        new = [each for each in make.verdict.findings if each not in announced]
        await _all_of(self._deliver(last), *self._alert(make, events, new))

    async def _deliver(self, events: Sequence[Event]) -> None:
        if self._publish and events:
            with self.metrics.stages["publish"].time():
                await self._publish(events)
