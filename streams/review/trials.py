"""Run the model for a reviewer, a few texts at a time, so that live traffic is not held up."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from monitor.records import parse_record
from monitor.schema.records import Record
from monitor.schema.verdict import Verdict
from streams.runtime.problems import Refusal

if TYPE_CHECKING:
    from monitor.scoring import Monitor

LONGEST_TRY = 20_000  # characters
TRIES_AT_ONCE = 4


class Attempt(BaseModel):
    text: str = Field(min_length=1, max_length=LONGEST_TRY)
    prompt: str = Field("", max_length=LONGEST_TRY, description="The question that the text answers, if any.")

    def record(self) -> Record:
        exchange = {"prompt": self.prompt, "response": self.text}
        return parse_record(exchange if self.prompt.strip() else {"text": self.text})


class Trials:
    def __init__(self, load: Callable[[], Awaitable["Monitor"]]) -> None:
        self._load, self._room = load, asyncio.Semaphore(TRIES_AT_ONCE)

    @asynccontextmanager
    async def monitor(self) -> AsyncIterator["Monitor"]:
        """Lend the monitor, which may have to be loaded first."""
        if self._room.locked():
            raise Refusal(503, "overloaded", "other texts are being read; try again shortly")
        async with self._room:
            yield await self._load()

    async def score(self, record: Record) -> tuple["Monitor", Verdict]:
        """Score a record outside the live metrics, and return the verdict with the monitor that gave it."""
        async with self.monitor() as monitor:
            verdict = await asyncio.wrap_future(monitor.engine.submit(record, object(), live=False))
        if verdict.error:
            raise Refusal.of(verdict.error)
        return monitor, verdict
