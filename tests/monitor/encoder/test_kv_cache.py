"""A stream's cache saves work, changes no result, and is freed."""

import gc
from collections import Counter
from contextlib import ExitStack

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import Monitor, Options
from monitor.detectors.stacked import StackedHeads
from monitor.encoder.encoder import Encoder
from monitor.encoder.kv_cache import MOST_OPEN
from monitor.encoder.reader import PackedReader
from monitor.encoder.sae import Sae
from monitor.encoder.windows import WINDOW_TOKENS, Window
from tests.tiny import TEXTS

TOKENS = torch.randint(2, 2000, (3, WINDOW_TOKENS), generator=torch.Generator().manual_seed(0)).tolist()
ANSWER = [f" {text}" for text in TEXTS[:30]]


def window(text, length):
    return Window((1, *TOKENS[text][:length]), (length,), 0, (range(1),))


@pytest.fixture(scope="module", params=["none", "layer_norm"])
def encoder(request, tiny_monitor):
    spec = tiny_monitor.encoder.spec.model_copy(update={"layers": 2, "normalization": request.param})
    return Encoder(spec, tiny_monitor.profile.sae_folder, Options(device="cpu"))


@pytest.fixture
def monitor(tiny_profile):
    return Monitor.load(tiny_profile, Options(device="cpu", cache_windows=0, shadow=True))


@settings(max_examples=25)
@given(st.lists(st.lists(st.builds(window, st.integers(0, 1), st.integers(1, 255)), min_size=2, max_size=2)))
def test_a_pass_gives_the_same_whether_its_windows_grew_shrank_or_changed(encoder, steps):
    caches = encoder.kv_caches.open(), encoder.kv_caches.open()
    for first, second in steps:
        windows = [first, window(2, 7), second]
        with ExitStack() as lent:
            for cache, each in zip(caches, (first, second), strict=True):
                lent.enter_context(encoder.kv_caches.lend(cache, each))
            found = encoder.encode(windows)
        torch.testing.assert_close(found.residual, encoder.encode(windows).residual, atol=1e-4, rtol=0)
        torch.testing.assert_close(
            found.totals, encoder.encode(windows, found.residual).totals, atol=1e-2, rtol=0
        )


def test_a_stream_reads_each_token_of_its_windows_once(monitor, monkeypatch):
    read, embed = [], PackedReader.embed
    monkeypatch.setattr(PackedReader, "embed", lambda self, x: read.append(len(x)) or embed(self, x))
    whole = monitor.score({"prompt": TEXTS[40], "response": "".join(ANSWER)})
    once, read[:] = sum(read), []
    guard = monitor.guard(ANSWER, TEXTS[40])
    assert "".join(guard) == "".join(ANSWER)
    assert sum(read) == once > 2 * WINDOW_TOKENS
    assert [each.span for each in guard.verdict.findings] == [each.span for each in whole.findings]
    assert guard.verdict.parts[1].scores == pytest.approx(whole.parts[1].scores, abs=1e-3)


def test_the_sae_and_the_heads_see_each_token_of_a_stream_once(monitor, monkeypatch):
    seen = Counter()

    def counted(function):
        return lambda self, x, keep: seen.update({function: len(x)}) or function(self, x, keep)

    monkeypatch.setattr(Sae, "encode", counted(Sae.encode))
    monkeypatch.setattr(StackedHeads, "_terms", counted(StackedHeads._terms))
    monitor.score({"response": "".join(ANSWER)})
    once = seen.copy()
    list(monitor.guard(ANSWER))
    assert len(once) == 2 and seen == once + once


def test_a_passing_fault_does_not_stay_in_the_cache(monitor, monkeypatch):
    expected = monitor.score({"response": "".join(ANSWER[:5])}).parts[0].scores
    faults, embed = iter([1, torch.nan]), PackedReader.embed
    monkeypatch.setattr(PackedReader, "embed", lambda self, x: embed(self, x) * next(faults, 1))
    list(guard := monitor.guard(ANSWER[:5]))
    assert guard.verdict.parts[-1].scores == pytest.approx(expected, abs=1e-3)


def test_few_streams_hold_a_cache_and_only_until_they_end(monitor):
    held = monitor.encoder.kv_caches._open
    guards = [monitor.guard(ANSWER[:3]) for _ in range(MOST_OPEN + 2)]
    for guard in guards:
        next(guard)
    assert len(held) == MOST_OPEN
    first, last = guards[0], guards[-1]
    assert list(last) == list(first)
    assert last.verdict.parts[-1].scores == pytest.approx(first.verdict.parts[-1].scores, abs=1e-3)
    assert len(held) == MOST_OPEN - 1
    del guards, guard  # the others are abandoned
    gc.collect()
    assert not held
