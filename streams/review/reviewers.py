"""Who may read and decide. Passwords are long and random, so a plain hash is enough to keep them."""

import hashlib
import secrets
import time
from typing import NamedTuple

from monitor.schema.errors import MonitorError
from streams.runtime.database import Database

LONGEST_NAME = 80


class Reviewer(NamedTuple):
    name: str
    read_only: bool


def checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise MonitorError(f"a reviewer's name needs 1 to {LONGEST_NAME} printable characters")
    return name


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Reviewers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, read_only: bool | None = None) -> str:
        """Return a new password. It replaces any earlier one, and ends that reviewer's sessions.

        Without `read_only`, a reviewer keeps their role, so that a new password promotes nobody.
        """
        name, password = checked_name(name), secrets.token_hex(16)
        with self._database.write() as db:
            db.execute(
                "REPLACE INTO reviewers VALUES (:name, :secret, "
                "coalesce(:read_only, (SELECT read_only FROM reviewers WHERE name = :name), 0))",
                {"name": name, "secret": _hash(password), "read_only": read_only},
            )
            db.execute("DELETE FROM sessions WHERE name = ? COLLATE NOCASE", (name,))
        return password

    def remove(self, name: str) -> None:
        # The row stays, so that removing the last reviewer does not open the page to everyone.
        query = "UPDATE reviewers SET secret = NULL WHERE name = ? AND secret IS NOT NULL"
        name = checked_name(name)
        with self._database.write() as db:
            if not db.execute(query, (name,)).rowcount:
                raise MonitorError(f"there is no reviewer named {name}")
            db.execute("DELETE FROM sessions WHERE name = ? COLLATE NOCASE", (name,))

    def listed(self) -> list[Reviewer]:
        return self._where("1")

    def named(self, name: str) -> Reviewer | None:
        return next(iter(self._where("name = ?", name.strip())), None)

    def ever_added(self) -> bool:
        with self._database.read() as db:
            return db.execute("SELECT 1 FROM reviewers").fetchone() is not None

    def sign_in(self, name: str, password: str, seconds: float) -> str | None:
        """Return a session's token, or None for a wrong name or password."""
        token, now = secrets.token_urlsafe(32), time.time()
        with self._database.write() as db:
            db.execute("DELETE FROM sessions WHERE ends < ?", (now,))
            added = db.execute(
                "INSERT INTO sessions SELECT ?, name, ? FROM reviewers WHERE name = ? AND secret = ?",
                (_hash(token), now + seconds, name.strip(), _hash(password.strip())),
            )
            return token if added.rowcount else None

    def sign_out(self, token: str) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM sessions WHERE secret = ?", (_hash(token),))

    def holder(self, token: str) -> Reviewer | None:
        session = "name = (SELECT name FROM sessions WHERE sessions.secret = ? AND ends > ?)"
        return next(iter(self._where(session, _hash(token), time.time())), None)

    def _where(self, condition: str, *values: object) -> list[Reviewer]:
        query = f"SELECT name, read_only FROM reviewers WHERE secret > '' AND {condition} ORDER BY name"
        with self._database.read() as db:
            return [Reviewer(name, bool(read_only)) for name, read_only in db.execute(query, values)]
