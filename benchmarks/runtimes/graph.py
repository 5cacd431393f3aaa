"""What both runtimes share: the reader's weights, and batches of windows for a compiled graph."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from monitor.encoder.checkpoint import Checkpoint, LayerWeights
from monitor.encoder.encoder import Model
from monitor.encoder.reader import forward_bos
from monitor.encoder.windows import Window

Graph = Callable[[np.ndarray], np.ndarray]  # from [windows, tokens, width] embeddings to residuals
_PADDING = 8  # windows share a batch if their lengths differ by less


def layers(model: Model) -> Iterator[tuple[LayerWeights, np.ndarray]]:
    """Yield each layer's weights, and the [1, 1, size] query, key and value of BOS.

    Like our reader, a graph is given these in float32, since the activations of BOS do not survive int8.
    """
    checkpoint = Checkpoint(model.folder)
    residual = checkpoint.embedding()[0][[model.spec.bos]].float()
    for weights in map(checkpoint.layer, range(model.spec.layers)):
        residual, qkv = forward_bos(residual, weights, checkpoint.config)
        yield weights, qkv[None].numpy()


def quantized(weight: Tensor, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Return [outputs, blocks, block] int8 values and [outputs, blocks, 1] scales."""
    blocks = torch.nn.functional.pad(weight, (0, -weight.shape[1] % block)).unflatten(1, (-1, block))
    scales = blocks.abs().amax(2, keepdim=True).clamp_min(1e-12) / 127
    return (blocks / scales).round().to(torch.int8).numpy(), scales.numpy()


class GraphReader:
    """Implements `Reader` with a runtime's graph, which takes windows of about one length at a time."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self._embedding, self._graph = Checkpoint(model.folder).embedding()[0].float().numpy(), graph

    def residual(self, windows: Sequence[Window]) -> Tensor:
        rows = []
        for _, group in groupby(windows, lambda window: len(window.tokens) // _PADDING):
            runs = [window.tokens[1:] for window in group]
            tokens = np.zeros((len(runs), max(map(len, runs))), np.int32)
            for row, run in zip(tokens, runs, strict=True):
                row[: len(run)] = run
            found = self._graph(self._embedding[tokens])
            rows += [row[: len(run)] for row, run in zip(found, runs, strict=True)]
        return torch.from_numpy(np.concatenate(rows))
