import numpy as np
import pytest

from monitor import Monitor, Options
from monitor.datasets.examples import benign
from monitor.datasets.shipped import Datasets
from monitor.detectors.finance import ShareBand
from monitor.fitting.activations import Activations
from monitor.fitting.calibration import share_bands
from monitor.fitting.fit import adapt
from monitor.profile.profile import load_profile, save_profile
from tests.tiny import TEXTS


def draw_answers(count, seed):
    """As in real answers, a share spreads less as the length grows."""
    draw = np.random.default_rng(seed)
    tokens = np.exp(draw.uniform(0, 6, count)).astype(int)
    return tokens, draw.beta(0.2 * (tokens + 3), 0.8 * (tokens + 3))


def test_each_band_triggers_on_a_twentieth_of_new_answers():
    bands = share_bands(*draw_answers(8000, 0))
    tokens, shares = draw_answers(40_000, 1)
    assert len(bands) > 4 and bands[0].threshold < bands[-1].threshold / 2
    for start, band in zip([0, *(each.tokens for each in bands)], bands, strict=False):
        own = shares[(start < tokens) & (tokens <= band.tokens)]
        assert (own < band.threshold).mean() == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("tokens", [[7], [0, 0], range(1, 100), [12] * 1000 + [40] * 3])
def test_few_answers_or_nearly_all_of_one_length_give_one_threshold(tokens):
    assert [band.threshold for band in share_bands(tokens, [0.3] * len(tokens))] == [0.3]


@pytest.mark.parametrize(("setting", "expected"), [(None, [False, False, True]), (1, [True] * 3)])
def test_the_length_picks_the_threshold_unless_one_is_set(tiny_monitor, tiny_profile, setting, expected):
    records = [{"prompt": "Why?", "response": " ".join(["Who knows."] * n)} for n in (1, 2, 3)]
    profile = load_profile(tiny_profile)
    profile.manifest.finance.threshold = 1
    profile.manifest.finance.shorter = [
        ShareBand(tokens=tiny_monitor.score(records[1]).parts[1].tokens, threshold=0)
    ]
    monitor = Monitor(profile, tiny_monitor.encoder, Options(rag={"threshold": setting}))
    assert [verdict.rag.triggered for verdict in monitor.score_many(records)] == expected


def test_fit_saves_the_bands_of_a_users_answers(tiny_monitor, tmp_path):
    answers = [
        benign({"prompt": "Why?", "response": " ".join(TEXTS[n : n + length])})
        for n in range(60)
        for length in (1, 4)
    ]
    activations = Activations.of(tiny_monitor, tmp_path / "cache")
    fitted = adapt(tiny_monitor.profile, "own", Datasets(answers=answers), 0.005, activations)
    saved = save_profile(fitted, tmp_path / "own")
    finance, verdicts = saved.manifest.finance, activations.verdicts(saved, answers)
    assert len(finance.shorter) == 1 and tiny_monitor.profile.manifest.finance.shorter == []
    for start in (0, 1):
        assert 1 <= sum(finance.is_low(verdict.parts[1]) for verdict in verdicts[start::2]) <= 5
