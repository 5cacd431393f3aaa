"""The endpoint of LiteLLM's generic guardrail API."""

import asyncio
from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from monitor.policy.decision import answer_start, newest_turns
from monitor.schema.records import Record
from monitor.schema.verdict import Gap
from streams.guardrail.checks import UNSTORED, Checks, reason_for
from streams.guardrail.litellm_records import Call, GuardrailRequest, read_call
from streams.guardrail.pairing import Calls
from streams.runtime.logs import log
from streams.runtime.openapi import takes
from streams.runtime.parsing import parsed
from streams.runtime.problems import documented
from streams.runtime.processes.child import shared

PATH = "/beta/litellm_basic_guardrail_api"


class GuardrailReply(BaseModel):
    action: Literal["NONE", "BLOCKED"]
    blocked_reason: str | None = None
    gaps: list[Gap] = Field(
        default=[], description="What was not judged, in the parts that were asked about."
    )
    paired: bool | None = Field(
        default=None, description="For a response: whether it was judged with its prompt."
    )
    stored: Literal[False] | None = Field(default=None, description=UNSTORED)


def _without_prompt(answer: Record) -> Record:
    turns = tuple(turn._replace(gaps=(*turn.gaps, "missing_prompt")) for turn in answer.turns)
    return replace(answer, turns=turns)


async def _telling_reading(checks: Checks, apart: Record, joined: Record) -> Record:
    """Choose how to read texts that may be choices or blocks, so that neither reading's findings are lost."""
    start, engine = answer_start(apart), (await checks.started()).monitor.engine
    verdicts = await asyncio.gather(*map(asyncio.wrap_future, engine.submit_many((apart, joined), object())))
    in_apart, in_joined = (
        {(each.detector, each.action) for each in verdict.findings if each.turn >= start}
        for verdict in verdicts
    )
    if in_joined <= in_apart:
        return apart
    return joined if in_apart <= in_joined else replace(apart, turns=apart.turns + joined.turns[start:])


def router(checks: Checks) -> APIRouter:
    routes, calls, warned = APIRouter(tags=["guardrail"]), shared(Calls), False

    async def exchange(call: Call) -> tuple[Record, bool]:
        """Return an answer behind its request, and whether that is known."""
        nonlocal warned
        readings, paired = call.records, answer_start(call.records[0]) > 0
        if not paired and (asked := calls.settle(call.caller, readings[0].id)):
            readings = [replace(asked, turns=asked.turns + each.turns, is_request=False) for each in readings]
            paired = True
        elif not paired:
            readings = [_without_prompt(each) for each in readings]
            checks.unpaired.inc()
            if not warned:
                warned = True
                log.warning("unpaired_response", advice="use the guardrail class; see docs/integrate.md")
        return await _telling_reading(checks, *readings) if readings[1:] else readings[0], paired

    @routes.post(
        PATH, responses=documented(), openapi_extra=takes(GuardrailRequest), response_model_exclude_none=True
    )
    async def litellm_guardrail(request: Request) -> GuardrailReply:
        """For LiteLLM's `generic_guardrail_api`. A block has status 200, as LiteLLM requires."""
        async with checks.admitted(request) as body:
            call, paired = await parsed(read_call, body), None
            if not (records := call.records):
                return GuardrailReply(action="NONE")
            if call.is_answer:
                record, paired = await exchange(call)
                records = [record]
            else:
                calls.remember(call.caller, records[-1])
            outcomes = await checks.scored(records)
        reasons, gaps = [], set[Gap]()
        for record, (verdict, *_) in zip(records, outcomes, strict=True):
            turns, subject = newest_turns(record), "answer" if call.is_answer else "request"
            gaps.update(gap for turn in turns for gap in verdict.parts[turn].gaps)
            if verdict.action == "block":
                reasons.append(verdict.message or f"The {subject} was blocked: {reason_for(verdict, turns)}.")
        if reasons:
            calls.settle(call.caller, records[0].id)
        return GuardrailReply(
            action="BLOCKED" if reasons else "NONE",
            blocked_reason=next(iter(reasons), None),
            gaps=sorted(gaps),
            paired=paired,
            stored=False if any(outcome.unstored for outcome in outcomes) else None,
        )

    return routes
