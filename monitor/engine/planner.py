"""Lay a record's sentences out in windows that the reader can take whole."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, islice, takewhile
from typing import NamedTuple

from tokenizers import Tokenizer

from monitor.encoder.windows import WINDOW_TOKENS, Tokens, Window, joined
from monitor.engine.history import History, Piece
from monitor.engine.tokenizing import SentenceTokenizer
from monitor.profile.manifest import ReadingSpec
from monitor.schema.errors import ProfileError
from monitor.schema.records import HEADLINE, Record
from monitor.text.cleaning import clean_all
from monitor.text.sentences import Span, sentences

_TOKENISED_TOGETHER = 64  # sentences; few enough that a long record does not hold up the others


class _Sentences(NamedTuple):
    """Some sentences of a turn. One that is too long for a window is several, which share its span."""

    tokens: "array[int]"
    lengths: list[int]
    spans: list[Span]


class Place(NamedTuple):
    """Where a passage stands in its record."""

    turn: int
    spans: tuple[Span, ...]
    context: tuple[int, ...] = ()  # the earlier turns that it was read with


class _Context(NamedTuple):
    """What a response is read after: its prompt, and then what is kept of earlier prompts."""

    prompt: Tokens = ()
    history: Tokens = ()
    turns: tuple[int, ...] = ()


@dataclass(repr=False)
class Job:
    """A record, with the windows that have been planned for it."""

    record: Record
    windows: list[Window] = field(default_factory=list)
    places: list[tuple[Place, ...]] = field(default_factory=list)  # for each window, one a passage


class _Turn:
    """A turn's sentences, which are cut and tokenised only as far as they are asked for."""

    def __init__(self, source: Iterator[_Sentences]) -> None:
        self.lengths: list[int] = []
        self.spans: list[Span] = []
        self._tokens, self._source = array("i"), source
        self._before = [0]  # the number of tokens before each sentence, and after the last

    def add(self, more: _Sentences) -> None:
        self._tokens += more.tokens
        self.lengths += more.lengths
        self.spans += more.spans
        self._before += accumulate(more.lengths, initial=self._before.pop())

    def has(self, index: int) -> bool:
        while index >= len(self.spans):
            if (more := next(self._source, None)) is None:
                return False
            self.add(more)
        return True

    def end_within(self, start: int, room: int) -> int:
        """Return where the longest run of sentences from `start` ends that has up to `room` tokens."""
        most = self._before[start] + room
        while self._before[-1] <= most and self.has(len(self.spans)):
            pass
        return bisect_right(self._before, most) - 1

    def fits(self, room: int) -> bool:
        """Say whether the turn has some tokens, and no more than `room`."""
        return 0 < self.end_within(0, room) == len(self.spans)

    def tokens(self, start: int, end: int) -> Tokens:
        """Return the tokens of a run of sentences."""
        return self._tokens[self._before[start] : self._before[end]]

    def each(self) -> Iterator[Tokens]:
        """Yield each sentence's tokens."""
        return (self.tokens(index, index + 1) for index in takewhile(self.has, count()))

    def all_tokens(self) -> Tokens:
        for more in self._source:
            self.add(more)
        return self._tokens


class Planner:
    """Windows are filled from the left, so adding text to a turn changes only its last window."""

    def __init__(self, tokenizer: Tokenizer, bos: int, reading: ReadingSpec) -> None:
        self._tokenizer, self._bos, self._reading = SentenceTokenizer(tokenizer), joined([[bos]]), reading
        self._reply_mark = joined([tokenizer.encode(reading.reply_mark, add_special_tokens=False).ids])
        self._history = History(tokenizer, reading)
        self._context_room = WINDOW_TOKENS - 1 - len(self._reply_mark) - reading.sentence_tokens
        if (
            max(reading.first_prompt_tokens, reading.later_prompt_tokens + reading.overlap_tokens)
            > (self._context_room)
            or reading.history_tokens + reading.later_prompt_tokens >= self._context_room
        ):
            raise ProfileError(f"the profile's `reading` leaves a sentence no room in {WINDOW_TOKENS} tokens")

    def plan(self, record: Record) -> Job:
        return _completed(job := Job(record), self.windows(job))

    def windows(self, job: Job) -> Iterator[Window]:
        """Plan an empty job step by step. Each window is added to the job as it is yielded."""
        record = job.record
        yield from self._arrange(job, self._turns(record))
        if (headline := record.headline) is not None:
            yield from self._fill(
                job, HEADLINE, _Turn(self._sentences(headline, sentences(headline))), _Context()
            )

    def growing(self, record: Record) -> Callable[[str, Span], Job]:
        """Plan a last turn that starts empty. Call the result with its text so far and its newest sentence.

        The job that comes back has the windows that `plan` would make, at a cost that does not grow.
        """
        turns, last = self._turns(record), len(record.turns) - 1
        prompt = record.prompt_of(last)
        own, context = turns[last], self._contexts(record, turns)(prompt)
        job = Job(record)

        def add(text: str, span: Span) -> Job:
            nonlocal job
            spans = own.spans
            start = len(spans) - len(job.places[-1][-1].spans) if spans else 0  # of the last window
            for more in self._sentences(text, [span], prompt is not None, spans[-1][1] if spans else None):
                own.add(more)
            if start:
                del job.windows[-1], job.places[-1]
                return _completed(job, self._fill(job, last, own, context, start=start))
            job = Job(record)
            return _completed(job, self._arrange(job, turns))

        return add

    def _turns(self, record: Record) -> list[_Turn]:
        return [
            _Turn(self._sentences(turn.text, sentences(turn.text), record.prompt_of(index) is not None))
            for index, turn in enumerate(record.turns)
        ]

    def _contexts(self, record: Record, turns: Sequence[_Turn]) -> Callable[[int | None], _Context]:
        """Return a function from a prompt's turn to its context. Ask it in the order of the turns."""
        kept: list[Piece] = []
        done = 0

        def context(prompt: int | None) -> _Context:
            nonlocal kept, done
            if prompt is None:
                return _Context()
            for index in range(done, prompt if self._history.room else 0):
                if record.turns[index].role == "prompt":
                    text = record.turns[index].text
                    earlier = _Turn(self._sentences(text, sentences(text), follows=True))
                    kept = self._history.add(kept, index, earlier.each())
            done = prompt
            used = (*dict.fromkeys(piece.turn for piece in kept), prompt)
            return _Context(turns[prompt].all_tokens(), self._history.tokens(kept), used)

        return context

    def _prompt_room(self, context: _Context) -> int:
        """Return how much of the prompt a response's first window holds."""
        return min(self._reading.first_prompt_tokens, self._context_room - len(context.history))

    def _arrange(self, job: Job, turns: Sequence[_Turn]) -> Iterator[Window]:
        prompts = [*map(job.record.prompt_of, range(len(turns))), None]
        context_of = self._contexts(job.record, turns)
        judged: _Turn | None = None
        for index, turn in enumerate(turns):
            # The reader is causal, so a short prompt can be judged in its response's window at no cost.
            answered = prompts[index + 1] == index and turns[index + 1].has(0)
            short = answered and turn.fits(self._reading.first_prompt_tokens)
            if short and turn.fits(self._prompt_room(context_of(index))):
                judged = turn
                continue
            yield from self._fill(job, index, turn, context_of(prompts[index]), judged)
            judged = None

    def _fill(
        self,
        job: Job,
        index: int,
        turn: _Turn,
        context: _Context,
        judged: _Turn | None = None,
        start: int = 0,
    ) -> Iterator[Window]:
        """Add one turn's windows. `judged` is the prompt, if the first window judges it too."""
        reading = self._reading
        while turn.has(start):
            lead: list[Tokens] = []  # the segments between a judged prompt, if any, and the turn's own
            if context.prompt and not judged:
                most = reading.later_prompt_tokens if start else self._prompt_room(context)
                lead.append(_ends(context.prompt, most))
            if context.history:  # after the prompt, whose own scores must not depend on it
                lead.append(context.history)
            if lead or judged:
                lead.append(self._reply_mark)
            asked = judged.lengths if judged else []
            reply = len(asked) + len(lead)
            if start:  # so that a trait and a decision meet across the cut
                overlap = self._context_room - reading.later_prompt_tokens - len(context.history)
                lead.append(turn.tokens(start - 1, start)[-min(overlap, reading.overlap_tokens) :])
            tokens = joined([self._bos, judged.all_tokens(), *lead] if judged else [self._bos, *lead])
            end = turn.end_within(start, WINDOW_TOKENS - len(tokens))
            tokens.extend(turn.tokens(start, end))
            lengths = (*asked, *map(len, lead), *turn.lengths[start:end])
            passages: tuple[range, ...] = (range(len(asked) + len(lead), len(lengths)),)
            places: tuple[Place, ...] = (Place(index, tuple(turn.spans[start:end]), context.turns),)
            if judged:
                passages = (range(len(asked)), *passages)
                places = (Place(index - 1, tuple(judged.spans)), *places)
            window = Window(tokens, lengths, reply, passages, index == HEADLINE)
            job.windows.append(window)
            job.places.append(places)
            yield window
            start, judged = end, None

    def _sentences(
        self, text: str, spans: Iterable[Span], follows: bool = False, previous: int | None = None
    ) -> Iterator[_Sentences]:
        """Clean and tokenise the sentences at `spans`. The one before them ended at `previous`."""
        remaining, most = iter(spans), self._reading.sentence_tokens
        while chunk := list(islice(remaining, _TOKENISED_TOGETHER)):
            written, pieces, kept = [text[start:end] for start, end in chunk], [], []
            for span, cleaned in zip(chunk, clean_all(written), strict=True):
                if cleaned:
                    if previous is None:
                        blank = " " if follows else ""
                    else:
                        blank = "\n" if "\n" in text[previous : span[0]] else " "
                    pieces.append(blank + cleaned)
                    kept.append(span)
                    previous = span[1]
            if pieces:
                found = _Sentences(*self._tokenizer.encode(pieces), kept)
                yield found if min(found.lengths) > 0 and max(found.lengths) <= most else _cut(found, most)


def _cut(whole: _Sentences, most: int) -> _Sentences:
    """Cut each sentence into pieces of up to `most` tokens."""
    cut = _Sentences(whole.tokens, [], [])
    for length, span in zip(whole.lengths, whole.spans, strict=True):
        for start in range(0, length, most):
            cut.lengths.append(min(most, length - start))
            cut.spans.append(span)
    return cut


def _completed(job: Job, windows: Iterator[Window]) -> Job:
    for _ in windows:
        pass
    return job


def _ends(tokens: Tokens, most: int) -> Tokens:
    """Shorten a prompt to its two ends, where people say who they are and what they want."""
    return tokens if len(tokens) <= most else joined([tokens[: most // 3], tokens[most // 3 - most :]])
