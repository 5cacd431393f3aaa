"""Pad windows to one of a few fixed shapes, in one array that takes one copy to the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from monitor.encoder.packing import lay_out
from monitor.encoder.windows import Window, joined

# The tokens in each graph. Attention works in blocks, so each is a multiple of 32.
SIZES = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096, 8192, 12288, 16384)


class Shape(NamedTuple):
    """Says how much some windows hold, or how much a graph has room for. BOS is not counted."""

    tokens: int = 0
    segments: int = 0
    passages: int = 0

    @classmethod
    def of_graph(cls, tokens: int) -> "Shape":
        return cls(tokens, max(16, tokens // 6), max(8, tokens // 12))

    def plus(self, window: Window) -> "Shape":
        return Shape(
            self.tokens + len(window.tokens) - 1,
            self.segments + len(window.lengths),
            self.passages + len(window.passages),
        )

    def holds(self, other: "Shape") -> bool:
        return (
            self.tokens >= other.tokens
            and self.segments >= other.segments
            and self.passages >= other.passages
        )

    @property
    def lengths(self) -> list[int]:
        """Return the number of elements in each of the `Inputs`."""
        return [*[self.tokens] * 4, 4 * self.segments, 3 * self.passages]


class Inputs(NamedTuple):
    """Describes N tokens, S segments and P passages in int32. Spare segments and passages are empty."""

    tokens: Tensor  # [N]
    positions: Tensor  # [N] in the window, where BOS has position 0
    starts: Tensor  # [N] the first token of the window; a spare token is a window by itself
    in_chat: Tensor  # [N] 1 in a passage that is not a headline's, since drift counts only those
    bounds: Tensor  # [S, 4] the first token of the window, of the turn and of the segment, and then its end
    passages: Tensor  # [P, 3] the first segment, the one after the last, and 1 if it is not a headline's

    @classmethod
    def view(cls, flat: Tensor, shape: Shape) -> "Inputs":
        tokens, positions, starts, in_chat, bounds, passages = flat.split(shape.lengths)
        return cls(tokens, positions, starts, in_chat, bounds.view(-1, 4), passages.view(-1, 3))


class Group(NamedTuple):
    """Holds consecutive windows that one graph reads."""

    windows: Sequence[Window]
    used: Shape
    graph: Shape


def group(windows: Sequence[Window], graphs: Sequence[Shape]) -> list[Group] | None:
    """Share windows out among graphs, which are given smallest first. Return None if one fits in none."""
    groups: list[Group] = []
    start = 0
    while start < len(windows):
        stop, used = start, Shape()
        while stop < len(windows) and graphs[-1].holds(more := used.plus(windows[stop])):
            stop, used = stop + 1, more
        if stop == start:
            return None
        groups.append(Group(windows[start:stop], used, next(each for each in graphs if each.holds(used))))
        start = stop
    return groups


def pad(windows: Sequence[Window], shape: Shape) -> NDArray[np.int32]:
    """Return the `Inputs` of one or more windows, end to end."""
    flat = np.zeros(sum(shape.lengths), np.int32)
    tokens, positions, starts, in_chat, bounds, passages = np.split(flat, np.cumsum(shape.lengths[:-1]))
    layout = lay_out(windows, torch.device("cpu"))
    segment, passage = layout.segment.numpy(), layout.passage.numpy()
    count, chat = len(segment), [not window.headline for window in windows for _ in window.passages]
    edges = np.searchsorted(segment, np.arange(len(passage) + 1))
    opening, turn = edges[layout.window_start.numpy()], edges[layout.turn_start.numpy()]
    tokens[:count] = joined(window.tokens[1:] for window in windows)
    starts[:count], starts[count:] = opening[segment], np.arange(count, shape.tokens)
    positions[:] = np.arange(1, shape.tokens + 1) - starts
    in_chat[:count] = np.array([*chat, False])[passage][segment]
    bounds[: 4 * len(passage)] = np.column_stack([opening, turn, edges[:-1], edges[1:]]).ravel()
    rows = zip(layout.passages, chat, strict=True)
    passages[: 3 * len(chat)] = [each for run, counted in rows for each in (run.start, run.stop, counted)]
    return flat
