"""A detector that finds secrets by their patterns and checksums. It needs no model, and scores 0 or 1."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from monitor.detectors.base import Signal, TextDetector
from monitor.schema.detectors import ENGLISH, SPANISH, DetectorSpec, Name
from monitor.text.masking.plain import Plain
from monitor.text.masking.secrets import CATEGORIES, secrets
from monitor.text.sentences import Span

SENSITIVE_DATA = "sensitive_data"
_MARGIN = 256  # characters around the sentences, in which a secret's label or its other half may lie


class RuleSpec(DetectorSpec):
    kind: str = "rule"
    categories: list[Name] = Field(default=list(CATEGORIES))

    @model_validator(mode="after")
    def _categories_have_patterns(self) -> Self:
        if not self.categories or not set(self.categories) <= set(CATEGORIES):
            raise ValueError(f"a rule's categories must be among {', '.join(CATEGORIES)}")
        return self


def sensitive_data_spec() -> RuleSpec:
    """Return the built-in rule, which suits any reader."""
    return RuleSpec(
        name=SENSITIVE_DATA,
        description="A full card number, SSN, security code or password",
        roles=["response"],
        languages=[ENGLISH, SPANISH],
        threshold=0.5,
    )


class RuleDetector(TextDetector):
    spec_type = RuleSpec
    spec: RuleSpec

    def score_text(self, text: str, spans: Sequence[Span]) -> Signal:
        """Flag each sentence that holds any part of a secret, so that a cut through one hides nothing."""
        offset = max(0, spans[0][0] - _MARGIN)
        plain = Plain(text[offset : spans[-1][1] + _MARGIN])
        found: list[str | None] = [None] * len(spans)
        for category, span in secrets(plain):
            if category in self.spec.categories:
                first, last = (offset + position for position in plain.source(span))
                for index, (start, end) in enumerate(spans):
                    if start < last and first < end:
                        found[index] = found[index] or category
        scores = [1.0 if each else 0.0 for each in found]
        return Signal(scores, scores, found)


KIND = RuleDetector
