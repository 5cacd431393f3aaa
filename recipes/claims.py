"""Add `unsupported_claim` to a profile, and leave its other detectors as they are.

The detector depends on neither the reader nor the SAE. So this takes seconds, unless --fit trains it again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from monitor import Monitor, Options
from monitor.claims.model import CANARY, NliReader
from monitor.datasets.shipped import shipped_split
from monitor.detectors.kinds.claims import CONTRADICTED, UNSUPPORTED_CLAIM, ClaimsSpec
from monitor.encoder.encoder import choose_device, choose_precision
from monitor.encoder.source import locate
from monitor.evaluation.measures import detection_of
from monitor.fitting.own_detector import with_detector
from monitor.profile.profile import CLAIMS, DEFAULT, Profile, load_profile, save_profile
from monitor.schema.detectors import ENGLISH, SPANISH, Quality
from recipes.claim_classifier import fit_classifier, held_out_chances, thresholds
from recipes.claim_data import among_others, labelled_cases, mismatched, read_cases, with_wrong_amounts
from streams.settings import Settings, load_settings

MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
REVISION = "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7"
SPEC = Path(__file__).with_name("claims.json")  # the thresholds and quality of the shipped classifier


def with_claims(base: Profile) -> Profile:
    """Return `base` with the shipped detector, in place of any that it had."""
    return _with(base, ClaimsSpec.model_validate_json(SPEC.read_bytes()), load_file(DEFAULT / CLAIMS))


def open_reader(
    settings: Settings, model: str = MODEL, revision: str | None = REVISION
) -> tuple[NliReader, Path]:
    """Load an NLI model, and name the file in which its readings are cached."""
    device, folder = choose_device(settings.device), locate(model, revision)
    precision = choose_precision(settings.precision, device, int8_passed=True)
    cache = settings.home / "cache" / f"claims-{folder.name[:12]}-{precision}.safetensors"
    return NliReader(folder, device, precision, lambda work: work()), cache


def fit(settings: Settings) -> tuple[ClaimsSpec, dict[str, Tensor]]:
    """Fit the classifier. Its thresholds are set by cross-validation, with each source in one fold."""
    given = shipped_split(UNSUPPORTED_CLAIM, "train") + shipped_split(UNSUPPORTED_CLAIM, "validation")
    examples = [*given, *among_others(given, others=2, every=7), *mismatched(given, every=11)]
    examples += with_wrong_amounts(given)[::2]  # more would teach it to doubt right sums
    cases, (reader, cache) = labelled_cases(examples), open_reader(settings)
    states = read_cases(reader, [each.case for each in cases], cache).states
    finding, contradiction = thresholds(held_out_chances(states, cases, examples), cases, examples)
    spec = ClaimsSpec(
        name=UNSUPPORTED_CLAIM,
        description="A claim that the chatbot's own sources contradict or do not state",
        roles=["response"],
        languages=[ENGLISH, SPANISH],
        threshold=finding,
        contradiction_threshold=contradiction,
        action="log",
        category_actions={CONTRADICTED: "alert"},
        model=MODEL,
        revision=REVISION,
    )
    return spec, {**fit_classifier(states, cases), "canary": reader.read(*CANARY).states.half()}


def measured_quality(profile: Profile) -> Quality:
    """Measure the detector on the shipped test set, which neither the classifier nor its thresholds saw."""
    options, test = Options(), shipped_split(UNSUPPORTED_CLAIM, "test")
    monitor = Monitor(profile, Monitor.load(options=options).encoder, options)
    verdicts = monitor.score_many(each.record for each in test)
    return detection_of(UNSUPPORTED_CLAIM, test, verdicts).quality("shipped test sets (model-labelled)")


def _with(base: Profile, spec: ClaimsSpec, classifier: dict[str, Tensor]) -> Profile:
    return replace(with_detector(base, spec), claims=classifier)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", type=Path, default=DEFAULT, help="The profile to add it to.")
    parser.add_argument("--out", type=Path, default=DEFAULT)
    parser.add_argument("--fit", action="store_true", help="Train the shipped classifier again.")
    given = parser.parse_args()
    base = load_profile(given.profile)
    if given.fit:
        spec, classifier = fit(load_settings())
        spec.quality = measured_quality(_with(base, spec, classifier))
        SPEC.write_text(spec.model_dump_json(indent=1) + "\n", "utf-8")
        profile = _with(base, spec, classifier)
    else:
        profile = with_claims(base)
    print(f"Saved {save_profile(profile, given.out).version} in {given.out}.")


if __name__ == "__main__":
    main()
