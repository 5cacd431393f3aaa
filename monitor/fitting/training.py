"""Train a head on cached activations."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss

from monitor.datasets.examples import Example
from monitor.detectors.head import Head, HeadShape
from monitor.encoder.encoder import Encoding
from monitor.encoder.linear import can_pack
from monitor.encoder.windows import Window
from monitor.engine.planner import Planner
from monitor.fitting.activations import Activations

_NO_CATEGORY = -100  # what cross_entropy ignores
_CONSISTENCY = 0.15  # the weight of a difference between the logits of an example and its original


class Task(NamedTuple):
    """What a head learns, which sets its outputs and its loss."""

    # any_sentence: a turn is positive if one of its sentences is. whole_turn: the label describes all of it.
    # one_of: likewise, but the label is the index of one of `names`. each_sentence: it holds for every one.
    objective: Literal["any_sentence", "each_sentence", "whole_turn", "one_of"]
    names: Sequence[str] = ()  # the categories of a positive, or the classes

    @property
    def outputs(self) -> int:
        return len(self.names) + (self.objective != "one_of")


class Schedule(NamedTuple):
    epochs: int
    rate: float = 2e-3
    dropout: float = 0.2
    decay: float = 0.1
    batch: int = 48
    smoothing: float = 0.01
    perturbation: float = 0  # the size of an adversarial change to each window, which is learnt as well


class Bag(NamedTuple):
    """Segments that share one label, numbered across an example's windows."""

    segments: list[int]
    label: int
    category: int
    weight: float


class Item(NamedTuple):
    windows: list[Window]
    bags: list[Bag]
    twins: tuple[int, int] | None = None  # two of its bags, which must get the same score


def items_of(examples: Sequence[Example], activations: Activations, task: Task) -> list[Item]:
    items = [_item(example, activations.planner, task) for example in examples]
    activations.prepare(window for item in items for window in item.windows)
    return [item for item in items if item.bags]


def new_head(shape: HeadShape, items: Sequence[Item], activations: Activations) -> Head:
    torch.manual_seed(0)
    head = Head(shape).to(activations.encoder.device)
    sample = random.Random(0).sample(items, min(len(items), 500))
    encoding = activations.encode([window for item in sample for window in item.windows[:1]])
    scale, center = torch.std_mean(encoding.residual[encoding.keep], dim=0)
    head.center.copy_(center)
    head.scale.copy_(scale.clamp_min(1e-3))
    return head


def train(
    head: Head, task: Task, items: Sequence[Item], activations: Activations, schedule: Schedule, name: str
) -> Head:
    torch.manual_seed(0)
    device = activations.encoder.device
    head.to(device).train().requires_grad_().dropout = schedule.dropout
    steps = list(_steps(items, schedule))
    optimizer = torch.optim.AdamW(head.parameters(), schedule.rate, weight_decay=schedule.decay, fused=True)
    pace = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.05 * len(steps)), 1 - step / len(steps))
    )

    def add_gradients(encoding: Encoding, batch: Sequence[Item]) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=can_pack(device, "bfloat16")):
            logits = head(encoding)
        _loss(logits, task, batch, schedule.smoothing).backward()

    for done, batch in enumerate(steps, 1):
        encoding = activations.encode([window for item in batch for window in item.windows])
        encoding.residual.requires_grad_(schedule.perturbation > 0)
        optimizer.zero_grad()
        add_gradients(encoding, batch)
        if schedule.perturbation:
            add_gradients(_perturbed(encoding, head.scale, schedule.perturbation), batch)
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        optimizer.step()
        pace.step()
        activations.progress(f"Training {name}", done, len(steps))
    # Round as the profile stores it, so that thresholds are set on the head that is saved.
    return head.eval().requires_grad_(False).half().float()


def _perturbed(encoding: Encoding, scale: Tensor, size: float) -> Encoding:
    """Move each window's standardised residuals by `size`, the way that most raises the loss just computed.

    This is adversarial training by the fast gradient method (Miyato, Dai and Goodfellow, 2017).
    """
    assert encoding.residual.grad is not None
    slope, layout = encoding.residual.grad * scale, encoding.layout
    window = layout.window_start[layout.segment]
    norm = slope.new_zeros(len(layout.passage)).index_add_(0, window, slope.square().sum(1)).sqrt()
    step = slope.mul_(size / norm[window, None].clamp_min(1e-15)).mul_(scale)
    return replace(encoding, residual=step.add_(encoding.residual.detach()))


def _item(example: Example, planner: Planner, task: Task) -> Item:
    """Lay an example out, beside its original if it has one."""
    item = _labelled_windows(example, planner, task)
    if example.original is None:
        return item
    original = _labelled_windows(example.original, planner, task)
    if not (item.bags and original.bags):
        return item
    first = sum(len(window.lengths) for window in item.windows)
    moved = [bag._replace(segments=[first + each for each in bag.segments]) for bag in original.bags]
    bags = item.bags + moved
    return Item(item.windows + original.windows, bags, (len(item.bags) - 1, len(bags) - 1))


def _labelled_windows(example: Example, planner: Planner, task: Task) -> Item:
    """Group an example's labelled segments into bags, and leave out the windows that have none."""
    job, windows, first = planner.plan(example.record), [], 0
    groups: dict[tuple[int, int, int], list[int]] = {}
    for window, places in zip(job.windows, job.places, strict=True):
        if not any(place.turn in example.labels for place in places):
            continue
        for run, place in zip(window.passages, places, strict=True):
            if (label := example.labels.get(place.turn)) is None:
                continue
            if task.objective in ("whole_turn", "one_of"):
                groups[place.turn, label, first] = [first + run[-1]]
                continue
            marked = example.span if place.turn == example.turn else None
            for segment, (start, end) in zip(run, place.spans, strict=True):
                inside = marked is None or (start < marked[1] and end > marked[0])
                if inside or example.rest_is_benign:
                    group = first + segment if task.objective == "each_sentence" else inside
                    groups.setdefault((place.turn, label if inside else 0, group), []).append(first + segment)
        windows.append(window)
        first += len(window.lengths)
    category = task.names.index(example.category) if example.category in task.names else _NO_CATEGORY
    bags = [
        Bag(segments, label, category if label else _NO_CATEGORY, example.weight)
        for (_, label, _), segments in groups.items()
    ]
    return Item(windows, bags)


def _steps(items: Sequence[Item], schedule: Schedule) -> Iterator[list[Item]]:
    chance = random.Random(0)
    for _ in range(schedule.epochs):
        order = chance.sample(items, len(items))
        for start in range(0, len(order), schedule.batch):
            yield order[start : start + schedule.batch]


def _loss(logits: Tensor, task: Task, batch: Sequence[Item], smoothing: float) -> Tensor:
    """Return the loss of [segments, members, outputs] logits. Members have their own, to stay different."""
    bags: list[Bag] = []
    pairs: list[tuple[int, int]] = []
    twins: list[list[int]] = []
    first = 0
    for item in batch:
        if item.twins:
            twins.append([len(bags) + bag for bag in item.twins])
        for bag in item.bags:
            pairs += [(len(bags), first + segment) for segment in bag.segments]
            bags.append(bag)
        first += sum(len(window.lengths) for window in item.windows)
    owner, segment = torch.tensor(pairs, device=logits.device).T
    label, category, weight = torch.tensor([bag[1:] for bag in bags], device=logits.device).T[..., None]
    members, outputs = logits.shape[1:]
    label, category, chosen = label.expand(-1, members), category.expand(-1, members).long(), logits[segment]
    if task.objective == "one_of":
        loss = cross_entropy(chosen.mT, label.long(), reduction="none", label_smoothing=smoothing)
        return torch.mean(loss * weight)
    # Odds add up over a bag: one sentence can make it positive, and all must be low for it to be negative.
    odds = chosen[..., 0].clamp(-40, 40).exp()
    total = odds.new_zeros(len(bags), members).index_add(0, owner, odds)
    # Only positives are smoothed: a floor under negatives would add up over a long answer.
    loss = binary_cross_entropy_with_logits(total.log(), label * (1 - smoothing), reduction="none")
    if task.names:
        share = (odds / total[owner]).detach()[..., None]
        named = odds.new_zeros(len(bags), members, outputs - 1).index_add(0, owner, chosen[..., 1:] * share)
        loss = loss + 0.3 * cross_entropy(named.mT, category, reduction="none")
    if twins:
        one, other = total.log().clamp(-8, 8)[torch.tensor(twins, device=logits.device).T]
        apart = smooth_l1_loss(one, other, reduction="sum") / loss.numel()
        return torch.mean(loss * weight) + _CONSISTENCY * apart
    return torch.mean(loss * weight)
