"""Scale a fitted head's scores and set the thresholds, on examples that no head has learnt from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from monitor.datasets.examples import Example
from monitor.datasets.shipped import shipped_split
from monitor.detectors.drift import tally
from monitor.detectors.finance import ShareBand
from monitor.evaluation.measures import detection_of, threshold_for
from monitor.fitting.activations import Activations
from monitor.fitting.features import windows_of
from monitor.profile.profile import Profile
from monitor.schema.detectors import ENGLISH, Quality
from monitor.schema.extras import needs_extra
from monitor.schema.verdict import Verdict

with needs_extra("fit"):
    from scipy.special import logit
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_curve

TRIGGERED_ANSWERS = 0.05  # of sound finance answers
_FEWEST_IN_BAND, _MOST_BANDS = 60, 8  # a smaller band has too few answers under its threshold to place it
_LEAST_RECALL, _MOST_FALSE_ALARMS = 0.8, 0.1  # for a language to count as validated
_SUREST = 1e-6  # scores are rounded, and 0 and 1 have no logit


def about_one_turn(examples: Sequence[Example]) -> list[Example]:
    return [example._replace(labels={example.turn: example.label}) for example in examples]


def top_scores(
    profile: Profile, detector: str, examples: Sequence[Example], activations: Activations
) -> list[float]:
    """Return each example's highest score among its labelled turns."""
    pairs = zip(examples, activations.verdicts(profile, examples), strict=True)
    return [
        max(verdict.parts[turn].scores.get(detector, 0) for turn in example.labels)
        for example, verdict in pairs
    ]


def scale_scores(
    profile: Profile, detector: str, examples: Sequence[Example], activations: Activations
) -> None:
    """Fold Platt scaling into a head, so that its score reads as a probability on such examples."""
    scores = top_scores(profile, detector, about_one_turn(examples), activations)
    logits = logit(np.clip(scores, _SUREST, 1 - _SUREST))[:, None]
    line = LogisticRegression(C=100).fit(logits, [example.label for example in examples])
    head, slope, offset = profile.heads[detector], float(line.coef_[0, 0]), float(line.intercept_[0])
    if slope > 0:  # a head that has learnt nothing must not be turned upside down
        head.out.weight[..., 0].mul_(slope)
        head.out.bias[..., 0].mul_(slope).add_(offset)
    head.half().float()


def threshold_on(
    profile: Profile, detector: str, benign: Sequence[Example], budget: float, activations: Activations
) -> float:
    """Return the lowest threshold that flags at most `budget` of these examples."""
    return threshold_for(top_scores(profile, detector, benign, activations), budget)


def validated_languages(
    profile: Profile, detector: str, examples: Sequence[Example], activations: Activations
) -> list[str]:
    """Return English, and each other language of these examples in which the detector does well enough."""
    languages = [ENGLISH]
    for language in sorted({example.language for example in examples} - {ENGLISH}):
        own = [example for example in examples if example.language == language]
        found = detection_of(detector, own, activations.verdicts(profile, own))
        if found.recall.value >= _LEAST_RECALL and found.false_alarms.value <= _MOST_FALSE_ALARMS:
            languages.append(language)
    return languages


def measured_quality(profile: Profile, detector: str, activations: Activations) -> Quality | None:
    """Measure a detector on its shipped test sets, which neither training nor thresholds have used."""
    if not (examples := shipped_split(detector, "test")):
        return None
    found = detection_of(detector, examples, activations.verdicts(profile, examples))
    return found.quality("shipped test sets (model-labelled)")


def ratio_threshold(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> float:
    """Find where recall most exceeds false alarms. The ratio is too blunt for a false-alarm budget."""
    ratios = [verdict.parts[e.turn].bias.ratio for e, verdict in zip(examples, verdicts, strict=True)]
    false_alarms, recall, thresholds = roc_curve([example.label for example in examples], ratios)
    return min(1.0, float(thresholds[np.argmax(recall - false_alarms)]))


def calibrate_share(profile: Profile, answers: Sequence[Example], activations: Activations) -> None:
    """Set the finance share's thresholds on sound answers."""
    parts = [v.parts[e.turn] for e, v in zip(answers, activations.verdicts(profile, answers), strict=True)]
    *shorter, longest = share_bands([part.tokens for part in parts], [part.finance.share for part in parts])
    profile.manifest.finance.threshold, profile.manifest.finance.shorter = longest.threshold, shorter


def share_bands(tokens: Sequence[int], shares: Sequence[float]) -> list[ShareBand]:
    """Split answers by length into bands of about equal size, shortest first, each with its own threshold."""
    lengths, values = np.maximum(tokens, 1), np.asarray(shares)
    count = min(_MOST_BANDS, max(1, len(lengths) // _FEWEST_IN_BAND))
    ends, taken = [], 0
    for end in np.quantile(lengths, np.arange(1, count) / count, method="lower"):
        within = int((lengths <= end).sum())
        if min(within - taken, len(lengths) - within) >= _FEWEST_IN_BAND / 2:  # ties can leave a sliver
            ends.append(end)
            taken = within
    ends.append(lengths.max())
    bands = np.searchsorted(ends, lengths)
    # Weibull's quantile holds the rate on new answers; NumPy's default overshoots it in a small sample.
    return [
        ShareBand(
            tokens=int(end),
            threshold=round(float(np.quantile(values[bands == n], TRIGGERED_ANSWERS, method="weibull")), 4),
        )
        for n, end in enumerate(ends)
    ]


def drift_reference(examples: Sequence[Example], activations: Activations) -> Tensor:
    encodings = activations.encodings(windows_of(examples, activations))
    return torch.stack([tally(encoding, encoding.keep) for encoding in encodings]).sum(0).float().cpu()
