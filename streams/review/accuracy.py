"""Estimate each detector's precision and miss rate from what reviewers decided."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.evaluation.rates import wilson
from streams.review.sample_store import SampleTally
from streams.review.store import Tally


class Estimate(NamedTuple):
    """A share, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass
class Accuracy:
    """The counts for one detector under one profile. Those of samples are by sampling rate."""

    by_status: Counter[str] = field(default_factory=Counter)
    while_sampling: Counter[str] = field(
        default_factory=Counter
    )  # the alerts that samples can be set against
    drawn: Counter[float] = field(default_factory=Counter)
    reviewed: Counter[float] = field(default_factory=Counter)
    missed: Counter[float] = field(default_factory=Counter)

    @property
    def precision(self) -> Estimate | None:
        """Return the confirmed share of the alerts that were confirmed or dismissed."""
        return precision_of(self.by_status)

    @property
    def missed_share(self) -> Estimate | None:
        """Return the share of unflagged turns that the detector should have flagged."""
        if not self.reviewed:
            return None
        # Where the rate has changed, a reviewed sample counts for as many turns as it stands for.
        weights = {rate: self.drawn[rate] / rate / count for rate, count in self.reviewed.items()}
        turns = sum(weight * self.reviewed[rate] for rate, weight in weights.items())
        share = sum(weight * self.missed[rate] for rate, weight in weights.items()) / turns
        # The misses may all lie where samples are sparsest, so the heaviest weight sets the effective size.
        return Estimate(share, *wilson(share, turns / max(weights.values())))

    @property
    def miss_rate(self) -> Estimate | None:
        """Return the share of all that deserved an alert that got none: misses over misses plus hits.

        Each end of the interval takes the ends of both shares' intervals, so it errs on the wide side.
        """
        share, precision = self.missed_share, precision_of(self.while_sampling)
        if share is None or precision is None or not (share.value or precision.value):
            return None
        unflagged = sum(count / rate for rate, count in self.drawn.items())
        alerts = self.while_sampling.total() - self.while_sampling["duplicate"]

        def rate(missed: float, right: float) -> float:
            return unflagged * missed / (unflagged * missed + alerts * right)

        return Estimate(
            rate(share.value, precision.value),
            rate(share.low, precision.high),
            rate(share.high, precision.low),
        )


def precision_of(by_status: Counter[str]) -> Estimate | None:
    if not (judged := by_status["confirmed"] + by_status["dismissed"]):
        return None
    share = by_status["confirmed"] / judged
    return Estimate(share, *wilson(share, judged))


def accuracies(alerts: Iterable[Tally], samples: Iterable[SampleTally]) -> dict[tuple[str, str], Accuracy]:
    """Return the counts by detector and profile, in the order of their names."""
    found = defaultdict[tuple[str, str], Accuracy](Accuracy)
    for tally in alerts:
        accuracy = found[tally.detector, tally.profile]
        accuracy.by_status[tally.status] += tally.alerts
        if tally.while_sampling:
            accuracy.while_sampling[tally.status] += tally.alerts
    for each in samples:
        for detector in each.detectors:
            accuracy = found[detector, each.profile]
            accuracy.drawn[each.rate] += each.samples
            if each.reviewed:
                accuracy.reviewed[each.rate] += each.samples
            if detector in each.missed:
                accuracy.missed[each.rate] += each.samples
    return dict(sorted(found.items()))
