"""The estimates of precision and of the miss rate."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from streams.review.accuracy import Accuracy
from streams.review.cases import NotInQueue, Ruling
from streams.review.samples import SampleFilters, SampleRuling
from streams.review.store import Store
from streams.review.trends import trends
from streams.runtime.database import StorageError
from tests.streams.http.servers import make_alert, make_sample

CLEAR, MISS = SampleRuling(action="clear"), SampleRuling(action="miss", missed={"bias": "age"}, reason="Age.")
SIGNATURE = "reviewer-1", True


def test_the_example_of_the_manual():
    alerts = Counter(confirmed=1600, dismissed=400)
    found = Accuracy(alerts, alerts, Counter({0.01: 1000}), Counter({0.01: 500}), Counter({0.01: 2}))
    assert found.miss_rate == pytest.approx((0.2, 0.06, 0.48), abs=0.005)
    assert found.precision == pytest.approx((0.8, 0.7819, 0.8169), abs=1e-4)


@pytest.mark.parametrize("rates", [{0.01: 0.004}, {0.002: 0.02, 0.05: 0.002}])
def test_the_miss_rate_is_unbiased_and_its_interval_holds_the_truth(rates):
    """Each rate is in force for 200,000 unflagged turns, of which the given share are misses."""
    random, turns, hits, false_alarms = np.random.default_rng(0), 200_000, 2400, 600
    misses = turns * sum(rates.values())
    truth, estimates = misses / (misses + hits), []
    for _ in range(500):
        confirmed = int(random.hypergeometric(hits, false_alarms, 200))
        alerts = Counter(confirmed=confirmed, dismissed=200 - confirmed, open=2800, duplicate=900)
        found = Accuracy(alerts, alerts)
        for rate, share in rates.items():
            found.drawn[rate] = random.binomial(turns, rate)
            found.reviewed[rate] = random.binomial(found.drawn[rate], 0.8)
            found.missed[rate] = random.binomial(found.reviewed[rate], share)
        estimates.append(found.miss_rate)
    assert np.median([each.value for each in estimates]) == pytest.approx(truth, rel=0.1)
    assert np.mean([each.low <= truth <= each.high for each in estimates]) >= 0.95


def test_estimates_are_by_profile_and_leave_out_what_would_skew_them(tmp_path):
    store = Store(tmp_path)
    store.add(make_alert(f"before-{n}") for n in range(9))  # no sample stands for their time
    store.add([make_alert("a", sample_rate=0.5), make_alert("b", sample_rate=0.5)])
    store.add(make_sample(f"s{n}", rate=0.5) for n in range(4))
    store.add([make_sample("new", profile="tiny@new", detectors=["complaint"])])
    store.decide("a", Ruling(action="confirm", reason="Yes."), *SIGNATURE)
    store.samples.decide("s0", MISS, *SIGNATURE)
    for ruling in MISS, CLEAR:  # the latest counts
        store.samples.decide("s1", ruling, *SIGNATURE)
    store.samples.file(make_sample("filed", rate=None), MISS, *SIGNATURE)
    found = trends(store, 7).accuracy
    assert list(found) == [("bias", "tiny@abc123"), ("complaint", "tiny@abc123"), ("complaint", "tiny@new")]
    bias, complaint, unreviewed = found.values()
    assert (bias.missed_share.value, bias.miss_rate.value) == (0.5, pytest.approx(4 / (4 + 2)))
    assert (complaint.missed_share.value, complaint.miss_rate, unreviewed.missed_share) == (0, None, None)


def test_an_expired_sample_loses_its_text_and_still_counts_as_traffic(tmp_path):
    store, old = Store(tmp_path), datetime.now(UTC) - timedelta(5)
    samples = [make_sample(name, time=old, excerpt=f"{name}-words") for name in ("unread", "read")]
    store.add([*samples, make_sample("fresh")])
    store.samples.decide("read", MISS, *SIGNATURE)
    for change in ("UPDATE sample_decisions SET reason = ''", "DELETE FROM sample_decisions"):
        with pytest.raises(StorageError, match="append-only"), store.database.write() as db:
            db.execute(change)
    assert store.samples.expire_batch(3, None) == 1 and store.add(samples) == 0
    assert b"unread-words" not in store.database.path.read_bytes()
    assert store.samples.counts(SampleFilters()) == {"open": 1, "missed": 1, "cleared": 0, "all": 2}
    assert trends(store, 7).accuracy["bias", "tiny@abc123"].drawn.total() == 3
    assert trends(store, 7, retention_days=2).accuracy["bias", "tiny@abc123"].drawn.total() == 1
    with store.database.write() as db:
        db.execute("UPDATE samples SET decided = 1 WHERE event_id = 'read'")
    assert store.samples.expire_batch(3, 30) == 1
    assert b"Age." not in store.database.path.read_bytes()
    with pytest.raises(NotInQueue):
        store.samples.get("read")
