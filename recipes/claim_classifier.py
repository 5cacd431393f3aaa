"""Fit the linear classifier of `unsupported_claim`, and set its thresholds."""

from collections.abc import Sequence

import torch
from torch import Tensor

from monitor.datasets.examples import Example
from monitor.evaluation.measures import threshold_for
from recipes.claim_data import SUPPORTED, LabelledCase

# Of supported answers. They are half of what the detector promises, to leave room for unfamiliar text.
FINDING_ALARMS, ALERT_ALARMS = 0.04, 0.01
_PENALTY = 6e-5
_FEATURE_SCALE = 0.3  # beside states of unit length, so that the features are penalised less than a state
_FOLDS = 5


def fit_classifier(states: Tensor, cases: Sequence[LabelledCase]) -> dict[str, Tensor]:
    """Fit a penalised logistic regression, and return its weight and bias for unscaled inputs."""
    inputs, allowed = _inputs(states, cases), torch.tensor([each.allowed for each in cases])
    scale = torch.full_like(inputs[0], _FEATURE_SCALE)
    scale[: states.shape[1]] = 1 / (states.std(0) + 1e-3) / states.shape[1] ** 0.5
    mean = inputs.mean(0)
    scaled = (inputs - mean) * scale
    weight = torch.zeros(allowed.shape[1], len(mean), requires_grad=True)
    bias = torch.zeros(allowed.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=80, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        chances = (scaled @ weight.T + bias).log_softmax(1)
        loss = _PENALTY * weight.square().sum() - chances.masked_fill(~allowed, -1e9).logsumexp(1).mean()
        loss.backward()
        return loss

    optimiser.step(step)
    unscaled = weight.detach() * scale
    return {"weight": unscaled, "bias": bias.detach() - unscaled @ mean}


def predict(classifier: dict[str, Tensor], states: Tensor, cases: Sequence[LabelledCase]) -> Tensor:
    """Return the [cases, classes] chances."""
    return (_inputs(states, cases) @ classifier["weight"].T + classifier["bias"]).softmax(1)


def held_out_chances(states: Tensor, cases: Sequence[LabelledCase], examples: Sequence[Example]) -> Tensor:
    """Predict each case with a classifier that saw no answer to its prompt or from its context."""
    fold_of: dict[object, int] = {}
    for each in examples:  # an altered copy comes after its original, and shares its turns
        fold = fold_of.setdefault(each.record.context, len(fold_of) % _FOLDS)
        fold_of.setdefault(each.record.turns, fold)
    folds = torch.tensor([fold_of[examples[each.answer].record.turns] for each in cases])
    chances = torch.zeros(len(cases), len(cases[0].allowed))
    for fold in range(_FOLDS):
        held = folds == fold
        sides = [[cases[at] for at in side.nonzero()[:, 0].tolist()] for side in (~held, held)]
        chances[held] = predict(fit_classifier(states[~held], sides[0]), states[held], sides[1])
    return chances


def by_answer(values: Tensor, cases: Sequence[LabelledCase], answers: int) -> Tensor:
    """Return the highest of each answer's values, or 0 for one with no claim."""
    owners = torch.tensor([each.answer for each in cases])
    return torch.zeros(answers).scatter_reduce(0, owners, values, "amax")


def thresholds(
    chances: Tensor, cases: Sequence[LabelledCase], examples: Sequence[Example]
) -> tuple[float, float]:
    """Return the thresholds of a finding and of a contradiction, from chances that were held out."""
    supported = torch.tensor([each.category == SUPPORTED for each in examples])
    scores, contradictions = (
        by_answer(values, cases, len(examples))[supported].tolist()
        for values in (chances[:, 1] + chances[:, 2], chances[:, 1])
    )
    return threshold_for(scores, FINDING_ALARMS), threshold_for(contradictions, ALERT_ALARMS)


def _inputs(states: Tensor, cases: Sequence[LabelledCase]) -> Tensor:
    return torch.cat([states, torch.tensor([each.case.features for each in cases])], 1)
