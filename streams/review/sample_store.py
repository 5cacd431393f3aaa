"""The sample of unflagged turns and the misses that reviewers file, with their append-only decisions."""

import json
import sqlite3
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, get_args

from streams.pipeline.events import Sample
from streams.review.cases import BadRuling, NotInQueue, Overtaken, Scope
from streams.review.rows import occurred_at, shared_columns
from streams.review.samples import (
    SAMPLE_STATUS_AFTER,
    SampleCase,
    SampleDecision,
    SampleFilters,
    SampleRuling,
    SampleStatus,
)
from streams.review.selection import Selection, select
from streams.review.tables import PURGE_BATCH, count_by_status, walk
from streams.runtime.database import Database
from streams.runtime.pseudonyms import Pseudonyms

_ADD = """
INSERT INTO samples (event_id, checked, day, profile, app, rate, detectors, body)
VALUES (:event_id, :checked, :day, :profile, :app, :rate, :detectors, :body) ON CONFLICT DO NOTHING
"""
_EXPIRE = """
UPDATE samples SET status = 'expired', missed = '{}', body = NULL WHERE number IN (
    SELECT number FROM samples
    WHERE status = 'open' AND checked < :unreviewed OR status IN ('missed', 'cleared') AND decided < :reviewed
    LIMIT :n)
RETURNING number
"""


class SampleTally(NamedTuple):
    """Drawn samples that are alike in all that an estimate needs."""

    profile: str
    rate: float
    detectors: list[str]
    reviewed: bool
    missed: list[str]
    samples: int


class SampleStore:
    """Every method blocks, and may raise StorageError."""

    def __init__(self, database: Database, pseudonyms: Pseudonyms) -> None:
        self._database, self._pseudonyms = database, pseudonyms

    def insert(self, db: sqlite3.Connection, sample: Sample) -> bool:
        """Store a sample in the caller's transaction, and say whether it was new."""
        own = {"rate": sample.rate, "detectors": json.dumps(sample.detectors)}
        return bool(db.execute(_ADD, shared_columns(sample) | own).rowcount)

    def get(self, event_id: str) -> SampleCase:
        with self._database.read() as db:
            return _one(db, event_id)

    def page(self, filters: SampleFilters, offset: int, limit: int) -> list[SampleCase]:
        """Return a page in the order of the event ids. That is random, so any first few are a fair sample."""
        where, _, values = self._select(filters)
        query = f"SELECT * FROM samples WHERE {where} ORDER BY event_id LIMIT :n OFFSET :skip"
        with self._database.read() as db:
            rows = db.execute(query, {**values, "n": limit, "skip": offset}).fetchall()
            return [_case(db, row) for row in rows]

    def each(self, filters: SampleFilters) -> Iterator[SampleCase]:
        """Yield cases in the order of arrival."""
        return walk(self._database, "samples", self._select(filters), _case)

    def counts(self, filters: SampleFilters) -> dict[str, int]:
        """Count the matching samples by status, and under `all`, whichever status the filters name."""
        selection = self._select(filters.model_copy(update={"status": "all"}))
        return count_by_status(self._database, "samples", selection, get_args(SampleStatus))

    def tallies(self, scope: Scope) -> list[SampleTally]:
        """Count the samples that were drawn. A filed miss was picked by hand, and would skew an estimate."""
        where, _, values = select(scope, self._pseudonyms)
        query = (
            "SELECT profile, rate, detectors, status IN ('missed', 'cleared'), missed, count(*) "
            f"FROM samples WHERE rate IS NOT NULL AND {where} GROUP BY 1, 2, 3, 4, 5"
        )
        with self._database.read() as db:
            return [
                SampleTally(profile, rate, json.loads(detectors), reviewed, list(json.loads(missed)), count)
                for profile, rate, detectors, reviewed, missed, count in db.execute(query, values)
            ]

    def decide(self, event_id: str, ruling: SampleRuling, reviewer: str, signed_in: bool) -> SampleCase:
        with self._database.write() as db:
            return _decide(db, event_id, ruling, reviewer, signed_in)

    def file(self, sample: Sample, ruling: SampleRuling, reviewer: str, signed_in: bool) -> SampleCase:
        """Store a text that a reviewer found to be missed, together with that decision."""
        with self._database.write() as db:
            self.insert(db, sample)
            return _decide(db, sample.event_id, ruling, reviewer, signed_in)

    def expire_batch(self, unreviewed_days: int, reviewed_days: int | None) -> int:
        """Erase the text and the decisions of a few samples that are that old, and return how many."""
        ages = {"unreviewed": unreviewed_days, "reviewed": reviewed_days}
        limits = {key: days and time.time() - timedelta(days).total_seconds() for key, days in ages.items()}
        with self._database.write() as db:
            due = db.execute(_EXPIRE, {**limits, "n": PURGE_BATCH}).fetchall()
            db.executemany("DELETE FROM sample_decisions WHERE sample = ?", due)
        return len(due)

    def _select(self, filters: SampleFilters) -> Selection:
        selection = select(filters, self._pseudonyms)
        return selection._replace(where=f"status != 'expired' AND {selection.where}")


def _decide(
    db: sqlite3.Connection, event_id: str, ruling: SampleRuling, reviewer: str, signed_in: bool
) -> SampleCase:
    case, now, missed = _one(db, event_id), datetime.now(UTC), json.dumps(ruling.missed)
    if ruling.seen not in (None, len(case.history)):
        raise Overtaken("this text has been decided since it was shown; read its history first")
    if ruling.action == "clear" and ruling.missed:
        raise BadRuling("a text in which nothing was missed cannot name a detector")
    if ruling.action == "miss" and not (ruling.missed and ruling.reason):
        raise BadRuling("choose what was missed, and give a reason")
    if unfit := ruling.missed.keys() - case.sample.detectors:
        raise BadRuling(f"{min(unfit)} cannot have missed this text: it found something, or did not read it")
    db.execute(
        "INSERT INTO sample_decisions (sample, action, missed, reason, reviewer, signed_in, time) "
        "SELECT number, ?, ?, ?, ?, ?, ? FROM samples WHERE event_id = ?",
        (ruling.action, missed, ruling.reason, reviewer, signed_in, now.isoformat(), event_id),
    )
    db.execute(
        "UPDATE samples SET status = ?, missed = ?, decided = ? WHERE event_id = ?",
        (SAMPLE_STATUS_AFTER[ruling.action], missed, now.timestamp(), event_id),
    )
    return _one(db, event_id)


def _one(db: sqlite3.Connection, event_id: str) -> SampleCase:
    row = db.execute("SELECT * FROM samples WHERE event_id = ? AND body IS NOT NULL", (event_id,)).fetchone()
    if row is None:
        raise NotInQueue("no sample has this event id")
    return _case(db, row)


def _case(db: sqlite3.Connection, row: sqlite3.Row) -> SampleCase:
    sample = Sample.model_validate_json(row["body"])
    history = db.execute("SELECT * FROM sample_decisions WHERE sample = ? ORDER BY number", (row["number"],))
    return SampleCase(
        sample=sample,
        status=row["status"],
        missed=json.loads(row["missed"]),
        occurred_at=occurred_at(sample),
        history=[SampleDecision(**{**each, "missed": json.loads(each["missed"])}) for each in history],
    )
