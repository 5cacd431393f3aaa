"""Puts the routes together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.exceptions import HTTPException

from streams.review import api, pages
from streams.review.cases import Filters
from streams.review.context import ReviewContext
from streams.review.store import Overtaken, Store, UnknownAlert
from streams.runtime import openapi
from streams.runtime.access import PAGE, AccessControl
from streams.runtime.database import StorageError
from streams.runtime.metrics import PREFIX, Metrics
from streams.runtime.problems import Refusal
from streams.runtime.server import health_router


class _QueueMetrics:
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily(f"{PREFIX}_review_alerts", "Alerts in the queue.", labels=["status"])
        with suppress(StorageError):  # the other metrics matter most just then
            for status, count in self._store.counts(Filters()).items():
                if status != "all":
                    family.add_metric([status], count)
            about = "Seconds since the oldest open alert was raised, or 0 if none is open."
            yield GaugeMetricFamily(f"{PREFIX}_review_oldest_open_seconds", about, self._store.longest_wait())
        yield family
        about = "Resent alerts that were dropped because their turn had already alerted."
        yield CounterMetricFamily(f"{PREFIX}_review_repeats", about, self._store.repeats)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        refusal = Refusal(error.status_code, error.detail.lower().replace(" ", "_"), "see /openapi.json")
        response = refusal.response(request.url.path)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        names = ", ".join(str(each["loc"][-1]) for each in error.errors())
        return Refusal(422, "bad_request", f"the parameter {names} has a bad value").response(
            request.url.path
        )
    status, code = (409, "overtaken") if isinstance(error, Overtaken) else (404, "not_found")
    return Refusal(status, code, str(error)).response(request.url.path)


def build_app(
    context: ReviewContext,
    metrics: Metrics,
    routers: Sequence[APIRouter] = (),
    endpoints: Mapping[str, str] | None = None,
    *,
    ready: Callable[[], bool] = lambda: True,
    alive: Callable[[], bool] = lambda: True,
) -> FastAPI:
    """Build the review app, with any further `routers`. `endpoints` gives their paths' metric labels."""
    app = FastAPI(
        title="sae-monitor",
        version=version("sae-monitor"),
        summary="An inline guardrail against lending bias, for financial chatbots.",
        docs_url=None,  # both viewers load scripts from other sites
        redoc_url=None,
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, UnknownAlert, Overtaken), _refuse
        ),
        generate_unique_id_function=lambda route: route.name,
    )
    for router in routers:
        app.include_router(router)
    app.include_router(health_router(metrics, ready, alive))
    app.include_router(pages.router(context))
    app.include_router(api.router(context))
    app.mount(f"{PAGE}/static", StaticFiles(packages=[("streams.review", "static")]))
    requests = metrics.counter("http_requests", "HTTP requests.", "endpoint", "status")
    app.add_middleware(AccessControl, context.settings, requests, endpoints or {})
    app.openapi_schema = openapi.complete(app)
    metrics.registry.register(_QueueMetrics(context.store))
    return app
