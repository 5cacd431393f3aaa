"""Capture a pass as one CUDA graph for each shape, since launching kernels takes longer than running them."""

import gc
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

from monitor.encoder.cuda.inputs import Inputs, Shape, pad
from monitor.encoder.windows import Window

Outputs = TypeVar("Outputs")

_ONE_TOKEN = Window((0, 0), (1,), 0, (range(1),))


class Graphs(Generic[Outputs]):
    """Captures every graph at once, so that no request waits for one. Only one thread may use it.

    `forward` must not read a tensor's values on the host, or copy to or from the host.
    """

    @torch.no_grad()
    def __init__(
        self, forward: Callable[[Inputs], Outputs], shapes: Sequence[Shape], device: torch.device
    ) -> None:
        self._device = device
        self._forward = forward  # a graph has only the addresses of the weights, so this keeps them alive
        self._graphs: dict[Shape, tuple[Tensor, torch.cuda.CUDAGraph, Outputs]] = {}
        gc.collect()  # freeing a dropped monitor's graphs in the middle of a capture would spoil it
        with torch.cuda.device(device):
            # cuBLAS has a workspace for each stream, so a stream of their own puts theirs in their own pool.
            pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
            for shape in sorted(shapes, reverse=True):  # smaller ones then fit in the memory of the first
                flat = torch.from_numpy(pad([_ONE_TOKEN], shape)).to(device)
                inputs, graph = Inputs.view(flat, shape), torch.cuda.CUDAGraph()
                forward(inputs)  # Triton compiles and cuBLAS starts, neither of which can be captured
                # The outer context restores this thread's stream, which a failed capture does not do.
                with (
                    torch.cuda.stream(stream),
                    torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"),
                ):
                    outputs = forward(inputs)
                self._graphs[shape] = flat, graph, outputs

    def replay(self, windows: Sequence[Window], shape: Shape) -> Outputs:
        """Start a pass, and return at once. Any later replay overwrites the outputs, so copy them first."""
        flat, graph, outputs = self._graphs[shape]
        with torch.cuda.device(self._device):
            # PyTorch does not reuse pinned memory until the copy from it has ended.
            flat.copy_(torch.from_numpy(pad(windows, shape)).pin_memory(), non_blocking=True)
            graph.replay()
        return outputs

    def wait(self) -> None:
        """Wait for all replays and copies that have been started. Other threads can run meanwhile."""
        torch.cuda.current_stream(self._device).synchronize()
