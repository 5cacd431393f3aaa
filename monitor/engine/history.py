"""Choose the earlier customer sentences that a response is read with, within a fixed number of tokens."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tokenizers import Tokenizer

from monitor.encoder.windows import Tokens, joined
from monitor.profile.manifest import ReadingSpec

_PIECE_TOKENS = 28  # a longer sentence competes in pieces, so that it cannot take all the room
_WORD, _DIGIT = re.compile(r"[^\W_]+"), re.compile(r"\d")


class Piece(NamedTuple):
    turn: int
    number: int  # within the turn
    rank: int  # that of its best cue; lower is better
    tokens: tuple[int, ...]


def terms(text: str) -> list[str]:
    """Return a text's words and pairs of words, with every digit as 0."""
    words = _WORD.findall(_DIGIT.sub("0", text.casefold()))
    return [*words, *map("_".join, pairwise(words))]


class History:
    """Sentences with the best cues are kept first, and then the latest.

    The choice depends only on earlier turns, so a conversation that is sent again gives the same windows.
    """

    def __init__(self, tokenizer: Tokenizer, reading: ReadingSpec) -> None:
        self._tokenizer = tokenizer
        self._mark = tuple(tokenizer.encode(reading.history_mark, add_special_tokens=False).ids)
        self._ranks = {cue: rank for rank, cue in enumerate(reading.history_cues.split())}
        self.room = max(0, reading.history_tokens - len(self._mark))

    def add(self, kept: Sequence[Piece], turn: int, sentences: Iterable[Tokens]) -> list[Piece]:
        """Return what is kept, in its order, once another prompt has become history."""
        cut = [piece for tokens in sentences for piece in _cut(tokens)]
        new = [Piece(turn, number, self._rank(tokens), tuple(tokens)) for number, tokens in enumerate(cut)]
        room, chosen = self.room, {}
        for piece in sorted([*kept, *new], key=lambda piece: (piece.rank, -piece.turn, piece.number)):
            if len(piece.tokens) <= room and piece.tokens not in chosen:
                room, chosen[piece.tokens] = room - len(piece.tokens), piece
        return sorted(chosen.values())

    def tokens(self, kept: Sequence[Piece]) -> Tokens:
        return joined([self._mark, *(piece.tokens for piece in kept)]) if kept else ()

    def _rank(self, tokens: Tokens) -> int:
        last = len(self._ranks)
        return min(
            (self._ranks.get(term, last) for term in terms(self._tokenizer.decode(tokens))), default=last
        )


def _cut(tokens: Tokens) -> list[Tokens]:
    count = -(-len(tokens) // _PIECE_TOKENS)
    return [tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]
