"""Hold a streamed answer back until each of its sentences has been judged."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import Protocol

from monitor.schema.errors import Blocked, RecordError
from monitor.schema.records import MAX_BYTES, too_large
from monitor.schema.verdict import Verdict, VerdictAction
from monitor.text.cleaning import well_formed
from monitor.text.sentences import sentences


class GrowingAnswer(Protocol):
    """What a guard needs of the engine."""

    def add(self, sentence: str) -> VerdictAction:
        """Judge the answer's next sentence, which comes with the blanks before it."""

    def refuse(self, error: RecordError) -> VerdictAction:
        """Give up on the answer, whose verdict is an error from then on."""

    def verdict(self) -> Verdict | None: ...

    def close(self) -> None:
        """Free what was kept for the next sentence. The verdict remains."""


class _Sentences:
    """Cuts chunks into the sentences of the whole text, so that chunk boundaries cannot matter."""

    def __init__(self, answer: GrowingAnswer, prompt: str | None) -> None:
        self._answer = answer
        self._held: list[str] = []
        self._bytes = len((prompt or "").encode(errors="replace"))

    @property
    def verdict(self) -> Verdict | None:
        """The verdict on all that has been judged, or None before the first sentence."""
        return self._answer.verdict()

    def _take(self, chunk: str | None) -> list[str]:
        """Return the sentences that this chunk completes. Model APIs send None for a chunk with no text."""
        chunk = well_formed(chunk or "")
        self._held.append(chunk)
        self._bytes += len(chunk.encode())
        if self._bytes > MAX_BYTES:
            self._obey(self._answer.refuse(too_large()))
            return self._rest()
        if not any(sentences(chunk)):  # only the start of another sentence ends one
            return []
        text = "".join(self._held)
        ends = [0, *(end for _, end in sentences(text))][:-1]
        self._held = [text[ends[-1] :]]
        return [text[start:end] for start, end in pairwise(ends)]

    def _rest(self) -> list[str]:
        rest, self._held = "".join(self._held), []
        return [rest] if rest else []

    def _release(self, sentence: str) -> str:
        self._obey(self._answer.add(sentence))
        return sentence

    def _obey(self, action: VerdictAction) -> None:
        if action == "block" and (verdict := self.verdict):
            raise Blocked(verdict)


class Guard(_Sentences):
    """An iterator over an answer's sentences, which raises Blocked in place of one that may not be shown."""

    def __init__(self, chunks: Iterable[str | None], answer: GrowingAnswer, prompt: str | None) -> None:
        super().__init__(answer, prompt)
        self._sentences = self._run(chunks)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        return next(self._sentences)

    def _run(self, chunks: Iterable[str | None]) -> Iterator[str]:
        with closing(self._answer):
            for chunk in chunks:
                yield from map(self._release, self._take(chunk))
            yield from map(self._release, self._rest())


class AsyncGuard(_Sentences):
    """The same for `async for`. It waits for the model off the event loop."""

    def __init__(self, chunks: AsyncIterable[str | None], answer: GrowingAnswer, prompt: str | None) -> None:
        super().__init__(answer, prompt)
        self._sentences = self._run(chunks)

    def __aiter__(self) -> AsyncIterator[str]:
        return self

    async def __anext__(self) -> str:
        return await anext(self._sentences)

    async def _run(self, chunks: AsyncIterable[str | None]) -> AsyncIterator[str]:
        with closing(self._answer):
            async for chunk in chunks:
                for sentence in self._take(chunk):
                    yield await asyncio.to_thread(self._release, sentence)
            for sentence in self._rest():
                yield await asyncio.to_thread(self._release, sentence)
