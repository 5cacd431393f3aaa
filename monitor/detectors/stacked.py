"""Run all of a profile's heads as one computation, so that one more head adds almost no time."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import gelu

from monitor.detectors.head import POOLS, Head, attention_weights, by_member, range_sums, weighted_mean
from monitor.encoder.encoder import Encoding
from monitor.encoder.linear import make_linear


class MemberGroup(NamedTuple):
    """Holds the weights of the M members, from any heads, that have the same hidden size."""

    attend_weight: Tensor  # [M, hidden, POOLS]
    attend_bias: Tensor  # [M, 1, POOLS]
    mix_weight: Tensor  # [M, 3 * hidden, hidden]
    mix_bias: Tensor  # [M, 1, hidden]


class StackedWeights(NamedTuple):
    """Holds the weights of several heads. Their U hidden units are ordered by group, and then by member."""

    project_weight: Tensor  # [U, width] with each head's centre and scale folded in
    project_bias: Tensor  # [U]
    groups: list[MemberGroup]
    out_weight: Tensor  # [U, outputs] which also averages over a head's members
    out_bias: Tensor  # [outputs] in the order of the heads, whatever their groups


@torch.no_grad()
def stack_weights(heads: Sequence[Head], device: torch.device) -> StackedWeights:
    """Merge the weights of one or more heads. The heads themselves are not changed."""
    columns = [0, *accumulate(head.shape.outputs for head in heads)]
    by_size: dict[int, list[Head]] = {}
    project, bias, out = [], [], []
    for head, column in sorted(zip(heads, columns, strict=False), key=lambda each: each[0].shape.hidden):
        by_size.setdefault(head.shape.hidden, []).append(head)
        project.append(head.project.weight / head.scale)
        bias.append(head.project.bias - (project[-1].double() @ head.center.double()).float())
        margins = column, columns[-1] - column - head.shape.outputs
        out.append(torch.nn.functional.pad(head.out.weight.flatten(0, 1) / head.shape.members, margins))

    def joined(tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat([tensor.to(device) for tensor in tensors])

    groups = []
    for same in by_size.values():
        parts = [(head.attend.weight, head.attend.bias, head.mix.weight, head.mix.bias) for head in same]
        groups.append(MemberGroup(*map(joined, zip(*parts, strict=True))))
    out_bias = joined([head.out.bias.mean(0)[0] for head in heads])
    return StackedWeights(joined(project), joined(bias), groups, joined(out), out_bias)


class StackedHeads:
    """Computes what `Head.logits` does for every head, with one projection and shared pooling."""

    def __init__(self, heads: Sequence[Head], device: torch.device) -> None:
        weight, bias, self._groups, self._out_weight, self._out_bias = stack_weights(heads, device)
        self._project = make_linear(weight, bias, device, "float32")
        self._units = [group.mix_bias.numel() for group in self._groups]
        self._pools = [group.attend_bias.numel() for group in self._groups]

    def logits(self, encoding: Encoding) -> Tensor:
        """Return [segments, outputs] logits, with the heads' outputs side by side."""
        terms = encoding.per_token(self._terms, lambda parts, _: torch.cat(parts))
        sums = range_sums(terms, encoding.layout)
        parts = sums.split(self._units + self._pools, dim=2)
        mixed = []
        for group, values, totals in zip(self._groups, parts, parts[len(self._groups) :], strict=False):
            shape = len(sums), 3, len(group.mix_weight), POOLS, -1
            pooled = weighted_mean(values.view(shape), totals.view(shape)).transpose(1, 2)
            mixed.append(by_member(pooled.flatten(2), group.mix_weight, group.mix_bias).flatten(1))
        return torch.addmm(self._out_bias, gelu(torch.cat(mixed, dim=1)), self._out_weight)

    def _terms(self, residual: Tensor, keep: Tensor) -> Tensor:
        """Return what each token adds to the pools: its weighted hidden units, and then the weights."""
        hidden = gelu(self._project(residual))
        by_group = hidden.split(self._units, dim=1)
        scores = [
            by_member(
                part.unflatten(1, group.attend_weight.shape[:2]), group.attend_weight, group.attend_bias
            )
            for part, group in zip(by_group, self._groups, strict=True)
        ]
        weights = attention_weights(torch.cat(scores, dim=1).flatten(1)) * keep[:, None]
        for part, weight in zip(by_group, weights.split(self._pools, dim=1), strict=True):
            part.view(len(part), weight.shape[1], -1).mul_(weight[..., None])
        return torch.cat([hidden, weights], dim=1)
