"""An unflagged turn with what people decided about it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from streams.pipeline.events import Sample
from streams.review.cases import Scope

SampleAction = Literal["clear", "miss"]
SampleStatus = Literal["open", "missed", "cleared"]
SAMPLE_STATUS_AFTER: dict[SampleAction, SampleStatus] = {"clear": "cleared", "miss": "missed"}
Reason = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
Missed = Annotated[
    dict[str, str | None],
    Field(description="Each detector that should have flagged it, with the category or null."),
]


class SampleRuling(BaseModel):
    """What a reviewer submits. A miss needs a reason, and at least one detector."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    action: SampleAction
    missed: Missed = {}
    reason: Reason = ""
    seen: int | None = Field(default=None, description="How many earlier decisions the reviewer was shown.")


class SampleDecision(BaseModel):
    action: SampleAction
    missed: Missed
    reason: str
    reviewer: str
    signed_in: bool = Field(description="False where the name was only typed in.")
    time: datetime


class SampleCase(BaseModel):
    sample: Sample
    status: SampleStatus
    missed: Missed
    occurred_at: datetime = Field(description="The record's timestamp, or else when it was judged.")
    history: list[SampleDecision] = Field(description="Oldest first.")


class SampleFilters(Scope):
    status: SampleStatus | Literal["all"] = "open"
