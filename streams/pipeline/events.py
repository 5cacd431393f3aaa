"""The events that leave the monitor. Their text is masked, and their private ids are hashed.

An `event_id` repeats when a record is redelivered, in any process, so it is a hash with no key. It is made
only of what may be published, since a hash of a card number or a PIN is undone by trying every one.
"""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from typing import Any, ClassVar, Literal, NamedTuple, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, model_validator

from monitor.claims.sources import answers_with_sources, own_sources
from monitor.grounding.results import Grounding, Passage
from monitor.schema.options import Decider
from monitor.schema.records import Record
from monitor.schema.verdict import BIAS, Feature, Finding, Headline, Reason, Role, Verdict
from monitor.text.masking import mask
from streams.runtime.pseudonyms import Pseudonyms

SOURCE = "sae-monitor"
CONTEXT = 200  # characters on each side of a flagged span
LONGEST_QUOTE = 4000  # characters of a span, prompt or query
LONGEST_REPLY = 1000  # characters of what the chatbot said next
LONGEST_SAMPLE = 20_000  # characters of a sampled turn, all of which a reviewer has to read
SAMPLED_PROMPTS = 3  # earlier ones, since an answer may be unfair only in the light of those
SHORT_RECORD = 100  # characters; see `_outline`
LARGEST_ORIGINAL = 700_000  # bytes; in base64 this still fits Kafka's default limit

Kind = Literal["verdict", "alert", "rag-trigger", "headline-vector", "dead-letter", "sample"]


class Origin(NamedTuple):
    """Where in Kafka a record came from."""

    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


class Event(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True, hide_input_in_errors=True)
    kind: ClassVar[Kind]

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str | int | None = None
    event_id: str
    time: datetime = Field(description="When the monitor judged the record.")
    profile: str
    app: str | None = None
    conversation_id: str | None = None
    trace_id: str | None = None
    user_id: str | None = None
    model: str | None = None
    timestamp: str | None = Field(None, description="The record's own, as it was sent.")

    def key(self) -> bytes:
        """Return the Kafka key, which puts one conversation's events on one partition."""
        return str(self.conversation_id or (self.event_id if self.id is None else self.id)).encode()

    def headers(self) -> list[tuple[str, bytes]]:
        """Return the headers of CloudEvents 1.0, in binary mode."""
        return [
            ("ce_specversion", b"1.0"),
            ("ce_id", self.event_id.encode()),
            ("ce_source", SOURCE.encode()),
            ("ce_type", f"{SOURCE}.{self.kind}.v1".encode()),
            ("ce_time", self.time.isoformat().encode()),
            ("content-type", b"application/json"),
        ]


class VerdictEvent(Verdict, Event):
    kind = "verdict"


class Quotation(Event):
    """An event that quotes one turn for a reviewer."""

    turn: int = Field(description="The quoted part's place among the verdict's parts, from 0.")
    role: Role
    excerpt: str = Field(repr=False, description="The part's text, or the stretch around a finding, masked.")
    excerpt_cut: bool = Field(False, description="Whether the part's text goes on after the excerpt.")
    prompt: str | None = Field(None, repr=False, description="What a response was read after, masked.")
    earlier_prompts: list[str] = Field([], repr=False, description="Those before `prompt`, masked.")
    source: str | None = Field(None, repr=False, description="What its claims were held against, masked.")

    @property
    def record_key(self) -> str:
        """Return the key under which a record holds the excerpt, for a detector to read it again."""
        return self.role if self.role in ("prompt", "response") else "text"

    def messages(self, text: str) -> list[dict[str, str]]:
        """Return `text` as the answer to the prompts that the quoted response was read with."""
        prompts = [{"role": "user", "content": each} for each in (*self.earlier_prompts, self.prompt or "")]
        return [*prompts, {"role": "assistant", "content": text}]


class Sample(Quotation):
    """A turn that raised no alert, for a reviewer to say whether it should have."""

    kind = "sample"

    rate: float | None = Field(
        ge=1e-9, le=1, description="The chance that it had of being drawn; null if a reviewer filed it."
    )
    detectors: list[str] = Field(description="Those that read it and found nothing, not even for the log.")


class Alert(Quotation):
    kind = "alert"

    detector: str = BIAS  # alerts that were stored before there were others name none
    category: str | None = None
    action: Literal["alert", "block"] | None = Field(None, description="The finding's, even in shadow mode.")
    turn_id: str | None = Field(
        None, description="The same for this finding in any record of its conversation."
    )
    resent: bool = Field(
        False, description="It was found in history, so its `turn_id` may have alerted before."
    )
    sample_rate: float = Field(0, description="The share of unflagged turns like it that was being sampled.")
    basis: str | None = Field(description="The category of a bias alert, and otherwise null.")
    score: float
    ratio: float | None = Field(description="The paper's ratio for a bias alert, and otherwise null.")
    decider: Decider = "score"
    threshold: float = Field(description="What the deciding figure had to reach.")
    features: list[Feature]
    span: tuple[int, int] = Field(description="The flagged words, in characters of the excerpt.")
    excerpt_start: int = Field(0, description="Where the excerpt starts in the part's text.")
    reply: str | None = Field(None, repr=False, description="The answer to a flagged prompt, masked.")
    context_turns: list[int] = Field([], description="The earlier parts that it was read with.")
    marks: list[tuple[int, int]] = Field([], description="The words that gave the score, in the excerpt.")

    @model_validator(mode="after")
    def _basis_is_its_category(self) -> Self:
        self.category = self.category or self.basis
        return self


class RagTrigger(Event):
    """Retrieval adds its own fields."""

    model_config = ConfigDict(extra="allow")
    kind = "rag-trigger"

    reasons: list[Reason]
    query: str = Field(repr=False, description="The prompt, or else the response, masked.")
    finance_share: float

    def grounded(self, grounding: Grounding) -> "RagTrigger":
        return RagTrigger(**grounding.model_dump(mode="json"), **dict(self))


class HeadlineVector(Headline, Event):
    kind = "headline-vector"

    ticker: str | None = None


class DeadLetter(Event):
    kind = "dead-letter"

    cause: str = Field(description="One of a few fixed words.")
    error: str
    origin: dict[str, str | int] | None = Field(None, description="Topic, partition and offset.")
    size: int | None = Field(None, description="Bytes in the original.")
    original_base64: str | None = Field(None, repr=False, description="Null where it does not fit.")


def digest(*parts: object) -> str:
    """Hash strings, numbers, None and tuples of them. `ascii` keeps them apart on any Python."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def quote(text: str, longest: int = LONGEST_QUOTE) -> str:
    """Mask a turn. A long one is cut to its end, where the question usually is."""
    start = max(0, len(text) - longest)
    return ("…" if start else "") + mask(text, start)


def _opening(text: str, longest: int) -> str:
    """Mask a text. A long one is cut to its start."""
    return mask(text, 0, longest) + ("…" if len(text) > longest else "")


def _outline(record: Record) -> object:
    """Return what tells a record's text from another's, without anything that masking hides.

    Masking every record would take longer than a GPU takes to score it. A long one that has an id or a
    timestamp is known well enough by those and the lengths of its words.
    """
    unnamed = record.id is None and not record.timestamp
    exact = unnamed or sum(len(turn.text) for turn in record.turns) <= SHORT_RECORD
    outline = [
        (turn.role, mask(turn.text) if exact else list(map(len, turn.text.split()))) for turn in record.turns
    ]
    return outline, record.headline and mask(record.headline)  # "rise" and "fall" have one length


class Events:
    """Makes the events of one judged record.

    `record` has its private ids hashed. `real_app` is for choosing a policy, and must not be published.
    """

    def __init__(self, record: Record, verdict: Verdict, pseudonyms: Pseudonyms) -> None:
        self.real_app = record.app
        hashed: dict[str, Any] = pseudonyms.replacements(record)
        record = replace(record, **hashed) if hashed else record
        self.record, self.verdict = record, verdict
        self.passages: Sequence[
            Passage
        ] = ()  # from the index, once the verdict's claims were held against them
        self._quote = cache(quote)  # many findings may answer one prompt
        content = _outline(record), record.ticker
        self.fingerprint = digest(record.app, record.id, record.conversation_id, record.timestamp, content)
        named = record.id is not None or record.conversation_id or record.trace_id or record.timestamp
        # With no name at all, the same words again may be another customer's, and must alert again.
        may_alert = verdict.findings or (verdict.rag and verdict.rag.triggered)
        self.occasion = self.fingerprint if named or not may_alert else uuid4().hex
        self._shared: dict[str, Any] = {
            "id": record.id,
            "time": datetime.now(UTC),
            "profile": verdict.profile,
            "app": record.app,
            "conversation_id": record.conversation_id,
            "trace_id": record.trace_id,
            "user_id": record.user_id,
            "model": record.model,
            "timestamp": record.timestamp,
        }

    def _fields(self, kind: Kind) -> dict[str, Any]:
        return {**self._shared, "event_id": digest(kind, self.fingerprint)}

    def verdict_event(self) -> VerdictEvent:
        return VerdictEvent(**{**vars(self.verdict), **self._fields("verdict")})

    def headline_vector(self, headline: Headline) -> HeadlineVector:
        return HeadlineVector(**vars(headline), **self._fields("headline-vector"), ticker=self.record.ticker)

    def alert(self, finding: Finding, event_id: str, decider: Decider, threshold: float) -> Alert:
        turn, (first, last), is_bias = finding.turn, finding.span, finding.detector == BIAS
        text = self.record.turns[turn].text
        last = min(last, first + LONGEST_QUOTE)
        start = max(0, first - CONTEXT)
        prompt = self.record.prompt_of(turn)
        earlier = [each for each in finding.context_turns if each != prompt]
        return Alert(
            **self._shared,
            event_id=event_id,
            turn=turn,
            detector=finding.detector,
            category=finding.category,
            action="block" if finding.action == "block" else "alert",
            role=finding.role,
            basis=finding.category if is_bias else None,
            score=finding.score,
            ratio=self.verdict.parts[turn].bias.ratio if is_bias else None,
            decider=decider,
            threshold=threshold,
            features=finding.features,
            excerpt=mask(text, start, last + CONTEXT),
            span=(first - start, last - start),
            excerpt_start=start,
            excerpt_cut=last + CONTEXT < len(text),
            prompt=None if prompt is None else self._quote(self.record.turns[prompt].text),
            reply=self._reply_to(turn) if finding.role == "prompt" else None,
            context_turns=finding.context_turns,
            earlier_prompts=[
                quote(self.record.turns[each].text, LONGEST_QUOTE // len(earlier)) for each in earlier
            ],
            marks=[(begin - start, end - start) for begin, end in finding.marks if end <= last],
            source=self._source_of(finding),
        )

    def sample(self, turn: int, event_id: str, rate: float | None) -> Sample:
        turns, prompt = self.record.turns, self.record.prompt_of(turn)
        earlier = [each.text for each in turns[: prompt or 0] if each.role == "prompt"][-SAMPLED_PROMPTS:]
        found = {each.detector for each in self.verdict.findings if each.turn == turn}
        return Sample(
            **self._shared,
            event_id=event_id,
            rate=rate,
            detectors=[name for name in self.verdict.parts[turn].scores if name not in found],
            turn=turn,
            role=turns[turn].role,
            excerpt=mask(turns[turn].text, 0, LONGEST_SAMPLE),
            excerpt_cut=len(turns[turn].text) > LONGEST_SAMPLE,
            prompt=None if prompt is None else self._quote(turns[prompt].text),
            earlier_prompts=[quote(each, LONGEST_QUOTE // len(earlier)) for each in earlier],
            source=self._all_sources(turn),
        )

    def trigger(self) -> RagTrigger:
        answer, rag = self.record.answer, self.verdict.rag
        assert answer is not None and rag is not None
        prompt = self.record.prompt_of(answer)
        return RagTrigger(
            **self._fields("rag-trigger"),
            reasons=rag.reasons,
            query=quote(self.record.turns[answer if prompt is None else prompt].text),
            finance_share=self.verdict.parts[answer].finance.share,
        )

    def dead_letter(self, origin: Origin | None, original: bytes | None) -> DeadLetter:
        error = self.verdict.error or ""
        fits = original is not None and len(original) <= LARGEST_ORIGINAL
        content = hashlib.sha256(original or b"").hexdigest()
        return DeadLetter(
            **self._shared,
            event_id=digest("dead-letter", self.fingerprint, content),
            cause=error.partition(":")[0],
            error=error,
            origin=origin._asdict() if origin else None,
            size=None if original is None else len(original),
            original_base64=b64encode(original or b"").decode() if fits else None,
        )

    def _source_of(self, finding: Finding) -> str | None:
        """Quote the sentences and rows that a claim was held against, one a line."""
        texts = {"context": self.record.context, "turn": self.record.turns, "index": self.passages}
        lines, longest = [], LONGEST_QUOTE // (len(finding.sources) or 1)
        for (origin, number), places in groupby(finding.sources, lambda each: (each.origin, each.number)):
            if origin == "index":
                lines.append(f"[{mask(self.passages[number].citation)}]")
            for start, end in (place.span for place in places):
                lines.append(mask(texts[origin][number].text, start, min(end, start + longest)))
        return "\n".join(lines) or None

    def _all_sources(self, turn: int) -> str | None:
        """Quote all that an answer had to go on, without which nobody can tell that a claim was missed."""
        own = own_sources(self.record) if turn in answers_with_sources(self.record) else []
        texts = [each.document.text for each in own if each.role != "prompt"]
        texts += (each.text for each in self.passages if turn == self.record.answer)
        return _opening("\n\n".join(texts), LONGEST_SAMPLE) or None

    def _reply_to(self, turn: int) -> str | None:
        later = self.record.turns[turn + 1 :]
        text = next(
            (each.text for each in later if each.role == "response" and each.spoken and each.text), None
        )
        return text and _opening(text, LONGEST_REPLY)
