"""The queue: each alert once, with an append-only history of decisions."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, get_args

from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BIAS
from streams.pipeline.events import Alert
from streams.review.cases import STATUS_AFTER, UNKNOWN, Case, Decision, Filters, Ruling, Status
from streams.review.formats import FORMATS
from streams.review.selection import id_lines, select
from streams.runtime.database import Database
from streams.runtime.pseudonyms import NAMES, Pseudonyms

FILE = "review.db"
PURGE_BATCH = 100  # alerts deleted in one transaction, for which a new alert may have to wait
_STEP = 500  # cases held in memory during an export
_ADD = """
INSERT INTO alerts (event_id, turn_id, occurred, day, score, detector, category, role, app, ids, words, body)
SELECT :event_id, :turn_id, :occurred, :day, :score, :detector, :category, :role, :app, :ids, :words, :body
WHERE NOT EXISTS (SELECT 1 FROM alerts WHERE event_id = :event_id)
AND NOT EXISTS (SELECT 1 FROM expired WHERE event_id = :event_id)
"""
_HAS_ALERTED = """
SELECT 1 FROM alerts WHERE turn_id = :turn_id UNION ALL SELECT 1 FROM expired WHERE turn_id = :turn_id
"""
_EXPIRE = """
DELETE FROM alerts WHERE number IN (
    SELECT number FROM alerts INDEXED BY by_closing
    WHERE status IN ('confirmed', 'dismissed') AND decided < ? LIMIT ?)
RETURNING number, event_id, turn_id
"""


class UnknownAlert(MonitorError):
    """No alert has this event id."""


class Overtaken(MonitorError):
    """Somebody else decided first."""


class Tally(NamedTuple):
    day: date
    detector: str
    category: str
    status: Status
    alerts: int


class Store:
    """Every method blocks, and may raise StorageError."""

    def __init__(self, home: Path, pseudonyms: Pseudonyms | None = None) -> None:
        self.database = Database(home / FILE, *FORMATS)
        self.repeats = 0  # resent alerts that this process has dropped
        self._pseudonyms = pseudonyms or Pseudonyms.stored_in(home)

    def add(self, alerts: Iterable[Alert]) -> int:
        """Store alerts and return how many were new. A resent one is dropped if its turn has alerted."""
        rows, added, repeats = [_row(self._with_private_ids_hashed(alert)) for alert in alerts], 0, 0
        with self.database.write() as db:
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

    def each(self, filters: Filters) -> Iterator[Case]:
        """Yield cases in the order of arrival. No connection stays open between them."""
        where, _, values = select(filters, self._pseudonyms)
        query = f"SELECT * FROM alerts NOT INDEXED WHERE number > :last AND {where} ORDER BY number LIMIT :n"
        last = 0
        while True:
            with self.database.read() as db:
                rows = db.execute(query, {**values, "last": last, "n": _STEP}).fetchall()
                cases = [_case(db, row) for row in rows]
            if not rows:
                return
            yield from cases
            last = rows[-1]["number"]

    def counts(self, filters: Filters) -> dict[str, int]:
        """Count the matching alerts by status, and under `all`, whichever status the filters name."""
        where, _, values = select(filters.model_copy(update={"status": "all"}), self._pseudonyms)
        query = f"SELECT status, count(*) FROM alerts WHERE {where} GROUP BY status"
        with self.database.read() as db:
            found = dict(db.execute(query, values).fetchall())
        return {**dict.fromkeys(get_args(Status), 0), **found, "all": sum(found.values())}

    def longest_wait(self) -> float:
        """Return the seconds since the oldest open alert was raised, or 0 if none is open."""
        query = "SELECT min(0 + strftime('%s', json_extract(body, '$.time'))) FROM alerts WHERE status='open'"
        with self.database.read() as db:
            (raised,) = db.execute(query).fetchone()
        return 0.0 if raised is None else max(0.0, time.time() - raised)

    def apps(self, limit: int = 200) -> list[str]:
        query = "SELECT DISTINCT app FROM alerts WHERE app > '' ORDER BY app LIMIT ?"
        with self.database.read() as db:
            return [app for (app,) in db.execute(query, (limit,))]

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
        groups = "day, detector, category, status"
        query = f"SELECT {groups}, count(*) FROM alerts WHERE {where} GROUP BY {groups}"
        with self.database.read() as db:
            return [Tally(date.fromisoformat(day), *rest) for day, *rest in db.execute(query, values)]

    def decide(self, event_id: str, ruling: Ruling, reviewer: str, signed_in: bool) -> Case:
        now = datetime.now(UTC)
        with self.database.write() as db:
            case = _one(db, event_id)
            if ruling.seen not in (None, len(case.history)):
                raise Overtaken("this alert has been decided since it was shown; read its history first")
            event_id = case.alert.event_id
            corrected = None if ruling.category == case.category else ruling.category
            db.execute(
                "INSERT INTO decisions (alert, action, reason, category, reviewer, signed_in, time) "
                "SELECT number, ?, ?, ?, ?, ?, ? FROM alerts WHERE event_id = ?",
                (ruling.action, ruling.reason, corrected, reviewer, signed_in, now.isoformat(), event_id),
            )
            db.execute(
                "UPDATE alerts SET status = ?, decided = ?, category = ? WHERE event_id = ?",
                (
                    STATUS_AFTER[ruling.action],
                    now.timestamp(),
                    corrected or case.category or UNKNOWN,
                    event_id,
                ),
            )
            return _one(db, event_id)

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

    def _with_private_ids_hashed(self, alert: Alert) -> Alert:
        """Hash what the alert's producer did not. A topic keeps alerts for longer than a version runs."""
        return alert.model_copy(update=self._pseudonyms.replacements(alert))


def _row(alert: Alert) -> dict[str, Any]:
    ids = (alert.event_id, alert.id, alert.conversation_id, alert.trace_id, alert.user_id)
    searched, occurred = (alert.excerpt, alert.prompt, *ids), _occurred(alert)
    return {
        "event_id": alert.event_id,
        "turn_id": alert.turn_id,
        "resent": alert.resent,
        "occurred": occurred.isoformat(),
        "day": occurred.date().isoformat(),
        "score": alert.score,
        "detector": alert.detector,
        "category": alert.category or UNKNOWN,
        "role": alert.role,
        "app": alert.app,
        "ids": id_lines(alert.event_id, *(getattr(alert, name, None) for name in NAMES)),
        "words": "\n".join(str(each) for each in searched if each is not None).casefold(),
        "body": alert.model_dump_json(),
    }


def _occurred(alert: Alert) -> datetime:
    """Return the record's own time, unless it has none in ISO 8601 or names one after it was judged."""
    judged = alert.time.astimezone(UTC)
    with suppress(ValueError, OverflowError):
        own = datetime.fromisoformat(alert.timestamp or "")
        if own.timestamp() > 0:  # a clock that was never set says 1970, or the year 1
            return min(judged, own.replace(tzinfo=own.tzinfo or UTC).astimezone(UTC))
    return judged


def _one(db: sqlite3.Connection, event_id: str) -> Case:
    # A dropped repeat has its turn id for an event id, so a link to it leads to the alert that was kept.
    query = "SELECT * FROM alerts WHERE event_id = :id OR turn_id = :id ORDER BY event_id != :id, number"
    row = db.execute(query, {"id": event_id}).fetchone()
    if row is None:
        raise UnknownAlert("no alert has this event id")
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
        history=[Decision(**each, basis=each["category"] if is_bias else None) for each in decisions],
    )
