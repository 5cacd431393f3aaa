"""Windows side by side in one row of tokens, with no padding."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from monitor.encoder.windows import Window, joined


class Packed(NamedTuple):
    """N tokens of W windows. BOS is the same in every window, so only attention has rows for it."""

    tokens: Tensor  # [N], without BOS
    rows: Tensor  # [N] each token's row in attention
    positions: Tensor  # [N + W] each row's place in its window
    sources: Tensor  # [N + W] each row's token, or N for a BOS
    bounds: Tensor  # [W + 1] int32: the row where each window starts, then N + W
    runs: list[tuple[int, int]]  # (count, length) of each run of equally long windows


class Layout(NamedTuple):
    """Which of the N tokens make which of the S segments."""

    segment: Tensor  # [N] each token's segment
    window_start: Tensor  # [S] the first segment of each segment's window
    turn_start: Tensor  # [S] the first segment of its turn in that window
    passage: Tensor  # [S] its passage, or the number of passages if it is only context
    passages: list[range]  # the segments of each passage

    def tokens_in(self, chosen: Sequence[bool]) -> Tensor:
        """Say for each of the N tokens whether it lies in a passage that is `chosen`."""
        return torch.tensor([*chosen, False], device=self.passage.device)[self.passage[self.segment]]


def pack(windows: Sequence[Window], device: torch.device) -> Packed:
    lengths = [len(window.tokens) for window in windows]
    bounds = np.cumsum([0, *lengths])
    tokens = np.frombuffer(joined(window.tokens for window in windows), np.int32).astype(np.int64)
    positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
    rows = np.flatnonzero(positions)
    sources = np.full(len(tokens), len(rows))
    sources[rows] = np.arange(len(rows))
    return Packed(
        torch.from_numpy(tokens[rows]).to(device),
        torch.from_numpy(rows).to(device),
        torch.from_numpy(positions).to(device),
        torch.from_numpy(sources).to(device),
        torch.from_numpy(bounds).to(device, torch.int32),
        [(len(list(run)), length) for length, run in groupby(lengths)],
    )


def lay_out(windows: Sequence[Window], device: torch.device) -> Layout:
    lengths: list[int] = []
    window_start: list[int] = []
    turn_start: list[int] = []
    passages: list[range] = []
    for window in windows:
        first, count = len(lengths), len(window.lengths)
        lengths += window.lengths
        window_start += [first] * count
        turn_start += [first] * window.reply + [first + window.reply] * (count - window.reply)
        passages += [range(first + run.start, first + run.stop) for run in window.passages]
    passage = np.full(len(lengths), len(passages))
    for index, run in enumerate(passages):
        passage[run.start : run.stop] = index
    segment = np.repeat(np.arange(len(lengths)), lengths)

    def upload(values: ArrayLike) -> Tensor:
        # A blocking copy would wait for the pass that the GPU is running.
        return torch.from_numpy(np.asarray(values, np.int64)).to(device, non_blocking=True)

    return Layout(upload(segment), upload(window_start), upload(turn_start), upload(passage), passages)


def batches(windows: Iterable[Window], budget: int) -> Iterator[list[Window]]:
    """Yield groups of up to `budget` tokens, shortest windows first, so that equal lengths lie together."""
    batch: list[Window] = []
    used = 0
    for window in sorted(windows, key=lambda window: len(window.tokens)):
        if batch and used + len(window.tokens) > budget:
            yield batch
            batch, used = [], 0
        batch.append(window)
        used += len(window.tokens)
    if batch:
        yield batch
