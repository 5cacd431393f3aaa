"""Alerts by basis and day, with how their reviews came out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from streams.review.cases import Filters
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
    def upheld(self) -> float | None:
        """The confirmed share of the closed alerts."""
        closed = self.by_status["confirmed"] + self.by_status["dismissed"]
        return self.by_status["confirmed"] / closed if closed else None


@dataclass
class Trends:
    days: list[date]
    overall: Trend
    by_basis: dict[str, Trend]  # the most alerts first


def trends(store: Store, length: int, app: str | None = None) -> Trends:
    today = datetime.now(UTC).date()
    days = [today - timedelta(ago) for ago in reversed(range(length))]
    overall, by_basis = Trend(), defaultdict[str, Trend](Trend)
    for tally in store.tallies(
        Filters(status="all", app=app, since=days[0] - timedelta(length), until=today)
    ):
        for trend in (overall, by_basis[tally.basis]):
            if tally.day < days[0]:
                trend.before += tally.alerts
            else:
                trend.by_day[tally.day] += tally.alerts
                trend.by_status[tally.status] += tally.alerts
    return Trends(days, overall, dict(sorted(by_basis.items(), key=lambda item: -item[1].total)))
