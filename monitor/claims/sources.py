"""Gather what a chatbot was given, and find the answers that have a source."""

from functools import lru_cache
from typing import NamedTuple

from monitor.claims.statements import Statement, statements
from monitor.claims.terms import is_number, terms
from monitor.schema.records import Document, Record
from monitor.schema.verdict import SourceOrigin

_CACHED_LENGTH = 20_000  # characters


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
        elif turn.spoken and turn.text:
            exchange = (question, turn.text)
            if given or any(_bears_on(each, exchange) for each in system):
                answers.append(number)
    return answers


def _bears_on(system_message: str, exchange: tuple[str, str]) -> bool:
    """Say whether a system message may state a fact about an exchange. Many only give instructions."""
    if max(map(len, (system_message, *exchange))) > _CACHED_LENGTH:
        return True  # finding out would hold up other records
    spoken = terms(" ".join(exchange))
    has_number = any(map(is_number, spoken))
    for _, stated in statements_and_terms(system_message):
        # A fact with a number needs less in common, since the answer may be in another language.
        needed = 1 - has_number if any(map(is_number, stated)) else 2
        if len(stated & spoken) >= needed:
            return True
    return False


def statements_and_terms(text: str) -> list[tuple[Statement, frozenset[str]]]:
    """Return a text's statements with their terms. System prompts and passages recur, so they are cached."""
    return (_read if len(text) <= _CACHED_LENGTH else _read.__wrapped__)(text)


@lru_cache(128)
def _read(text: str) -> list[tuple[Statement, frozenset[str]]]:
    return [(each, terms(f"{each.title} {each.text}")) for each in statements(text) if each.text]
