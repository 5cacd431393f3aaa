"""Queries that are the same for the table of alerts and the table of samples."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from streams.review.selection import Selection
from streams.runtime.database import Database

PURGE_BATCH = 100  # rows deleted in one transaction, for which a new alert may have to wait
STEP = 500  # rows held in memory during an export or a migration

T = TypeVar("T")


def walk(
    database: Database, table: str, selection: Selection, read: Callable[[sqlite3.Connection, sqlite3.Row], T]
) -> Iterator[T]:
    """Yield what `read` makes of each row, in the order of arrival. No connection stays open between them."""
    query = f"SELECT * FROM {table} NOT INDEXED WHERE number > :last AND {selection.where} ORDER BY number"
    last = 0
    while True:
        with database.read() as db:
            rows = db.execute(f"{query} LIMIT {STEP}", {**selection.values, "last": last}).fetchall()
            found = [read(db, row) for row in rows]
        if not rows:
            return
        yield from found
        last = rows[-1]["number"]


def count_by_status(
    database: Database, table: str, selection: Selection, statuses: Iterable[str]
) -> dict[str, int]:
    """Count the rows in each status, and under `all`."""
    query = f"SELECT status, count(*) FROM {table} WHERE {selection.where} GROUP BY status"
    with database.read() as db:
        found = dict(db.execute(query, selection.values).fetchall())
    return {**dict.fromkeys(statuses, 0), **found, "all": sum(found.values())}
