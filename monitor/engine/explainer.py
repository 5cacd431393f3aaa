"""Gather evidence in a step of its own, from the residuals that recent passes left behind."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import accumulate

import torch

from monitor.detectors.base import ModelDetector
from monitor.encoder.encoder import Encoding
from monitor.encoder.selection import concatenated, selected
from monitor.encoder.windows import Window
from monitor.engine.draft import Lead
from monitor.engine.suite import Result, Suite

_TOGETHER = {"cpu": 32, "cuda": 512}  # sentences; each brings its window's tokens into a gradient
_LEAST_KEPT = 8192  # tokens
_STEP_PASSES = 4  # a step takes up to this many passes' worth of tokens, and about as long as one pass


class Explainer:
    """Only the model's thread may use it. `encode` reads windows again whose residuals are gone."""

    def __init__(self, suite: Suite, encode: Callable[[list[Window]], Encoding], batch_tokens: int) -> None:
        self._suite, self._encode = suite, encode
        self._kept: deque[Encoding] = deque()
        self._most_kept = max(_LEAST_KEPT, _STEP_PASSES * batch_tokens)

    def keep(self, encoding: Encoding, results: Sequence[Result]) -> None:
        """Copy the residuals of a pass's windows that reach a threshold, in place of the oldest."""
        if flagged := [n for n, result in enumerate(results) if any(each.signals for each in result)]:
            self._kept.append(selected(encoding, flagged))
            tokens = sum(len(each.residual) for each in self._kept)
            while tokens > self._most_kept:
                tokens -= len(self._kept.popleft().residual)

    def one_step(self, leads: Sequence[Lead], budget: int) -> list[Lead]:
        """Return the first of the leads, as many as take no longer than a pass of `budget` tokens."""
        kept, room = self._homes(), _STEP_PASSES * budget
        chosen: dict[tuple[str, int, int], Lead] = {}
        for lead in leads:
            window, key = lead.reading.window, (lead.detector, id(lead.reading), lead.sentence)
            if key not in chosen:
                room -= len(window.tokens) * (1 if window in kept else _STEP_PASSES)
                if room < 0 and chosen:
                    break
                chosen[key] = lead
        return list(chosen.values())

    @torch.no_grad()
    def explain(self, leads: Sequence[Lead]) -> None:
        """Store each lead's evidence."""
        encoding = self._encoding_of(list(dict.fromkeys(lead.reading.window for lead in leads)))
        starts = accumulate((len(window.lengths) for window in encoding.windows), initial=0)
        first_segment = dict(zip(encoding.windows, starts, strict=False))
        together = _TOGETHER[encoding.residual.device.type]
        for name in dict.fromkeys(lead.detector for lead in leads):
            detector, own = self._suite.detectors[name], [lead for lead in leads if lead.detector == name]
            assert isinstance(detector, ModelDetector)
            for group in (own[start : start + together] for start in range(0, len(own), together)):
                segments = [first_segment[each.window] + each.segments[at] for _, each, at in group]
                for lead, found in zip(
                    group, detector.evidence(encoding, segments, self._suite.labels), strict=True
                ):
                    lead.store(found)

    def _homes(self) -> dict[Window, int]:
        return {window: index for index, each in enumerate(self._kept) for window in each.windows}

    def _encoding_of(self, windows: Sequence[Window]) -> Encoding:
        """Return an encoding that holds these windows, and perhaps others."""
        homes = self._homes()
        parts = [self._kept[index] for index in sorted({homes[each] for each in windows if each in homes})]
        if gone := [window for window in windows if window not in homes]:
            parts.append(self._encode(gone))
        return concatenated(parts)
