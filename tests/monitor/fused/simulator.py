"""Stands in for CUDA's graphs and stream on the CPU, with the traps that the real ones have.

A capture records operations and launches, with the tensors that they were given, and a replay repeats only
those. A replay ruins the outputs of the other graphs in its pool, and a copy to the host arrives only when
the stream is synchronised.
"""

from contextlib import contextmanager, nullcontext
from functools import partial

import torch
import triton
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from triton.runtime import interpreter
from triton.runtime.interpreter import GridExecutor

from monitor.encoder.cuda import support


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps, self.written, self.pool = [], [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        run = partial(operation, *args, **(kwargs or {}))
        out = run()
        if not operation.is_view:
            self.written += tree_leaves(out)
            self.steps.append(
                lambda: [a.copy_(b) for a, b in zip(*map(tree_leaves, (out, run())), strict=True)]
            )
        return out

    def replay(self):
        for graph in self.pool:
            for tensor in graph.written:
                tensor.fill_(torch.nan if tensor.is_floating_point() else 0)
        for step in self.steps:
            step()


class Stream:
    def __init__(self):
        self.pending = []

    def synchronize(self):
        while self.pending:
            target, source = self.pending.pop()
            target.copy_(source)


def mend_interpreter(patch):
    """Triton 3.6's interpreter reads a loop's bounds in a way that NumPy 2.4 refuses."""
    patch_tensor = interpreter._patch_lang_tensor

    def mended(tensor, scope):
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    if triton.__version__.startswith("3.6."):
        patch.setattr(interpreter, "_patch_lang_tensor", mended)


def simulate_cuda(patch):
    """Let the fused pass be chosen on the CPU in float32, since Triton's interpreter has no bfloat16."""
    stream, launch, to, capturing = Stream(), GridExecutor.__call__, torch.Tensor.to, []

    @contextmanager
    def capture(graph, pool, **_):
        graph.pool = pool
        pool.append(graph)
        capturing.append(graph)
        try:
            with graph:
                yield
        finally:
            capturing.pop()

    def launch_or_record(*args, **kwargs):
        run = partial(launch, *args, **kwargs)
        return capturing[0].steps.append(run) if capturing else run()

    def copy(tensor, *args, **kwargs):
        if args == ("cpu",) and kwargs.get("non_blocking"):
            stream.pending.append((torch.full_like(tensor, torch.nan), tensor.clone()))
            return stream.pending[-1][0]
        return to(tensor, *args, **kwargs)

    patch.setattr(support, "FUSED_ON", ("cpu", "float32"))
    patch.setattr(GridExecutor, "__call__", launch_or_record)
    patch.setattr(torch.Tensor, "to", copy)
    patch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    fakes = {"CUDAGraph": Graph, "Stream": Stream, "graph": capture, "graph_pool_handle": list}
    fakes |= {"device": nullcontext, "stream": nullcontext, "current_stream": lambda _: stream}
    for name, fake in fakes.items():
        patch.setattr(torch.cuda, name, fake)
