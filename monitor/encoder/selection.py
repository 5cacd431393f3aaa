"""Make an encoding out of parts of others, with no pass of the reader."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch

from monitor.encoder.encoder import Encoding
from monitor.encoder.packing import lay_out
from monitor.encoder.sae import Features
from monitor.encoder.windows import Window


def selected(encoding: Encoding, indices: Sequence[int]) -> Encoding:
    """Copy some of an encoding's windows."""
    starts = [0, *accumulate(len(window.tokens) - 1 for window in encoding.windows)]
    return cut_out(encoding, [encoding.windows[index] for index in indices], [starts[n] for n in indices])


def cut_out(encoding: Encoding, windows: Sequence[Window], starts: Sequence[int]) -> Encoding:
    """Copy the tokens of `windows`, each of which begins at its row in `starts`."""
    device, lengths = encoding.residual.device, np.array([len(window.tokens) - 1 for window in windows])
    shifts = np.repeat(np.array(starts) - (lengths.cumsum() - lengths), lengths)
    rows = torch.from_numpy(np.arange(len(shifts)) + shifts).to(device)
    part = Encoding(
        windows, lay_out(windows, device), encoding.residual[rows], encoding.keep[rows], encoding.sae
    )
    if _has_features(encoding):
        part.features = encoding.features.of(rows)
    return part


def concatenated(encodings: Sequence[Encoding]) -> Encoding:
    """Put encodings side by side."""
    if len(encodings) == 1:
        return encodings[0]
    windows = [window for each in encodings for window in each.windows]
    residual, keep = (
        torch.cat([each.residual for each in encodings]),
        torch.cat([each.keep for each in encodings]),
    )
    whole = Encoding(windows, lay_out(windows, residual.device), residual, keep, encodings[0].sae)
    if all(map(_has_features, encodings)):
        lengths = [len(each.residual) for each in encodings]
        whole.features = Features.concatenate([each.features for each in encodings], lengths)
    return whole


def _has_features(encoding: Encoding) -> bool:
    """Say whether the SAE has run. If it has not, it is cheaper to run it on the new encoding alone."""
    return "features" in vars(encoding)
