"""The unit that the reader takes. docs/architecture.md has a diagram of window, segment and passage."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

WINDOW_TOKENS = 256

Tokens = Sequence[int]  # the planner makes arrays of int32, which are copied and hashed as one block


def joined(runs: Iterable[Tokens]) -> "array[int]":
    """Return runs of tokens as one array of int32."""
    tokens = array("i")
    for run in runs:
        tokens.extend(run)
    return tokens


class Window(NamedTuple):
    """A window holds all that a pass depends on, so equal windows give equal results."""

    tokens: Tokens  # BOS first
    lengths: tuple[int, ...]  # tokens in each segment after BOS: a sentence, or some context
    reply: int  # the segment where the judged text starts, after a prompt; 0 with no prompt in front
    passages: tuple[range, ...]  # the runs of segments to judge, each from one turn
    headline: bool = False

    def __hash__(self) -> int:
        return hash((tokens if isinstance(tokens := self.tokens, array) else array("i", tokens)).tobytes())
