import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.runtime.database import Database, StorageError

TABLE = "CREATE TABLE notes (text)"


def add(database, text):
    with database.write() as db:
        db.execute("INSERT INTO notes VALUES (?)", (text,))


def notes(path):
    with Database(path, TABLE).read() as db:
        return [text for (text,) in db.execute("SELECT text FROM notes")]


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "a.db", TABLE)
    database.keep_open = True
    add(database, "first")
    return database


def test_servers_that_start_together_all_open_a_new_database(tmp_path):
    together = threading.Barrier(4, timeout=60)

    def start(path):
        together.wait()
        add(Database(path, TABLE), "here")

    with ThreadPoolExecutor(4) as pool:
        for path in (tmp_path / f"{number}.db" for number in range(30)):
            list(pool.map(start, [path] * 4))
            assert notes(path) == ["here"] * 4


def test_a_kept_connection_never_writes_to_a_file_that_has_gone(database):
    away = database.path.rename(database.path.with_name("away"))
    with pytest.raises(StorageError):
        add(database, "lost")
    away.rename(database.path)
    add(database, "second")
    assert notes(database.path) == ["first", "second"]


def test_a_failed_transaction_leaves_nothing_behind(database):
    with pytest.raises(ZeroDivisionError), database.write() as db:
        db.execute("DELETE FROM notes")
        db.execute("INSERT INTO notes VALUES (?)", (1 / 0,))
    add(database, "second")
    assert notes(database.path) == ["first", "second"]


def test_after_a_probe_no_file_holds_a_deleted_row(database):
    with database.write() as db:
        db.execute("DELETE FROM notes")
    database.probe()
    assert [b"first" in path.read_bytes() for path in database.path.parent.iterdir()] == [False]
