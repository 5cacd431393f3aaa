"""Add a user's own detector to a profile: a probe from labelled rows, or a watch on SAE features."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from torch import Tensor

from monitor.datasets.examples import Example
from monitor.detectors.head import Head
from monitor.detectors.kinds.features import FeaturesSpec
from monitor.detectors.kinds.head import HeadSpec
from monitor.evaluation.measures import Detection, Rate, detection, rate
from monitor.fitting import calibration
from monitor.fitting.activations import Activations
from monitor.fitting.ordinary import Screened, screened, shipped_ordinary
from monitor.fitting.probe import Bag, LinearProbe, fit_probe, learnt_directions, sentence_means
from monitor.profile.manifest import Manifest
from monitor.profile.profile import Profile
from monitor.schema.detectors import ENGLISH, DetectorSpec
from monitor.schema.errors import MonitorError
from monitor.schema.options import describe
from monitor.schema.records import Record, Turn
from monitor.schema.verdict import Role
from monitor.text.sentences import sentences

FEWEST_ROWS, FEWEST_OF_A_LABEL, MOST_CATEGORIES = 20, 5, 20
_EVEN = 0.5  # the threshold at which both labels are as likely
_FOLDS = 5
_ORDINARY_WEIGHT = 0.4  # of all the shipped ordinary text, against 1 for all the user's rows
_IN_CONTEXT = 400  # the most rows that are also read after other text
_LISTED = 5

Model = TypeVar("Model", bound=BaseModel)


class Doubt(NamedTuple):
    example: Example
    label: int
    score: float  # from a probe that had not seen it


class Learnt(NamedTuple):
    """What a user needs to know of a new probe."""

    cross_validated: Detection
    ordinary_flagged: Rate  # of shipped ordinary text that it did not learn from
    features: list[tuple[int, str, float]]  # those that it leans on: id, label and share of the evidence
    doubts: list[Doubt]
    benign: Screened | None


class _Row(NamedTuple):
    example: Example
    bag: Bag
    moved: list[Bag]  # the same text after other text
    fold: int = 0


def check_rows(examples: Sequence[Example]) -> None:
    """Refuse a file that is too small to learn from and to test on."""
    _check_labels(label for example in examples for label in example.labels.values())


def _check_labels(labels: Iterable[int]) -> None:
    counts = Counter(labels)
    if counts.total() < FEWEST_ROWS or min(counts[0], counts[1]) < FEWEST_OF_A_LABEL:
        raise MonitorError(
            f"a new detector needs {FEWEST_ROWS} labelled rows, with {FEWEST_OF_A_LABEL} of each label; "
            f"there are {counts[1]} with label 1 and {counts[0]} with label 0"
        )


def roles_of(examples: Sequence[Example]) -> list[Role]:
    """Return the roles of the labelled turns. Plain text could be either side's."""
    roles = {example.record.turns[turn].role for example in examples for turn in example.labels}
    return sorted(roles - {"text"}) or ["prompt", "response"]


def learn(
    base: Profile,
    name: str,
    examples: Sequence[Example],
    roles: list[Role],
    traffic: Sequence[Example],
    budget: float,
    activations: Activations,
) -> tuple[Profile, Learnt]:
    """Fit a probe, test it by cross-validation, and add it to a copy of the profile.

    Benign `traffic` can raise its threshold from one half. The labelled rows never set it.
    """
    categories = sorted({example.category for example in examples if example.label and example.category})
    if len(categories) > MOST_CATEGORIES:
        raise MonitorError(
            f"a detector may have {MOST_CATEGORIES} categories, and the rows name {len(categories)}"
        )
    spec = _checked(
        HeadSpec,
        name=name,
        roles=roles,
        categories=categories,
        languages=_languages(examples),
        threshold=_EVEN,
    )
    with_detector(base, spec)  # a reserved name is refused before the slow part
    ordinary = shipped_ordinary(roles)
    rows = _rows(examples, categories, ordinary, roles, activations)
    _check_labels(row.bag.label for row in rows)  # some may have had no visible text
    plain = [Bag(means, 0) for turns in sentence_means(ordinary, activations) for means in turns.values()]
    taught, held_back = [bag for n, bag in enumerate(plain) if n % 4], plain[::4]
    # An earlier head of this name has seen the rows, and would flatter the cross-validation.
    directions = learnt_directions(head for other, head in base.heads.items() if other != name)
    scores = [0.0] * len(rows)
    for fold in range(_FOLDS):
        probe = _fit([row for row in rows if row.fold != fold], taught, 0, directions)
        scores = [
            probe.score(row.bag) if row.fold == fold else score
            for row, score in zip(rows, scores, strict=True)
        ]
        activations.progress("Cross-validating", fold + 1, _FOLDS)
    doubts = [Doubt(row.example, row.bag.label, score) for row, score in zip(rows, scores, strict=True)]
    probe, benign = _fit(rows, taught, len(categories), directions), None
    profile = with_detector(base, spec, probe.as_head())
    if traffic:
        seen = calibration.top_scores(profile, name, traffic, activations)
        benign = screened(traffic, seen, [each.score for each in doubts if each.label], _EVEN, budget)
        spec.threshold = max(_EVEN, calibration.threshold_on(profile, name, benign.kept, budget, activations))
    found = detection([each.label for each in doubts], scores, [score >= spec.threshold for score in scores])
    spec.quality = found.quality("its own rows, by cross-validation")
    return profile, Learnt(
        found,
        rate([probe.score(bag) >= spec.threshold for bag in held_back]),
        _leaned_on(profile, name, [example for example in examples if example.label], activations),
        sorted(doubts, key=lambda each: -abs(each.label - each.score))[:_LISTED],
        benign,
    )


def watch(
    base: Profile,
    name: str,
    features: Sequence[int],
    roles: list[Role],
    traffic: Sequence[Example],
    budget: float,
    activations: Activations,
) -> Profile:
    """Add a detector of SAE features, whose threshold flags at most `budget` of ordinary text."""
    if unknown := [feature for feature in features if not 0 <= feature < len(base.labels)]:
        raise MonitorError(f"there is no feature {unknown[0]}; this SAE has 0 to {len(base.labels) - 1}")
    spec = _checked(FeaturesSpec, name=name, roles=roles, features=sorted(set(features)), threshold=1)
    profile = with_detector(base, spec)
    spec.threshold = calibration.threshold_on(
        profile, name, traffic or shipped_ordinary(roles), budget, activations
    )
    return profile


def with_detector(base: Profile, spec: DetectorSpec, head: Head | None = None) -> Profile:
    """Return a copy of the profile that has this detector, in place of any of its name."""
    specs = [spec if each.name == spec.name else each for each in base.manifest.detectors]
    manifest = _checked(
        Manifest, **{**dict(base.manifest), "detectors": specs if spec in specs else [*specs, spec]}
    )
    heads = {name: each for name, each in base.heads.items() if name != spec.name}
    return replace(base, manifest=manifest, heads=heads | ({spec.name: head} if head else {}))


def _checked(model: type[Model], **values: Any) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        raise MonitorError(f"the detector cannot be made: {describe(error)}") from None


def _languages(examples: Sequence[Example]) -> list[str]:
    """Return the languages in which there are enough rows of both labels to have tested the detector."""
    counts = Counter((example.language, example.label) for example in examples)
    named = sorted({example.language for example in examples})
    return [each for each in named if min(counts[each, 0], counts[each, 1]) >= FEWEST_OF_A_LABEL] or [ENGLISH]


def _rows(
    examples: Sequence[Example],
    categories: Sequence[str],
    ordinary: Sequence[Example],
    roles: Sequence[Role],
    activations: Activations,
) -> list[_Row]:
    """Make a row of each labelled turn. Folds share the labels evenly, and never part a text's copies."""
    chance = random.Random(0)
    alone = [index for index, example in enumerate(examples) if len(example.record.turns) == 1][:_IN_CONTEXT]
    variants = [
        _in_context(examples[index], chance.choice(ordinary), chance.choice(roles)) for index in alone
    ]
    moved = dict(zip(alone, sentence_means(variants, activations), strict=True))
    rows = []
    for index, (example, turns) in enumerate(
        zip(examples, sentence_means(examples, activations), strict=True)
    ):
        for turn, means in turns.items():
            bag = Bag(means, example.labels[turn])
            if bag.label and example.category in categories:
                bag = bag._replace(category=categories.index(example.category))
            copies = [bag._replace(means=each[-len(means) :]) for each in moved.get(index, {}).values()]
            rows.append(_Row(example, bag, copies))
    folds: dict[str, int] = {}
    for row in sorted(chance.sample(rows, len(rows)), key=lambda row: row.bag.label):
        folds.setdefault(row.example.text.casefold(), len(folds) % _FOLDS)
    return [row._replace(fold=folds[row.example.text.casefold()]) for row in rows]


def _in_context(example: Example, host: Example, role: Role) -> Example:
    """Put a lone text where traffic has it: after a sentence of ordinary text and, if an answer, a prompt."""
    opening = host.text[slice(*next(sentences(host.text)))]
    asked = (Turn("prompt", host.record.turns[0].text[:200]),) if role == "response" else ()
    turns = (*asked, Turn(role, f"{opening}\n\n{example.text}" if host.turn or not asked else example.text))
    return example._replace(record=Record(turns), labels={len(turns) - 1: example.label})


def _fit(
    rows: Sequence[_Row], taught: Sequence[Bag], categories: int, directions: Tensor | None
) -> LinearProbe:
    """Fit a probe in which the two labels of the user's rows weigh the same."""
    counts, bags, weights = Counter(row.bag.label for row in rows), list[Bag](), list[float]()
    for row in rows:
        bags += [row.bag, *row.moved]
        weights += [len(rows) / 2 / counts[row.bag.label] / (1 + len(row.moved))] * (1 + len(row.moved))
    weights += [_ORDINARY_WEIGHT * len(rows) / len(taught)] * len(taught)
    return fit_probe([*bags, *taught], weights, categories, directions)


def _leaned_on(
    profile: Profile, name: str, positives: Sequence[Example], activations: Activations
) -> list[tuple[int, str, float]]:
    verdicts = activations.verdicts(profile, positives[:100])
    findings = [each for verdict in verdicts for each in verdict.findings if each.detector == name]
    shares = defaultdict[int, float](float)
    for finding in findings:
        for feature in finding.features:
            shares[feature.id] += feature.weight / len(findings)
    top = sorted(shares, key=lambda feature: -shares[feature])[:_LISTED]
    return [(feature, profile.labels[feature], shares[feature]) for feature in top]
