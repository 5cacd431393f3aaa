"""Random readers and heads of any shape, made without Transformers, which takes seconds to import."""

import json

import torch
from safetensors.torch import save_file

from monitor.detectors.head import Head, HeadShape


def write_reader(folder, width, mlp, heads, kv_heads, layers, biases=False, gemma=False):
    torch.manual_seed(0)
    kv = width // heads * kv_heads
    shapes = {"self_attn.q": (width, width), "self_attn.k": (kv, width), "self_attn.v": (kv, width)}
    shapes |= {"self_attn.o": (width, width), "mlp.gate": (mlp, width), "mlp.up": (mlp, width)}
    weights = {"embed_tokens.weight": torch.randn(2000, width)}
    for layer in range(layers):
        for name, shape in (shapes | {"mlp.down": (width, mlp)}).items():
            weights[f"layers.{layer}.{name}_proj.weight"] = torch.randn(shape) / shape[1] ** 0.5
            if biases:
                weights[f"layers.{layer}.{name}_proj.bias"] = torch.randn(shape[0])
        for name in ("input", "post_attention"):
            weights[f"layers.{layer}.{name}_layernorm.weight"] = 0.5 + torch.rand(width)
    kind, activation = ("gemma", "gelu") if gemma else ("llama", "silu")
    config = {"model_type": kind, "hidden_act": activation, "hidden_size": width, "rms_norm_eps": 1e-5}
    config |= {"num_attention_heads": heads, "num_key_value_heads": kv_heads, "num_hidden_layers": layers}
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def random_head(width, members, hidden, outputs):
    head = Head(HeadShape(width=width, members=members, hidden=hidden, outputs=outputs))
    for weight in head.eval().requires_grad_(False).parameters():
        weight.normal_(std=0.2)
    head.center.normal_()
    head.scale.uniform_(0.5, 2)
    return head
