"""`fit --detector`: adapt a detector that shipped, or make one from rows or features, and say how it does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from monitor.datasets.examples import Example
from monitor.datasets.shipped import shipped_files, shipped_split
from monitor.fitting import calibration, own_detector
from monitor.fitting.activations import Activations
from monitor.fitting.fit import adapt_head
from monitor.fitting.ordinary import screened, shipped_ordinary
from monitor.fitting.reporter import Reporter
from monitor.fitting.training import Task
from monitor.profile.profile import Profile
from monitor.schema.errors import MonitorError
from monitor.schema.verdict import Role


@dataclass
class DetectorRequest:
    name: str
    examples: Sequence[Example] = ()
    traffic: Sequence[Example] = ()  # benign; it sets the threshold
    features: Sequence[int] = ()
    roles: Sequence[Role] = ()  # by default, those of the examples


def check_request(base: Profile, request: DetectorRequest) -> None:
    """Refuse what cannot work, before the model is loaded."""
    name, known = request.name, {spec.name: spec for spec in base.manifest.detectors}
    if not is_shipped(base, name):
        if request.examples:
            own_detector.check_rows(request.examples)
        elif not (request.features or name in known):
            raise MonitorError(
                f"the profile has no detector {name}; to add it, name a labelled file or --features"
            )
        return
    if request.features or request.roles:
        raise MonitorError(f"{name} is built in, so --features and --role need a new name for --detector")
    if known[name].kind != "head" and (request.examples or request.traffic):
        raise MonitorError(f"{name} is of the kind {known[name].kind}, which has nothing to fit")
    check_categories(request.examples, name, known[name].categories)


def check_categories(examples: Sequence[Example], name: str, categories: Sequence[str]) -> None:
    """Refuse rows of another policy, which would otherwise be learnt as this one's."""
    for example in examples:
        if any(example.labels.values()) and example.category and example.category not in categories:
            raise MonitorError(
                f"{example.source}: {name} has no basis or category {example.category[:40]}; it has "
                f"{', '.join(categories)}. For a policy of your own, add --detector NAME"
            )


def is_shipped(base: Profile, name: str) -> bool:
    """Say whether the profile has this detector as it was built in, and not a user's of the same name."""
    spec = next((spec for spec in base.manifest.detectors if spec.name == name), None)
    return bool(spec and spec.description and shipped_files(name, "validation"))


def fit_detector(
    base: Profile, request: DetectorRequest, budget: float, activations: Activations, reporter: Reporter
) -> Profile:
    name, roles = request.name, list(request.roles)
    if request.features:
        roles = roles or ["prompt", "response"]
        return own_detector.watch(base, name, request.features, roles, request.traffic, budget, activations)
    if request.examples and not is_shipped(base, name):
        if any(spec.name == name for spec in base.manifest.detectors):
            reporter.note(f"{name} is learnt anew from these rows alone, so give all of its labelled files.")
        roles = roles or own_detector.roles_of(request.examples)
        profile, learnt = own_detector.learn(
            base, name, request.examples, roles, request.traffic, budget, activations
        )
        if learnt.benign and learnt.benign.suspects:
            reporter.warning(learnt.benign.note(name))
        reporter.learnt(name, learnt)
        return profile
    profile = replace(base, manifest=base.manifest.model_copy(deep=True), heads=dict(base.heads))
    spec, validation = (
        profile.manifest.detector(name),
        shipped_split(name, "validation") if is_shipped(base, name) else [],
    )
    if request.examples:
        # The head also learnt from public ordinary text, which does not ship and must not be forgotten.
        known = shipped_split(name, "train") + shipped_ordinary(spec.roles) * 2
        task = Task("any_sentence", spec.categories)
        profile.heads[name] = adapt_head(
            name, base.heads[name], task, list(request.examples), known, activations
        )
        calibration.scale_scores(profile, name, validation, activations)
    if request.traffic:
        traffic = without_suspects(profile, name, request.traffic, validation, budget, activations, reporter)
        floor = spec.threshold if spec.kind == "head" else 0  # easy traffic must not let the look-alikes in
        spec.threshold = max(floor, calibration.threshold_on(profile, name, traffic, budget, activations))
    if request.examples or request.traffic:
        spec.quality = calibration.measured_quality(profile, name, activations) if validation else None
    return profile


def without_suspects(
    profile: Profile,
    name: str,
    traffic: Sequence[Example],
    validation: Sequence[Example],
    budget: float,
    activations: Activations,
    reporter: Reporter,
) -> list[Example]:
    """Return benign traffic without the few records that look like the validation set's positives."""
    if not (positives := calibration.about_one_turn([example for example in validation if example.label])):
        return list(traffic)
    scores, known = (
        calibration.top_scores(profile, name, each, activations) for each in (traffic, positives)
    )
    found = screened(traffic, scores, known, profile.manifest.detector(name).threshold, budget)
    if found.suspects:
        reporter.warning(found.note(name))
    return found.kept
