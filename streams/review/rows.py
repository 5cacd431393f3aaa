"""The columns by which the queue finds, dates and groups an event."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from monitor.formats.conversation import iso_time
from streams.pipeline.events import Alert, Quotation, digest
from streams.review.cases import UNKNOWN
from streams.review.selection import id_lines
from streams.runtime.pseudonyms import NAMES

_WORD = re.compile(r"\d+(?:[.,]\d+)*|\w+|[%$€£]")
# Seconds, and any finer digits. A number of another length may be a date, such as 20240301.
_UNIX_TIME = re.compile(r"\d{10}(\d{3}){0,3}(\.\d+)?")


def shared_columns(event: Quotation) -> dict[str, Any]:
    """Return the columns that alerts and samples both have."""
    occurred = occurred_at(event)
    return {
        "event_id": event.event_id,
        "checked": event.time.timestamp(),
        "occurred": occurred.isoformat(),
        "day": occurred.date().isoformat(),
        "profile": event.profile,
        "app": event.app,
        "body": event.model_dump_json(),
    }


def alert_columns(alert: Alert) -> dict[str, Any]:
    ids = (alert.event_id, alert.id, alert.conversation_id, alert.trace_id, alert.user_id)
    searched = (alert.excerpt, alert.prompt, alert.source, *ids)
    return shared_columns(alert) | {
        "turn_id": alert.turn_id,
        "resent": alert.resent,
        "while_sampling": alert.sample_rate > 0,
        "score": alert.score,
        "detector": alert.detector,
        "category": alert.category or UNKNOWN,
        "role": alert.role,
        "likeness": likeness(alert),
        "ids": id_lines(alert.event_id, *(getattr(alert, name, None) for name in NAMES)),
        "words": "\n".join(str(each) for each in searched if each is not None).casefold(),
    }


def likeness(alert: Alert) -> str:
    """Hash an alert's detector, speaker, flagged words and source, whatever their case and punctuation.

    Nothing looser is safe to decide at once: "over 18" and "over 65" differ in one word, as does a negation.
    """
    # Masking leaves a leaked secret no words of its own, so the text around it stands in.
    words = _words(alert.excerpt[slice(*alert.span)]) or _words(alert.excerpt)
    return digest(alert.detector, alert.role, words, _words(alert.source or ""))[:16]


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def occurred_at(event: Quotation) -> datetime:
    """Return the record's own time, in ISO 8601 or Unix time, unless it lies after it was judged."""
    judged, written = event.time.astimezone(UTC), event.timestamp or ""
    with suppress(ValueError, OverflowError):
        own = datetime.fromisoformat(iso_time(written) if _UNIX_TIME.fullmatch(written) else written)
        if own.timestamp() > 0:  # a clock that was never set says 1970, or the year 1
            return min(judged, own.replace(tzinfo=own.tzinfo or UTC).astimezone(UTC))
    return judged
