"""The queue: each alert once, with an append-only history of decisions."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, get_args

from monitor.schema.verdict import BIAS
from streams.pipeline.events import Alert, Quotation, Sample
from streams.review.cases import (
    MOST_TOGETHER,
    STATUS_AFTER,
    UNKNOWN,
    BadRuling,
    Case,
    Decision,
    Filters,
    NotInQueue,
    Overtaken,
    Ruling,
    Status,
)
from streams.review.formats import FORMATS
from streams.review.rows import alert_columns, likeness
from streams.review.sample_store import SampleStore
from streams.review.selection import BY_SCORE, select
from streams.review.tables import PURGE_BATCH, STEP, count_by_status, walk
from streams.runtime.database import Database
from streams.runtime.pseudonyms import Pseudonyms

FILE = "review.db"
_ADD = """
INSERT INTO alerts (
    event_id, turn_id, checked, occurred, day, score, detector, category, role, app, profile,
    while_sampling, likeness, ids, words, body)
SELECT :event_id, :turn_id, :checked, :occurred, :day, :score, :detector, :category, :role, :app, :profile,
    :while_sampling, :likeness, :ids, :words, :body
WHERE NOT EXISTS (SELECT 1 FROM alerts WHERE event_id = :event_id)
AND NOT EXISTS (SELECT 1 FROM expired WHERE event_id = :event_id)
"""
_GROUP = "status, likeness, category"
_IN_GROUP = f"({_GROUP}) = (SELECT {_GROUP} FROM alerts WHERE event_id = :like)"
_HAS_ALERTED = """
SELECT 1 FROM alerts WHERE turn_id = :turn_id UNION ALL SELECT 1 FROM expired WHERE turn_id = :turn_id
"""
_EXPIRE = """
DELETE FROM alerts WHERE number IN (
    SELECT number FROM alerts INDEXED BY by_closing
    WHERE status IN ('confirmed', 'dismissed', 'duplicate') AND decided < ? LIMIT ?)
RETURNING number, event_id, turn_id
"""


class Group(NamedTuple):
    """Like alerts in one status."""

    first: Case  # the one with the highest score
    size: int


class Tally(NamedTuple):
    day: date
    detector: str
    category: str
    status: Status
    profile: str
    while_sampling: bool
    alerts: int


class Store:
    """Every method blocks, and may raise StorageError."""

    def __init__(self, home: Path, pseudonyms: Pseudonyms | None = None) -> None:
        self.database = Database(home / FILE, *FORMATS)
        self.repeats = 0  # resent alerts that this process has dropped
        self._pseudonyms = pseudonyms or Pseudonyms.stored_in(home)
        self.samples = SampleStore(self.database, self._pseudonyms)
        self._group_migrated()

    def add(self, events: Iterable[Quotation]) -> int:
        """Store alerts and samples, and return how many were new.

        A resent alert is dropped if its turn has alerted.
        """
        # A topic keeps events for longer than a version runs, so their producer may not have hashed ids.
        hashed = [event.model_copy(update=self._pseudonyms.replacements(event)) for event in events]
        rows, repeats = [alert_columns(each) for each in hashed if isinstance(each, Alert)], 0
        with self.database.write() as db:
            added = sum(self.samples.insert(db, each) for each in hashed if isinstance(each, Sample))
            for row in rows:
                if row["resent"] and db.execute(_HAS_ALERTED, row).fetchone():
                    repeats += 1
                else:
                    added += db.execute(_ADD, row).rowcount
        self.repeats += repeats
        return added

    def get(self, event_id: str) -> Case:
        with self.database.read() as db:
            return _one(db, event_id)

    def page(self, filters: Filters, offset: int, limit: int) -> list[Case]:
        """Return a page of cases, with the highest score first and then the earliest to arrive."""
        where, order, values = select(filters, self._pseudonyms)
        numbers = f"SELECT number FROM alerts WHERE {where} ORDER BY {order} LIMIT :n OFFSET :skip"
        query = f"SELECT * FROM alerts WHERE number IN ({numbers}) ORDER BY {order}"
        with self.database.read() as db:
            rows = db.execute(query, {**values, "n": limit, "skip": offset}).fetchall()
            return [_case(db, row) for row in rows]

    def groups(self, filters: Filters, offset: int, limit: int) -> list[Group]:
        """Return a page of groups, with the highest score first."""
        where, _, values = select(filters, self._pseudonyms)
        query = f"""
            SELECT alerts.*, size FROM alerts JOIN (
                SELECT number, size FROM (
                    SELECT number, score, count(*) OVER (PARTITION BY {_GROUP}) AS size,
                        row_number() OVER (PARTITION BY {_GROUP} ORDER BY {BY_SCORE}) AS place
                    FROM alerts WHERE {where})
                WHERE place = 1 ORDER BY {BY_SCORE} LIMIT :n OFFSET :skip) USING (number)
            ORDER BY {BY_SCORE}"""
        with self.database.read() as db:
            rows = db.execute(query, {**values, "n": limit, "skip": offset}).fetchall()
            return [Group(_case(db, row), row["size"]) for row in rows]

    def count_groups(self, filters: Filters) -> int:
        where, _, values = select(filters, self._pseudonyms)
        query = f"SELECT count(*) FROM (SELECT DISTINCT {_GROUP} FROM alerts WHERE {where})"
        with self.database.read() as db:
            return int(db.execute(query, values).fetchone()[0])

    def like(self, case: Case, filters: Filters) -> list[Case]:
        """Return the others of a case's group that match the filters, as many as one decision can cover."""
        where, order, values = select(filters.model_copy(update={"status": "all"}), self._pseudonyms)
        query = f"SELECT * FROM alerts WHERE {_IN_GROUP} AND event_id != :like AND {where} ORDER BY {order}"
        with self.database.read() as db:
            rows = db.execute(f"{query} LIMIT {MOST_TOGETHER}", {**values, "like": case.alert.event_id})
            return [_case(db, row) for row in rows.fetchall()]

    def each(self, filters: Filters) -> Iterator[Case]:
        """Yield cases in the order of arrival."""
        return walk(self.database, "alerts", select(filters, self._pseudonyms), _case)

    def counts(self, filters: Filters) -> dict[str, int]:
        """Count the matching alerts by status, and under `all`, whichever status the filters name."""
        selection = select(filters.model_copy(update={"status": "all"}), self._pseudonyms)
        return count_by_status(self.database, "alerts", selection, get_args(Status))

    def longest_wait(self) -> float:
        """Return the seconds since the oldest open alert was raised, or 0 if none is open."""
        query = "SELECT min(checked) FROM alerts INDEXED BY by_waiting WHERE status = 'open'"
        with self.database.read() as db:
            (raised,) = db.execute(query).fetchone()
        return 0.0 if raised is None else max(0.0, time.time() - raised)

    def apps(self) -> list[str]:
        return self._distinct("app")

    def profiles(self) -> list[str]:
        return self._distinct("profile")

    def categories(self) -> dict[str, list[str]]:
        """Return the detectors that have alerts in the queue, each with the categories of those alerts."""
        found: dict[str, list[str]] = {}
        with self.database.read() as db:
            for detector, category in db.execute(
                "SELECT DISTINCT detector, category FROM alerts ORDER BY 1, 2"
            ):
                found.setdefault(detector, []).append(category)
        return found

    def tallies(self, filters: Filters) -> list[Tally]:
        where, _, values = select(filters, self._pseudonyms)
        groups = "day, detector, category, status, profile, while_sampling"
        query = f"SELECT {groups}, count(*) FROM alerts WHERE {where} GROUP BY {groups}"
        with self.database.read() as db:
            return [Tally(date.fromisoformat(day), *rest) for day, *rest in db.execute(query, values)]

    def decide(self, event_id: str, ruling: Ruling, reviewer: str, signed_in: bool) -> Case:
        """Record a decision on an alert and on the like ones that it names: on all of them, or on none."""
        now = datetime.now(UTC)
        with self.database.write() as db:
            case = _one(db, event_id)
            if ruling.seen not in (None, len(case.history)):
                raise Overtaken("this alert has been decided since it was shown; read its history first")
            members = {each.alert.event_id: each for each in (case, *(_one(db, id) for id in ruling.also))}
            if any(each.group != case.group for each in members.values()):
                raise BadRuling("only alerts with the same flagged words can be decided together")
            if any((each.status, each.category) != (case.status, case.category) for each in members.values()):
                raise Overtaken("one of the like alerts has been decided since it was shown")
            corrected = None if ruling.category == case.category else ruling.category
            decision = ruling.action, ruling.reason, corrected, reviewer, signed_in, now.isoformat()
            db.executemany(
                "INSERT INTO decisions (alert, action, reason, category, reviewer, signed_in, time, together)"
                " SELECT number, ?, ?, ?, ?, ?, ?, ? FROM alerts WHERE event_id = ?",
                [(*decision, len(members), member) for member in members],
            )
            standing = STATUS_AFTER[ruling.action], now.timestamp(), corrected or case.category or UNKNOWN
            db.executemany(
                "UPDATE alerts SET status = ?, decided = ?, category = ? WHERE event_id = ?",
                [(*standing, member) for member in members],
            )
            return _one(db, case.alert.event_id)

    def expire_batch(self, days: int) -> int:
        """Delete a few closed alerts whose last decision is that old, and return how many.

        Their event ids and turn ids stay, so that neither a replay nor resent history brings them back.
        """
        before = time.time() - timedelta(days).total_seconds()
        with self.database.write() as db:
            rows = [dict(row) for row in db.execute(_EXPIRE, (before, PURGE_BATCH))]
            db.executemany("INSERT INTO expired VALUES (:event_id, :turn_id)", rows)
            db.executemany("DELETE FROM decisions WHERE alert = :number", rows)
        return len(rows)

    def _distinct(self, column: str, limit: int = 200) -> list[str]:
        of_each = (
            f"SELECT DISTINCT {column} FROM {table} WHERE {column} > ''" for table in ("alerts", "samples")
        )
        with self.database.read() as db:
            return [value for (value,) in db.execute(f"{' UNION '.join(of_each)} ORDER BY 1 LIMIT {limit}")]

    def _group_migrated(self) -> None:
        """Give a likeness to the alerts of an earlier format. If cut short, it goes on at the next start."""
        query = "SELECT number, body FROM alerts INDEXED BY lacking_likeness WHERE likeness IS NULL LIMIT ?"
        while True:
            with self.database.read() as db:
                rows = db.execute(query, (STEP,)).fetchall()
            if not rows:
                return
            found = [(likeness(Alert.model_validate_json(body)), number) for number, body in rows]
            with self.database.write() as db:
                db.executemany("UPDATE alerts SET likeness = ? WHERE number = ?", found)


def _one(db: sqlite3.Connection, event_id: str) -> Case:
    # A dropped repeat has its turn id for an event id, so a link to it leads to the alert that was kept.
    query = "SELECT * FROM alerts WHERE event_id = :id OR turn_id = :id ORDER BY event_id != :id, number"
    row = db.execute(query, {"id": event_id}).fetchone()
    if row is None:
        raise NotInQueue("no alert has this event id")
    return _case(db, row)


def _case(db: sqlite3.Connection, row: sqlite3.Row) -> Case:
    decisions = db.execute("SELECT * FROM decisions WHERE alert = ? ORDER BY number", (row["number"],))
    is_bias = row["detector"] == BIAS
    return Case(
        alert=Alert.model_validate_json(row["body"]),
        status=row["status"],
        category=None if row["category"] == UNKNOWN else row["category"],
        basis=row["category"] if is_bias else None,
        occurred_at=row["occurred"],
        group=row["likeness"],
        history=[Decision(**each, basis=each["category"] if is_bias else None) for each in decisions],
    )
