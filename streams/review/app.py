"""Puts the routes together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.exceptions import HTTPException

from streams.review import api, pages, sample_api
from streams.review.cases import BadRuling, Filters, NotInQueue, Overtaken
from streams.review.context import ReviewContext
from streams.review.detectors import UnknownDetector
from streams.review.routing import SESSION_SCHEME
from streams.review.samples import SampleFilters
from streams.review.store import Store
from streams.runtime import openapi
from streams.runtime.access import PAGE, AccessControl
from streams.runtime.database import StorageError
from streams.runtime.metrics import PREFIX, Metrics
from streams.runtime.problems import Refusal
from streams.runtime.processes.child import Health
from streams.runtime.server import health_router

_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    NotInQueue: (404, "not_found"),
    Overtaken: (409, "overtaken"),
    BadRuling: (422, "bad_request"),
    UnknownDetector: (422, "bad_request"),
}


class _QueueMetrics:
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with suppress(StorageError):  # the other metrics matter most just then
            yield _by_status("alerts", "Alerts in the queue.", self._store.counts(Filters()))
            about = "Sampled turns and filed misses in the queue."
            yield _by_status("samples", about, self._store.samples.counts(SampleFilters()))
            about = "Seconds since the oldest open alert was raised, or 0 if none is open."
            yield GaugeMetricFamily(f"{PREFIX}_review_oldest_open_seconds", about, self._store.longest_wait())
        about = "Resent alerts that were dropped because their turn had already alerted."
        yield CounterMetricFamily(f"{PREFIX}_review_repeats", about, self._store.repeats)


def _by_status(name: str, about: str, counts: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"{PREFIX}_review_{name}", about, labels=["status"])
    for status, count in counts.items():
        if status != "all":
            family.add_metric([status], count)
    return family


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        refusal = Refusal(error.status_code, error.detail.lower().replace(" ", "_"), "see /openapi.json")
        response = refusal.response(request.url.path)
        response.headers.update(error.headers or {})
        if "allow" in response.headers and (methods := request.app.openapi()["paths"].get(request.url.path)):
            response.headers["allow"] = ", ".join(methods).upper()  # Starlette names only the first route's
        return response
    if isinstance(error, RequestValidationError):
        names = ", ".join(str(each["loc"][-1]) for each in error.errors())
        return Refusal(422, "bad_request", f"the parameter {names} has a bad value").response(
            request.url.path
        )
    return Refusal(*_REFUSALS[type(error)], str(error)).response(request.url.path)


def build_app(
    context: ReviewContext,
    metrics: Metrics,
    routers: Sequence[APIRouter] = (),
    endpoints: Mapping[str, str] | None = None,
    *,
    health: Callable[[], Health],
) -> FastAPI:
    """Build the review app, with any further `routers`. `endpoints` gives their paths' metric labels."""
    app = FastAPI(
        title="sae-monitor",
        version=version("sae-monitor"),
        summary="An inline guardrail against lending bias, for financial chatbots.",
        docs_url=None,  # both viewers load scripts from other sites
        redoc_url=None,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, *_REFUSALS), _refuse),
        generate_unique_id_function=lambda route: route.name,
    )
    for router in routers:
        app.include_router(router)
    app.include_router(health_router(metrics, health))
    app.include_router(pages.router(context))
    app.include_router(api.router(context))
    app.include_router(sample_api.router(context))
    app.mount(f"{PAGE}/static", StaticFiles(packages=[("streams.review", "static")]))
    requests = metrics.counter("http_requests", "HTTP requests.", "endpoint", "status")
    app.add_middleware(AccessControl, context.settings, requests, endpoints or {})
    app.openapi_schema = openapi.complete(app, SESSION_SCHEME)
    metrics.registry.register(_QueueMetrics(context.store))
    return app
