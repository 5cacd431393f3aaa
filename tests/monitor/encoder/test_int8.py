"""The CPU's kernels against the plain PyTorch operations."""

import os
import subprocess
import sys
from itertools import accumulate, pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.encoder.checkpoint import ModelConfig
from monitor.encoder.linear import Linear, can_pack, cpu_has
from monitor.encoder.ops import TorchOps
from monitor.encoder.packing import pack
from monitor.encoder.windows import WINDOW_TOKENS, Window
from monitor.schema.errors import MonitorError

CPU = torch.device("cpu")
AVX2 = pytest.mark.skipif(not cpu_has("avx2"), reason="needs AVX2")
if not can_pack(CPU, "int8"):
    pytest.skip("needs an x86 CPU", allow_module_level=True)

from monitor.encoder.cpu.ops import Int8Ops, Scaled  # noqa: E402
from monitor.encoder.cpu.quantize import quantize  # noqa: E402


def both(num_heads=4, num_kv_heads=2, head_dim=64):
    config = ModelConfig(
        num_heads, num_kv_heads, head_dim, 1e-5, True, torch.randn(WINDOW_TOKENS, 2, head_dim)
    )
    return Int8Ops(config), TorchOps(config, CPU, Linear)


def packed(lengths):
    return pack([Window((1,) * length, (length - 1,), 0, ()) for length in lengths], CPU)


def error(found, expected):
    return ((found - expected).norm(dim=1) / expected.norm(dim=1).clamp_min(1e-6)).max()


@pytest.mark.parametrize("rows", [1, 19, 300])
@pytest.mark.parametrize("biased", [False, True])
def test_each_kind_of_linear_layer_matches_the_plain_one_despite_outliers(rows, biased):
    torch.manual_seed(rows)
    (fast, plain), norm_weight = both(), torch.rand(192)
    x, scales = torch.randn(rows, 192), torch.rand(rows, 1) * 10
    weights = torch.randn(128, 192), torch.randn(128) if biased else None
    x[:, 7] *= 100
    x[1:2] = 0
    wide, before = torch.cat([x, x.flip(1)], 1), (x.clone(), weights[0].clone())
    for found, expected in [
        (fast.linear(weights)(x), plain.linear(weights)(x)),
        (fast.norm_linear(weights, norm_weight)(x), plain.norm_linear(weights, norm_weight)(x)),
        (fast.gated_linear(weights)(Scaled(wide, scales)), plain.gated_linear(weights)(wide * scales)),
    ]:
        assert error(fast.add_residual(torch.zeros(rows, 128), found), expected) < 0.03
    assert torch.equal(x, before[0]) and torch.equal(weights[0], before[1])


@settings(max_examples=40)
@given(
    st.lists(st.integers(2, WINDOW_TOKENS) | st.sampled_from([2, 5, 32, 33, 256]), min_size=1, max_size=4),
    st.sampled_from([(15, 5, 64), (1, 1, 64), (4, 1, 128), (2, 2, 256)]),
    st.sampled_from([0.1, 1, 8]),
)
def test_attention_matches_the_plain_one(lengths, sizes, sharpness):
    torch.manual_seed(sum(lengths))
    (fast, plain), row, (num_heads, num_kv_heads, head_dim) = both(*sizes), packed(lengths), sizes
    qkv = torch.randn(len(row.tokens) + 1, (num_heads + 2 * num_kv_heads) * head_dim)
    scales = (torch.rand(len(row.tokens), 1) + 0.5) * sharpness
    found = fast.attention(Scaled(qkv[1:], scales), qkv[:1], row)
    assert error(found, plain.attention(qkv[1:] * scales, qkv[:1], row)) < 1e-3


@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.sampled_from([(15, 5, 64), (2, 2, 128)]))
def test_attention_over_cached_keys_matches_that_over_the_whole_window(steps, sizes):
    torch.manual_seed(sum(steps))
    (fast, plain), (num_heads, num_kv_heads, head_dim) = both(*sizes), sizes
    bos, values = torch.randn(1 + sum(steps), (num_heads + 2 * num_kv_heads) * head_dim).split(
        [1, sum(steps)]
    )
    scaled = Scaled(values, torch.rand(len(values), 1) + 0.5)
    for ops, qkv, tolerance in ((fast, scaled, 0), (plain, values, 1e-4)):
        kv = bos[:, num_heads * head_dim :].repeat(WINDOW_TOKENS, 1)
        ends = pairwise(accumulate(steps, initial=0))
        found = [ops.cached_attention(qkv, slice(start, stop), kv[: 1 + stop]) for start, stop in ends]
        assert error(torch.cat(found), ops.attention(qkv, bos, packed([1 + sum(steps)]))) <= tolerance


def test_a_token_is_not_touched_by_later_ones_or_by_other_windows():
    torch.manual_seed(0)
    (fast, _), qkv, scales = both(), torch.randn(200, 512), torch.rand(199, 1)
    alone = fast.attention(Scaled(qkv[71:109], scales[70:108]), qkv[:1], packed([39]))
    assert torch.equal(fast.attention(Scaled(qkv[1:], scales), qkv[:1], packed([71, 100, 31]))[70:108], alone)


@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
def test_a_fault_is_not_rounded_away(fault):
    (fast, _), x, weights = both(), torch.ones(3, 128), (torch.ones(64, 128), None)
    x[1, 5] = fault
    for found in (fast.linear(weights)(x), fast.norm_linear(weights, torch.ones(128))(x)):
        assert fast.add_residual(torch.zeros(3, 64), found).isfinite().all(1).tolist() == [True, False, True]


def test_neighbouring_weights_can_be_kept_from_overflowing_sixteen_bits():
    torch.manual_seed(0)
    quantized = quantize(torch.randn(2000, 128), torch.ones(128), pair_limit=128)[0].int() - 128
    assert 127 <= quantized.view(-1, 2).sum(1).abs().max() <= 128


@pytest.mark.parametrize("features", [[], pytest.param(["avx2"], marks=AVX2)], ids=["oneDNN", "own kernel"])
def test_linear_layers_are_right_on_a_cpu_without_vnni(features):
    test = f"{__file__}::{test_each_kind_of_linear_layer_matches_the_plain_one_despite_outliers.__name__}"
    code = f"import pytest, torch; torch.cpu.get_capabilities = lambda: dict.fromkeys({features}, True)\n"
    code += f"raise SystemExit(pytest.main([{test!r}]))"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert done.returncode == 0


@AVX2
@given(st.integers(1, 40), st.sampled_from([64, 192]), st.sampled_from([64, 2560]))
def test_the_matmul_kernel_is_exact(rows, columns, width):
    from monitor.encoder.cpu.matmul import Matmul

    torch.manual_seed(rows)
    x = torch.randint(256, (rows, width), dtype=torch.uint8)
    weight = torch.randint(-64, 65, (columns, width), dtype=torch.int8)
    found = Matmul(weight, torch.full([columns], 2.0), torch.arange(columns).float())(x)
    assert torch.equal(found.long(), x.long() @ weight.long().T * 2 + torch.arange(columns))


def test_shapes_that_the_kernels_cannot_take_are_refused():
    with pytest.raises(MonitorError, match="multiples of 64"):
        both(head_dim=48)
    with pytest.raises(MonitorError, match="multiples of 64"):
        both()[0].linear((torch.ones(8, 100), None))
    with pytest.raises(ValueError, match="do not fit"):
        quantize(torch.ones(2, 64), torch.ones(128))
    with pytest.raises(TypeError, match="contiguous"):
        quantize(torch.ones(64, 64).T, torch.ones(64))
