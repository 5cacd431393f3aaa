"""Draw a random sample of the turns that raised no alert, so that reviewers can measure what is missed."""

from collections.abc import Iterator
from uuid import uuid4

from monitor.policy.decision import exchange_start
from monitor.schema.records import Record
from streams.pipeline.events import Events, Sample, digest


def draw(make: Events, rate: float) -> Iterator[Sample]:
    """Yield each unflagged turn of a record's newest exchange with the probability `rate`.

    History is left out, or a long conversation's first turns would be drawn again and again.
    """
    record, alerted = make.record, {each.turn for each in make.verdict.findings if each.action != "log"}
    start = exchange_start(record)
    for index, turn in enumerate(record.turns[start:], start):
        if index in alerted or turn.role == "system" or not turn.text.strip():
            continue
        event_id = _identity(record, index, index - start)
        if int(event_id, 16) < rate * 16 ** len(event_id):
            sample = make.sample(index, event_id, rate)
            if sample.detectors:
                yield sample


def _identity(record: Record, index: int, place: int) -> str:
    """Return the hash that both names a turn and draws it, so that a redelivered one has no second chance.

    It is published, so of the text it takes only the lengths of the words.
    """
    names = (record.id,) if record.id is not None else (record.trace_id, record.timestamp)
    if names == (None, None):  # the same words again are another turn, with a chance of its own
        return digest(uuid4().hex)
    turn = record.turns[index]
    outline = tuple(map(len, turn.text.split()))
    return digest(
        "sample", record.app, record.conversation_id, record.user_id, names, place, turn.role, outline
    )
