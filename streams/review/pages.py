"""The review page's views. Jinja escapes all that users wrote."""

import asyncio
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import Field, ValidationError

from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BIAS
from monitor.text.masking import looks_private
from streams.review.cases import Case, Filters, FormQuery, NotInQueue
from streams.review.context import ReviewContext, json_of, query_of, render
from streams.review.explainer import Explainer
from streams.review.samples import SampleCase, SampleFilters
from streams.review.store import Group
from streams.review.trends import trends
from streams.review.trials import LONGEST_TRY, Attempt
from streams.runtime.access import PAGE
from streams.runtime.database import StorageError
from streams.runtime.problems import Refusal

ROWS = 50
GROUPED = ("open", "escalated")  # the other tabs are a record, and list every alert, as a search does
EXPLANATION_STYLE = f"{PAGE}/explanation.css"  # the content policy forbids that page's inline one


class Place(FormQuery):
    """Where a reviewer is in a list."""

    page: int = Field(1, ge=1, le=10**9)
    alert: str | None = None
    sample: str | None = None

    def among(self, rows: int) -> tuple[int, dict[str, int]]:
        """Return the offset of the page's first row, and the page numbers to show."""
        pages = max(1, -(-rows // ROWS))
        page = min(self.page, pages)
        return (page - 1) * ROWS, {"page": page, "pages": pages}


class TrendsView(FormQuery):
    days: int = Field(30, ge=1, le=366)
    detector: str | None = None
    app: str | None = None


def _filters(request: Request) -> Filters:
    filters = query_of(Filters, request)
    if filters.basis and filters.detector in (None, BIAS) and not filters.category:
        # The page has no box for a basis, so it is put as the other boxes say it.
        filters.detector, filters.category, filters.basis = BIAS, filters.basis, None
    return filters


def _problem(error: Exception) -> Response:
    """Show a fault as a page with a way back, since a person and not a program followed the link."""
    match error:
        case NotInQueue():
            status, title = 404, "This is not in the queue"
            detail = "it may not have arrived yet, or it was deleted after the retention period"
        case StorageError():
            status, title, detail = 503, "The queue is unavailable", "its database cannot be read"
        case Refusal(__cause__=ValidationError() as cause):
            names = (str(each["loc"][0]).replace("_", " ") for each in cause.errors())
            status, title = 422, "This link does not work"
            detail = f"its value for “{next(names)}” cannot be used"
        case Refusal(status=403):
            return render("problem", 403, title="You are not signed in", detail=error.detail, way_back=False)
        case Refusal():
            status, title, detail = error.status, "This page cannot be shown", error.detail
        case _:
            status, title, detail = 422, "This page cannot be shown", getattr(error, "detail", str(error))
    return render("problem", status, title=title, detail=detail, way_back=True)


def router(context: ReviewContext) -> APIRouter:
    routes, store, visitors = APIRouter(include_in_schema=False), context.store, context.visitors
    settings, detectors, explainer = (
        context.settings.review,
        context.detectors,
        Explainer(context.settings.home),
    )

    def page(request: Request, name: str, values: Callable[[], dict[str, Any]] = dict) -> Response:
        try:
            if (visitor := visitors.of(request)) is None:
                return render("sign_in", 401, anybody=bool(context.reviewers.listed()))
            shared = {"tab": name, "visitor": visitor, "notice": context.notice(), "settings": settings}
            return render(name, 200, **shared, **values())
        except (MonitorError, Refusal) as error:
            return _problem(error)

    def about_alert(case: Case | None, filters: Filters) -> dict[str, Any]:
        if case is None:
            return {"case": None}
        name = case.alert.detector
        return {
            "case": case,
            "like": store.like(case, filters),
            "description": detectors.description(name),
            "categories": detectors.categories(name, case.alert.category),
        }

    def about_sample(case: SampleCase | None) -> dict[str, Any]:
        return {"case": case, "offered": detectors.described(case.sample.detectors if case else [])}

    @routes.get("/")
    def home() -> Response:
        return RedirectResponse(PAGE)

    @routes.get(PAGE)
    def queue(request: Request) -> Response:
        def values() -> dict[str, Any]:
            filters, place = _filters(request), query_of(Place, request)
            counts = store.counts(filters)
            if filters.status in GROUPED and not filters.search:
                offset, numbers = place.among(store.count_groups(filters))
                groups = store.groups(filters, offset, ROWS)
            else:
                offset, numbers = place.among(counts[filters.status])
                groups = [Group(case, 1) for case in store.page(filters, offset, ROWS)]
            chosen = store.get(place.alert) if place.alert else next((each.first for each in groups), None)
            return {
                "filters": filters,
                "query": filters.model_dump(mode="json", exclude_defaults=True),
                "counts": counts,
                "apps": store.apps(),
                "profiles": store.profiles(),
                "detectors": detectors.names(),
                "in_queue": store.categories(),
                "private_search": looks_private(filters.search or ""),
                "groups": groups,
                **about_alert(chosen, filters),
                **numbers,
            }

        return page(request, "queue", values)

    @routes.get(f"{PAGE}/cases/{{event_id:path}}")
    def case(request: Request, event_id: str) -> Response:
        visitor = visitors.require(request)
        return render("case", visitor=visitor, **about_alert(store.get(event_id), _filters(request)))

    @routes.get(f"{PAGE}/samples")
    def samples(request: Request) -> Response:
        def values() -> dict[str, Any]:
            filters, place = query_of(SampleFilters, request), query_of(Place, request)
            counts = store.samples.counts(filters)
            offset, numbers = place.among(counts[filters.status])
            cases = store.samples.page(filters, offset, ROWS)
            return {
                "filters": filters,
                "query": filters.model_dump(mode="json", exclude_defaults=True),
                "counts": counts,
                "apps": store.apps(),
                "profiles": store.profiles(),
                "detectors": detectors.names(),
                "cases": cases,
                **about_sample(store.samples.get(place.sample) if place.sample else next(iter(cases), None)),
                **numbers,
            }

        return page(request, "samples", values)

    @routes.get(f"{PAGE}/samples/{{event_id:path}}")
    def sample(request: Request, event_id: str) -> Response:
        visitor = visitors.require(request)
        return render("sample", visitor=visitor, **about_sample(store.samples.get(event_id)))

    @routes.get(f"{PAGE}/explain")
    async def explanation(request: Request, alert: str = "") -> Response:
        try:
            if await asyncio.to_thread(visitors.of, request) is None:
                return await asyncio.to_thread(page, request, "sign_in")
            found = await asyncio.to_thread(store.get, alert)
            async with context.trials.monitor() as monitor:
                html = await asyncio.to_thread(explainer.page, monitor, found.alert, EXPLANATION_STYLE)
        except (MonitorError, Refusal) as error:
            return _problem(error)
        return HTMLResponse(html)

    @routes.get(EXPLANATION_STYLE)
    def explanation_style() -> Response:
        return Response(files("monitor.interpret").joinpath("page.css").read_bytes(), media_type="text/css")

    @routes.get(f"{PAGE}/trends")
    def trend(request: Request) -> Response:
        def values() -> dict[str, Any]:
            view = query_of(TrendsView, request)
            found = trends(store, view.days, view.app, view.detector, settings.retention_days)
            return {"view": view, "apps": store.apps(), "detectors": detectors.names(), "trends": found}

        return page(request, "trends", values)

    @routes.get(f"{PAGE}/try")
    def try_page(request: Request) -> Response:
        return page(request, "try", lambda: {"longest": LONGEST_TRY})

    @routes.post(f"{PAGE}/try")
    async def try_text(request: Request) -> Response:
        visitor = await asyncio.to_thread(visitors.require, request)
        record = (await json_of(Attempt, request)).record()
        monitor, verdict = await context.trials.score(record)
        return render(
            "tried",
            visitor=visitor,
            verdict=verdict,
            turns=list(zip(record.turns, verdict.parts, strict=True)),
            rules=monitor.policy().rules,
            deciders={name: monitor.decider(name) for name in monitor.detectors},
            offered=await asyncio.to_thread(detectors.described, monitor.detectors),
        )

    return routes
