"""Find the SAE features that drove a sentence's score."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from monitor.detectors.head import Head
from monitor.encoder.encoder import Encoding
from monitor.encoder.sae import Features
from monitor.encoder.selection import cut_out
from monitor.schema.verdict import Feature

LISTED = 8


class TokenPushes(NamedTuple):
    """How far each of a sentence's tokens pushes its score up."""

    tokens: Sequence[int]
    amounts: Sequence[float]


class Evidence(NamedTuple):
    features: Sequence[Feature] = ()
    pushes: TokenPushes = TokenPushes((), ())


def isolate(encoding: Encoding, segments: Sequence[int]) -> Encoding:
    """Give each segment a window of its own, which ends with it and has it as its only passage."""
    first_segment = [0, *accumulate(len(window.lengths) for window in encoding.windows)]
    first_token = [0, *accumulate(len(window.tokens) - 1 for window in encoding.windows)]
    windows, starts = [], []
    for segment in segments:
        home = bisect_right(first_segment, segment) - 1
        window, index = encoding.windows[home], segment - first_segment[home]
        lengths = window.lengths[: index + 1]
        windows.append(
            window._replace(
                tokens=window.tokens[: 1 + sum(lengths)],
                lengths=lengths,
                reply=window.reply if window.reply <= index else 0,
                passages=(range(index, index + 1),),
            )
        )
        starts.append(first_token[home])
    return cut_out(encoding, windows, starts)


def logit_of(head: Head, isolated: Encoding) -> Tensor:
    """Return the head's first logit for each isolated segment."""
    return head.logits(isolated)[[run.start for run in isolated.layout.passages], 0]


def category_margin(head: Head, isolated: Encoding) -> Tensor:
    """Return how far each isolated segment's category stands above the mean of them all."""
    logits = head.logits(isolated)[[run.start for run in isolated.layout.passages], 1:]
    return logits.amax(1) - logits.mean(1)


def effects(head: Head, isolated: Encoding, target: Callable[[Head, Encoding], Tensor] = logit_of) -> Tensor:
    """Return each active feature's activation times the target's gradient along its decoder row."""
    token, feature, value = isolated.features
    with torch.enable_grad():
        amounts = value.clone().requires_grad_()
        told = isolated.sae.decode(Features(token, feature, amounts), len(isolated.residual))
        # The residual keeps its value, and gains a slope along each active feature's row.
        logits = target(head, replace(isolated, residual=isolated.residual + (told - told.detach())))
        (slopes,) = torch.autograd.grad(logits.sum(), amounts)
    return slopes * value


def in_sentence(isolated: Encoding) -> Tensor:
    """Say for each active feature whether it fired in the isolated segment, and not in its context."""
    layout = isolated.layout
    return layout.passage[layout.segment[isolated.features.token]] < len(layout.passages)


def by_feature(isolated: Encoding, amounts: Tensor) -> Tensor:
    """Sum [A] amounts, one for each active feature, into a [windows, features] table."""
    token, feature, _ = isolated.features
    table = amounts.new_zeros(len(isolated.windows), isolated.sae.size)
    return table.index_put_((isolated.window_of_token[token], feature), amounts, accumulate=True)


def by_token(isolated: Encoding, amounts: Tensor) -> list[TokenPushes]:
    """Sum [A] amounts over each token of each isolated segment."""
    sums = amounts.new_zeros(len(isolated.residual)).index_add_(0, isolated.features.token, amounts).tolist()
    ends = accumulate(len(window.tokens) - 1 for window in isolated.windows)
    return [
        TokenPushes(window.tokens[-window.lengths[-1] :], sums[end - window.lengths[-1] : end])
        for window, end in zip(isolated.windows, ends, strict=True)
    ]


def without(isolated: Encoding, removed: Tensor) -> Encoding:
    """Take the features that `removed` [windows, features] marks out of the residual."""
    token, feature, value = isolated.features
    gone = removed[isolated.window_of_token[token], feature]
    directions = value[gone, None] * isolated.sae.decoder[feature[gone]]
    return replace(isolated, residual=isolated.residual.index_add(0, token[gone], directions, alpha=-1))


def strongest(table: Tensor, labels: Sequence[str]) -> list[list[Feature]]:
    """List the features that push each row's score up most, with their shares of the whole upward push."""
    push = table.clamp_min(0)
    top = (push / push.sum(1, keepdim=True).clamp_min(1e-12)).topk(min(LISTED, table.shape[1]))
    return [
        [
            Feature(id=i, label=labels[i], weight=round(w, 4))
            for w, i in zip(weights, ids, strict=True)
            if w > 0
        ]
        for weights, ids in zip(top.values.tolist(), top.indices.tolist(), strict=True)
    ]


def copied(features: Sequence[Feature]) -> list[Feature]:
    """Copy features for a verdict, since the cache keeps the originals and a caller may change them."""
    return [feature.model_copy() for feature in features]
