"""The review queue's JSON routes for sessions and alerts."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from streams.review.cases import Case, Filters, Ruling, Status
from streams.review.context import ReviewContext, json_of, query_of
from streams.review.export import Kind, alert_lines
from streams.review.routing import DOWNLOAD, Paging, api_router, download, operation
from streams.review.visitors import COOKIE, Signed
from streams.runtime.access import PAGE
from streams.runtime.logs import log
from streams.runtime.problems import Refusal


class Credentials(BaseModel):
    name: str
    password: str = Field(repr=False)


class SignedRuling(Ruling, Signed):
    pass


class Listing(Paging, Filters):
    pass


class Export(Filters):
    status: Status | Literal["all"] = "all"


class Cases(BaseModel):
    total: int
    cases: list[Case]


def router(context: ReviewContext) -> APIRouter:
    routes, store, visitors = api_router(), context.store, context.visitors

    @routes.post("/session", status_code=204, openapi_extra=operation(body=Credentials, session=False))
    async def sign_in(request: Request, response: Response) -> None:
        """Sign in with a password, and get the session's cookie."""
        if context.settings.review.proxy:
            raise Refusal(403, "not_through_proxy", "passwords are turned off; sign in through the proxy")
        given, seconds = await json_of(Credentials, request), context.settings.review.session_hours * 3600
        token = await asyncio.to_thread(context.reviewers.sign_in, given.name, given.password, seconds)
        if token is None:
            log.warning("sign_in_refused")
            raise Refusal(401, "bad_password", "the name or password is wrong")
        # Behind a proxy that ends TLS, only the browser's Origin shows that it is in use.
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(COOKIE, token, path=PAGE, httponly=True, samesite="lax", secure=secure)

    @routes.delete("/session", status_code=204, openapi_extra=operation())
    def sign_out(request: Request, response: Response) -> None:
        """End the session."""
        if token := request.cookies.get(COOKIE):
            context.reviewers.sign_out(token)
        response.delete_cookie(COOKIE, path=PAGE)

    @routes.get("/alerts", openapi_extra=operation(query=Listing))
    def list_alerts(request: Request) -> Cases:
        """List alerts with their decisions, the highest score first."""
        visitors.require(request)
        asked = query_of(Listing, request)
        total = store.counts(asked)[asked.status]
        return Cases(total=total, cases=store.page(asked, asked.offset, asked.limit))

    @routes.post("/alerts/{event_id:path}/decisions", status_code=201, openapi_extra=operation(SignedRuling))
    async def decide_alert(request: Request, event_id: str) -> Case:
        """Record a decision on an alert, and on the like alerts that `also` names."""
        visitor = await asyncio.to_thread(visitors.require_decider, request)
        ruling = await json_of(SignedRuling, request)

        def decide() -> Case:
            signature, alert = visitor.signature(ruling), store.get(event_id).alert
            context.detectors.check_category(alert.detector, ruling.category, alert.category)
            return store.decide(event_id, ruling, *signature)

        return await asyncio.to_thread(decide)

    @routes.get("/export.{kind}", **DOWNLOAD, openapi_extra=operation(query=Export))
    def export_alerts(request: Request, kind: Kind) -> Response:
        """Export alerts as CSV for an examiner, or as one detector's labelled rows for `fit`."""
        visitors.require(request)
        lines = alert_lines(kind, store, context.detectors, query_of(Export, request))
        return download("reviews", kind, lines)

    return routes
