"""`POST /v1/score`: a record in, its verdict out."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from monitor.grounding.results import Grounding
from monitor.schema.verdict import Rag, Verdict
from streams.guardrail.checks import UNSTORED, Checks
from streams.runtime.openapi import takes
from streams.runtime.problems import Refusal, documented

PATH = "/v1/score"
_EXAMPLE: dict[str, Any] = {
    "id": "a1",
    "prompt": "What counts as income?",
    "response": "Wages, pensions and benefits.",
}

Retrieve = Annotated[bool, Query(description="Whether to wait for the passages of a RAG trigger.")]
Messages = list[dict[str, Any]] | str | None


class Record(BaseModel):
    """It needs one of the keys that hold text. The setting `fields` maps other names onto these."""

    # Only for the specification: monitor.records reads the body, as it does for Kafka and files.
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    text: str | None = None
    prompt: str | None = None
    request: dict[str, Any] | list[Any] | str | None = Field(None, description="A call to a model.")
    response: dict[str, Any] | list[Any] | str | None = Field(
        None, description="Text, or a model's response."
    )
    headline: str | None = None
    context: list[str | dict[str, Any]] | dict[str, Any] | str | None = Field(
        None, description="What the chatbot was given to answer from. An object has it under `text`."
    )
    messages: Messages = Field(None, description="In any maker's shape.")
    otel_input: Messages = Field(None, alias="gen_ai.input.messages")
    otel_output: Messages = Field(None, alias="gen_ai.output.messages")
    id: str | int | None = Field(None, description="Keep it the same while a text grows.")
    conversation_id: str | None = None
    app: str | None = None
    model: str | None = None
    timestamp: str | None = None
    ticker: str | None = None
    trace_id: str | None = None
    user_id: str | None = None


class GroundedRag(Grounding, Rag):
    """A trigger, with what retrieval found."""


class Scored(Verdict):
    rag: GroundedRag | Rag | None = None
    stored: Literal[False] | None = Field(default=None, description=UNSTORED)


def router(checks: Checks) -> APIRouter:
    routes = APIRouter(tags=["guardrail"])

    @routes.post(PATH, response_model=Scored, responses=documented(), openapi_extra=takes(Record))
    async def score(request: Request, retrieve: Retrieve = True) -> Response:
        """Judge one record. One that cannot be scored gets its error verdict, and never status 200."""
        async with checks.admitted(request) as body:
            (outcome,) = await checks.run([body], retrieve)
        verdict = outcome.verdict.model_dump(mode="json")
        if outcome.unstored:
            verdict["stored"] = False
        if outcome.verdict.error:
            refusal = Refusal.of(outcome.verdict.error)
            return JSONResponse(verdict, refusal.status, refusal.headers)
        if (trigger := outcome.trigger) and trigger.model_extra:
            found = {**trigger.model_extra, **verdict["rag"]}
            verdict["rag"] = GroundedRag(**found).model_dump(mode="json")
        return Response(to_json(verdict), media_type=JSONResponse.media_type)

    return routes
