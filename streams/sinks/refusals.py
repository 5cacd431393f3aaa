"""Events as Kafka messages, and what takes the place of one that its topic will never accept."""

import json
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field

from streams.pipeline.events import DeadLetter, Event, digest

SHORT_EXCERPT = 200  # characters of the flagged words that a shrunk alert keeps

Outcome = Literal["shrunk", "dead_letter"]


class Refusal(NamedTuple):
    """Says which event a message stands in for, and why."""

    kind: str
    event_id: str
    outcome: Outcome
    error: str


class Message(NamedTuple):
    kind: str
    key: bytes
    value: bytes
    headers: list[tuple[str, bytes]]
    alone: bool = False  # whether it is sent in a batch of its own
    refusal: Refusal | None = None

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(event.kind, event.key(), event.model_dump_json().encode(), event.headers())


class RefusedEvent(DeadLetter):
    event: dict[str, Any] | None = Field(
        repr=False, description="The refused event; null if it does not fit."
    )


def shrink(message: Message, error: str) -> Message | None:
    """Return an alert or a dead letter without its bulky fields, or None if nothing can be left out."""
    body = json.loads(message.value)
    if body.get("truncated"):
        return None
    if message.kind == "alert":
        first, last = body["span"]
        words = body["excerpt"][first:last][:SHORT_EXCERPT]
        body |= {"excerpt": words, "span": (0, len(words)), "features": []}
        body |= {"prompt": None, "reply": None, "excerpt_cut": True}
        body |= {"earlier_prompts": [], "marks": [], "source": None}
        body["excerpt_start"] += first
    elif message.kind == "dead-letter":
        body |= dict.fromkeys(body.keys() & {"original_base64", "event"})
    else:
        return None
    value = json.dumps({**body, "truncated": True}, ensure_ascii=False, separators=(",", ":")).encode()
    refusal = message.refusal or Refusal(message.kind, body["event_id"], "shrunk", error)
    return message._replace(value=value, refusal=refusal)


def dead_letter(original: Message, error: str) -> Message:
    """Return a dead letter that names a refused event, and holds it."""
    body = json.loads(original.value)
    kind, event_id = original.kind, body["event_id"]
    letter = RefusedEvent(
        **{**dict(Event.model_validate(body)), "event_id": digest("dead-letter", event_id)},
        cause="event_refused",
        error=f"event_refused: the {kind} {event_id} was not published: {error}",
        size=len(original.value),
        event=body,
    )
    return Message.of(letter)._replace(refusal=Refusal(kind, event_id, "dead_letter", error))
