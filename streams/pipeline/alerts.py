"""Raise an alert for each finding that has not had one, and deliver it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Protocol

from monitor.schema.verdict import Finding
from streams.pipeline.events import Alert, Events
from streams.pipeline.identity import identify, transcripts
from streams.pipeline.repeats import Repeats, Ticket
from streams.runtime.database import StorageError
from streams.runtime.metrics import Metrics
from streams.runtime.processes.child import shared

if TYPE_CHECKING:
    from monitor.scoring import Monitor

_POLL = 0.01  # seconds between looks at another process's delivery


class Notifier(Protocol):
    """A sink that hears of each new alert, and is never waited for."""

    def send(self, alert: Alert) -> None: ...
    async def close(self) -> None: ...


class Alerter:
    def __init__(
        self,
        monitor: "Monitor",
        metrics: Metrics,
        deliver: Callable[[Sequence[Alert]], Awaitable[None]],
        notifier: Notifier | None,
        sample_rate: float,
    ) -> None:
        self._monitor, self._metrics, self._sample_rate = monitor, metrics, sample_rate
        self._deliver, self._notifier = deliver, notifier
        self._repeats, self._numbers = shared(Repeats), count()
        self._pending: dict[Ticket, asyncio.Future[None]] = {}  # this process's own deliveries

    def raise_alerts(
        self, make: Events, findings: Sequence[Finding]
    ) -> tuple[list[Alert], set[asyncio.Future[None]]]:
        """Start delivering the findings' alerts, and return them with the deliveries that it must wait for.

        A suppressed finding waits for the earlier alert's delivery, so that it cannot be lost.
        """
        record, alerts = make.record, list[Alert]()
        if not (findings := [finding for finding in findings if finding.action != "log"]):
            return alerts, set()
        unheard: list[Alert] = []
        ticket = Ticket(os.getpid(), next(self._numbers))
        own = asyncio.ensure_future(self._announce(alerts, unheard))  # it starts once the lists are full
        own.add_done_callback(partial(self._settle, ticket))
        self._pending[ticket], awaited = own, {ticket}
        known_as = [] if record.conversation_id else transcripts(record)
        rules = self._monitor.policy(make.real_app).rules
        identities = list(identify(record, findings, make.occasion))
        claims = self._repeats.claim(identities, known_as, make.occasion, ticket)
        for identity, (raised, reason) in zip(identities, claims, strict=True):
            if raised.delivery.state == "pending":
                awaited.add(raised.delivery.ticket)
            # The very same record again repeats its alert, as it does its other events.
            if reason and (raised.fingerprint != make.occasion or raised.delivery.ticket == ticket):
                self._metrics.observe_suppressed(record.app, reason)
                continue
            name = identity.finding.detector
            alert = make.alert(
                identity.finding, raised.event_id, self._monitor.decider(name), rules[name].threshold
            )
            alert.turn_id, alert.resent = identity.turn_id, identity.standing == "history"
            alert.sample_rate = self._sample_rate if identity.standing == "newest" else 0
            alerts.append(alert)
            unheard += [] if reason else [alert]
        deliveries = {self._pending[each] for each in awaited if each in self._pending}
        if foreign := [each for each in awaited if each not in self._pending]:
            deliveries.add(asyncio.ensure_future(self._stand_by(foreign, make, findings)))
        return alerts, deliveries

    def _settle(self, ticket: Ticket, delivery: asyncio.Future[None]) -> None:
        del self._pending[ticket]
        self._repeats.settle(
            ticket, "failed" if delivery.cancelled() or delivery.exception() else "delivered"
        )

    async def _stand_by(self, tickets: list[Ticket], make: Events, findings: Sequence[Finding]) -> None:
        """Wait for other processes' deliveries, and alert here if one fails or its process dies."""
        for ticket in tickets:
            while (state := self._repeats.state(ticket)) == "pending":
                await asyncio.sleep(_POLL)
            if state == "failed":
                await asyncio.gather(*self.raise_alerts(make, findings)[1])
                return

    async def _announce(self, alerts: list[Alert], unheard: list[Alert]) -> None:
        try:
            await self._deliver(alerts)
        except StorageError:
            self._tell(alerts, unheard)  # with the disk away, nothing else would show the finding
            raise
        self._tell(alerts, unheard)

    def _tell(self, alerts: list[Alert], unheard: list[Alert]) -> None:
        for alert in alerts:
            self._metrics.observe_alert(alert.app, alert.detector, alert.category, alert.role)
        if self._notifier:
            for alert in unheard:
                self._notifier.send(alert)
