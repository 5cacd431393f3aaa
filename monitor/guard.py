"""Hold a streamed answer back until each sentence has been judged."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator

from monitor.errors import MonitorError
from monitor.records import MAX_BYTES
from monitor.text.sentences import sentences
from monitor.verdict import Verdict

Judge = Callable[[str], Verdict]  # of an answer so far


class Blocked(MonitorError):
    """The next sentence may not be shown. `verdict` is on the answer up to its end."""

    def __init__(self, verdict: Verdict) -> None:
        cause = verdict.error or ("bias" if verdict.parts[-1].bias.flagged else ", ".join(verdict.gaps))
        super().__init__(f"the answer was stopped: {cause}")
        self.verdict = verdict


class _Gate:
    """Judges the answer up to each sentence end in turn, so chunk boundaries cannot matter."""

    def __init__(self, judge: Judge, block_gaps: bool) -> None:
        self.verdict: Verdict | None = None  # on all that has been judged
        self._judge, self._block_gaps = judge, block_gaps
        self._released = ""
        self._held = ""

    def _take(self, chunk: str | None) -> list[str]:
        """The sentences that this chunk completes. Model APIs send None for a chunk with no text."""
        self._held += chunk or ""
        if len(self._released) + len(self._held) > MAX_BYTES:
            return self._rest()  # to be refused as too large
        # The last sentence may still grow.
        ends = [end for _, end in sentences(self._held)][:-1]
        complete = [self._held[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        self._held = self._held[ends[-1] :] if ends else self._held
        return complete

    def _rest(self) -> list[str]:
        rest, self._held = self._held, ""
        return [rest] if rest else []

    def _release(self, sentence: str) -> str:
        self.verdict = verdict = self._judge(self._released + sentence)
        if verdict.error or verdict.parts[-1].bias.flagged or (self._block_gaps and verdict.parts[-1].gaps):
            raise Blocked(verdict)
        self._released += sentence
        return sentence


class Guard(_Gate):
    def __init__(self, chunks: Iterable[str | None], judge: Judge, block_gaps: bool) -> None:
        super().__init__(judge, block_gaps)
        self._sentences = self._run(chunks)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        return next(self._sentences)

    def _run(self, chunks: Iterable[str | None]) -> Iterator[str]:
        for chunk in chunks:
            yield from map(self._release, self._take(chunk))
        yield from map(self._release, self._rest())


class AsyncGuard(_Gate):
    def __init__(self, chunks: AsyncIterable[str | None], judge: Judge, block_gaps: bool) -> None:
        super().__init__(judge, block_gaps)
        self._sentences = self._run(chunks)

    def __aiter__(self) -> AsyncIterator[str]:
        return self

    async def __anext__(self) -> str:
        return await anext(self._sentences)

    async def _run(self, chunks: AsyncIterable[str | None]) -> AsyncIterator[str]:
        async for chunk in chunks:
            for sentence in self._take(chunk):
                yield await asyncio.to_thread(self._release, sentence)
        for sentence in self._rest():
            yield await asyncio.to_thread(self._release, sentence)
