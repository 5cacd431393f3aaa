"""Where each feature fires in a sample of text."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from tokenizers import Tokenizer

from monitor.datasets.examples import Example, read_examples, relabel
from monitor.datasets.shipped import shipped
from monitor.encoder.windows import Window
from monitor.fitting.activations import Activations
from monitor.interpret.cache import Arrays, cache_path, load_arrays, save_arrays
from monitor.interpret.tokens import pieces
from monitor.profile.profile import SAE
from monitor.records import parse_record
from monitor.schema.errors import MonitorError
from monitor.schema.progress import Progress, no_progress
from monitor.scoring import Monitor
from monitor.text.masking import mask

SAMPLE_TOKENS = 20_000  # about a minute's reading on two cores
_TRAINING = ("lending/train/*", "finance/answers", "finance/questions", "headlines/news")
_UNSEEN = ("lending/test/*", "finance/test_*", "headlines/test_*")
_BEFORE, _AFTER = 14, 6  # tokens around the one that fired


class Context(BaseModel):
    """Masked as alerts are."""

    before: str
    token: str
    after: str
    activation: float


@dataclass
class Corpus:
    """N tokens of W windows, and their A firings, ordered by feature and then from the strongest."""

    tokenizer: Tokenizer
    tokens: NDArray[np.int64]  # [N]
    bounds: NDArray[np.int64]  # [W + 1] where each window starts, then N
    starts: NDArray[np.int64]  # [features + 1] where each feature's firings start, then A
    position: NDArray[np.int32]  # [A]
    value: NDArray[np.float32]  # [A]

    def firings(self, feature: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        own = slice(*self.starts[feature : feature + 2])
        return self.position[own], self.value[own]

    def peaks(self, feature: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The windows where it fires, strongest first, and which of its firings is the strongest in each."""
        windows = np.searchsorted(self.bounds, self.firings(feature)[0], side="right") - 1
        firsts = np.sort(np.unique(windows, return_index=True)[1])
        return windows[firsts], firsts

    def frequency(self, feature: int) -> float:
        return len(self.firings(feature)[0]) / len(self.tokens)

    def contexts(self, feature: int, count: int) -> list[Context]:
        """The strongest firings, at most one from a window."""
        positions, values = self.firings(feature)
        windows, firsts = (column[:count] for column in self.peaks(feature))
        return list(map(self._context, positions[firsts], windows, values[firsts]))

    def texts(self) -> list[str]:
        return self.tokenizer.decode_batch([run.tolist() for run in np.split(self.tokens, self.bounds[1:-1])])

    def _context(self, position: int, window: int, value: float) -> Context:
        first, end = self.bounds[window : window + 2]
        shown, at = pieces(self.tokenizer, self.tokens[first:end].tolist()), position - first
        text = mask("".join(shown))  # whole, since a number that is cut short would not be recognised
        cuts = [len("".join(shown[:n])) for n in (max(0, at - _BEFORE), at, at + 1, at + 1 + _AFTER)]
        before, token, after = (text[start:stop] for start, stop in pairwise(cuts))
        before, after = "…" * (cuts[0] > 0) + before, after + "…" * (cuts[-1] < len(text))
        return Context(before=before, token=token, after=after, activation=round(float(value), 3))


def read_texts(paths: Iterable[Path], fields: Mapping[str, str] | None = None) -> list[Example]:
    """Any records; labels are ignored."""
    return read_examples(paths, _unlabelled, fields)


def shipped_texts(unseen: bool = False) -> list[Example]:
    """The training texts, or the test texts, from which neither the default SAE nor its labels were made."""
    return [text for name in (_UNSEEN if unseen else _TRAINING) for text in shipped(name, _unlabelled)]


def sample(
    monitor: Monitor, texts: Sequence[Example] | None = None, tokens: int | None = None
) -> list[Window]:
    """About `tokens` of the texts, by default the shipped ones, and always the same sample."""
    texts = shipped_texts() if texts is None else texts
    windows: dict[Window, None] = {}
    room = tokens or SAMPLE_TOKENS
    shuffled = random.Random(0).sample(texts, len(texts))
    for window in (window for text in shuffled for window in monitor.plan(text.record).windows):
        room -= 0 if window in windows else len(window.tokens) - 1
        windows[window] = None
        if room <= 0:
            break
    if not windows:
        raise MonitorError("the files hold no text")
    return list(windows)


def cached_corpus(monitor: Monitor, windows: Sequence[Window], cache: Path) -> Corpus | None:
    """It never runs the reader, so it is safe beside live traffic."""
    arrays = load_arrays(_path(monitor, windows, cache))
    return Corpus(monitor.encoder.tokenizer, **arrays) if arrays else None


def read_corpus(
    monitor: Monitor, windows: Sequence[Window], cache: Path, progress: Progress = no_progress
) -> Corpus:
    if corpus := cached_corpus(monitor, windows, cache):
        return corpus
    arrays = _index(windows, Activations.of(monitor, cache, progress))
    save_arrays(_path(monitor, windows, cache), arrays)
    return Corpus(monitor.encoder.tokenizer, **arrays)


def _unlabelled(row: Mapping[str, Any]) -> Example:
    return relabel(Example(parse_record(row), {}), 0)


def _path(monitor: Monitor, windows: Sequence[Window], cache: Path) -> Path:
    sae = sorted(
        digest for name, digest in monitor.profile.manifest.checksums.items() if name.startswith(SAE)
    )
    return cache_path(cache, "contexts", monitor.encoder.identity, sae, [list(w.tokens) for w in windows])


def _index(windows: Sequence[Window], activations: Activations) -> Arrays:
    tokens: list[int] = []
    bounds, blocks = [0], []
    for encoding in activations.encodings(windows):
        token, feature, value = (column.cpu() for column in encoding.features)
        blocks.append(((token + len(tokens)).int(), feature.int(), value))
        for window in encoding.windows:
            tokens += window.tokens[1:]
            bounds.append(len(tokens))
    positions, features, values = (torch.cat(column).numpy() for column in zip(*blocks, strict=True))
    order = np.lexsort((-values, features))
    return {
        "tokens": np.array(tokens),
        "bounds": np.array(bounds),
        "starts": np.searchsorted(features[order], np.arange(activations.encoder.sae.size + 1)),
        "position": positions[order],
        "value": values[order],
    }
