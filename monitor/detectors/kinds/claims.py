"""A detector that checks an answer's claims against its sources. `monitor.claims` does the work."""

from pydantic import Field

from monitor.detectors.base import Detector
from monitor.schema.detectors import DetectorSpec, Name

UNSUPPORTED_CLAIM = "unsupported_claim"
CONTRADICTED, NOT_FOUND = "contradicted", "not_found"


class ClaimsSpec(DetectorSpec):
    """A claim's score is the chance that it is contradicted or not found."""

    kind: str = "claims"
    categories: list[Name] = Field(default=[CONTRADICTED, NOT_FOUND])
    model: str = Field(description="The NLI model: a name on the Hugging Face hub, or a folder.")
    revision: str | None = None
    contradiction_threshold: float = Field(
        ge=0, le=1, description="The chance of a contradiction from which a finding is `contradicted`."
    )


class ClaimsDetector(Detector):
    """It reads no pass of the reader. The engine gives it a record once the other detectors are done."""

    spec_type = ClaimsSpec
    spec: ClaimsSpec


KIND = ClaimsDetector
