"""The reader's output for many windows, kept on disk so that a refit only trains."""

import copy
import hashlib
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from monitor.datasets.examples import Example
from monitor.encoder.encoder import Encoder, Encoding
from monitor.encoder.packing import batches
from monitor.encoder.windows import Window
from monitor.engine.planner import Planner
from monitor.engine.threads import model_thread
from monitor.home import make_private_folder
from monitor.profile.manifest import ReadingSpec
from monitor.profile.profile import Profile
from monitor.schema.options import Options
from monitor.schema.progress import Progress, no_progress
from monitor.schema.verdict import Verdict
from monitor.scoring import Monitor

_LARGEST = float(np.finfo(np.float16).max)
_CACHED_BATCH = 4096  # tokens in a pass that needs no reader


class Activations:
    """Residuals in float16, by the hash of their tokens. They reveal text, so the file is private."""

    def __init__(
        self, encoder: Encoder, reading: ReadingSpec, folder: Path, progress: Progress = no_progress
    ) -> None:
        self.encoder, self.reading, self.progress = encoder, reading, progress
        self.planner = Planner(encoder.tokenizer, encoder.spec.bos, reading)
        make_private_folder(folder)
        path = folder / f"activations-{encoder.identity}.sqlite"
        path.touch(0o600)
        self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)  # threads take turns
        self._db.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS residuals (tokens BLOB PRIMARY KEY, residual BLOB)"
        )

    @classmethod
    def of(cls, monitor: Monitor, folder: Path, progress: Progress = no_progress) -> "Activations":
        return cls(monitor.encoder, monitor.profile.manifest.reading, folder, progress)

    def verdicts(self, profile: Profile, examples: Sequence[Example]) -> list[Verdict]:
        """Score examples on the engine, with this cache in the reader's place."""
        self.prepare(window for example in examples for window in self.planner.plan(example.record).windows)
        encoder = copy.copy(self.encoder)
        encoder.reader, encoder.batch_tokens = self, _CACHED_BATCH
        return Monitor(profile, encoder, Options()).score_many(example.record for example in examples)

    def prepare(self, windows: Iterable[Window], task: str = "Reading text") -> None:
        """Run the reader on the windows that it has not seen."""
        known = "SELECT 1 FROM residuals WHERE tokens = ?"
        unique = {_key(window): window for window in windows}.values()
        new = [window for window in unique if not self._db.execute(known, (_key(window),)).fetchone()]
        done, total = 0, sum(len(window.tokens) for window in new)
        for batch in batches(new, self.encoder.batch_tokens):
            residual = model_thread(self.encoder.device).call(partial(self._read, batch))
            parts = residual.split([len(window.tokens) - 1 for window in batch])
            with self._db:
                rows = [(_key(w), part.numpy().tobytes()) for w, part in zip(batch, parts, strict=True)]
                self._db.executemany("INSERT OR IGNORE INTO residuals VALUES (?, ?)", rows)
            done += sum(len(window.tokens) for window in batch)
            self.progress(task, done, total)

    def residual(self, windows: Sequence[Window]) -> Tensor:
        """Return the [N, width] residuals of prepared windows."""
        select = "SELECT residual FROM residuals WHERE tokens = ?"
        data = bytearray().join(self._db.execute(select, (_key(window),)).fetchone()[0] for window in windows)
        half = torch.frombuffer(data, dtype=torch.float16).view(-1, self.encoder.sae.width)
        return half.to(self.encoder.device).float()

    def encode(self, windows: Sequence[Window]) -> Encoding:
        return self.encoder.encode(windows, self.residual(windows))

    def encodings(self, windows: Iterable[Window]) -> Iterator[Encoding]:
        unique = list(dict.fromkeys(windows))
        self.prepare(unique)
        return (self.encode(batch) for batch in batches(unique, _CACHED_BATCH))

    @torch.inference_mode()
    def _read(self, windows: Sequence[Window]) -> Tensor:
        return self.encoder.reader.residual(windows).clamp(-_LARGEST, _LARGEST).half().cpu()


def _key(window: Window) -> bytes:
    return hashlib.blake2b(array("i", window.tokens), digest_size=16).digest()
