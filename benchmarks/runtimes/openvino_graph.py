"""The reader as an OpenVINO graph, in the patterns that its CPU plugin fuses."""

import numpy as np
import openvino
import openvino.opset15 as ops
import torch
from openvino import Node
from torch import Tensor

from benchmarks.runtimes.graph import Graph, layers, quantized
from monitor.encoder.checkpoint import Checkpoint
from monitor.encoder.encoder import Model


def build(model: Model, block: int) -> Graph:
    """Give weights a scale for each output, as NNCF does, and inputs one for each `block` of values."""
    config = Checkpoint(model.folder).config
    half = config.head_dim // 2
    embeddings = x = ops.parameter([-1, -1, config.num_heads * config.head_dim], np.float32)
    shape = ops.shape_of(x)
    batch = ops.concat([ops.gather(shape, [0], 0), ops.constant([1, 1])], 0)
    length = ops.add(ops.gather(shape, [1], 0), ops.constant([1]))
    tables = config.rope[None, None, :, 0], config.rope[None, None, :, 1, half:].repeat(1, 1, 1, 2)
    cos, sin = (ops.slice(table.contiguous().numpy(), [0], length, [1], [2]) for table in tables)

    def linear(x: Node, weight: Tensor) -> Node:
        values, scales = quantized(weight, weight.shape[1])
        unsigned = ops.convert(ops.constant(values[:, 0].view(np.uint8) ^ 128), np.float32)
        zero = ops.convert(ops.constant(np.full((len(values), 1), 128, np.uint8)), np.float32)
        return ops.matmul(x, ops.multiply(ops.subtract(unsigned, zero), scales[:, 0]), False, True)

    def norm(x: Node, weight: Tensor) -> Node:
        variance = ops.reduce_mean(ops.power(x, np.float32(2)), [-1], True)
        scale = ops.power(ops.sqrt(ops.add(variance, np.float32(config.rms_norm_eps))), np.float32(-1))
        return ops.multiply(weight[None, None].numpy(), ops.multiply(x, scale))

    def rotated(x: Node) -> Node:
        first, second = (ops.slice(x, [start], [start + half], [1], [3]) for start in (0, half))
        swapped = ops.concat([ops.multiply(second, np.float32(-1)), first], -1)
        return ops.add(ops.multiply(x, cos), ops.multiply(swapped, sin))

    def attention(qkv: Node, bos: np.ndarray) -> Node:
        whole = ops.concat([ops.broadcast(bos, batch, broadcast_spec="BIDIRECTIONAL"), qkv], 1)
        counts = [config.num_heads, config.num_kv_heads, config.num_kv_heads]
        parts = ops.variadic_split(whole, 2, [count * config.head_dim for count in counts]).outputs()
        query, key, value = (
            ops.transpose(ops.reshape(part, [0, 0, count, config.head_dim], True), [0, 2, 1, 3])
            for part, count in zip(parts, counts, strict=True)
        )
        shared = np.arange(config.num_heads) // (config.num_heads // config.num_kv_heads)
        key, value = (ops.gather(each, shared, 1) for each in (rotated(key), value))
        mixed = ops.scaled_dot_product_attention(rotated(query), key, value, causal=True)
        flat = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [0, 0, -1], True)
        return ops.slice(flat, [1], length, [1], [1])

    for weights, bos in layers(model):
        qkv = linear(norm(x, weights.input_norm), weights.qkv_proj[0])
        x = ops.add(x, linear(attention(qkv, bos), weights.o_proj[0]))
        normed = norm(x, weights.post_attention_norm)
        gate, up = (linear(normed, each) for each in weights.gate_up_proj[0].chunk(2))
        x = ops.add(x, linear(ops.multiply(ops.swish(gate), up), weights.down_proj[0]))

    settings = {
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_PRECISION_HINT": "f32",  # with bfloat16 it was slower
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": block,
    }
    compiled = openvino.Core().compile_model(openvino.Model([x], [embeddings]), "CPU", settings)
    return lambda x: compiled(x, share_inputs=True)[0]
