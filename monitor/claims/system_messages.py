"""Say how far a system message bears on an exchange. Many only give instructions, and are no source."""

from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

from monitor.claims.instructions import instruction_odds
from monitor.claims.statements import statements
from monitor.claims.terms import is_number, terms
from monitor.claims.text_cache import cached_by_text
from monitor.text.quantities import quantities
from monitor.text.sentences import Span
from monitor.text.units import Kind

_PRICES: frozenset[Kind] = frozenset({"money", "percent"})
_SURE = 10.0  # the most log-odds that one statement can have of being a fact
_KNOWLEDGE = 15.0  # the log-odds with which a run of statements makes its message a source for any answer


class Bearing(IntEnum):
    NONE = 0
    SLIGHT = 1  # it could contradict a claim, but what it leaves out means nothing
    CLOSE = 2


class Subject(NamedTuple):
    """What a text is about."""

    words: frozenset[str]
    kinds: frozenset[Kind]  # of its sums of money, rates and periods

    @classmethod
    def of(cls, text: str) -> "Subject":
        kinds = {each.kind for each in quantities(text) if each.firm and each.kind not in ("count", "date")}
        return cls(frozenset(term for term in terms(text) if not is_number(term)), frozenset(kinds))


class _Line(NamedTuple):
    subject: Subject
    is_instruction: bool

    def bearing(self, exchange: Subject) -> Bearing:
        words, kinds = self.subject
        shared = len(words & exchange.words)
        if self.is_instruction:  # it may be a fact after all, if the exchange is about most of it
            return Bearing.CLOSE if shared >= max(2, len(words) * 2 / 3) else Bearing.NONE
        if shared >= 2:
            return Bearing.CLOSE
        # A figure needs no word in common, since the answer may be a paraphrase or in another language.
        slight = kinds & exchange.kinds or (shared and (kinds or len(words) <= 3))
        return Bearing.SLIGHT if slight else Bearing.NONE


class SystemMessage(NamedTuple):
    lines: dict[Span, _Line]
    has_knowledge: bool  # it has a run of facts, and so counts as `context` does

    def bearing(self, exchange: Subject) -> Bearing:
        if self.has_knowledge:
            return Bearing.CLOSE
        return max((line.bearing(exchange) for line in self.lines.values()), default=Bearing.NONE)

    def is_idle(self, span: Span, exchange: Subject) -> bool:
        """Say whether the statement that lies here is an instruction that does not bear on the exchange."""
        return self.lines[span].is_instruction and not self.lines[span].bearing(exchange)


@cached_by_text
def read_system_message(message: str) -> SystemMessage:
    lines, evidence = {}, []
    for statement in statements(message):
        subject = Subject.of(f"{statement.title} {statement.text}")
        odds = _SURE if subject.kinds & _PRICES else -instruction_odds(statement.text)
        lines[statement.span] = _Line(subject, odds < 0)
        evidence.append(max(-_SURE, min(odds, _SURE)))
    runs = accumulate(evidence, lambda run, each: max(0.0, run + each), initial=0.0)
    return SystemMessage(lines, max(runs) >= _KNOWLEDGE)
