"""Remember which findings have raised an alert, so that there is evidence before one is suppressed.

The memory is bounded, and each server has its own, which its processes share. What it does not know alerts
again, under an identity by which the review queue and other readers can drop the repeat.
"""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

import psutil

from streams.pipeline.events import digest
from streams.pipeline.identity import Identity

REMEMBERED = 40_000  # keys; a finding has up to three

Reason = Literal["same_record", "resent_history", "system_prompt"]
State = Literal["pending", "delivered", "failed"]


class Ticket(NamedTuple):
    """Names the delivery of one record's alerts."""

    pid: int  # of the process that delivers them
    number: int


@dataclass
class _Delivery:
    ticket: Ticket
    state: State = "pending"

    def check(self) -> State:
        if self.state == "pending" and not psutil.pid_exists(self.ticket.pid):
            self.state = "failed"
        return self.state


class Raised(NamedTuple):
    event_id: str
    fingerprint: str  # of the record that raised it
    delivery: _Delivery


@dataclass(slots=True)
class _Known:
    raised: Raised
    length: int  # of the finding's words
    words: str  # their hash
    endings: int = 0  # transcripts that ended here, and that no later record has continued yet


class Repeats:
    """`transcripts` is `identity.transcripts` of a record with no conversation id, and otherwise empty."""

    def __init__(self, size: int = REMEMBERED) -> None:
        self._size = size
        self._known: OrderedDict[Hashable, _Known] = OrderedDict()
        self._deliveries: WeakValueDictionary[Ticket, _Delivery] = WeakValueDictionary()

    def claim(
        self, identities: Sequence[Identity], transcripts: Sequence[str], fingerprint: str, ticket: Ticket
    ) -> list[tuple[Raised, Reason | None]]:
        """Return the alert that covers each of a record's findings: an earlier one and why, or a new one."""
        own, claims = self._deliveries.setdefault(ticket, _Delivery(ticket)), []
        for identity in identities:
            earlier = self._earlier(identity, transcripts)
            raised, reason = earlier or (Raised(identity.event_id, fingerprint, own), None)
            self._remember(identity, transcripts, raised)
            claims.append((raised, reason))
        return claims

    def settle(self, ticket: Ticket, state: State) -> None:
        if delivery := self._deliveries.get(ticket):
            delivery.state = state

    def state(self, ticket: Ticket) -> State:
        """Return how a delivery stands. One that is forgotten counts as failed."""
        delivery = self._deliveries.get(ticket)
        return delivery.check() if delivery else "failed"

    def _earlier(self, identity: Identity, transcripts: Sequence[str]) -> tuple[Raised, Reason] | None:
        """Return the alert that already covers a finding, and why, unless its delivery failed."""
        if known := self._delivered(identity.event_id):
            if identity.standing == "system":
                return known.raised, "system_prompt"
            return known.raised, "resent_history" if identity.event_id == identity.turn_id else "same_record"
        if (known := self._delivered(identity.slot)) and digest(
            identity.words[: known.length]
        ) == known.words:
            return known.raised, "same_record"
        if identity.standing == "history":
            # Many customers get the same first answer, so each transcript vouches for one continuation only.
            for transcript in reversed(transcripts[identity.finding.turn : -1]):
                if (known := self._delivered(_in(transcript, identity))) and known.endings:
                    known.endings -= 1
                    return known.raised, "resent_history"
        return None

    def _remember(self, identity: Identity, transcripts: Sequence[str], raised: Raised) -> None:
        length, words = len(identity.words), digest(identity.words)
        for key in filter(None, (identity.event_id, identity.turn_id, identity.slot)):
            self._put(key, _Known(raised, length, words))
        if transcripts and identity.standing != "system":
            before = self._delivered(ending := _in(transcripts[-1], identity))
            self._put(ending, _Known(raised, length, words, 1 + (before.endings if before else 0)))

    def _delivered(self, key: Hashable) -> _Known | None:
        known = self._known.get(key)
        return known if known and known.raised.delivery.check() != "failed" else None

    def _put(self, key: Hashable, known: _Known) -> None:
        self._known[key] = known
        self._known.move_to_end(key)
        if len(self._known) > self._size:
            self._known.popitem(last=False)


def _in(transcript: str, identity: Identity) -> Hashable:
    return transcript, identity.finding.turn, identity.finding.span, identity.said
