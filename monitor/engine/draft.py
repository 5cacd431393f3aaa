"""A verdict that is decided, and the evidence that it still needs."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.detectors.evidence import Evidence, TokenPushes, copied
from monitor.engine.suite import Reading
from monitor.schema.verdict import Bias, Finding, Verdict
from monitor.text.sentences import Span


class Lead(NamedTuple):
    """The sentence that gave a finding its score, and whose evidence it shows."""

    detector: str
    reading: Reading
    sentence: int  # within the passage

    @property
    def evidence(self) -> Evidence | None:
        return self.reading.evidence.get((self.detector, self.sentence))

    def store(self, evidence: Evidence) -> None:
        """Keep the evidence with the reading, and so in the cache."""
        self.reading.evidence[self.detector, self.sentence] = evidence


class Blank(NamedTuple):
    """A finding or a `bias` view whose features are to be filled in."""

    target: Finding | Bias
    lead: Lead
    mark: Callable[[TokenPushes], list[Span]] | None = None  # finds the words that gave the score


class Draft(NamedTuple):
    verdict: Verdict  # final but for its features and marks
    blanks: list[Blank]

    @property
    def missing(self) -> list[Lead]:
        """Return the leads that have no evidence yet."""
        return [blank.lead for blank in self.blanks if blank.lead.evidence is None]

    def complete(self) -> Verdict:
        """Fill the evidence in, once none is missing."""
        for target, lead, mark in self.blanks:
            assert lead.evidence is not None
            features, pushes = lead.evidence
            target.features = copied(features)
            if mark and pushes.tokens and isinstance(target, Finding):
                target.marks = mark(pushes)
        return self.verdict
