"""Hold decided verdicts until their evidence is gathered, and choose when the model may gather it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import chain, zip_longest

from monitor.engine.draft import Draft, Lead
from monitor.engine.scheduler import Request

_SHARE = 0.1  # of the model's time, which evidence may take while passes wait


class EvidenceQueue:
    """Only the scheduler's thread uses it. `start` begins a step, whose result is its time in seconds."""

    def __init__(self, start: Callable[[list[Lead]], Future[float]]) -> None:
        self._start = start
        self._waiting: list[tuple[Request, Draft]] = []
        self._step: Future[float] | None = None
        self._rested_at = 0.0

    def add(self, request: Request, draft: Draft) -> None:
        self._waiting.append((request, draft))

    def ready(self) -> Iterator[tuple[Request, Draft]]:
        """If a step has ended, take out the drafts that lack nothing now."""
        if self._step and self._step.done():
            seconds, self._step = self._step.result(), None
            self._rested_at = time.perf_counter() + seconds * (1 / _SHARE - 1)
            waiting, self._waiting = self._waiting, []
            for request, draft in waiting:
                if draft.missing:
                    self.add(request, draft)
                else:
                    yield request, draft

    def advance(self, busy: bool, budget: int) -> None:
        """Start a step, unless the model is `busy` and the leads can wait for others to join them.

        They cannot once they fill a pass of `budget` tokens, since their residuals would be dropped.
        """
        if self._step or not self._waiting:
            return
        # Records take turns, so that one with many findings does not hold up one with few.
        leads = [*filter(None, chain(*zip_longest(*(draft.missing for _, draft in self._waiting))))]
        rested = time.perf_counter() >= self._rested_at
        if not busy or rested or sum(len(lead.reading.window.tokens) for lead in leads) >= budget:
            self._step = self._start(leads)
