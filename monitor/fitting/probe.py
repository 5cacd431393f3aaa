"""A linear probe on each sentence's mean residual, which learns from far fewer rows than a full head."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from monitor.datasets.examples import Example
from monitor.detectors.head import POOLS, Head, HeadShape
from monitor.encoder.windows import Window
from monitor.fitting.activations import Activations

_PENALTY = 15.0  # on squared weights, against a loss that is summed over the user's rows
_STEPS = 30


class Bag(NamedTuple):
    """The sentences of one labelled turn. A positive one has at least one sentence that is."""

    means: Tensor  # [sentences, width]
    label: int
    category: int = -100  # what cross_entropy ignores


class LinearProbe(NamedTuple):
    center: Tensor  # [width]
    scale: Tensor  # [width]
    weight: Tensor  # [width, outputs] the score's logit, then one for each category
    bias: Tensor  # [outputs]

    def score(self, bag: Bag) -> float:
        """Return the score of a bag's worst sentence."""
        return float(
            (((bag.means - self.center) / self.scale) @ self.weight[:, 0] + self.bias[0]).max().sigmoid()
        )

    def as_head(self) -> Head:
        """Write the probe as a head, so that back ends and evidence need to know only one network.

        With no attention a head's pools are means, and gelu(x) - gelu(-x) = x carries a line through it.
        """
        width, outputs = self.weight.shape
        hidden = -(-2 * outputs // POOLS) * POOLS
        head = (
            Head(HeadShape(width=width, members=1, hidden=hidden, outputs=outputs))
            .eval()
            .requires_grad_(False)
        )
        for parameter in head.parameters():
            parameter.zero_()
        signs = torch.zeros(outputs, hidden)  # each output has a unit for x, and one for -x
        signs[:, :outputs], signs[:, outputs : 2 * outputs] = torch.eye(outputs), -torch.eye(outputs)
        head.center.copy_(self.center)
        head.scale.copy_(self.scale)
        head.project.weight.copy_((self.weight @ signs).T)
        head.mix.weight[0, :hidden] = signs.T @ signs
        head.out.weight[0], head.out.bias[0, 0] = signs.T, self.bias
        return head.half().float()  # as the profile stores it


def sentence_means(examples: Sequence[Example], activations: Activations) -> list[dict[int, Tensor]]:
    """Return each example's [sentences, width] mean residuals, for its labelled turns that have text."""
    jobs = [activations.planner.plan(example.record) for example in examples]
    means: dict[Window, Tensor] = {}
    for encoding in activations.encodings(window for job in jobs for window in job.windows):
        layout, kept = encoding.layout, encoding.keep[:, None].float()
        terms = torch.cat([encoding.residual * kept, kept], dim=1)
        sums = terms.new_zeros(len(layout.passage), terms.shape[1]).index_add_(0, layout.segment, terms).cpu()
        table = sums[:, :-1] / sums[:, -1:].clamp_min(1)
        means.update(
            zip(encoding.windows, table.split([len(each.lengths) for each in encoding.windows]), strict=True)
        )
    found = []
    for example, job in zip(examples, jobs, strict=True):
        by_turn: dict[int, list[Tensor]] = {}
        for window, places in zip(job.windows, job.places, strict=True):
            for run, place in zip(window.passages, places, strict=True):
                if place.turn in example.labels:
                    by_turn.setdefault(place.turn, []).append(means[window][run.start : run.stop])
        found.append({turn: torch.cat(parts) for turn, parts in by_turn.items()})
    return found


def learnt_directions(heads: Iterable[Head]) -> Tensor | None:
    """Return the [count, width] directions of the residual stream that these heads read."""
    rows = [(head.project.weight / head.scale).detach().cpu() for head in heads]
    return torch.cat(rows) if rows else None


@torch.enable_grad()
def fit_probe(
    bags: Sequence[Bag], weights: Sequence[float], categories: int = 0, directions: Tensor | None = None
) -> LinearProbe:
    """Fit a logistic regression in which each bag counts by its weight, and mostly by its worst sentences.

    Weights are penalised less along the [count, width] `directions`, which are known to carry meaning.
    """
    means, weight_of = torch.cat([bag.means for bag in bags]), torch.tensor(weights)
    owner = torch.repeat_interleave(torch.tensor([len(bag.means) for bag in bags]))
    labels, named = (
        torch.tensor([bag.label for bag in bags]).float(),
        torch.tensor([bag.category for bag in bags]),
    )
    scale, center = torch.std_mean(means, dim=0)
    scale = scale.clamp_min(1e-3)
    inputs = (means - center) / scale
    basis = torch.eye(len(scale)) if directions is None else _stretched(inputs, directions * scale)
    inputs = inputs @ basis
    weight = torch.zeros(means.shape[1], 1 + categories, requires_grad=True)
    bias = torch.zeros(1 + categories, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = inputs @ weight + bias
        odds = logits[:, :1].clamp(-30, 30).exp()
        sums = logits.new_zeros(len(bags), 2 + categories).index_add(
            0, owner, torch.cat([odds, logits * odds], 1)
        )
        pooled = sums[:, 1:] / sums[:, :1]
        losses = binary_cross_entropy_with_logits(pooled[:, 0], labels, reduction="none")
        if categories:
            losses = losses + cross_entropy(pooled[:, 1:], named, reduction="none")
        total = losses @ weight_of + _PENALTY / 2 * weight.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return LinearProbe(center, scale, basis @ weight.detach(), bias.detach())


def _stretched(inputs: Tensor, directions: Tensor) -> Tensor:
    """Return a square basis that acts as if the projections on `directions` were further inputs.

    Together they get the same variance as all the plain inputs.
    """
    gram = (directions.T @ directions).double()
    gram *= inputs.square().sum() / (inputs.double().T @ inputs.double() * gram).sum().clamp_min(1e-9)
    basis: Tensor = torch.linalg.cholesky(torch.eye(len(gram)) + gram).float()
    return basis
