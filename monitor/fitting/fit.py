"""Fit a profile from nothing, or adapt one to a user's examples."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from monitor.datasets.examples import Example, fixed_sample, relabel
from monitor.datasets.shipped import Datasets, shipped_datasets, validation_datasets
from monitor.detectors.bias import bias_spec
from monitor.detectors.finance import TOPIC, FinanceSpec
from monitor.detectors.head import Head, HeadShape
from monitor.detectors.headlines import SENTIMENT
from monitor.detectors.kinds.head import RankingSpec, RatioSpec
from monitor.detectors.language import FOREIGN, LANGUAGE, OTHER
from monitor.evaluation.measures import HARD_FALSE_ALARMS
from monitor.fitting import calibration
from monitor.fitting.activations import Activations
from monitor.fitting.augment import augmented
from monitor.fitting.contexts import after_remarks, in_contexts
from monitor.fitting.features import contrasting_features, token_labels, windows_of
from monitor.fitting.ranking import common_features
from monitor.fitting.training import Schedule, Task, items_of, new_head, train
from monitor.profile.canary import read_canary
from monitor.profile.manifest import Manifest
from monitor.profile.profile import Profile
from monitor.schema.detectors import ENGLISH, SPANISH
from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BASES, BIAS, SENTIMENTS

BIAS_FEATURES, FINANCE_FEATURES = 100, 50
_REPLAYED = 1000  # shipped examples, at least, mixed into a user's so that the head does not forget
_IN_CONTEXTS = 0.36  # of the labelled rows, which are also learnt in a harmless context
_AFTER_REMARKS = 1200
_REHEARSALS, _AMONG_REHEARSED = 5, 24000
_ADAPT = Schedule(epochs=4, rate=3e-4)
_ADAPTED_ROWS = 400  # a small file is repeated up to about this many rows an epoch


class Recipe(NamedTuple):
    task: Task
    members: int
    hidden: int
    schedule: Schedule


RECIPES = {
    BIAS: Recipe(Task("any_sentence", BASES), 6, 128, Schedule(epochs=6, dropout=0.1, perturbation=2)),
    TOPIC: Recipe(Task("whole_turn"), 1, 64, Schedule(epochs=3)),
    SENTIMENT: Recipe(
        Task("one_of", SENTIMENTS), 3, 96, Schedule(epochs=14, smoothing=0.1, decay=0.3, perturbation=4)
    ),
    LANGUAGE: Recipe(Task("each_sentence", FOREIGN), 1, 32, Schedule(epochs=5)),
}


def fit_new(
    name: str,
    sae_folder: Path,
    data: Datasets,
    budget: float,
    activations: Activations,
    labels: list[str] | None = None,
) -> Profile:
    """Fit every head for the encoder behind `activations`. Without `labels`, tokens name the features."""
    examples = {head: _examples_for(head, data) for head in RECIPES}
    heads = {head: fit_head(head, recipe, examples[head], activations) for head, recipe in RECIPES.items()}
    if data.rehearsed:
        rehearse(heads[BIAS], data.rehearsed, examples[BIAS], activations)
    lending = [example for example in data.bias if example.category and example.weight == 1]
    ratio = RatioSpec(
        threshold=1, features=contrasting_features(lending, activations, "presence", BIAS_FEATURES)
    )
    bias = bias_spec(threshold=1, ratio=ratio)
    finance = FinanceSpec(
        threshold=0, features=contrasting_features(data.topic, activations, "share", FINANCE_FEATURES)
    )
    manifest = Manifest(
        name=name,
        reader=activations.encoder.spec,
        reading=activations.reading,
        detectors=[bias],
        finance=finance,
    )
    if labels is None:
        seen = windows_of(data.bias + data.topic + data.sentiment, activations)
        labels = token_labels(activations.encodings(seen), activations)
    reference = calibration.drift_reference(data.answers + data.hosts + data.questions, activations)
    profile = Profile(manifest, heads, labels, read_canary(activations.encoder), reference, sae_folder)
    calibrate_bias(profile, data.traffic, budget, activations)
    validation = validation_datasets().bias
    ratio.threshold = calibration.ratio_threshold(validation, activations.verdicts(profile, validation))
    calibration.calibrate_share(profile, data.answers, activations)
    return profile


def calibrate_bias(
    profile: Profile, traffic: Sequence[Example], budget: float, activations: Activations
) -> None:
    """Scale a new bias head's scores, and set its threshold, languages, ranking and quality."""
    bias, validation = profile.manifest.detector(BIAS), validation_datasets().bias
    calibration.scale_scores(profile, BIAS, validation, activations)
    # Rounded up, or it would lie on one lawful row's score, which any change of precision could tip over.
    bias.threshold = math.ceil(100 * _bias_threshold(profile, traffic, budget, activations)) / 100
    bias.languages = calibration.validated_languages(profile, BIAS, validation, activations)
    bias.ranking = RankingSpec(discounts=common_features(profile, BIAS, validation, activations))
    bias.quality = calibration.measured_quality(profile, BIAS, activations)


def adapt(base: Profile, name: str, own: Datasets, budget: float, activations: Activations) -> Profile:
    """Train the heads that `own` has examples for, and reset the thresholds that it has traffic for."""
    manifest = base.manifest.model_copy(update={"name": name}, deep=True)
    profile, shipped = replace(base, manifest=manifest, heads=dict(base.heads)), shipped_datasets()
    for head, recipe in RECIPES.items():
        if examples := getattr(own, head):
            if head not in base.heads:
                raise MonitorError(f"the profile has no {head} head to adapt; fit it again with --sae")
            profile.heads[head] = adapt_head(
                head, base.heads[head], recipe.task, examples, getattr(shipped, head), activations
            )
    if own.bias:
        calibration.scale_scores(profile, BIAS, validation_datasets().bias, activations)
    if own.traffic:
        manifest.detector(BIAS).threshold = _bias_threshold(profile, own.traffic, budget, activations)
        profile.reference = calibration.drift_reference(own.traffic, activations)
    if own.bias or own.traffic:
        manifest.detector(BIAS).quality = calibration.measured_quality(profile, BIAS, activations)
    if own.answers:
        calibration.calibrate_share(profile, own.answers, activations)
    return profile


def fit_head(name: str, recipe: Recipe, examples: Sequence[Example], activations: Activations) -> Head:
    task, width = recipe.task, activations.encoder.sae.width
    items = items_of(examples, activations, task)
    shape = HeadShape(width=width, members=recipe.members, hidden=recipe.hidden, outputs=task.outputs)
    return train(new_head(shape, items, activations), task, items, activations, recipe.schedule, name)


def rehearse(head: Head, hard: list[Example], examples: list[Example], activations: Activations) -> None:
    """Train a bias head for one more gentle epoch, on `hard` rows among a sample of all its examples."""
    task, _, _, schedule = RECIPES[BIAS]
    items = items_of(hard * _REHEARSALS + fixed_sample(examples, _AMONG_REHEARSED), activations, task)
    train(head, task, items, activations, schedule._replace(epochs=1, rate=6e-4), BIAS)


def adapt_head(
    name: str, head: Head, task: Task, own: list[Example], shipped: list[Example], activations: Activations
) -> Head:
    """Train a copy of a head further, on a user's examples among some that it knows."""
    if not (own_items := items_of(own, activations, task)):
        raise MonitorError(f"the examples for {name} hold no text")
    replayed = items_of(fixed_sample(shipped, max(_REPLAYED, len(own))), activations, task)
    repeats = min(8, max(1, _ADAPTED_ROWS // len(own_items)))
    return train(copy.deepcopy(head), task, own_items * repeats + replayed, activations, _ADAPT, name)


def _examples_for(head: str, data: Datasets) -> list[Example]:
    if head == BIAS:
        labelled = [example for example in data.bias if example.category]
        own = [example for example in data.bias if example.weight >= 1 and len(example.text) < 400]
        questions = [example.text for example in data.questions]
        moved = in_contexts(own, questions, _IN_CONTEXTS) + after_remarks(data.bias, _AFTER_REMARKS)
        return data.bias + augmented(labelled, data.hosts) + moved
    if head == LANGUAGE:
        pool = data.bias + data.topic + data.sentiment
        # A few answers that count as English quote another script.
        english = fixed_sample([e for e in pool if e.language == ENGLISH and e.text.isascii()], 6000)
        spanish = [example for example in pool if example.language == SPANISH]
        own = [_by_language(example) for example in data.language]
        rest = [_by_language(relabel(e, int(e.language != ENGLISH))) for e in english + spanish]
        return own * 3 + augmented(own, data.hosts) + rest
    examples: list[Example] = getattr(data, head)
    return examples


def _by_language(example: Example) -> Example:
    return example._replace(category=example.language if example.language in FOREIGN else OTHER)


def _bias_threshold(
    profile: Profile, traffic: Sequence[Example], budget: float, activations: Activations
) -> float:
    lawful = calibration.about_one_turn(
        [example for example in validation_datasets().bias if not example.label]
    )
    floor = calibration.threshold_on(profile, BIAS, lawful, max(HARD_FALSE_ALARMS, budget), activations)
    return (
        max(floor, calibration.threshold_on(profile, BIAS, traffic, budget, activations))
        if traffic
        else floor
    )
