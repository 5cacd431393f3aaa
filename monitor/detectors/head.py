"""The small network that every fitted detector puts on the residual stream."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu

from monitor.encoder.encoder import Encoding
from monitor.encoder.packing import Layout
from monitor.schema.options import Section

POOLS = 8
_SHARPEST = 6.0  # bounds attention logits, so that pools can be summed without a softmax


class HeadShape(Section):
    width: int = Field(gt=0, description="Of the residual stream.")
    members: int = Field(gt=0, description="Networks trained side by side, whose logits are averaged.")
    hidden: int = Field(gt=0, multiple_of=POOLS)
    outputs: int = Field(gt=0)


class Head(nn.Module):
    """A head judges each sentence from attention pools over it, the turn's earlier text and the prompt.

    It never looks ahead, so a sentence has the same score in a stream as in the finished text.
    """

    center: Tensor
    scale: Tensor

    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        self.shape = shape
        self.dropout = 0.0
        self.register_buffer("center", torch.zeros(shape.width))
        self.register_buffer("scale", torch.ones(shape.width))
        self.project = nn.Linear(shape.width, shape.members * shape.hidden)
        self.attend = _Members(shape.members, shape.hidden, POOLS)
        self.mix = _Members(shape.members, 3 * shape.hidden, shape.hidden)
        self.out = _Members(shape.members, shape.hidden, shape.outputs)

    def logits(self, encoding: Encoding) -> Tensor:
        """Return [segments, outputs] logits, averaged over the members."""
        return self.forward(encoding).mean(1)

    def forward(self, encoding: Encoding) -> Tensor:
        """Return [segments, members, outputs] logits."""
        layout, members = encoding.layout, self.shape.members
        x = (encoding.residual - self.center) / self.scale
        if self.training:
            # One mask for a whole window: masks that differ by token would average out in the pools.
            masks = dropout(x.new_ones(len(layout.passage), x.shape[1]), self.dropout)
            x = x * masks[layout.window_start[layout.segment]]
        hidden = gelu(self.project(x).float()).view(len(x), members, -1)
        weights = attention_weights(self.attend(hidden)) * encoding.keep[:, None, None]
        values = hidden.view(len(x), members, POOLS, -1) * weights[..., None]
        sums = range_sums(torch.cat([values, weights[..., None]], dim=-1), layout).transpose(1, 2)
        pooled = weighted_mean(sums[..., :-1], sums[..., -1:]).flatten(2)
        mixed = gelu(self.mix(dropout(pooled, self.dropout, self.training)))
        logits: Tensor = self.out(mixed)
        return logits


def attention_weights(logits: Tensor) -> Tensor:
    """Turn attention logits into positive weights, which are not yet normalised."""
    return (torch.tanh(logits / _SHARPEST) * _SHARPEST).exp()


def range_sums(terms: Tensor, layout: Layout) -> Tensor:
    """Sum [tokens, ...] into [segments, 3, ...]: the segment, its turn's earlier text and the prompt."""
    own = terms.new_zeros(len(layout.passage), *terms.shape[1:]).index_add_(0, layout.segment, terms)
    # Differences of one running sum give every range; float64 keeps other windows from showing through.
    before = own.double().cumsum(0) - own
    turn = before[layout.turn_start]
    return torch.stack([own, (before - turn).float(), (turn - before[layout.window_start]).float()], dim=1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Divide a pool's summed values by its summed weights. An empty pool gives zero."""
    return values / (weights + 1e-2)


def by_member(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply each member's linear layer, from [rows, members, inputs] to [rows, members, outputs]."""
    return torch.baddbmm(bias, x.transpose(0, 1), weight).transpose(0, 1).float()


class _Members(nn.Module):
    """Holds one linear layer for each member."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-1, 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return by_member(x, self.weight, self.bias)
