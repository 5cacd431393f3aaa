"""The reader as a graph of ONNX Runtime's fused operators, which its own builder of language models uses."""

import itertools

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard
from torch import Tensor

from benchmarks.runtimes.graph import Graph, layers, quantized
from monitor.encoder.checkpoint import Checkpoint
from monitor.encoder.cpu.quantize import BLOCK
from monitor.encoder.encoder import Model

_MICROSOFT = "com.microsoft"
_HADAMARD = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)


def build(model: Model, block: int | None = None, rotate: bool = False) -> Graph:
    """Give weights and inputs a scale for each `block` of values, or else do as `quantize_dynamic` does.

    `rotate` adds the method of our own kernels: smoothing, a Hadamard rotation and a scale for each token.
    """
    config, nodes, constants, names = Checkpoint(model.folder).config, [], [], map(str, itertools.count())

    def named(value: str | np.ndarray | list[int]) -> str:
        if not isinstance(value, str):
            constants.append(numpy_helper.from_array(np.ascontiguousarray(value), value := next(names)))
        return value

    def node(kind: str, *inputs, outputs: int = 1, domain: str = "", **attributes):
        results = [next(names) for _ in range(outputs)]
        nodes.append(helper.make_node(kind, [*map(named, inputs)], results, domain=domain, **attributes))
        return results if outputs > 1 else results[0]

    def product(x: str, weight: Tensor) -> str:
        outputs, inputs = weight.shape
        values, scales = quantized(weight, block or inputs)
        if not block:
            return node("DynamicQuantizeMatMul", x, values[:, 0].T, scales.ravel(), domain=_MICROSOFT)
        sizes = {"K": inputs, "N": outputs, "bits": 8, "block_size": block}
        unsigned = values.view(np.uint8) ^ 128
        return node("MatMulNBits", x, unsigned, scales[..., 0], domain=_MICROSOFT, accuracy_level=4, **sizes)

    def linear(x: str, weight: Tensor, parts: int = 1) -> list[str]:
        if not rotate:
            return [product(x, part) for part in weight.chunk(parts)]
        smoothing = weight.norm(dim=0).sqrt()
        weight = ((weight / smoothing).view(-1, BLOCK) @ _HADAMARD).view(weight.shape)
        blocks = node("Reshape", node("Mul", x, smoothing.numpy()), [-1, BLOCK])
        x = node("Reshape", node("MatMul", blocks, _HADAMARD.numpy()), node("Shape", x))
        scale = node("ReduceMax", node("Abs", x), [-1])
        x = node("Div", x, scale)
        return [node("Mul", product(x, part), scale) for part in weight.chunk(parts)]

    def norm(x: str, weight: Tensor) -> str:
        return node("SimplifiedLayerNormalization", x, weight.numpy(), epsilon=config.rms_norm_eps)

    def attention(qkv: str, bos: np.ndarray) -> str:
        batch = node("Concat", node("Shape", "x", end=1), [1, 1], axis=0)
        whole = node("Concat", node("Expand", bos, batch), qkv, axis=1)
        half = config.head_dim // 2
        rope = config.rope[:, 0, :half].numpy(), config.rope[:, 1, half:].numpy()
        heads = {"num_heads": config.num_heads, "kv_num_heads": config.num_kv_heads, "do_rotary": 1}
        inputs = whole, "", "", "", "", "lengths", "total", *rope
        mixed = node("GroupQueryAttention", *inputs, outputs=3, domain=_MICROSOFT, **heads)[0]
        return node("Slice", mixed, [1], [len(config.rope)], [1])

    x = "x"
    for weights, bos in layers(model):
        (qkv,) = linear(norm(x, weights.input_norm), weights.qkv_proj[0])
        x = node("Add", x, *linear(attention(qkv, bos), weights.o_proj[0]))
        gate, up = linear(norm(x, weights.post_attention_norm), weights.gate_up_proj[0], 2)
        gated = node("Mul", node("QuickGelu", gate, domain=_MICROSOFT, alpha=1.0), up)  # that is SiLU
        x = node("Add", x, *linear(gated, weights.down_proj[0]))

    port, shape = helper.make_tensor_value_info, ["windows", "tokens", len(weights.input_norm)]
    counts = [port("lengths", TensorProto.INT32, ["windows"]), port("total", TensorProto.INT32, [])]
    given, result = (port(name, TensorProto.FLOAT, shape) for name in ("x", x))
    graph = helper.make_graph(nodes, "reader", [given, *counts], [result], constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_MICROSOFT, 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows whatever runs next
    stored = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    session = onnxruntime.InferenceSession(stored, options, providers=["CPUExecutionProvider"])

    def run(x: np.ndarray) -> np.ndarray:
        lengths, total = np.full(len(x), x.shape[1], np.int32), np.array(x.shape[1] + 1, np.int32)
        return session.run(None, {"x": x, "lengths": lengths, "total": total})[0]

    return run
