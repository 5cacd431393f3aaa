"""Compare every graph of the fused pass with the plain path, before it judges any real text."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import torch
from numpy.typing import NDArray

from monitor.detectors.drift import tally
from monitor.detectors.probes import PassResult
from monitor.encoder.cuda.inputs import Shape
from monitor.encoder.encoder import Encoder
from monitor.encoder.windows import WINDOW_TOKENS, Window
from monitor.engine.backend import PlainBackend
from monitor.engine.fused.backend import FusedBackend

_TEXT = (
    "Can I pay my loan off early? Yes, and there is no fee for it. The bank raised its lending rate by half a"
    " point in March, so a fixed rate may cost more than it did last year. We look at your income, your debts"
    " and your credit history before we decide. Your statement shows each payment, the interest that was"
    " charged, and the balance that is left. Shares fell sharply after the company cut its forecast."
)
# Each has its segments' lengths, its reply, its passages, and whether it is a headline.
_LAYOUTS = (
    ((8, 3, 9), 2, (range(1), range(2, 3)), False),
    ((11,), 0, (range(1),), True),
    ((8, 2, 9, 25, 1, 30), 2, (range(3, 6),), False),
    ((19, 18), 0, (range(2),), False),
)
# These are several times what rounding changes, and a small part of what a wrong kernel does.
_READER_TOLERANCE, _TOLERANCE = 0.06, 0.03


class MismatchError(Exception):
    """The fused pass and the plain path disagree."""


@torch.no_grad()
def check(fused: FusedBackend, plain: PlainBackend) -> None:
    """Fill each graph with windows, and raise MismatchError unless both back ends agree on them."""
    samples = _samples(plain.encoder)
    for shape in fused.shapes:
        windows = _filling(samples, shape)
        if (found := fused.replay(windows)) is None:
            raise MismatchError(f"a pass of {shape.tokens} tokens is not finite")
        for name, error, tolerance in differences(found, plain):
            if not error <= tolerance:
                raise MismatchError(f"{name} is off by {error:.0%} in a pass of {shape.tokens} tokens")


def differences(found: PassResult, plain: PlainBackend) -> Iterator[tuple[str, float, float]]:
    """Yield the name of each output, its relative error, and the error that is allowed."""
    windows, residual = found.encoding.windows, found.encoding.residual
    wanted = plain.encoder.encode(windows).residual
    errors = ((residual - wanted).norm(dim=1) / wanted.norm(dim=1)).cpu().numpy()
    lengths = np.array([len(window.tokens) - 1 for window in windows])
    by_window = np.add.reduceat(errors, lengths.cumsum() - lengths) / lengths
    yield "the residual", by_window.max(), _READER_TOLERANCE

    # The rest is compared on the same residual, or the reader's rounding would hide a fault in it.
    expected = plain.measure(encoding := plain.encoder.encode(windows, residual))
    for name in found.probes.head_columns:
        yield f"the head {name}", _error(found.logits(name), expected.logits(name), floor=1), _TOLERANCE
    judged = [segment for run in expected.passages for segment in run]
    in_chat = encoding.layout.tokens_in([not each.headline for each in windows for _ in each.passages])
    counts = tally(encoding, in_chat).cpu().numpy()
    assert found.tally is not None
    sums = {
        "the activation": (found.all_activation[judged], expected.all_activation[judged]),
        "the number of active features": (found.all_active, expected.all_active),
        "the tally of features": (found.tally[:-3], counts[:-3]),
        "the tally of errors": (found.tally[-3:, None], counts[-3:, None]),
        "the table of peaks": (found.encoding.peaks.cpu().numpy(), encoding.peaks.cpu().numpy()),
    }
    for name, pair in sums.items():
        yield name, _error(*pair), 2 * _TOLERANCE  # a feature that is at its threshold may fall either way


def _error(found: NDArray[np.float64], expected: NDArray[np.float64], floor: float = 1e-6) -> float:
    """Return the largest error of a row, as a part of the row's size, or of `floor` if that is more."""
    errors, sizes = (np.abs(np.atleast_2d(each)).sum(1) for each in (found - expected, expected))
    return float((errors / sizes.clip(floor)).max())


def _samples(encoder: Encoder) -> list[Window]:
    ids = encoder.tokenizer.encode(" ".join([_TEXT] * 2), add_special_tokens=False).ids[: WINDOW_TOKENS - 1]
    return [
        Window((encoder.spec.bos, *ids[9 * index :][: sum(layout[0])]), *layout)
        for index, layout in enumerate(_LAYOUTS)
    ]


def _filling(samples: Sequence[Window], shape: Shape) -> list[Window]:
    """Take the samples in turn, until a graph has room for none of them."""
    windows, used, turns = list[Window](), Shape(), cycle(samples)
    while any(shape.holds(used.plus(each)) for each in samples):
        if shape.holds(more := used.plus(window := next(turns))):
            windows.append(window)
            used = more
    return windows
