"""What a user can choose about scoring."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from monitor.schema.verdict import Gap, VerdictAction

Action = Literal["off", "log", "alert", "block"]
Decider = Literal["score", "ratio"]
Precision = Literal["float32", "bfloat16", "int8"]
RecordField = Literal[
    "text", "prompt", "response", "messages", "headline", "request", "context",
    "id", "conversation_id", "app", "model", "timestamp", "ticker", "trace_id", "user_id",
]  # fmt: skip


class Section(BaseModel):
    """A group of settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class BiasOptions(Section):
    decider: Decider = Field("score", description="Which figure decides a flag.")
    threshold: float | None = Field(None, ge=0, le=1, description="Replaces the profile's threshold.")


class RagOptions(Section):
    threshold: float | None = Field(None, ge=0, le=1, description="Replaces the profile's finance share.")


class DetectorPolicy(Section):
    """What is done with one detector's findings. A value that is not set is inherited."""

    action: Action | None = Field(None, description="What a finding leads to.")
    threshold: float | None = Field(None, ge=0, le=1, description="What a sentence's score must reach.")
    message: str | None = Field(None, description="Shown in place of an answer that this detector blocks.")
    categories: dict[str, Action] = Field({}, description="Exceptions to `action`, by category.")


class AppPolicy(Section):
    """The policy of one app. A value that is not set is the general one."""

    shadow: bool | None = None
    message: str | None = None
    on_gap: VerdictAction | None = None
    gaps: dict[Gap, VerdictAction] = {}
    policy: dict[str, DetectorPolicy] = {}


class Options(Section):
    reader: str | None = Field(None, description="A folder or hub name with a copy of the profile's reader.")
    claim_model: str | None = Field(None, description="The same for the model that checks claims.")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    precision: Precision | Literal["auto"] = Field("auto", description="Number format of the reader.")
    compile: bool = Field(True, description="On a GPU in bfloat16, run each pass as a fused CUDA graph.")
    batch_tokens: int | None = Field(None, ge=256, description="Tokens in one pass; by default, by device.")
    cache_windows: int = Field(4096, ge=0, description="How many windows' results are kept for reuse.")
    fields: dict[str, RecordField] = Field(
        {}, description="Your keys or dotted paths, mapped onto a record's."
    )
    shadow: bool = Field(False, description="Block nothing, but report what would have been blocked.")
    message: str | None = Field(None, description="Shown in place of any other blocked answer.")
    on_gap: VerdictAction = Field("allow", description="Whether text that was not judged is blocked.")
    gaps: dict[Gap, VerdictAction] = Field({}, description="Exceptions to `on_gap`, by kind of gap.")
    policy: dict[str, DetectorPolicy] = Field({}, description="Settings by detector.")
    apps: dict[str, AppPolicy] = Field({}, description="Settings by the record's app.")
    bias: BiasOptions = BiasOptions()
    rag: RagOptions = RagOptions()

    @property
    def blocks_prompts(self) -> bool:
        """Say whether a record with no answer yet can be blocked. The application has a setting for it."""
        return True


def describe(error: ValidationError) -> str:
    """Name each bad key and its fault, and never its value."""
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'value'}: {e['msg']}" for e in error.errors())
