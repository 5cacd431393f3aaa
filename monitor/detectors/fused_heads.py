"""Run heads inside the fused pass, as four matrix products and one Triton kernel."""

from collections.abc import Sequence

import torch
import triton
from torch import Tensor
from torch.nn.functional import gelu

from monitor.detectors.head import POOLS, Head, attention_weights
from monitor.detectors.stacked import stack_weights
from monitor.encoder.cuda import kernels
from monitor.encoder.linear import Linear

_MOST_UNITS = 2048  # in one block, since the cost of a block-diagonal product grows with their square


def fuse_heads(heads: Sequence[Head], device: torch.device, dtype: torch.dtype) -> list["FusedHeads"]:
    """Cut any number of heads into blocks, whose logits side by side are those of `StackedHeads`."""
    blocks: list[list[Head]] = []
    for head in heads:
        if not blocks or sum(each.project.out_features for each in [*blocks[-1], head]) > _MOST_UNITS:
            blocks.append([])
        blocks[-1].append(head)
    return [FusedHeads(block, device, dtype) for block in blocks]


class FusedHeads:
    """Holds every member of some heads in block-diagonal matrices, so that one more adds no launch."""

    @torch.no_grad()
    def __init__(self, heads: Sequence[Head], device: torch.device, dtype: torch.dtype) -> None:
        def linear(weight: Tensor, bias: Tensor) -> Linear:
            return Linear(weight.to(dtype).contiguous(), bias.to(dtype))

        weight, bias, groups, out_weight, out_bias = stack_weights(heads, device)
        # Float16 needs inputs near 1, so all heads read the residual in the first one's units.
        self._center, self._scale = heads[0].center.to(device), heads[0].scale.to(device)
        self._project = linear(weight * self._scale, bias + weight.double() @ self._center.double())
        attend = [member for group in groups for member in group.attend_weight]
        attend_bias = torch.cat([group.attend_bias.flatten() for group in groups])
        self._attend = linear(torch.block_diag(*attend).T, attend_bias)
        by_range = zip(*(member.chunk(3) for group in groups for member in group.mix_weight), strict=True)
        mix_bias = torch.cat([group.mix_bias.flatten() for group in groups])
        self._mix = linear(torch.cat([torch.block_diag(*members) for members in by_range]).T, mix_bias)
        self._out = linear(out_weight.T, out_bias)
        sizes = [len(member) // POOLS for member in attend for _ in range(POOLS)]
        pools = [pool for pool, size in enumerate(sizes) for _ in range(size)]
        self._pool_of_unit = torch.tensor(pools, dtype=torch.int32).to(device)

    def logits(self, residual: Tensor, keep: Tensor, bounds: Tensor) -> Tensor:
        """Return [segments, outputs] logits in float32. `bounds` is that of `Inputs`."""
        hidden = gelu(self._project(torch.where(keep[:, None], (residual - self._center) / self._scale, 0)))
        weights = attention_weights(self._attend(hidden).float()) * keep[:, None]
        segments, units = len(bounds), hidden.shape[1]
        pooled = hidden.new_empty(segments, 3 * units)
        kernels.pool_segments[(triton.cdiv(units, 128), segments)](
            hidden, weights, self._pool_of_unit, bounds, pooled, units, weights.shape[1], 8, 128
        )
        return self._out(gelu(self._mix(pooled))).float()
