"""An alert with what people decided about it, and the ways to pick some out."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BASES, Role
from streams.pipeline.events import Alert

Action = Literal["confirm", "dismiss", "escalate", "duplicate"]
Status = Literal["open", "escalated", "confirmed", "dismissed", "duplicate"]
STATUS_AFTER: dict[Action, Status] = {
    "confirm": "confirmed",
    "dismiss": "dismissed",
    "escalate": "escalated",
    "duplicate": "duplicate",
}
MOST_TOGETHER = 500  # like alerts that one decision can cover
UNKNOWN = "unknown"  # in a filter or a basis, the category of an alert that names none


class NotInQueue(MonitorError):
    """No alert or sample has this event id."""


class Overtaken(MonitorError):
    """Somebody else decided first."""


class BadRuling(MonitorError):
    """A decision does not fit what it is about."""


def _known_basis(basis: str) -> str:
    if basis not in BASES:
        raise ValueError(f"it must be one of {', '.join(BASES)}")
    return basis


class Ruling(BaseModel):
    """What a reviewer submits."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    action: Action
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    category: str | None = Field(default=None, description="A corrected one, among the detector's.")
    basis: Annotated[str, AfterValidator(_known_basis)] | None = Field(
        default=None, description="The same as `category`, for a bias alert."
    )
    seen: int | None = Field(default=None, description="How many earlier decisions the reviewer was shown.")
    also: list[str] = Field(
        default=[], max_length=MOST_TOGETHER, description="The event ids of like alerts to decide with it."
    )

    @model_validator(mode="after")
    def _basis_is_its_category(self) -> Self:
        self.category = self.category or self.basis
        if self.basis not in (None, self.category):
            raise ValueError("basis and category differ; give one of them")
        return self


class Decision(BaseModel):
    action: Action
    reason: str
    category: str | None = Field(description="Null unless this decision corrected it.")
    basis: str | None = Field(description="The same for a bias alert, and otherwise null.")
    reviewer: str
    signed_in: bool = Field(description="False where the name was only typed in.")
    time: datetime
    together: int = Field(description="How many alerts were decided at once, with this one.")


class Case(BaseModel):
    alert: Alert
    status: Status
    category: str | None = Field(description="The alert's, unless a reviewer corrected it.")
    basis: str | None = Field(description="The same, or `unknown`, for a bias alert, and otherwise null.")
    occurred_at: datetime = Field(description="The record's timestamp, or else when it was judged.")
    group: str = Field(description="The same for like alerts.")
    history: list[Decision] = Field(description="Oldest first.")


class FormQuery(BaseModel):
    """A query in which an empty value, as a form sends for an empty box, counts as not given."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value not in ("", None)}


class Scope(FormQuery):
    """The filters that alerts and samples have in common."""

    app: str | None = None
    profile: str | None = None
    since: date | None = Field(default=None, description="The first day, in UTC.")
    until: date | None = Field(default=None, description="The last day, in UTC.")


class Filters(Scope):
    status: Status | Literal["all"] = "open"
    detector: str | None = None
    category: str | None = None
    basis: str | None = Field(default=None, description="Only bias alerts in this category.")
    role: Role | None = None
    min_score: float | None = Field(default=None, ge=0, le=1)
    search: str | None = Field(
        default=None, max_length=4000, description="Words of the excerpt or prompt, or an id."
    )
