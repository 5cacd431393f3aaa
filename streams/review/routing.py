"""What the JSON routes share: their place in the OpenAPI document, paging and downloads."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from streams.review.export import Kind
from streams.review.visitors import COOKIE
from streams.runtime import openapi
from streams.runtime.access import PAGE
from streams.runtime.problems import Problem

SESSION_SCHEME = {"session": {"type": "apiKey", "in": "cookie", "name": COOKIE}}
_MEDIA = {"csv": "text/csv", "jsonl": "application/x-ndjson"}
DOWNLOAD: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {media: {} for media in _MEDIA.values()}}},
}
_REFUSALS = {
    401: "Nobody is signed in, or the password is wrong.",
    403: "The account is read-only, or the request came from another site or past the sign-in proxy.",
    404: "No alert or sample has this event id.",
    409: "Somebody else has decided since it was shown.",
    413: "The body is too large.",
    415: "The body is not `application/json`.",
    422: "A parameter or the body has a bad value.",
    503: "The database or the model cannot be used just now.",
}


class Paging(BaseModel):
    offset: int = Field(0, ge=0, le=10**12)
    limit: int = Field(100, ge=1, le=500)


def api_router() -> APIRouter:
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem, "description": text} for status, text in _REFUSALS.items()
    }
    return APIRouter(prefix=f"{PAGE}/api", tags=["review"], responses=refusals)


def operation(
    body: type[BaseModel] | None = None, query: type[BaseModel] | None = None, session: bool = True
) -> dict[str, Any]:
    """Describe a route, for its `openapi_extra`. A session is needed only where reviewers sign in."""
    return {
        **(openapi.takes(body) if body else {}),
        **(openapi.asks(query) if query else {}),
        "security": [{"session": []}, {}] if session else [],
    }


def download(name: str, kind: Kind, lines: Iterator[str]) -> Response:
    chunks = iter(lambda: "".join(islice(lines, 200)), "")
    first = next(chunks, "")  # while a fault can still get its own status
    headers = {"Content-Disposition": f'attachment; filename="{name}.{kind}"'}
    return StreamingResponse(chain([first], chunks), media_type=_MEDIA[kind], headers=headers)
