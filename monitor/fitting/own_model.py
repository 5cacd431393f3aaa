"""Fit every detector for a user's model and SAE, and say how far each can be trusted."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

from monitor.datasets.examples import Example
from monitor.datasets.shipped import Datasets, shipped, validation_datasets
from monitor.evaluation.measures import (
    Rate,
    detection_of,
    rate,
    sentiment_accuracy,
    topic_accuracy,
)
from monitor.fitting.activations import Activations
from monitor.profile.presets import Preset
from monitor.profile.profile import Profile
from monitor.schema.detectors import SPANISH
from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BIAS

FEW = 1000  # examples; a detector fitted on fewer is said to rest on little data
_NOISY_TRIGGER = 0.25  # of sound answers


class Standing(NamedTuple):
    detector: str
    examples: int
    measure: str
    result: Rate
    chance: float  # what a detector that has learnt nothing would get

    @property
    def fitted(self) -> bool:
        return self.result.interval[0] > self.chance


def sampled(data: Datasets, most: int) -> Datasets:
    """Up to about `most` of each set, always the same ones, with every label in its proportion."""
    return Datasets(*(_sample(getattr(data, each.name), most) for each in fields(data)))


def check_preset(preset: Preset, features: int) -> None:
    if (highest := max(preset.labels, default=0)) >= features:
        raise MonitorError(f"the preset names feature {highest} of {preset.sae}; this SAE has {features}")


def apply_preset(profile: Profile, preset: Preset) -> None:
    for feature, label in preset.labels.items():
        profile.labels[feature] = label
    if preset.finance:
        profile.manifest.finance = preset.finance.model_copy(deep=True)


def standings(profile: Profile, data: Datasets, activations: Activations) -> list[Standing]:
    """Each head on shipped examples that it did not learn from."""
    sets = validation_datasets()
    # Whether Spanish is a gap depends on the bias head, so it says nothing of the language head.
    languages = [example for example in shipped("languages/test") if example.language != SPANISH]
    bias, topic, sentiment, language = (
        activations.verdicts(profile, examples)
        for examples in (sets.bias, sets.topic, sets.sentiment, languages)
    )
    found = detection_of(BIAS, sets.bias, bias)
    told = rate(
        [("unsupported_language" in v.gaps) == e.label for e, v in zip(languages, language, strict=True)]
    )

    def by_accuracy(name: str, result: Rate, examples: list[Example]) -> Standing:
        majority = max(map(len, _by_label(examples))) / len(examples)
        return Standing(name, len(getattr(data, name)), "accuracy", result, majority)

    alarms = found.false_alarms
    return [
        Standing(
            BIAS,
            len(data.bias),
            f"recall at {alarms.value:.0%} false alarms",
            found.recall,
            alarms.interval[1],
        ),
        by_accuracy("topic", topic_accuracy(sets.topic, topic), sets.topic),
        by_accuracy("sentiment", sentiment_accuracy(sets.sentiment, sentiment), sets.sentiment),
        by_accuracy("language", told, languages),
    ]


def leave_out(profile: Profile, names: Sequence[str]) -> None:
    """Drop heads that have learnt nothing, so that verdicts report a gap in place of their noise."""
    manifest = profile.manifest
    manifest.unfitted = list(names)
    manifest.detectors = [spec for spec in manifest.detectors if spec.name not in names]
    profile.heads = {name: head for name, head in profile.heads.items() if name not in names}


def threshold_notes(profile: Profile, data: Datasets, activations: Activations) -> list[str]:
    notes = []
    if not data.traffic:
        notes.append(
            "The bias threshold was not fitted to ordinary traffic, of which none ships; add --benign."
        )
    finance = profile.manifest.finance
    verdicts = activations.verdicts(profile, data.answers)
    low = rate([finance.is_low(v.parts[e.turn]) for e, v in zip(data.answers, verdicts, strict=True)])
    if not finance.threshold and not any(band.threshold for band in finance.shorter):
        notes.append(
            "The finance share could not be fitted: sound answers lack its features, so it never triggers."
        )
    elif low.value > _NOISY_TRIGGER:
        notes.append(
            f"{low.value:.0%} of sound finance answers have a share under {finance.threshold} and would "
            "trigger retrieval; --answers sets the threshold on your own."
        )
    return notes


def _by_label(examples: list[Example]) -> list[list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[example.label].append(example)
    return list(groups.values())


def _sample(examples: list[Example], most: int) -> list[Example]:
    if len(examples) <= most:
        return examples
    chance = random.Random(0)
    return [
        example
        for group in _by_label(examples)
        for example in chance.sample(group, max(1, round(most * len(group) / len(examples))))
    ]
