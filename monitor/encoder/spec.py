"""Which model reads the text, and where in it the SAE listens."""

from pydantic import Field

from monitor.options import Section


class ReaderSpec(Section):
    model: str = Field(description="A name on the Hugging Face hub, or a folder.")
    revision: str | None = None
    layers: int = Field(ge=1, description="The SAE reads the residual stream after this many.")
    bos: int = Field(ge=0, description="The token that starts every window.")
    max_norm: float = Field(gt=0, description="A token with a larger residual is left out of every sum.")
