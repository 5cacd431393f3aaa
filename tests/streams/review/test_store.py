import hashlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from streams.review.cases import Filters, Ruling
from streams.review.formats import FORMATS
from streams.review.reviewers import Reviewers
from streams.review.service import Review
from streams.review.store import Store
from streams.review.tables import PURGE_BATCH
from streams.review.trends import trends
from streams.runtime.database import Database, StorageError
from streams.settings import Settings
from tests.streams.http.servers import make_alert, running
from tests.support import wait_for

ALL = Filters(status="all")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def decide(store, event_id, action, **fields):
    return store.decide(event_id, Ruling(action=action, reason="Because.", **fields), "reviewer-1", True)


def ids(cases):
    return [case.alert.event_id for case in cases]


def test_an_event_id_is_stored_once_even_by_two_writers(store, tmp_path):
    stores = [store, Store(tmp_path)]
    with ThreadPoolExecutor(8) as pool:
        added = pool.map(lambda n: stores[n % 2].add([make_alert(f"e{n // 4}")] * 2), range(40))
    assert sum(added) == 10
    decide(store, "e0", "dismiss")
    assert store.add([make_alert("e0")]) == 0 and store.get("e0").status == "dismissed"
    assert store.database.path.stat().st_mode & 0o077 == 0


def test_history_is_append_only(store):
    store.add([make_alert()])
    decide(store, "e1", "escalate")
    case = decide(store, "e1", "confirm", basis="age")
    assert [each.action for each in case.history] == ["escalate", "confirm"]
    assert (case.status, case.basis, case.alert.basis) == ("confirmed", "age", "sex")
    for change in ("UPDATE decisions SET reason = ''", "DELETE FROM decisions"):
        with pytest.raises(StorageError, match="append-only"), store.database.write() as db:
            db.execute(change)


def test_filters_and_paging(store):
    old = datetime(2024, 3, 1, 23, 59, tzinfo=UTC)
    store.add([make_alert("a", score=0.6, app="cards", excerpt="100% Über")])
    store.add([make_alert("b", score=0.9, basis=None, role="response", time=old), make_alert("c", score=0.7)])
    assert (ids(store.page(ALL, 0, 2)), ids(store.page(ALL, 2, 2))) == (["b", "c"], ["a"])
    for filters, expected in (
        ({"app": "cards"}, ["a"]),
        ({"search": "% über"}, ["a"]),
        ({"search": "' OR 1 --"}, []),
        ({"basis": "unknown", "role": "response"}, ["b"]),
        ({"since": "2024-03-01", "until": "2024-03-01"}, ["b"]),
        ({"min_score": 0.7}, ["b", "c"]),
    ):
        assert ids(store.page(Filters(**filters), 0, 9)) == expected


def test_each_walks_past_one_step(store):
    store.add(make_alert(f"e{number}") for number in range(1100))
    assert ids(store.each(ALL)) == [f"e{number}" for number in range(1100)]


def test_only_a_retention_period_deletes_and_only_closed_alerts(store, tmp_path):
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    store.add(make_alert(name, time=long_ago, excerpt=f"{name}-words") for name in ("a", "b", "c", "d"))
    for event_id, action in ("b", "escalate"), ("c", "confirm"), ("d", "dismiss"):
        decide(store, event_id, action)
    with store.database.write() as db:
        db.execute("UPDATE alerts SET decided = ? WHERE event_id < 'd'", (time.time() - 31 * 86400,))
    with running(Review(Settings(home=tmp_path, port=0), None)) as server:
        assert len(server.cases()) == 4
    with running(Review(Settings(home=tmp_path, port=0, review={"retention_days": 30}), None)):
        wait_for(lambda: ids(store.each(ALL)) == ["a", "b", "d"])
    assert store.add([make_alert("c")]) == 0
    assert b"c-words" not in store.database.path.read_bytes()


def test_a_newer_or_damaged_database_is_refused(store, tmp_path):
    with closing(sqlite3.connect(store.database.path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="newer"):
        Store(tmp_path)
    store.database.path.write_text("not a database, though it is long enough to be taken for one" * 9)
    with pytest.raises(StorageError, match="not a database"):
        Store(tmp_path)


def test_trends_count_by_category_against_the_period_before(store):
    now = datetime.now(UTC)
    store.add(make_alert(f"e{ago}", time=now - timedelta(ago)) for ago in (0, 1, 4, 9, 20))
    store.add([make_alert("age", basis="age")])
    decide(store, "e0", "confirm")
    decide(store, "e1", "dismiss")
    found = trends(store, 7)
    by_category = found.by_category["bias"]
    sex = by_category["sex"]
    assert (list(by_category), found.overall.total) == (["sex", "age"], 4)
    assert (sex.total, sex.before, sex.precision.value, by_category["age"].precision) == (3, 1, 0.5, None)


def test_a_resent_alert_is_dropped_only_if_its_turn_has_alerted_or_expired(store):
    def resent(turn_id):
        return make_alert(turn_id or "unnamed", turn_id=turn_id, resent=True)

    assert store.add([make_alert("a", turn_id="t"), make_alert("b", turn_id="t"), make_alert("c")]) == 3
    assert store.add([resent("t"), resent("u"), resent("u"), resent(None)]) == 2
    assert (store.repeats, store.get("t").alert.event_id) == (2, "a")
    for event_id in "ab":
        decide(store, event_id, "confirm")
    assert store.expire_batch(0) == 2
    assert [store.add([each]) for each in (resent("t"), make_alert("d", turn_id="t"))] == [0, 1]
    assert store.repeats == 3


def test_a_purge_goes_in_batches_until_all_is_gone(store, tmp_path):
    store.add(make_alert(f"e{number}") for number in range(3 * PURGE_BATCH + 1))
    with store.database.write() as db:
        db.execute("UPDATE alerts SET status = 'dismissed', decided = 1")
    assert store.expire_batch(30) == PURGE_BATCH
    with running(Review(Settings(home=tmp_path, port=0, review={"retention_days": 30}), None)):
        wait_for(lambda: store.counts(ALL)["all"] == 0)


def test_an_idle_server_is_not_ready_while_its_database_is_away(store, tmp_path, monkeypatch):
    monkeypatch.setattr("streams.review.service.PROBE_EVERY", 0.02)
    with running(Review(Settings(home=tmp_path, port=0), None)) as server:
        assert server.get("/readyz").status_code == 200
        away = store.database.path.rename(tmp_path / "away")
        wait_for(lambda: server.get("/readyz").status_code == 503)
        assert "The queue is unavailable" in server.get("/review").text
        away.rename(store.database.path)
        wait_for(lambda: server.get("/readyz").status_code == 200)


def test_a_search_finds_every_word_and_puts_an_exact_id_first(store):
    store.add(
        [
            make_alert("x", id="a10", excerpt="No mortgage at your age [sic]."),
            make_alert("y", id="A1", score=0.6),
        ]
    )
    store.add([make_alert("z", excerpt="A mortgage, then.", score=0.7, user_id="u-7")])
    for search, expected in {
        "age mortgage": "x",
        "a1": "yx",
        "u-7": "z",
        "[sic age": "x",
        "* age": "",
    }.items():
        assert ids(store.page(Filters(search=search), 0, 9)) == list(expected)


@pytest.mark.parametrize(
    ("timestamp", "day"),
    [
        ("2024-03-01T23:30:00-05:00", "2024-03-02"),
        ("2024-03-01 08:00", "2024-03-01"),
        *((each, "2025-01-01") for each in (None, "soon", "2999-01-01", "0001-01-01T00:00:00Z")),
    ],
)
def test_an_alert_is_dated_by_its_record_whether_new_or_migrated(timestamp, day, store, tmp_path):
    alert = make_alert(time=datetime(2025, 1, 1, tzinfo=UTC), timestamp=timestamp, id=7)
    store.add([alert])
    with Database(tmp_path / "old/review.db", FORMATS[0]).write() as db:
        db.execute(
            "INSERT INTO alerts VALUES (1, 'e1', 'open', NULL, '2025-01-01', 1, 'sex', 'text', NULL, '', ?)",
            (alert.model_dump_json(),),
        )
    for each in store, Store(tmp_path / "old"):
        (case,) = each.page(Filters(since=day, until=day, search="7", detector="bias"), 0, 9)
        assert case.occurred_at.date().isoformat() == day


@pytest.mark.parametrize(
    ("timestamp", "day"),
    [
        *((each, "2024-03-01") for each in ("1709280000", "1709280000.25", "1709280000250", "20240301")),
        *((each, "2025-01-01") for each in ("0", "45352", "20240301080000", "9999999999")),
    ],
)
def test_a_unix_time_dates_an_alert_and_is_told_from_other_numbers(timestamp, day, store):
    store.add([make_alert(time=datetime(2025, 1, 1, tzinfo=UTC), timestamp=timestamp)])
    assert store.get("e1").occurred_at.date().isoformat() == day


def test_the_age_of_the_oldest_open_alert_counts_from_when_it_was_raised(store, tmp_path):
    with running(Review(Settings(home=tmp_path, port=0), None)) as server:
        assert "review_oldest_open_seconds 0.0" in server.get("/metrics").text
        store.add(
            make_alert(f"e{ago}", time=datetime.now(UTC) - timedelta(ago), timestamp="2020-01-01")
            for ago in (1, 9, 3)
        )
        decide(store, "e9", "dismiss")
        assert round(server.metric("review_oldest_open_seconds") / 86400) == 3


def test_a_migrated_reviewer_keeps_their_password_and_may_still_decide(tmp_path):
    with Database(tmp_path / "review.db", FORMATS[0]).write() as db:
        db.execute("INSERT INTO reviewers VALUES ('reviewer-1', ?)", (hashlib.sha256(b"secret").hexdigest(),))
    reviewers = Reviewers(Store(tmp_path).database)
    assert reviewers.holder(reviewers.sign_in("reviewer-1", "secret", 60)) == ("reviewer-1", False)
