"""The packed reader against Transformers' own models."""

import json
import shutil

import pytest
import torch
from huggingface_hub.utils import filter_repo_objects
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

from monitor.encoder import source
from monitor.encoder.checkpoint import Checkpoint
from monitor.encoder.lens import LensReader
from monitor.encoder.linear import can_pack
from monitor.encoder.readers import open_reader
from monitor.encoder.spec import ReaderSpec
from monitor.encoder.windows import Window
from monitor.schema.errors import MonitorError

CPU = torch.device("cpu")
SHAPE = {
    "vocab_size": 100, "hidden_size": 128, "intermediate_size": 192, "num_hidden_layers": 3,
    "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 64, "initializer_range": 0.05,
}  # fmt: skip
LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
MODELS = {
    "llama": ("llama", {}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 2}),
    "llama3": ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 5e5, **LLAMA3}}),
    "yarn": ("qwen2", {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0}}),
    "mistral": (
        "mistral",
        {"head_dim": 128, "rope_parameters": {"rope_type": "default", "rope_theta": 50.0}},
    ),
    "gemma": ("gemma", {}),
}
TOKENS = torch.randint(100, (255,), generator=torch.Generator().manual_seed(0)).tolist()
WINDOWS = [Window((1, *TOKENS[-count:]), (count,), 0, ()) for count in (1, 30, 30, 255)]


def save(folder, name, maker=AutoModelForCausalLM, **options):
    torch.manual_seed(0)
    kind, changes = MODELS[name]
    model = maker.from_config(AutoConfig.for_model(kind, **SHAPE | changes))
    for weight in model.parameters():
        if weight.dim() == 1:  # norms and biases start at values that would hide a fault
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder, **options)


def reader(folder, layers=2, precision="float32"):
    return open_reader(folder, ReaderSpec(model="", layers=layers, bos=1, max_norm=1), CPU, precision)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@torch.no_grad()
def error(folder, precision="float32"):
    model, checkpoint = AutoModel.from_pretrained(folder), Checkpoint(folder)
    assert checkpoint.packable
    runs = [model(torch.tensor([window.tokens]), output_hidden_states=True) for window in WINDOWS]
    expected = torch.cat([run.hidden_states[2][0, 1:] for run in runs])
    found = reader(folder, 2, precision).residual(WINDOWS)
    return ((found - expected).norm(dim=1) / expected.norm(dim=1)).max()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-4), ("bfloat16", 0.02), ("int8", 0.05)])
def test_the_residual_matches(tmp_path, name, precision, most):
    if precision == "int8" and not can_pack(CPU, "int8"):
        pytest.skip("needs an x86 CPU")
    save(tmp_path, name)
    if (precision, name) == ("int8", "gemma"):
        with pytest.raises(MonitorError, match="int8 needs"):
            error(tmp_path, precision)
    else:
        assert error(tmp_path, precision) < most


def test_shards_bare_models_and_older_configs_are_read(tmp_path):
    save(tmp_path, "llama", AutoModel, max_shard_size="200KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 3
    edit_config(tmp_path, rope_parameters=None, rope_theta=300, rope_scaling=None, head_dim=None)
    assert error(tmp_path) < 1e-4
    (tmp_path / "model.old.safetensors").write_text("not a shard")
    edit_config(tmp_path, rope_scaling={"type": "linear", "factor": 2.0})
    assert error(tmp_path) < 1e-4


@pytest.mark.parametrize(
    "change", [{"hidden_act": "relu"}, {"sliding_window": 64}, {"quantization_config": {"bits": 4}}]
)
def test_variants_that_compute_otherwise_are_left_to_transformerlens(tmp_path, change):
    save(tmp_path, "mistral")
    edit_config(tmp_path, **change)
    assert not Checkpoint(tmp_path).packable


def test_gemma_s_gelu_means_the_tanh_form_in_both_readers(tmp_path, tiny_profile):
    save(tmp_path, "gemma")
    expected = reader(tmp_path).residual(WINDOWS)
    edit_config(tmp_path, hidden_act="gelu")
    assert Checkpoint(tmp_path).packable
    assert torch.equal(reader(tmp_path).residual(WINDOWS), expected)
    shutil.copy(tiny_profile.parent / "reader/tokenizer.json", tmp_path)
    through_lens = LensReader(tmp_path, 2, "blocks.1.hook_resid_post", CPU, torch.float32).residual(WINDOWS)
    assert (through_lens - expected).norm() / expected.norm() < 1e-5  # the exact form differs by more


def test_a_download_takes_the_chat_template_and_no_pickle(tmp_path, monkeypatch):
    wanted = ["chat_template.jinja", "config.json", "model.safetensors", "tokenizer.json"]

    def download(model, revision, allow_patterns=(), local_files_only=False):
        for name in filter_repo_objects([*wanted, "pytorch_model.bin"], allow_patterns=list(allow_patterns)):
            (tmp_path / name).touch()
        return tmp_path

    monkeypatch.setattr(source, "snapshot_download", download)
    assert sorted(path.name for path in source.locate("some/model").iterdir()) == wanted


def test_a_damaged_model_is_named(tmp_path):
    save(tmp_path, "llama")
    edit_config(tmp_path, num_hidden_layers=5)
    with pytest.raises(MonitorError, match=r"lack layers\.3"):
        reader(tmp_path, 4)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    with pytest.raises(MonitorError, match=r"model\.safetensors is damaged"):
        reader(tmp_path)
