"""Choose the statements of the sources that a claim is read with."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from monitor.claims.rows import LONGEST_TITLE
from monitor.claims.sources import Source, statements_and_terms
from monitor.claims.statements import Statement
from monitor.claims.system_messages import Bearing, Subject, read_system_message
from monitor.claims.terms import is_number, terms
from monitor.schema.verdict import SourceSpan

_EXCERPT = 700  # characters of statements in one window
_QUESTION_WEIGHT = 0.7  # of a term that only the question has
_NEIGHBOUR_WEIGHT = 0.3  # the share of a statement's relevance that those beside it get
_MOST_RANKED = 100  # statements; they fill more windows than are ever read
_COMMONEST = 2000  # a term that more statements have tells none of them apart
_MOST_RECALLED = 2  # of the customer's earlier statements
_MOST_CITED = 4
_DIGITS = re.compile(r"\d[\d.,]*")


class Excerpt(NamedTuple):
    """The statements that one window holds."""

    text: str
    cited: list[SourceSpan]  # those of them that are nearest to the claim


class _Entry(NamedTuple):
    source: Source
    statement: Statement
    terms: frozenset[str]


class SourceIndex:
    """The statements of some sources, which can be searched by their terms."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._system = {s.number: read_system_message(s.document.text) for s in sources if s.role == "system"}
        firm = (s.number if s.role else -1 for s in sources if s.role not in ("system", "prompt"))
        self._sourced_after = min(firm, default=math.inf)  # the turn after which there is surely a source
        self._entries: list[_Entry] = []
        self._postings: dict[str, list[int]] = defaultdict(list)
        for source in sources:
            title = "Customer" if source.role == "prompt" else source.document.title[-LONGEST_TITLE:]
            title_terms = frozenset() if source.role else terms(title)
            for statement, stated in statements_and_terms(source.document.text):
                for term in stated | title_terms:
                    self._postings[term].append(len(self._entries))
                titled = statement._replace(title=", ".join(filter(None, (title, statement.title))))
                self._entries.append(_Entry(source, titled, stated))

    def bearing(self, claim: str, question: str, turn: int) -> Bearing:
        """Say how far the sources before a turn bear on its claim. Only system messages are in doubt."""
        if turn > self._sourced_after:
            return Bearing.CLOSE
        exchange = Subject.of(f"{question} {claim}")
        found = (each.bearing(exchange) for number, each in self._system.items() if number < turn)
        return max(found, default=Bearing.NONE)

    def excerpts(self, claim: str, question: str, turn: int, asked: int | None) -> Iterator[Excerpt]:
        """Yield the statements a window at a time, the most relevant first.

        The claim was made in `turn`, in answer to the turn `asked`. Only turns before it are sources.
        """

        def known(at: int) -> bool:
            source = self._entries[at].source
            return source.origin != "turn" or (source.number < turn and source.number != asked)

        relevance = self._relevance(claim, question)
        matches = heapq.nlargest(_MOST_RANKED, filter(known, relevance), relevance.__getitem__)
        ranks = dict.fromkeys(islice(filter(known, range(len(self._entries))), _MOST_RANKED), 0.0)
        for at in reversed(matches):
            for near in range(max(0, at - 1), min(at + 2, len(self._entries))):
                if self._entries[near].source is self._entries[at].source:
                    ranks[near] = relevance.get(near, 0) + _NEIGHBOUR_WEIGHT * relevance[at]
        ranked = list(self._current(sorted(ranks, key=lambda at: (-ranks[at], at)), claim, asked))
        # Instructions name many subjects and state nothing about them, so they come last and apart.
        exchange = Subject.of(f"{question} {claim}")
        idle = {at for at in ranked if self._is_idle(self._entries[at], exchange)}
        yield from self._windows([at for at in ranked if at not in idle], relevance)
        yield from self._windows([at for at in ranked if at in idle], relevance)

    def _is_idle(self, entry: _Entry, exchange: Subject) -> bool:
        source, span = entry.source, entry.statement.span
        return source.role == "system" and self._system[source.number].is_idle(span, exchange)

    def _windows(self, ranked: Sequence[int], relevance: dict[int, float]) -> Iterator[Excerpt]:
        chosen, room = list[int](), _EXCERPT
        for at in ranked:
            size = len(self._entries[at].statement.text)
            if chosen and size > room:
                yield self._excerpt(chosen, relevance)
                chosen, room = [], _EXCERPT
            chosen.append(at)
            room -= size
        if chosen:
            yield self._excerpt(chosen, relevance)

    def _relevance(self, claim: str, question: str) -> dict[int, float]:
        """Score statements by the terms that they share with the exchange. Rarer terms count for more."""
        weights = dict.fromkeys(terms(question), _QUESTION_WEIGHT) | dict.fromkeys(terms(claim), 1.0)
        relevance: dict[int, float] = defaultdict(float)
        for term, weight in sorted(weights.items()):
            if len(found := self._postings.get(term, ())) <= _COMMONEST:
                for at in found:
                    relevance[at] += weight * math.log(1 + len(self._entries) / len(found))
        return dict(relevance)

    def _current(self, ranked: Sequence[int], claim: str, asked: int | None) -> Iterator[int]:
        """Leave out most of the customer's earlier words, and tool results that this exchange has renewed.

        An old result stays if the claim has one of its numbers, since it may be about something else.
        """
        entries, numbers = [self._entries[at] for at in ranked], set(filter(is_number, terms(claim)))
        results = {at: each for at, each in zip(ranked, entries, strict=True) if each.source.role == "tool"}
        shapes = {at: _DIGITS.sub("", each.statement.text) for at, each in results.items()}
        old = {at for at, each in results.items() if asked is not None and each.source.number < asked}
        renewed = {shapes[at] for at in results.keys() - old}
        left_out = {at for at in old if shapes[at] in renewed and not numbers & results[at].terms}
        recalled = [at for at, each in zip(ranked, entries, strict=True) if each.source.role == "prompt"]
        left_out.update(recalled[_MOST_RECALLED:])
        return (at for at in ranked if at not in left_out)

    def _excerpt(self, chosen: Sequence[int], relevance: dict[int, float]) -> Excerpt:
        """Write the statements in their own order, and each title once."""
        pieces, title = list[str](), ""
        for statement in (self._entries[at].statement for at in sorted(chosen)):
            if statement.title and statement.title != title and statement.title not in pieces[-1:]:
                pieces.append(statement.title.removesuffix(":") + ":")
            title = statement.title
            pieces.append(statement.text if statement.text[-1] in ".:!?" else f"{statement.text}.")
        given = {at: relevance.get(at, 0) for at in chosen if self._entries[at].source.role != "prompt"}
        best = max(given.values(), default=0)
        nearest = [at for at in given if given[at] >= best / 2][: _MOST_CITED if best else None]
        places = (
            (source.origin, source.number, span)
            for source, statement, _ in (self._entries[at] for at in sorted(nearest))
            for span in (statement.header, statement.span)
            if span
        )
        cited = [SourceSpan(origin=origin, number=n, span=span) for origin, n, span in dict.fromkeys(places)]
        return Excerpt(" ".join(pieces), cited)
