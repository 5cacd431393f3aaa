"""Compare the models that could judge a claim beside its source: our reader, and NLI models of two sizes.

Each gets the same window and the same features, under a classifier that is fitted on the same answers.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from benchmarks.accuracy import show
from monitor import Monitor
from monitor.claims.model import NliReading
from monitor.datasets.examples import Example
from monitor.datasets.shipped import shipped_split
from monitor.detectors.kinds.claims import UNSUPPORTED_CLAIM
from monitor.encoder.encoder import Encoder
from monitor.encoder.windows import WINDOW_TOKENS, Window
from monitor.evaluation.measures import detection
from recipes.claim_classifier import by_answer, fit_classifier, held_out_chances, predict, thresholds
from recipes.claim_data import LabelledCase, labelled_cases, read_cases
from recipes.claims import open_reader
from streams.settings import load_settings

SMALL = "cross-encoder/nli-deberta-v3-small"


class OwnReader:
    """Reads the source and the claim in one window of the profile's reader."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def read(self, premise: str, claim: str) -> NliReading:
        before, claimed = (
            self._encoder.tokenizer.encode(text, add_special_tokens=False).ids
            for text in (f"{premise}\nAssistant:", f" {claim}")
        )
        tokens = [*before, *claimed][1 - WINDOW_TOKENS :]
        window = Window([self._encoder.spec.bos, *tokens], (len(tokens),), 0, (range(1),))
        states = self._encoder.encode([window]).residual[-len(claimed) :].float().cpu()
        return NliReading(torch.cat([states.mean(0), states.amax(0), states[-1]]), torch.zeros(3))


def report(
    name: str, scores: Tensor, threshold: float, cases: Sequence[LabelledCase], examples: Sequence[Example]
) -> None:
    worst = by_answer(scores, cases, len(examples)).tolist()
    found = detection([each.label for each in examples], worst, [each >= threshold for each in worst])
    show(f"{name}: recall", found.recall)
    show(f"{name}: false alarms", found.false_alarms)
    print(f"{name + ': AUROC':52}{found.auroc:7.3f}")


def main() -> None:
    settings, monitor = load_settings(), Monitor.load()
    train = shipped_split(UNSUPPORTED_CLAIM, "train") + shipped_split(UNSUPPORTED_CLAIM, "validation")
    test = shipped_split(UNSUPPORTED_CLAIM, "test")
    learnt, tested = labelled_cases(train), labelled_cases(test)
    own = OwnReader(monitor.encoder), settings.home / f"cache/claims-{monitor.encoder.identity}.safetensors"
    readers = {
        "large NLI": open_reader(settings),
        "small NLI": open_reader(settings, SMALL, None),
        "our reader": own,
    }
    for name, (reader, cache) in readers.items():
        states, logits = read_cases(reader, [each.case for each in (*learnt, *tested)], cache)
        known, unknown = states.split([len(learnt), len(tested)])
        threshold, _ = thresholds(held_out_chances(known, learnt, train), learnt, train)
        chances = predict(fit_classifier(known, learnt), unknown, tested)
        report(name, chances[:, 1:3].sum(1), threshold, tested, test)
        if logits.any():
            report(f"{name}, no classifier", 1 - logits[len(learnt) :].softmax(1)[:, 0], 0.5, tested, test)


if __name__ == "__main__":
    main()
