"""Score a file's rows on the engine, in order, holding only a bounded part of the file."""

import queue
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

from monitor.formats.tables import Row
from monitor.records import parse_record
from monitor.schema.errors import RecordError
from monitor.schema.records import Record
from monitor.schema.verdict import Verdict

if TYPE_CHECKING:
    from monitor.grounding import Grounder
    from monitor.scoring import Monitor

_RECORDS_AHEAD = 4096
_CHARACTERS_AHEAD = 1 << 23
_SLOT = _CHARACTERS_AHEAD // _RECORDS_AHEAD


class Scored(NamedTuple):
    line: int
    record: Record | None  # None where the row could not be read
    verdict: Verdict
    more_ready: bool  # the next row's verdict needs no waiting


class _Pending(NamedTuple):
    line: int
    record: Record | None
    verdict: Future[Verdict]
    slots: int


def score_rows(rows: Iterable[Row], monitor: "Monitor") -> Iterator[Scored]:
    """Rows are read on a thread of their own, so a pipe that pauses still gets its verdicts."""
    pending: queue.Queue[_Pending | BaseException | None] = queue.Queue()
    room = threading.Semaphore(_RECORDS_AHEAD)

    def read() -> None:
        try:
            for row in rows:
                item = _submit(row, monitor)
                pending.put(item)
                for _ in range(item.slots):
                    room.acquire()
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=read, name="file reader", daemon=True).start()
    while item := pending.get():
        if isinstance(item, BaseException):
            raise item
        verdict = item.verdict.result()
        room.release(item.slots)
        following = None if pending.empty() else pending.queue[0]
        yield Scored(
            item.line, item.record, verdict, isinstance(following, _Pending) and following.verdict.done()
        )


def with_index(
    scored: Iterable[Scored], monitor: "Monitor", grounder: "Grounder", failures: Counter[str]
) -> Iterator[Scored]:
    """Check each triggered answer's claims against the index, if any. `failures` counts its errors."""
    claims = monitor.engine.claims
    for each in scored:
        record, verdict = each.record, each.verdict
        if record and verdict.rag and verdict.rag.triggered and claims and claims.is_on(record.app):
            found = grounder(record, verdict)
            if found.retrieval == "unavailable":
                failures[found.retrieval_error or "retrieval failed"] += 1
            verdict = monitor.check_claims(record, verdict, found.documents).result()
        yield each._replace(verdict=verdict)


def _submit(row: Row, monitor: "Monitor") -> _Pending:
    try:
        record = parse_record(row.data, monitor.options.fields)
    except RecordError as error:
        refused: Future[Verdict] = Future()
        located = RecordError(error.code, f"line {row.line}: {error.detail}", error.record_id)
        refused.set_result(monitor.refuse(located))
        return _Pending(row.line, None, refused, 1)
    characters = sum(len(turn.text) for turn in record.turns) + len(record.headline or "")
    characters += sum(len(document.text) for document in record.context)
    return _Pending(row.line, record, monitor.engine.submit(record), 1 + characters // _SLOT)
