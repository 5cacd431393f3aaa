"""The fused pass in Triton's interpreter, against the plain path. test_kernels.py runs this file.

It needs a process of its own, since `TRITON_INTERPRET` must be set before Triton is imported.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from monitor import Monitor, Options
from monitor.detectors import fused_heads
from monitor.detectors.kinds.features import FeaturesSpec
from monitor.detectors.kinds.head import HeadSpec
from monitor.detectors.stacked import StackedHeads
from monitor.encoder.checkpoint import Checkpoint
from monitor.encoder.cuda import inputs, kernels
from monitor.encoder.cuda.features import FusedSae
from monitor.encoder.cuda.inputs import Inputs, Shape, pad
from monitor.encoder.cuda.reader import FusedReader
from monitor.encoder.encoder import Encoder
from monitor.encoder.linear import Linear
from monitor.encoder.ops import TorchOps
from monitor.encoder.reader import PackedReader
from monitor.encoder.windows import Window
from monitor.engine.backend import PlainBackend
from monitor.engine.fused.check import differences
from monitor.profile.profile import load_profile
from tests.monitor.fused.models import random_head, write_reader
from tests.monitor.fused.simulator import mend_interpreter, simulate_cuda

CPU, TINY = torch.device("cpu"), Path(os.environ["TINY_PROFILE"])
OPTIONS = Options(device="cpu", precision="float32", cache_windows=0, apps={"shadow": {"shadow": True}})
RECORDS = [
    {"prompt": "Can I borrow? I am 72.", "response": "We look at your income. Rates start low."},
    {"text": "Women are a higher risk. Decline the loan."},
    {"headline": "The bank raised its rate"},
    {"text": "Yes."},
    {"prompt": "What is the fee?", "response": "No. No. There is no fee. Ask us."},
    {"headline": "Credit is tight"},
]
WINDOWS = [
    Window((1, *range(100, 140)), (6, 1, 3, 30), 2, (range(2), range(3, 4))),
    Window((1, 7), (1,), 0, (range(1),)),
    Window((1, *range(300, 330)), (30,), 0, (range(1),), headline=True),
]


@pytest.fixture(scope="module", autouse=True)
def cuda():
    with pytest.MonkeyPatch.context() as patch:
        mend_interpreter(patch)
        simulate_cuda(patch)
        patch.setattr(inputs, "SIZES", (32, 64))
        patch.setattr(fused_heads, "_MOST_UNITS", 128)
        yield


@pytest.fixture(scope="module")
def profile():
    """The tiny one, with more detectors of both kinds, and a limit on norms that drops some tokens."""
    torch.manual_seed(0)
    tiny = load_profile(TINY)
    heads = {"wide": random_head(64, 2, 24, 1), "narrow": random_head(64, 3, 8, 1)}
    shared = {"description": "", "roles": ["response", "text"], "threshold": 0.3, "action": "log"}
    added = [HeadSpec(name=name, **shared) for name in heads]
    added += [FeaturesSpec(name=f"watch_{n}", features=list(range(n, 256, 3)), **shared) for n in range(2)]
    norms = Encoder(tiny.manifest.reader, tiny.sae_folder, OPTIONS).encode(WINDOWS).residual.norm(dim=1)
    reader = tiny.manifest.reader.model_copy(update={"max_norm": float(norms.quantile(0.9))})
    changes = {"detectors": [*tiny.manifest.detectors, *added], "reader": reader}
    return replace(tiny, manifest=tiny.manifest.model_copy(update=changes), heads={**tiny.heads, **heads})


def monitor_of(profile, **settings):
    options = OPTIONS.model_copy(update=settings)
    return Monitor(profile, Encoder(profile.manifest.reader, profile.sae_folder, options), options)


@pytest.fixture(scope="module")
def fused(profile):
    monitor = monitor_of(profile)
    assert monitor.engine.fused
    return monitor


@pytest.fixture(scope="module")
def plain(profile):
    monitor = monitor_of(profile, compile=False)
    assert not monitor.engine.fused
    return monitor


def padded(windows, tokens):
    shape = Shape.of_graph(tokens)
    return Inputs.view(torch.from_numpy(pad(windows, shape)), shape)


def leaves(value):
    if isinstance(value, dict):
        return leaves(list(value.items()))
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple) else [value]


def assert_same(found, expected):
    ours, theirs = (leaves([verdict.model_dump() for verdict in each]) for each in (found, expected))
    assert ours == pytest.approx(theirs, abs=2e-3)


def test_verdicts_evidence_and_drift_match_from_text_on(fused, plain, monkeypatch):
    expected = plain.score_many(RECORDS)
    assert {finding.detector for each in expected for finding in each.findings if finding.features} >= {
        "bias", "wide", "watch_0",
    }  # fmt: skip
    monkeypatch.setattr(PlainBackend, "run", None)
    assert_same(fused.score_many(RECORDS), expected)
    ours, theirs = (each.engine.runner.drift._recent for each in (fused, plain))
    assert ours[:-2].tolist() == theirs[:-2].tolist()  # the last two are of a sample that differs
    assert ours[-2] / ours[-1] == pytest.approx(theirs[-2] / theirs[-1], rel=0.3)


def test_a_trial_is_not_counted_for_drift_beside_live_text(fused, plain):
    for each in (fused, plain):
        each.engine.runner.drift._recent *= 0
        each.engine.runner.read(WINDOWS[:2], live=WINDOWS[:1])
    assert fused.engine.runner.drift._recent == pytest.approx(plain.engine.runner.drift._recent, rel=1e-3)


def test_every_output_matches_and_outlives_later_replays(fused, plain):
    backend = fused.engine.runner.backend
    result = backend.replay(WINDOWS[:2])
    backend.replay(WINDOWS[2:])
    assert not result.encoding.keep.all()
    errors = {name: error for name, error, _ in differences(result, plain.engine.runner.backend)}
    assert max(errors.values()) < 1e-4, errors


def test_a_stream_is_judged_as_on_the_plain_path(fused, plain):
    def streamed(monitor):
        guard = monitor.guard(["Rates start low. ", "Ask us."], prompt="Can I borrow?", app="shadow")
        return list(guard), [guard.verdict]

    (ours, found), (theirs, expected) = streamed(fused), streamed(plain)
    assert ours == theirs
    assert_same(found, expected)


def test_a_window_that_fits_no_graph_is_served_by_the_plain_path(fused, plain):
    record = {"text": "No. " * 40}
    assert_same([fused.score(record)], [plain.score(record)])


def test_heads_that_overflow_are_run_again_on_the_plain_path(fused, plain):
    bias = fused.engine.runner.backend._forward._heads[0]._out.bias
    before = bias.clone()
    bias.fill_(torch.inf)
    try:
        assert_same([fused.score(RECORDS[3])], [plain.score(RECORDS[3])])
    finally:
        bias.copy_(before)


class NoCompiler:
    def __getitem__(self, grid):
        raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")


def skewed(method):
    return lambda *args: method(*args) * 1.3


@pytest.mark.parametrize(
    ("owner", "name", "fault", "cause"),
    [
        (kernels, "add_norm", NoCompiler(), "C compiler"),
        (FusedReader, "_attention", skewed(FusedReader._attention), "the residual is off"),
        (fused_heads.FusedHeads, "logits", skewed(fused_heads.FusedHeads.logits), "the head bias is off"),
        (FusedSae, "reconstruct", skewed(FusedSae.reconstruct), "the tally of errors is off"),
    ],
    ids=["compiler", "reader", "heads", "drift"],
)
def test_a_fault_at_the_start_is_reported_and_the_plain_path_serves(
    profile, plain, monkeypatch, caplog, owner, name, fault, cause
):
    monkeypatch.setattr(inputs, "SIZES", (32,))
    monkeypatch.setattr(owner, name, fault)
    monitor = monitor_of(profile)
    assert not monitor.engine.fused and cause in caplog.text and "using plain PyTorch" in caplog.text
    assert_same([monitor.score(RECORDS[0])], [plain.score(RECORDS[0])])


def test_what_the_kernels_do_not_cover_is_plain_without_a_warning(profile, caplog):
    encoder = Encoder(profile.manifest.reader, profile.sae_folder, OPTIONS)
    encoder.sae.top_k = 5
    assert not Monitor(profile, encoder, OPTIONS).engine.fused and not caplog.text


def test_a_normalised_residual_passes_the_check(profile, monkeypatch):
    monkeypatch.setattr(inputs, "SIZES", (32,))
    reader = profile.manifest.reader.model_copy(update={"normalization": "layer_norm", "max_norm": 100})
    assert Monitor(profile, Encoder(reader, profile.sae_folder, OPTIONS), OPTIONS).engine.fused


@pytest.mark.parametrize(("tokens", "kind"), [(96, {"biases": True}), (128, {"gemma": True})])
def test_readers_match_across_blocks_with_biases_gelu_and_scaled_rope(tmp_path, tokens, kind):
    checkpoint = Checkpoint(write_reader(tmp_path, 96, 1100, heads=6, kv_heads=2, layers=2, **kind))
    checkpoint.config.rope.mul_(1.2)
    reader = PackedReader(checkpoint, 2, 1, CPU, TorchOps(checkpoint.config, CPU, Linear))
    expected = reader.residual(WINDOWS)
    found = FusedReader(reader).residual(padded(WINDOWS, tokens))[: len(expected)]
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 1e-4


def test_heads_match_in_float16_though_a_dropped_token_would_overflow_it(profile, plain):
    heads, residual = list(profile.heads.values()), plain.encoder.encode(WINDOWS).residual.clone()
    residual[3] *= 1e6
    encoding, bounds = plain.encoder.encode(WINDOWS, residual), padded(WINDOWS, 96).bounds[:6]
    blocks = fused_heads.fuse_heads(heads, CPU, torch.float16)
    found = torch.cat([block.logits(residual, encoding.keep, bounds) for block in blocks], dim=1)
    assert len(blocks) > 1
    np.testing.assert_allclose(found, StackedHeads(heads, CPU).logits(encoding), rtol=0.01, atol=0.02)
