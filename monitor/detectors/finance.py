"""The verdict's `finance` view: how much of a text is about finance, and if an answer needs retrieval."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from monitor.detectors.probes import Heads, PassResult, Probe
from monitor.schema.options import RagOptions, Section
from monitor.schema.records import Record
from monitor.schema.verdict import Finance, Part, Rag, Reason
from monitor.text.figures import states_a_claim

TOPIC = "topic"  # the head that tells finance from other subjects


class ShareBand(Section):
    tokens: PositiveInt = Field(description="The length of the longest response in the band.")
    threshold: float = Field(ge=0, le=1)


class FinanceSpec(Section):
    threshold: float = Field(ge=0, le=1, description="A response's share under this triggers retrieval.")
    shorter: list[ShareBand] = Field(
        default=[], description="The thresholds of shorter responses, whose shares spread more widely."
    )
    features: list[NonNegativeInt]

    def is_low(self, part: Part) -> bool:
        """Say whether a response's share is under the threshold for its length."""
        bands = (band for band in self.shorter if part.tokens <= band.tokens)
        band = min(bands, key=lambda each: each.tokens, default=None)
        return part.finance.share < (band or self).threshold


class FinanceReading(NamedTuple):
    finance: float  # activation on finance features
    total: float
    topic: float  # the head's logit


class FinanceView:
    def __init__(self, spec: FinanceSpec, heads: Heads, options: RagOptions) -> None:
        own = options.threshold
        self._spec = spec if own is None else FinanceSpec(threshold=own, features=spec.features)
        self.probe = Probe(TOPIC, heads.get(TOPIC), spec.features)

    def read(self, result: PassResult) -> list[FinanceReading]:
        """Measure each passage. Its last sentence has seen all of it, and so gives its topic."""
        finance, total = result.activation(TOPIC).tolist(), result.activation().tolist()
        topic = result.logits(TOPIC)[:, 0].tolist() if self.probe.head else [0.0] * len(total)
        return [
            FinanceReading(
                sum(finance[run.start : run.stop]), sum(total[run.start : run.stop]), topic[run[-1]]
            )
            for run in result.passages
        ]

    def judge(self, readings: Sequence[FinanceReading]) -> Finance:
        total = sum(reading.total for reading in readings)
        return Finance(
            share=round(sum(reading.finance for reading in readings) / total, 4) if total else 0,
            on_topic=sum(reading.topic * reading.total for reading in readings) > 0,
        )

    def trigger(self, record: Record, parts: Sequence[Part]) -> Rag | None:
        if (answer := record.answer) is None:
            return None
        turn, prompt = record.turns[answer], record.prompt_of(answer)
        asked_about_finance = prompt is not None and parts[prompt].finance.on_topic
        reasons: list[Reason] = []
        if turn.spoken:  # a turn that only calls a tool has not answered yet
            if asked_about_finance and self._spec.is_low(parts[answer]):
                reasons.append("low_finance_share")
            if (asked_about_finance or parts[answer].finance.on_topic) and states_a_claim(turn.text):
                reasons.append("checkable_claim")
        return Rag(triggered=bool(reasons), reasons=reasons)
