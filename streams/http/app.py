"""Puts the routes together."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client.core import GaugeMetricFamily
from starlette.exceptions import HTTPException

from streams.http import decisions, litellm, moderations, pages, score, spec
from streams.http.checks import Checks
from streams.http.desk import Desk
from streams.http.gate import PAGE, Gate
from streams.http.problems import MODERATIONS, Refusal
from streams.metrics import PREFIX, Metrics
from streams.review.cases import Filters
from streams.review.database import StorageError
from streams.review.store import Overtaken, Store, UnknownAlert
from streams.server import health_router

_ENDPOINTS = {score.PATH: "score", MODERATIONS: "moderations", litellm.PATH: "litellm"}


class _QueueSize:
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(f"{PREFIX}_review_alerts", "Alerts in the queue.", labels=["status"])
        with suppress(StorageError):  # the other metrics matter most just then
            for status, count in self._store.counts(Filters()).items():
                if status != "all":
                    family.add_metric([status], count)
        yield family


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        refusal = Refusal(error.status_code, error.detail.lower().replace(" ", "_"), "see /openapi.json")
        response = refusal.response(request.url.path)
        response.headers.update(error.headers or {})
        return response
    status, code = (409, "overtaken") if isinstance(error, Overtaken) else (404, "not_found")
    return Refusal(status, code, str(error)).response(request.url.path)


def build_app(
    desk: Desk,
    metrics: Metrics,
    checks: Checks | None = None,
    *,
    ready: Callable[[], bool] = lambda: True,
    alive: Callable[[], bool] = lambda: True,
) -> FastAPI:
    """The review page, and with `checks` the guardrail too."""
    app = FastAPI(
        title="sae-monitor",
        version=version("sae-monitor"),
        summary="An inline guardrail against lending bias, for financial chatbots.",
        docs_url=None,  # both viewers load scripts from other sites
        redoc_url=None,
        exception_handlers=dict.fromkeys((HTTPException, UnknownAlert, Overtaken), _refuse),
        generate_unique_id_function=lambda route: route.name,
    )
    if checks:
        for module in (score, litellm, moderations):
            app.include_router(module.router(checks))
    app.include_router(health_router(metrics, ready, alive))
    app.include_router(pages.router(desk))
    app.include_router(decisions.router(desk))
    app.mount(f"{PAGE}/static", StaticFiles(packages=[("streams.review", "static")]))
    requests = metrics.counter("http_requests", "HTTP requests.", "endpoint", "status")
    app.add_middleware(Gate, desk.settings, requests, _ENDPOINTS if checks else {})
    app.openapi_schema = spec.complete(app)
    metrics.registry.register(_QueueSize(desk.store))
    return app
