"""Tiny random models of several architectures, and SAEs of every kind as SAELens saves them."""

import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.tiny import VOCABULARY, WIDTH

HOOK = "blocks.1.hook_resid_post"
_LLAMA = {"intermediate_size": 128, "num_key_value_heads": 2}
_SHAPES = {
    "llama": _LLAMA,
    "qwen2": _LLAMA,
    "mistral": _LLAMA | {"sliding_window": 16},
    "gpt2": {"bos_token_id": 0},  # its start token is also its end and padding token
    "gemma": _LLAMA | {"num_key_value_heads": 1, "head_dim": 32},
    "gemma2": _LLAMA | {"head_dim": 32, "attn_logit_softcapping": 2.0},
}


@pytest.fixture(scope="session")
def tiny_model(tiny_profile, tmp_path_factory):
    """The folder of a three-layer model, by its type."""
    root = tmp_path_factory.mktemp("models")

    def build(kind):
        if not (root / kind).exists():
            torch.manual_seed(0)
            shape = {"vocab_size": VOCABULARY, "hidden_size": WIDTH, "initializer_range": 0.1}
            shape |= {"num_hidden_layers": 3, "num_attention_heads": 4, "bos_token_id": 1, "eos_token_id": 0}
            model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **shape | _SHAPES[kind]))
            for weight in model.parameters():
                if weight.dim() == 1:  # norms and biases start at values that would hide a fault
                    weight.data += 0.2 * torch.randn_like(weight)
            model.save_pretrained(root / kind)
            for file in (tiny_profile.parent / "reader").glob("tokenizer*"):
                shutil.copy(file, root / kind)
        return root / kind

    return build


def save_sae(folder, model, architecture="jumprelu", hook=HOOK, about=None, **config):
    from sae_lens import SAE

    metadata = {"model_name": str(model), "hook_name": hook, **(about or {})}
    config = {"architecture": architecture, "d_in": WIDTH, "d_sae": 128, "metadata": metadata, **config}
    torch.manual_seed(1)
    sae = SAE.from_dict(config)
    for weight in sae.parameters():
        weight.data = 0.3 * torch.randn_like(weight)
    sae.save_model(folder)
    return folder
