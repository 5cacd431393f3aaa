"""Raise an alert for each finding that has not had one, and deliver it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from monitor.schema.verdict import Finding
from streams.pipeline.events import Alert, Events
from streams.pipeline.identity import identify, transcripts
from streams.pipeline.repeats import Raised, Repeats
from streams.runtime.database import StorageError
from streams.runtime.metrics import Metrics

if TYPE_CHECKING:
    from monitor.scoring import Monitor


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
        self._repeats = Repeats()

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
        own = asyncio.ensure_future(self._announce(alerts, unheard))  # it starts once the lists are full
        own.add_done_callback(lambda task: task.cancelled() or task.exception())
        deliveries: set[asyncio.Future[None]] = {own}
        known_as = [] if record.conversation_id else transcripts(record)
        rules = self._monitor.policy(make.real_app).rules
        for identity in identify(record, findings, make.occasion):
            earlier = self._repeats.earlier(identity, known_as)
            raised, reason = earlier or (Raised(identity.event_id, make.occasion, own), None)
            self._repeats.remember(identity, known_as, raised)
            deliveries.add(raised.delivery)
            # The very same record again repeats its alert, as it does its other events.
            if reason and (raised.fingerprint != make.occasion or raised.delivery is own):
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
        return alerts, deliveries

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
