"""The frozen NLI model, and the linear classifier that is fitted on its states and on a case's features."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from monitor.claims.cases import Case
from monitor.claims.judgments import Chances
from monitor.encoder.deberta import MAX_TOKENS, Deberta, Run
from monitor.encoder.source import load_tokenizer
from monitor.schema.errors import MonitorError
from monitor.schema.options import Precision

CANARY = ("A domestic wire costs $25, and an incoming one is free.", "There is a fee for receiving a wire.")
_CANARY_SIMILARITY = 0.95  # the cosine that rounding stays above, and that another model does not reach
_POOLED_FROM_END = (8, 4, 2, 0)  # the layers whose states the classifier reads, counted back from the last
_TOKEN_LAYERS = 600  # tokens times layers in one call on the model's thread: about 20 ms on two CPU cores


class NliReading(NamedTuple):
    states: Tensor  # the mean and the maximum over the claim's tokens, in each pooled layer
    logits: Tensor  # the model's own entailment, neutral and contradiction


class NliReader:
    """Reads a premise and a claim. It uses torch only inside `run`, and only briefly each time."""

    def __init__(self, folder: Path, device: torch.device, precision: Precision, run: Run) -> None:
        self.run, self._tokenizer = run, load_tokenizer(folder)
        self._tokenizer.enable_truncation(
            MAX_TOKENS, direction="left"
        )  # the question is at the premise's end
        self._model = Deberta(folder, device, precision, run)

    def read(self, premise: str, claim: str) -> NliReading:
        encoded, depth = self._tokenizer.encode(premise, claim), len(self._model.layers)
        claim_start, step = encoded.type_ids.index(1), max(1, _TOKEN_LAYERS // len(encoded))
        hidden, pooled = self.run(partial(self._model.embed, encoded.ids)), list[Tensor]()

        @torch.inference_mode()
        def advance(hidden: Tensor, first: int) -> Tensor:
            for number, layer in enumerate(self._model.layers[first : first + step], first + 1):
                hidden = self._model.run_layer(layer, hidden)
                if depth - number in _POOLED_FROM_END:
                    pooled.extend((hidden[claim_start:].mean(0), hidden[claim_start:].amax(0)))
            return hidden

        for first in range(0, depth, step):
            hidden = self.run(partial(advance, hidden, first))
        reading: NliReading = self.run(
            lambda: NliReading(torch.cat(pooled).cpu(), self._model.classify(hidden).cpu())
        )
        return reading


nli_reader = lru_cache(1)(NliReader)  # the monitors of a process share one


class ClaimModel:
    """`classifier` holds a `weight`, a `bias` and a `canary`, by which its own NLI model is known."""

    def __init__(self, reader: NliReader, classifier: Mapping[str, Tensor]) -> None:
        self._reader, self._classifier = reader, classifier
        if not reader.run(partial(_alike, reader.read(*CANARY).states, classifier["canary"])):
            raise MonitorError(
                "claim_model is not the model that the profile's claim classifier was fitted on"
            )

    def chances(self, case: Case) -> Chances:
        states = self._reader.read(case.premise, case.claim).states
        chances = Chances(*self._reader.run(partial(self._classify, states, case.features)))
        if not sum(chances) > 0:
            raise MonitorError("the model that checks claims gave no number")
        return chances

    def _classify(self, states: Tensor, features: tuple[float, ...]) -> list[float]:
        inputs = torch.cat([states, torch.tensor(features)])
        return (self._classifier["weight"] @ inputs + self._classifier["bias"]).softmax(0).tolist()


def _alike(found: Tensor, expected: Tensor) -> bool:
    same_shape = found.shape == expected.shape
    return same_shape and bool(torch.cosine_similarity(found, expected.float(), 0) >= _CANARY_SIMILARITY)
