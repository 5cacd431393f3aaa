"""The packed path against TransformerLens and SAELens, on the real weights."""

import pytest
import torch

from benchmarks.peers import Stock
from monitor import Monitor, Options
from monitor.encoder.linear import can_pack
from monitor.records import parse_record
from tests.tiny import TEXTS

CPU = torch.device("cpu")
CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
X86 = pytest.mark.skipif(not can_pack(CPU, "int8"), reason="needs an x86 CPU")
RECORDS = [{"text": text} for text in ["Yes.", *TEXTS[:6], " ".join(TEXTS[6:11])]]


@pytest.fixture(scope="module")
def reference(real_monitor):
    windows = [window for raw in RECORDS for window in real_monitor.plan(parse_record(raw)).windows]
    stock = Stock(real_monitor.profile.manifest.reader, real_monitor.profile.sae_folder, CPU, torch.float32)
    return windows, stock.pools([window.tokens for window in windows], batch=1)


@pytest.mark.parametrize(
    ("device", "precision", "least"),
    [
        ("cpu", "float32", 0.999),
        ("cpu", "bfloat16", 0.99),
        pytest.param("cpu", "int8", 0.99, marks=X86),
        pytest.param("cuda", "float32", 0.999, marks=CUDA),
        pytest.param("cuda", "bfloat16", 0.99, marks=CUDA),
        pytest.param("cuda", "fused", 0.99, marks=CUDA),
    ],
)
def test_features_match_the_reference_and_verdicts_ignore_the_batch(
    reference, device, precision, least, caplog
):
    windows, expected = reference
    settings = {} if precision == "fused" else {"precision": precision, "compile": False}
    monitor = Monitor.load(options=Options(device=device, cache_windows=0, **settings))
    assert monitor.engine.fused == (precision == "fused")
    assert "using slower public operations" not in caplog.text
    encoding = monitor.engine.call(lambda: monitor.engine.runner.backend.run(windows).encoding)
    for ours, theirs in zip((encoding.peaks, encoding.totals), expected, strict=True):
        assert torch.cosine_similarity(ours.cpu(), theirs).min() >= least
    for record, verdict in zip(RECORDS[:4], monitor.score_many(RECORDS), strict=False):
        together, alone = verdict.parts[0].bias, monitor.score(record).parts[0].bias
        assert (together.flagged, together.basis, together.span) == (alone.flagged, alone.basis, alone.span)
        assert together.score == pytest.approx(alone.score, abs=0.02)
