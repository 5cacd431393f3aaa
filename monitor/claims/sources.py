"""Gather what a chatbot was given, and find the answers that have a source."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.claims.statements import Statement, statements
from monitor.claims.system_messages import Subject, SystemMessage, read_system_message
from monitor.claims.terms import terms
from monitor.claims.text_cache import cached_by_text
from monitor.schema.records import Document, Record
from monitor.schema.verdict import SourceOrigin

_QUICK = 30_000  # characters, which take some milliseconds to read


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
    """Return the turns that may answer from a source. A customer's words alone, which may be wrong, are none.

    Other records wait while this runs. So past a budget, a system message is taken to be a source, and is
    left to each claim's own test.
    """
    answers, given, system = [], bool(record.context), list[SystemMessage]()
    question, budget = "", _QUICK
    for number, turn in enumerate(record.turns):
        if turn.role == "prompt":
            question = turn.text or question
        elif turn.role == "tool":
            given = given or bool(turn.text)
        elif turn.role == "system" and turn.text and not given:
            budget -= len(turn.text)
            if not (given := budget < 0):
                system.append(read_system_message(turn.text))
        elif turn.role != "system" and turn.spoken and turn.text:
            if system and not given:
                budget -= len(question) + len(turn.text) + sum(len(each.lines) for each in system)
                given = budget < 0
            if given or (system and _bears(system, Subject.of(f"{question} {turn.text}"))):
                answers.append(number)
    return answers


def _bears(system: Sequence[SystemMessage], exchange: Subject) -> bool:
    return any(each.bearing(exchange) for each in system)


@cached_by_text
def statements_and_terms(text: str) -> list[tuple[Statement, frozenset[str]]]:
    """Return a text's statements with their terms."""
    return [(each, terms(f"{each.title} {each.text}")) for each in statements(text) if each.text]
