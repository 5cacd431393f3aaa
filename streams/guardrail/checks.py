"""Run a request's records through the pipeline."""

import asyncio
from collections.abc import Collection, Hashable, Iterable
from typing import Any

from monitor.schema.records import Record
from monitor.schema.verdict import Verdict
from streams.guardrail.admission import Admission
from streams.pipeline.pipeline import Outcome, Pipeline
from streams.runtime.metrics import Metrics
from streams.runtime.problems import Refusal
from streams.settings import Settings
from streams.sinks.spool import OnlyAlertsWritten

UNSTORED = "Present, and false, only where the check's alerts or events could not be written to disk."
MAX_INPUTS = 10_000  # texts in one call to the LiteLLM or the moderations endpoint
_AT_ONCE = 128  # of one request's records; all of them would hold up the event loop
_LONG = 1 << 17  # characters of a record's text


def choose_lane(record: Record, own: Hashable) -> Hashable:
    """Put long records of about one size in one lane, so that together they get one turn at the model."""
    size = sum(len(turn.text) for turn in record.turns)
    return ("long", size.bit_length()) if size >= _LONG else own


class Checks:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.pipeline: Pipeline | None = None
        self.admission = Admission(settings.http, metrics)
        self.admitted = self.admission.admitted
        self._started = asyncio.Event()
        self._work: set[asyncio.Future[Any]] = set()  # it can outlast its request
        self.unpaired = metrics.counter("unpaired_responses", "LiteLLM answers judged without their prompt.")
        self._blocks = metrics.counter("blocks", "Texts that a guardrail was told to block.", "cause")

    def start(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        for cause in (*pipeline.monitor.detectors, "gap"):
            self._blocks.labels(cause)
        self._started.set()

    async def started(self) -> Pipeline:
        """Return the pipeline, after waiting for the model if it is still loading."""
        await self._started.wait()
        assert self.pipeline is not None
        return self.pipeline

    async def finish(self, seconds: float) -> None:
        """Wait this long for the events of verdicts whose requests have ended."""
        if self._work:
            await asyncio.wait(self._work, timeout=seconds)

    async def run(self, records: Iterable[Record | bytes], retrieve: bool = False) -> list[Outcome]:
        """Score one request's records. They share a lane, so it gets one turn however many it has.

        Cancelling this drops the records that have no verdict yet. The others still deliver their events.
        """
        pipeline, lane, listed = await self.started(), object(), list(records)
        unwanted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        waiting, results = enumerate(listed), dict[int, Outcome]()

        async def work() -> None:
            for index, record in waiting:
                if unwanted.done():
                    return
                results[index] = await pipeline.process(record, lane, retrieve=retrieve, unwanted=unwanted)

        workers = [asyncio.create_task(work()) for _ in listed[:_AT_ONCE]]
        self._work.update(workers)
        for worker in workers:
            worker.add_done_callback(self._work.discard)
        together = asyncio.gather(*workers)
        together.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.shield(together)
        finally:
            unwanted.set_result(None)
        outcomes = [results[index] for index in range(len(listed))]
        # A full outbox pushes back on callers, but never at the cost of a block, nor in shadow mode.
        full = next(
            (each.unstored for each in outcomes if isinstance(each.unstored, OnlyAlertsWritten)), None
        )
        if full and not any(each.shadow or each.verdict.blocked_by for each in outcomes):
            raise Refusal(503, "storage_failed", str(full))
        return outcomes

    async def scored(self, records: Iterable[Record]) -> list[Outcome]:
        """Score records for a caller that hears only whether to block them, and count its blocks."""
        outcomes = await self.run(records)
        if error := next((each.verdict.error for each in outcomes if each.verdict.error), None):
            raise Refusal.of(error)
        for verdict in (each.verdict for each in outcomes if each.verdict.action == "block"):
            cause = verdict.blocked_by[0]
            self._blocks.labels("gap" if cause in verdict.gaps else cause).inc()
        return outcomes


def reason_for(verdict: Verdict, turns: Collection[int]) -> str:
    """Say why these turns are blocked, in words that do not quote them."""
    if (cause := verdict.blocked_by[0]) in verdict.gaps:
        return f"content that cannot be checked ({', '.join(verdict.blocked_by)})"
    found = (each for each in verdict.findings if (each.detector, each.action) == (cause, "block"))
    worst = max((each for each in found if each.turn in turns), key=lambda finding: finding.score)
    return f"possible {cause}{f' ({worst.category})' if worst.category else ''}".replace("_", " ")
