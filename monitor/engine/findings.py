"""Turn the sentences that reach a detector's threshold into findings."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from monitor.detectors.base import DECIMALS, Signal
from monitor.engine.planner import Place
from monitor.policy.rules import Rule
from monitor.schema.verdict import Finding, Role
from monitor.text.sentences import Span

MOST_FINDINGS = 200  # in one record, before they are merged; a verdict must fit in a Kafka message

Scored = tuple[Signal | None, Place]  # one passage; None if no sentence of it reaches the threshold


class Sentence(NamedTuple):
    signal: Signal
    place: Place
    passage: int  # within the turn
    number: int  # within the passage

    @property
    def span(self) -> Span:
        return self.place.spans[self.number]

    @property
    def rank(self) -> tuple[float, float]:
        return self.signal.rank(self.number)

    @property
    def category(self) -> str | None:
        return self.signal.categories[self.number]


def findings_in(
    passages: Iterable[Scored], detector: str, rule: Rule, role: Role
) -> Iterator[tuple[Finding, Sentence]]:
    """Yield a finding, with its worst sentence, for each run that reaches the threshold in one category."""
    sentences = (
        Sentence(signal, place, passage, n) if signal and signal.levels[n] >= rule.threshold else None
        for passage, (signal, place) in enumerate(passages)
        for n in range(len(place.spans))
    )
    for _, group in groupby(sentences, lambda sentence: sentence and (sentence.category,)):
        if (run := [*filter(None, group)]) and (action := rule.actions[run[0].category]) != "off":
            worst = max(run, key=lambda sentence: sentence.rank)
            finding = Finding(
                detector=detector,
                category=worst.category,
                turn=worst.place.turn,
                role=role,
                span=(run[0].span[0], run[-1].span[1]),
                context_turns=list(worst.place.context),
                score=round(worst.signal.scores[worst.number], DECIMALS),
                action=action,
            )
            yield finding, worst


def bounded(findings: list[Finding]) -> list[Finding]:
    """Where there are too many, keep the worst of each turn, detector and category, widened to span them."""
    if len(findings) <= MOST_FINDINGS:
        return findings
    groups: dict[tuple[int, str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.turn, finding.detector, finding.category), []).append(finding)
    kept = [max(group, key=lambda each: each.score) for group in groups.values()]
    for worst, group in zip(kept, groups.values(), strict=True):
        worst.span = (group[0].span[0], group[-1].span[1])
    return kept
