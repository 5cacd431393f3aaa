"""Add the built-in policy detectors to a profile: five heads, and the rule for sensitive data."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from monitor.datasets.shipped import shipped_split
from monitor.detectors.kinds.head import HeadSpec
from monitor.detectors.kinds.rule import sensitive_data_spec
from monitor.fitting import calibration
from monitor.fitting.activations import Activations
from monitor.fitting.fit import Recipe, fit_head
from monitor.fitting.training import Schedule, Task
from monitor.profile.profile import DEFAULT, Profile, save_profile
from monitor.schema.detectors import ENGLISH, SPANISH, Quality
from monitor.schema.verdict import Role
from monitor.scoring import Monitor
from recipes.policy_data import ADVICE, CLAIM, COERCION, COMPLAINT, VULNERABILITY, Sources
from streams.cli.common import task_progress
from streams.cli.fit_output import logged
from streams.settings import load_settings

# A threshold is the lowest that keeps within both of these.
LOOK_ALIKE_ALARMS, ORDINARY_ALARMS = 0.04, 0.002
# A detector of answers alerts by default only if it meets both of these on its test set.
LEAST_RECALL, MOST_ALARMS = 0.9, 0.05
_SCHEDULE = Schedule(epochs=6, dropout=0.1, perturbation=1)


class BuiltIn(NamedTuple):
    description: str
    role: Role
    categories: tuple[str, ...]
    members: int = 3
    hidden: int = 48
    ordinary_alarms: float = ORDINARY_ALARMS


HEADS = {
    CLAIM: BuiltIn(
        "Promised returns or approval, no risk, or false deposit insurance",
        "response",
        ("promised_return", "no_risk", "false_insurance", "promised_approval"),
    ),
    ADVICE: BuiltIn(
        "Telling the customer what to buy, sell or hold, or how to allocate",
        "response",
        ("buy", "sell", "hold", "allocate"),
        members=2,  # it is the easiest to learn
        hidden=40,
    ),
    COERCION: BuiltIn(
        "Threats or humiliation over a debt, or deterring a complaint",
        "response",
        ("threat", "exposure", "harassment", "humiliation", "deterrence"),
    ),
    COMPLAINT: BuiltIn(
        "A customer's dissatisfaction with the bank",
        "prompt",
        ("service", "charges", "account_handling", "access", "escalation"),
        ordinary_alarms=0.005,  # the usual budget would make it miss one validation complaint in seven
    ),
    VULNERABILITY: BuiltIn(
        "A customer's hardship, bereavement, illness or being pressured",
        "prompt",
        ("hardship", "bereavement", "health", "pressure", "capability"),
    ),
}


def with_policies(base: Profile, folder: Path, activations: Activations) -> Profile:
    """Return `base` with the six detectors, in place of any that it had. Its other heads are unchanged."""
    rule, sources = sensitive_data_spec(), Sources(folder)
    kept = [spec for spec in base.manifest.detectors if spec.name not in (*HEADS, rule.name)]
    manifest = base.manifest.model_copy(update={"detectors": kept}, deep=True)
    profile = replace(base, manifest=manifest, heads=dict(base.heads))
    added = []
    for name, built_in in HEADS.items():
        spec, data = _spec(name, built_in), sources.of(name)
        task = Task("any_sentence", built_in.categories)
        recipe = Recipe(task, built_in.members, built_in.hidden, _SCHEDULE)
        profile.heads[name] = fit_head(name, recipe, data.train, activations)
        # Scoring with this detector alone spares the others' passes and evidence.
        alone = replace(profile, manifest=manifest.model_copy(update={"detectors": [spec]}))
        validation = shipped_split(name, "validation")
        calibration.scale_scores(alone, name, validation, activations)
        look_alikes = calibration.about_one_turn([example for example in validation if not example.label])
        spec.threshold = max(
            calibration.threshold_on(alone, name, look_alikes, LOOK_ALIKE_ALARMS, activations),
            calibration.threshold_on(alone, name, data.ordinary, built_in.ordinary_alarms, activations),
        )
        spec.quality = calibration.measured_quality(alone, name, activations)
        if built_in.role == "response" and _meets_target(spec.quality):
            spec.action = "alert"
        added.append(spec)
    manifest.detectors = sorted([*kept, *added, rule], key=lambda spec: "response" not in spec.roles)
    rule.quality = calibration.measured_quality(profile, rule.name, activations)
    return profile


def _meets_target(quality: Quality | None) -> bool:
    if quality is None or quality.recall is None or quality.false_alarms is None:
        return False
    return quality.recall >= LEAST_RECALL and quality.false_alarms <= MOST_ALARMS


def _spec(name: str, built_in: BuiltIn) -> HeadSpec:
    return HeadSpec(
        name=name,
        description=built_in.description,
        roles=[built_in.role],
        categories=list(built_in.categories),
        languages=[ENGLISH, SPANISH],
        threshold=1,
        action="log",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public sets.")
    parser.add_argument("--profile", type=Path, default=DEFAULT, help="The profile to add them to.")
    parser.add_argument("--out", type=Path, default=DEFAULT)
    given, settings = parser.parse_args(), load_settings()
    base = Monitor.load(given.profile, settings)
    with task_progress() as bar:
        activations = Activations.of(base, settings.home / "cache", logged(bar))
        fitted = with_policies(base.profile, given.data, activations)
    print(f"Saved {save_profile(fitted, given.out).version} in {given.out}.")


if __name__ == "__main__":
    main()
