"""Alerts by detector, category and day, with how their reviews came out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from streams.review.accuracy import Accuracy, Estimate, accuracies, precision_of
from streams.review.cases import Filters, Scope
from streams.review.store import Store


@dataclass
class Trend:
    by_day: Counter[date] = field(default_factory=Counter)
    by_status: Counter[str] = field(default_factory=Counter)
    before: int = 0  # alerts in the period of the same length before this one

    @property
    def total(self) -> int:
        return self.by_day.total()

    @property
    def precision(self) -> Estimate | None:
        return precision_of(self.by_status)


@dataclass
class Trends:
    days: list[date]
    overall: Trend
    by_detector: dict[str, Trend]  # the most alerts first
    by_category: dict[str, dict[str, Trend]]  # for each detector, in the same order
    accuracy: dict[tuple[str, str], Accuracy]  # by detector and profile
    accuracy_since: date


def trends(
    store: Store,
    length: int,
    app: str | None = None,
    detector: str | None = None,
    retention_days: int | None = None,
) -> Trends:
    today = datetime.now(UTC).date()
    days = [today - timedelta(ago) for ago in reversed(range(length))]
    overall, by_detector = Trend(), defaultdict[str, Trend](Trend)
    by_category = defaultdict[str, dict[str, Trend]](lambda: defaultdict(Trend))
    both_periods = Filters(
        status="all", app=app, detector=detector, since=days[0] - timedelta(length), until=today
    )
    for tally in (tallies := store.tallies(both_periods)):
        for trend in (overall, by_detector[tally.detector], by_category[tally.detector][tally.category]):
            if tally.day < days[0]:
                trend.before += tally.alerts
            else:
                trend.by_day[tally.day] += tally.alerts
                trend.by_status[tally.status] += tally.alerts
    ranked = {name: _largest_first(found) for name, found in by_category.items()}
    # Before the retention period, decided alerts may be gone while open ones are left.
    since = days[-min(length, retention_days or length)]
    samples = store.samples.tallies(Scope(app=app, since=since, until=today))
    found = accuracies((tally for tally in tallies if tally.day >= since), samples)
    accuracy = {key: each for key, each in found.items() if detector in (None, key[0])}
    return Trends(days, overall, _largest_first(by_detector), ranked, accuracy, since)


def _largest_first(found: dict[str, Trend]) -> dict[str, Trend]:
    return dict(sorted(found.items(), key=lambda item: -item[1].total))
