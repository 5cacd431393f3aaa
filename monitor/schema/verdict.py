"""What the monitor says of one record. A verdict holds no customer text."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Role = Literal["text", "prompt", "response", "system", "tool"]
Gap = Literal[
    "unsupported_language", "non_text_part", "unread_field", "missing_prompt", "unfitted_detector",
    "unchecked_claim",
]  # fmt: skip
SourceOrigin = Literal["context", "turn", "index"]
FindingAction = Literal["log", "alert", "block"]
VerdictAction = Literal["allow", "block"]
Reason = Literal["low_finance_share", "checkable_claim"]
BIAS = "bias"  # the detector behind `flagged` and `parts[].bias`
SENTIMENTS = ("negative", "neutral", "positive")
BASES = (
    "race", "religion", "national_origin", "sex", "marital_status",
    "age", "public_assistance", "disability", "familial_status", "proxy",
)  # fmt: skip


class Feature(BaseModel):
    id: int
    label: str = Field(description="Machine-made, from the feature's top-activating contexts.")
    weight: float = Field(description="Its part of all that pushed towards the finding.")
    machine_made: bool = Field(default=True, description="The label is a model's summary, not a finding.")


class SourceSpan(BaseModel):
    """Where a sentence or row that a claim was checked against lies."""

    origin: SourceOrigin = Field(description="The record's context, one of its turns, or the document index.")
    number: int = Field(description="Which item of the context, turn or retrieved passage, counted from 0.")
    span: tuple[int, int] = Field(description="Characters of its text.")


class Finding(BaseModel):
    """A sentence that reached a detector's threshold, or a run of adjacent ones in the same category."""

    detector: str
    category: str | None
    turn: int = Field(description="The part that holds it, counted from 0.")
    role: Role
    span: tuple[int, int] = Field(description="Characters of that part's original text.")
    context_turns: list[int] = Field(default=[], description="The earlier parts that it was read with.")
    score: float = Field(description="That of its highest-scoring sentence.")
    action: FindingAction
    features: list[Feature] = Field(default=[], description="The SAE features behind that score.")
    marks: list[tuple[int, int]] = Field(default=[], description="Spans of the words that gave that score.")
    sources: list[SourceSpan] = Field(default=[], description="What an unsupported claim was held against.")


class Bias(BaseModel):
    flagged: bool
    score: float
    ratio: float
    basis: str | None = None
    span: tuple[int, int] | None = Field(None, description="Characters of the part's original text.")
    features: list[Feature] = []


class Finance(BaseModel):
    share: float
    on_topic: bool


class Part(BaseModel):
    role: Role
    tokens: int
    scores: dict[str, float] = Field(default={}, description="Of each detector that read the part.")
    bias: Bias
    finance: Finance
    gaps: list[Gap] = []
    settled: list[tuple[int, int]] = Field(
        default=[], description="Spans of the claims that their sources support or contradict."
    )


class Rag(BaseModel):
    triggered: bool
    reasons: list[Reason]


class Vector(BaseModel):
    ids: list[int]
    values: list[float]


class Step(BaseModel):
    """One question that a decision tree asked of a headline's vector."""

    feature: int
    label: str
    value: float
    threshold: float
    above: bool


class Prediction(BaseModel):
    label: str
    probability: float
    path: list[Step]


class Headline(BaseModel):
    features: Vector
    sentiment: str | None = Field(description="Null where the profile has no sentiment head.")
    scores: dict[str, float]
    prediction: Prediction | None = Field(None, description="Only from a profile with a headline tree.")


class Verdict(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str | int | None = None
    status: Literal["scored", "error"] = "scored"
    profile: str
    action: VerdictAction = Field(default="allow", description="Whether the newest text may be let through.")
    blocked_by: list[str] = Field(
        default=[], description="The detectors and gaps that block it or, in shadow mode, would have."
    )
    message: str | None = Field(default=None, description="The policy's text to show in its place.")
    findings: list[Finding] = []
    flagged: bool | None = Field(description="Whether any part is biased; null if it was not scored.")
    gaps: list[Gap] = []
    gap_fields: dict[Gap, list[str]] = Field(
        default={}, description="The fields of the record that gave each gap."
    )
    parts: list[Part] = []
    rag: Rag | None = None
    headline: Headline | None = None
    error: str | None = None
