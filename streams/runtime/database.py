"""A versioned SQLite file that threads and processes can share."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from monitor.home import make_private_folder
from monitor.schema.errors import MonitorError

PATIENCE = 5.0  # seconds to wait for another process's write


class StorageError(MonitorError):
    """The database cannot be read or written."""


class _Kept(NamedTuple):
    file: int | None  # the inode that it was opened on
    db: sqlite3.Connection


class Database:
    """Each use looks the file up anew, so one that has gone gives an error and not a lost write.

    With `keep_open`, writes share a connection until the next `probe`. That saves a checkpoint for each,
    but until then the write-ahead log holds their rows, also deleted ones.
    """

    def __init__(self, path: Path, *formats: str) -> None:
        """Open or make the file. Each of `formats` is the SQL that leads to it from the one before."""
        self._version, self.keep_open = len(formats), False
        self._kept: _Kept | None = None
        self.path = path.absolute()
        self._writing = threading.Lock()  # SQLite's own waiting is by sleeps, which is slow under load
        make_private_folder(self.path.parent)
        # SQLite does not wait for a change of journal mode, and a migration can outlast PATIENCE.
        with _alone_in(self.path.parent):
            self._prepare(formats)

    def _prepare(self, formats: Sequence[str]) -> None:
        if not self.path.exists():
            self.path.touch(0o600)
        with self.read() as db:
            if (found := _format_of(db)) > self._version:
                raise StorageError(
                    f"{self.path} has format {found}, from a newer sae-monitor; upgrade this one"
                )
            if not found:
                db.execute("PRAGMA journal_mode = WAL")
        if found < self._version:
            with self.write() as db:
                for statement in _statements(";".join(formats[found:])):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {self._version}")

    def probe(self) -> None:
        """Raise StorageError unless a write reaches the disk. It also closes a kept connection."""
        with self.write(close=True) as db:
            db.execute(f"PRAGMA user_version = {_format_of(db)}")

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        with self._errors(), closing(self._connect()) as db:
            yield db

    @contextmanager
    def write(self, close: bool = False) -> Iterator[sqlite3.Connection]:
        """Run one transaction, which is on disk when the block ends."""
        if not self._writing.acquire(timeout=PATIENCE):
            raise StorageError(f"cannot use {self.path.name} in {self.path.parent}: it is busy")
        try:
            with self._errors(), ExitStack() as closer:
                kept, self._kept = self._kept, None
                if kept and kept.file != self._file():
                    kept.db.close()
                    kept = None
                file, db = kept or (self._file(), self._connect())
                closer.callback(db.close)  # which rolls a failed transaction back
                db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; BEGIN IMMEDIATE")
                yield db
                db.execute("COMMIT")
                if self.keep_open and not close:
                    self._kept = _Kept(file, db)
                    closer.pop_all()
        finally:
            self._writing.release()

    def _connect(self) -> sqlite3.Connection:
        address = f"{self.path.as_uri()}?mode=rw"
        db = sqlite3.connect(address, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)
        db.row_factory = sqlite3.Row
        return db

    def _file(self) -> int | None:
        """Return the inode that the path leads to now."""
        try:
            return self.path.stat().st_ino
        except OSError:
            return None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StorageError(f"cannot use {self.path.name} in {self.path.parent}: {error}") from None


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Wait until no other process is opening a database in this folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _statements(script: str) -> Iterator[str]:
    """Split a script, since `executescript` would end the transaction that holds the lock."""
    statement = ""
    for piece in script.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{piece};"):
            yield statement
            statement = ""
