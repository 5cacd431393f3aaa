"""A monitor whose pass costs nothing, so that only the host's work is left to time.

The reader, the SAE, the heads, drift and the gradient of evidence are replaced by constants. Packing the
windows is the host's work, and stays. `benchmarks.host` runs this file as a script, on this
checkout's code and on that of the first release (commit dfa7893).
"""

import gc
import itertools
import json
import sys
import time
from unittest.mock import patch

import numpy as np
import torch

from monitor import Monitor, Options
from monitor.detectors import evidence
from monitor.detectors.drift import Drift
from monitor.detectors.head import Head
from monitor.encoder.encoder import Encoding
from monitor.encoder.packing import lay_out, pack
from monitor.encoder.sae import Features

BATCH_TOKENS = 16_384  # a GPU's pass
_HEADLINE_FEATURES = 300  # that are active in a headline


class NoOp:
    """Every text is English and about finance. One passage in `flag_every` ends with a biased sentence."""

    def __init__(self, options: Options) -> None:
        self.flag_every, self.tokens, self._passages = 0, 0, itertools.count(1)
        options = options.model_copy(update={"device": "cpu", "batch_tokens": BATCH_TOKENS})
        with patch("monitor.encoder.encoder.open_reader"), patch(f"{_checker()}.check_canary"):
            self.monitor = Monitor.load(options=options)
        self.monitor.encoder.encode = self._encode
        self._peaks = torch.zeros(1, self.monitor.encoder.sae.size)
        self._peaks[0, :_HEADLINE_FEATURES] = 1
        self._names = {head: name for name, head in self.monitor.profile.heads.items()}
        Drift.observe = lambda *_: None
        evidence.effects = lambda _head, isolated, *_: isolated.features.value
        if hasattr(self.monitor, "engine"):
            self.monitor.engine.runner.backend = self
        else:
            self._patch_release()

    def run(self, windows):
        from monitor.detectors.probes import PassResult

        encoding, probes = self._encode(windows), self.monitor.engine.suite.probes
        logits = np.hstack([self._logits(head, encoding) for head in probes.heads])
        sets = 1 + len(probes.feature_sets)
        sums = (np.ones((len(rows), sets)) for rows in (logits, encoding.layout.passages))
        return PassResult(probes, logits, *sums, encoding)

    def _patch_release(self) -> None:
        """There the detectors run their heads and pools themselves."""
        Head.logits = lambda head, encoding: torch.from_numpy(self._logits(head, encoding))
        Encoding.totals = property(lambda encoding: torch.ones(len(encoding.layout.passages), 1))
        self.monitor._finance._features = torch.zeros(1, dtype=torch.long)
        patch("monitor.detectors.bias.ratios", lambda peaks, _: torch.ones(len(peaks))).start()

    def _encode(self, windows) -> Encoding:
        device = self.monitor.device
        count, layout = len(pack(windows, device).tokens), lay_out(windows, device)
        self.tokens += count
        ones = torch.ones(count)
        encoding = Encoding(windows, layout, ones[:, None], ones.bool(), self.monitor.encoder.sae)
        encoding.features = Features(torch.arange(count), ones.long(), ones)
        encoding.peaks = self._peaks.expand(len(layout.passages), -1)
        return encoding

    def _logits(self, head: Head, encoding: Encoding) -> np.ndarray:
        name, layout = self._names[head], encoding.layout
        logits = np.full((len(layout.passage), head.shape.outputs), 9.0 if name == "topic" else -9.0)
        if name == "bias" and self.flag_every:
            logits[[run[-1] for run in layout.passages if next(self._passages) % self.flag_every == 0], 0] = 9
        return logits


def _checker() -> str:
    return "monitor.engine.engine" if hasattr(Monitor, "policy") else "monitor.scoring"


if __name__ == "__main__":
    no_op = NoOp(Options(cache_windows=0))
    gc.freeze()  # as `worker` and `serve` do in both releases
    for line in sys.stdin:  # each is answered with its CPU seconds, tokens and flagged records
        no_op.flag_every, records = json.loads(line)
        no_op.tokens, start = 0, time.process_time()
        verdicts = no_op.monitor.score_many(records)
        took = time.process_time() - start
        assert all(verdict.status == "scored" for verdict in verdicts)
        print(json.dumps([took, no_op.tokens, sum(verdict.flagged for verdict in verdicts)]), flush=True)
