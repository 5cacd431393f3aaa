"""The review queue's JSON routes for samples and filed misses."""

import asyncio
from typing import Literal
from uuid import uuid4

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from streams.pipeline.events import Events
from streams.review.cases import BadRuling
from streams.review.context import ReviewContext, json_of, query_of
from streams.review.export import Kind, sample_lines
from streams.review.routing import DOWNLOAD, Paging, api_router, download, operation
from streams.review.samples import Missed, Reason, SampleCase, SampleFilters, SampleRuling, SampleStatus
from streams.review.trials import Attempt
from streams.review.visitors import Signed
from streams.runtime.pseudonyms import Pseudonyms


class SignedSampleRuling(SampleRuling, Signed):
    pass


class Miss(Attempt, Signed):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    about: Literal["text", "prompt"] = Field("text", description="Which of the two should have been flagged.")
    missed: Missed
    reason: Reason


class SampleListing(Paging, SampleFilters):
    pass


class SampleExport(SampleFilters):
    status: SampleStatus | Literal["all"] = "all"
    detector: str | None = Field(None, description="Only texts that it read. Labels default to bias.")


class SampleCases(BaseModel):
    total: int
    cases: list[SampleCase]


def router(context: ReviewContext) -> APIRouter:
    routes, samples, visitors = api_router(), context.store.samples, context.visitors

    def check_categories(missed: Missed) -> None:
        for detector, category in missed.items():
            context.detectors.check_category(detector, category)
            if category is None and context.detectors.categories(detector):
                raise BadRuling(f"say which category {detector} missed")

    @routes.get("/samples", openapi_extra=operation(query=SampleListing))
    def list_samples(request: Request) -> SampleCases:
        """List sampled turns and filed misses with their decisions, in a fixed random order."""
        visitors.require(request)
        asked = query_of(SampleListing, request)
        total = samples.counts(asked)[asked.status]
        return SampleCases(total=total, cases=samples.page(asked, asked.offset, asked.limit))

    @routes.post(
        "/samples/{event_id:path}/decisions", status_code=201, openapi_extra=operation(SignedSampleRuling)
    )
    async def decide_sample(request: Request, event_id: str) -> SampleCase:
        """Record whether a detector should have flagged a sampled turn."""
        visitor = await asyncio.to_thread(visitors.require_decider, request)
        ruling = await json_of(SignedSampleRuling, request)
        await asyncio.to_thread(check_categories, ruling.missed)
        return await asyncio.to_thread(samples.decide, event_id, ruling, *visitor.signature(ruling))

    @routes.post("/misses", status_code=201, openapi_extra=operation(Miss))
    async def file_miss(request: Request) -> SampleCase:
        """File a text that a detector should have flagged. It is scored again, and stored masked."""
        visitor = await asyncio.to_thread(visitors.require_decider, request)
        miss = await json_of(Miss, request)
        signature, record = visitor.signature(miss), miss.record()
        if miss.about == "prompt" and len(record.turns) < 2:
            raise BadRuling("the miss is about the prompt, but there is none")
        await asyncio.to_thread(check_categories, miss.missed)
        _, verdict = await context.trials.score(record)

        def file() -> SampleCase:
            turn = 0 if miss.about == "prompt" else len(record.turns) - 1
            sample = Events(record, verdict, Pseudonyms()).sample(turn, uuid4().hex, None)  # it has no ids
            ruling = SampleRuling(action="miss", missed=miss.missed, reason=miss.reason)
            return samples.file(sample, ruling, *signature)

        return await asyncio.to_thread(file)

    @routes.get("/samples/export.{kind}", **DOWNLOAD, openapi_extra=operation(query=SampleExport))
    def export_samples(request: Request, kind: Kind) -> Response:
        """Export samples and filed misses as CSV, or as one detector's labelled rows for `fit`."""
        visitors.require(request)
        asked = query_of(SampleExport, request)
        filters = SampleFilters(**asked.model_dump(exclude={"detector"}))
        return download(
            "samples", kind, sample_lines(kind, samples, context.detectors, filters, asked.detector)
        )

    return routes
