"""Fuse the small operations between a layer's products with torch.compile."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """One compilation serves every pass: positional arguments may vary in length, and keywords not at all."""
    compiled = torch.compile(function, fullgraph=True, dynamic=False)

    def call(*varying: Tensor, **fixed: Any) -> Any:
        for tensor in varying:
            torch._dynamo.mark_dynamic(tensor, 0)
        return compiled(*varying, **fixed)

    return call
