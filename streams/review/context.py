"""What the review routes share: the store, who is asking, and the page's templates."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ValidationError

from monitor.schema.options import describe
from monitor.schema.verdict import BIAS
from streams.review.cases import MOST_TOGETHER, STATUS_AFTER, UNKNOWN
from streams.review.detectors import Detectors
from streams.review.reviewers import Reviewers
from streams.review.samples import SAMPLE_STATUS_AFTER
from streams.review.store import Store
from streams.review.trials import Trials
from streams.review.visitors import Visitors
from streams.runtime.bodies import read_body
from streams.runtime.problems import Refusal
from streams.settings import Settings

if TYPE_CHECKING:
    from monitor.scoring import Monitor

SPEAKERS = {
    "response": "Chatbot",
    "prompt": "User",
    "system": "System prompt",
    "tool": "Tool result",
    "text": "Plain text",
}
GAPS = {
    "unsupported_language": "it seems to be in a language that the detectors were not fitted on",
    "non_text_part": "a part of it is not text",
    "unread_field": "a part of it was not read",
    "missing_prompt": "the question that it answers is missing",
    "unfitted_detector": "one of the profile's detectors could not be fitted, and did not run",
    "unchecked_claim": "some of its claims were not checked against their sources",
}

Model = TypeVar("Model", bound=BaseModel)


def _link(path: str, query: dict[str, Any], **changes: Any) -> str:
    kept = {key: value for key, value in {**query, **changes}.items() if value is not None}
    return f"{path}?{urlencode(kept)}" if kept else path


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _when(time: datetime, layout: str = "%Y-%m-%d %H:%M UTC") -> str:
    return time.astimezone(UTC).strftime(layout)


def _percent(share: float) -> str:
    """Keep two digits of a small share, and never round to none or all what is not."""
    percent = round(100 * share, 6)
    if 0 < percent < 9.95:
        return f"{float(f'{percent:.2g}'):f}".rstrip("0").rstrip(".") + "%"
    return f"{min(percent, 99.9):.1f}%" if 99.5 <= percent < 100 else f"{percent:.0f}%"


_TEMPLATES = Environment(
    loader=PackageLoader("streams.review"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"BIAS": BIAS, "SPEAKERS": SPEAKERS, "UNKNOWN": UNKNOWN, "MOST_TOGETHER": MOST_TOGETHER}
_TEMPLATES.globals["STATUS_AFTER"] = STATUS_AFTER | SAMPLE_STATUS_AFTER
_TEMPLATES.globals |= {"GAPS": GAPS, "link": _link, "words": _words}
_TEMPLATES.filters |= {"when": _when, "words": _words, "percent": _percent}


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(values), status)


@dataclass
class ReviewContext:
    settings: Settings
    store: Store
    monitor: Callable[[], Awaitable["Monitor"]]  # it may have to be loaded first
    notice: Callable[[], str | None] = lambda: None  # a fault that reviewers should know of

    def __post_init__(self) -> None:
        self.detectors = Detectors(self.settings.profile, self.store)
        self.reviewers = Reviewers(self.store.database)
        self.visitors = Visitors(self.settings, self.reviewers)
        self.trials = Trials(self.monitor)


def query_of(model: type[Model], request: Request) -> Model:
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise Refusal(422, "bad_request", describe(error)) from error


async def json_of(model: type[Model], request: Request) -> Model:
    """Read a JSON body. The content type is required, since no form on another site can send it."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "bad_type", "send application/json")
    try:
        return model.model_validate_json(await read_body(request))
    except ValidationError as error:
        raise Refusal(422, "bad_request", describe(error)[:1000]) from None
