"""Choose the windows of each pass. Lanes take turns, so a long record delays only its own lane."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from monitor.encoder.windows import Window
from monitor.engine.cache import ResultCache
from monitor.engine.planner import Job
from monitor.engine.suite import Result
from monitor.schema.errors import RecordError

_MOST_REUSED = 16  # times the budget; it bounds how long known windows can delay a pass


def model_error() -> RecordError:
    return RecordError("model_error", "the model fails on this record; see the log")


@dataclass(eq=False, slots=True, repr=False)
class Request:
    """Windows that somebody waits for. They are planned only as they are needed."""

    windows: Iterator[Window]
    finish: Callable[[Sequence[Result]], Any]  # makes the future's value from their results
    refuse: Callable[[RecordError], Any]  # or from the reason why there are none
    live: bool  # False for a trial, which leaves no trace in the cache or in drift
    job: Job | None = None  # where the value is a record's verdict
    future: Future[Any] = field(default_factory=Future)
    submitted: float = field(default_factory=time.perf_counter)
    planned: deque[Window] = field(default_factory=deque)  # not yet scheduled
    planned_tokens: int = 0
    results: list[Any] = field(default_factory=list)  # None for a window that is unread or has failed
    in_pass: int = 0
    queued: bool = True
    error: Exception | None = None  # from planning

    def plan(self, tokens: int) -> None:
        """Plan until that many tokens wait to be scheduled, or the record ends."""
        try:
            while self.planned_tokens < tokens and (window := next(self.windows, None)):
                self.planned.append(window)
                self.planned_tokens += len(window.tokens)
        except Exception as error:
            self.error = error

    def peek(self) -> Window | None:
        """Return the next window, unless there is none or nobody waits for it any more."""
        if self.future.done():
            return None
        self.plan(1)
        return self.planned[0] if self.planned and not self.error else None

    def take(self, result: Result | None) -> None:
        self.planned_tokens -= len(self.planned.popleft().tokens)
        self.results.append(result)

    def value(self) -> Any:
        """Return what `finish` makes of the results, or raise the reason why some are missing."""
        if self.error:
            raise self.error
        if None in self.results:
            raise model_error()
        return self.finish(self.results)


@dataclass
class Batch:
    """One pass's windows, each with the requests that wait for it and its place in their results."""

    waiting: dict[Window, list[tuple[Request, int]]] = field(default_factory=dict)
    tokens: int = 0
    reused_tokens: int = 0  # of windows that were in the cache, or in this batch already
    started: list[Request] = field(default_factory=list)

    @property
    def live(self) -> set[Window]:
        return {window for window, slots in self.waiting.items() if any(each.live for each, _ in slots)}


class Scheduler:
    """It has no thread and no lock: the engine calls it from one thread."""

    def __init__(self, cache: ResultCache) -> None:
        self.finished: deque[Request] = deque()  # those whose windows have all been through the model
        self._cache = cache
        self._lanes: dict[Hashable, deque[Request]] = {}  # in the order of their turns

    @property
    def idle(self) -> bool:
        return not self._lanes

    def add(self, request: Request, lane: Hashable) -> None:
        self._lanes.setdefault(lane, deque()).append(request)

    def schedule(self, budget: int) -> Batch:
        """Take what is there now, a window from each lane in turn, up to `budget` tokens."""
        batch = Batch()
        while self._lanes and batch.reused_tokens < _MOST_REUSED * budget:
            lane, queue = next(iter(self._lanes.items()))
            request = queue[0]
            if (window := request.peek()) and not self._place(request, window, batch, budget):
                break
            if not request.peek():
                queue.popleft().queued = False
                self._finish_if_read(request)
            del self._lanes[lane]
            if queue:
                self._lanes[lane] = queue
        return batch

    def plan_ahead(self, budget: int) -> None:
        """Plan about one pass's windows, from the lanes that come next."""
        share = max(1, budget // max(1, len(self._lanes)))
        for queue in self._lanes.values():
            room = share
            for request in queue:
                if not request.future.done():
                    request.plan(room)
                if (room := room - max(1, request.planned_tokens)) <= 0:
                    break
            if (budget := budget - (share - room)) <= 0:
                return

    def complete(self, batch: Batch, results: Mapping[Window, Result]) -> None:
        """Hand a pass's results to the requests that wait for them."""
        for window, slots in batch.waiting.items():
            result = results.get(window)
            if result is not None and any(request.live for request, _ in slots):
                self._cache.put(window, result)
            for request, index in slots:
                request.results[index] = result
                request.in_pass -= 1
                self._finish_if_read(request)

    def _place(self, request: Request, window: Window, batch: Batch, budget: int) -> bool:
        """Take a window's result from the cache, or put it in the batch. Return False if that is full."""
        result, tokens = self._cache.get(window), len(window.tokens)
        if result is not None or window in batch.waiting:
            batch.reused_tokens += tokens
        elif batch.waiting and batch.tokens + tokens > budget:
            return False
        else:
            batch.tokens += tokens
        if not request.results:
            batch.started.append(request)
        if result is None:
            batch.waiting.setdefault(window, []).append((request, len(request.results)))
            request.in_pass += 1
        request.take(result)
        return True

    def _finish_if_read(self, request: Request) -> None:
        if not (request.queued or request.in_pass):
            self.finished.append(request)
