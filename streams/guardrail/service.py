"""The `serve` server, which checks text inline and holds a review queue of its own alerts."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from streams.guardrail import litellm, moderations, otlp, score
from streams.guardrail.checks import Checks, choose_lane
from streams.guardrail.delivery import LocalDelivery
from streams.pipeline.pipeline import Pipeline
from streams.pipeline.retrieval import Retrieval, SearchMany
from streams.review.app import build_app
from streams.review.context import ReviewContext
from streams.review.service import Load, QueueService
from streams.runtime.logs import log
from streams.runtime.problems import MODERATIONS
from streams.runtime.processes.child import Health
from streams.runtime.server import CloseConnections
from streams.settings import Settings
from streams.sinks.webhook import open_webhook

if TYPE_CHECKING:
    from monitor.scoring import Monitor


INSPECT_EVERY = 0.5
CHECK_GRACE, FLUSH_GRACE = 15.0, 4.0  # seconds at shutdown: for checks under way, and then for their events
_NO_QUEUE = "This guardrail sends its alerts only to Kafka. Review them on the page of the `review` server."
_ENDPOINTS = {score.PATH: "score", MODERATIONS: "moderations", litellm.PATH: "litellm", **otlp.ENDPOINTS}


class Guardrail(QueueService):
    shutdown_limit = 25.0  # within the 30 s that Kubernetes allows by default

    def __init__(self, settings: Settings, load: Load, search: SearchMany | None = None) -> None:
        super().__init__(settings, load)
        self._retrieval = Retrieval(search, self.metrics) if search else None
        self._delivery = LocalDelivery(settings, self.store, self.metrics, self._retrieval)
        self.checks = checks = Checks(settings, self.metrics)
        self.app = build_app(
            ReviewContext(
                settings, self.store, self._loaded, lambda: None if settings.http.own_queue else _NO_QUEUE
            ),
            self.metrics,
            [module.router(checks) for module in (score, litellm, moderations, otlp)],
            _ENDPOINTS,
            health=self.health,
        )
        self.app.add_middleware(CloseConnections, self.stopping)

    def background_tasks(self) -> list[Coroutine[Any, Any, None]]:
        return [*super().background_tasks(), self._score(), *self._delivery.background_tasks()]

    def health(self) -> Health:
        pipeline = self.checks.pipeline
        ready = pipeline is not None and self._delivery.works and not self.stopping.is_set()
        return Health(alive=not (pipeline and pipeline.watch.fatal), ready=ready)

    async def drain(self) -> None:
        await self.checks.admission.drain(0 if self.failure else CHECK_GRACE)

    async def flush(self) -> None:
        await self.checks.finish(self.settings.http.publish_timeout)
        await self._delivery.drain(FLUSH_GRACE)

    async def _score(self) -> None:
        monitor = await asyncio.to_thread(self._load)
        pipeline = Pipeline(
            monitor,
            metrics=self.metrics,
            pseudonyms=self.pseudonyms,
            webhook=open_webhook(self.settings.webhook, self.metrics),
            retrieval=self._retrieval,
            publish=self._delivery.publish,
            defer=self._delivery.defer,
            choose_lane=choose_lane,
            sample_rate=self.settings.review.sample_rate,
        )
        if monitor.engine.claims:
            monitor.engine.claims.go_inline(self.settings.http.claim_timeout)
        self.checks.start(await self._held.enter_async_context(pipeline))
        log.info("model_ready", profile=monitor.version, device=str(monitor.device))
        longest_pass = max(self.settings.http.timeout, self.settings.kafka.stall_timeout)
        while True:
            pipeline.watch.raise_if_broken(longest_pass)
            await asyncio.sleep(INSPECT_EVERY)

    async def _loaded(self) -> "Monitor":
        return (await self.checks.started()).monitor
