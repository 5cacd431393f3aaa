"""Gather what a chatbot was given, and find the answers that have a source."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.claims.statements import Statement, statements
from monitor.claims.system_messages import Subject, bearing
from monitor.claims.terms import terms
from monitor.claims.text_cache import LONG, cached_by_text
from monitor.schema.records import Document, Record
from monitor.schema.verdict import SourceOrigin


class Source(NamedTuple):
    origin: SourceOrigin
    number: int  # among the record's context or turns, or among the passages
    document: Document
    role: str = ""  # of a turn


def own_sources(record: Record) -> list[Source]:
    """Return the record's context, system messages, tool results and prompts, in that order of trust."""
    sources = [Source("context", number, each) for number, each in enumerate(record.context)]
    for role in ("system", "tool", "prompt"):
        turns = [
            (number, turn) for number, turn in enumerate(record.turns) if turn.role == role and turn.text
        ]
        sources += (Source("turn", number, Document(turn.text), role) for number, turn in turns)
    return sources


def answers_with_sources(record: Record) -> list[int]:
    """Return the turns that answer from a source. A customer's words alone, which may be wrong, are none."""
    answers, given, system = [], bool(record.context), list[str]()
    question = ""
    for number, turn in enumerate(record.turns):
        if turn.role == "prompt":
            question = turn.text or question
        elif turn.role == "tool":
            given = given or bool(turn.text)
        elif turn.role == "system":
            system.append(turn.text)
        elif (
            turn.spoken and turn.text and (given or (system and _may_bear(system, f"{question} {turn.text}")))
        ):
            answers.append(number)
    return answers


def _may_bear(system: Sequence[str], exchange: str) -> bool:
    if max(map(len, (*system, exchange))) > LONG:
        return True  # finding out here would hold up other records, so each claim's own test decides
    return bool(bearing(system, Subject.of(exchange)))


@cached_by_text
def statements_and_terms(text: str) -> list[tuple[Statement, frozenset[str]]]:
    """Return a text's statements with their terms."""
    return [(each, terms(f"{each.title} {each.text}")) for each in statements(text) if each.text]
