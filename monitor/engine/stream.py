"""Judge an answer as it grows, giving each sentence the score that it has in the finished text."""

from dataclasses import replace

from monitor.encoder.kv_cache import KvCache, KvCaches
from monitor.engine.draft import Draft
from monitor.engine.engine import Engine
from monitor.engine.planner import Job
from monitor.engine.suite import Result
from monitor.schema.errors import RecordError
from monitor.schema.records import Record, Turn
from monitor.schema.verdict import Verdict, VerdictAction
from monitor.text.sentences import sentences


class StreamedAnswer:
    """Judges the answer that `record` ends with, which is empty as yet."""

    def __init__(self, engine: Engine, kv_caches: KvCaches, record: Record) -> None:
        self._kv_caches = kv_caches
        self._kv_cache: KvCache | None = None
        self._engine, self._grow = engine, engine.planner.growing(record)
        self._job, self._text = Job(record), ""
        self._results: list[Result] = []
        self._refusal: Verdict | None = None

    def add(self, sentence: str) -> VerdictAction:
        if self._refusal:
            return self._refusal.action
        offset = len(self._text)
        self._text += sentence
        start = next((start for start, _ in sentences(sentence)), 0)
        before = self._job.windows[-1:]
        self._job = self._grow(self._text, (offset + start, offset + len(sentence.rstrip())))
        fresh = max(0, len(self._results) - 1)  # earlier windows are finished, and have passed
        unchanged = before and before == self._job.windows[fresh : fresh + 1]
        try:
            self._read(fresh + 1 if unchanged else fresh)
        except RecordError as error:
            return self.refuse(error)
        return self._judged(fresh, rag=False).verdict.action

    def refuse(self, error: RecordError) -> VerdictAction:
        self._refusal = self._engine.judge.refusal(error, self._job.record)
        return self._refusal.action

    def verdict(self) -> Verdict | None:
        return self._refusal or (self._engine.complete(self._judged(0, rag=True)) if self._text else None)

    def close(self) -> None:
        self._kv_cache = None

    def _read(self, first_window: int) -> None:
        """Get the results of the windows from this one on. The last, which may grow, keeps its cache."""
        if windows := self._job.windows[first_window:]:
            self._kv_cache = self._kv_cache or self._kv_caches.open()
            with self._kv_caches.lend(self._kv_cache, windows[-1]):
                self._results[first_window:] = self._engine.read(windows)

    def _judged(self, first_window: int, rag: bool) -> Draft:
        job = self._job
        record = replace(job.record, turns=(*job.record.turns[:-1], Turn("response", self._text)))
        recent = Job(record, job.windows[first_window:], job.places[first_window:])
        return self._engine.judge.draft(recent, self._results[first_window:], rag)
