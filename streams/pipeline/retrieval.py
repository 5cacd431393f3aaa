"""The retrieval stage. Triggers that come while a search runs share the next one."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from monitor.grounding.results import Grounding
from monitor.grounding.searches import Search
from streams.runtime.logs import log
from streams.runtime.metrics import Metrics

LARGEST_BATCH = 128

SearchMany = Callable[[Sequence[Search]], Sequence[Grounding]]  # it blocks, and is called on a side thread


def _outcome(grounding: Grounding) -> str:
    if grounding.retrieval != "ok":
        return grounding.retrieval
    return "found" if grounding.passages else "nothing_found"


class Retrieval:
    def __init__(self, search_many: SearchMany, metrics: Metrics) -> None:
        self._search_many, self._timer = search_many, metrics.stages["retrieval"]
        self._searches = metrics.searches
        self._waiting: deque[tuple[Search, asyncio.Future[Grounding]]] = deque()
        self._running: asyncio.Task[None] | None = None

    async def ground(self, search: Search) -> Grounding:
        """Return what was found. It never raises: the result says what went wrong."""
        future: asyncio.Future[Grounding] = asyncio.get_running_loop().create_future()
        self._waiting.append((search, future))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            taken = (self._waiting.popleft() for _ in range(min(LARGEST_BATCH, len(self._waiting))))
            if batch := [(search, future) for search, future in taken if not future.done()]:
                found = await asyncio.to_thread(self._search, [search for search, _ in batch])
                for (_, future), grounding in zip(batch, found, strict=True):
                    self._searches.labels(_outcome(grounding)).inc()
                    if not future.done():
                        future.set_result(grounding)

    def _search(self, searches: list[Search]) -> Sequence[Grounding]:
        try:
            with self._timer.time():
                return self._search_many(searches)
        except Exception as error:
            log.error("retrieval_failed", exc_info=error)
            return [Grounding(retrieval="unavailable", retrieval_error=type(error).__name__)] * len(searches)
