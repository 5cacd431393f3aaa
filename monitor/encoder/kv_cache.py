"""Keep a growing window's keys, values and outputs, so that only its new tokens are read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakSet

from torch import Tensor

from monitor.encoder.windows import Tokens, Window

MOST_OPEN = 32  # further streams read their whole window at each sentence, until one of these ends


class Outputs(NamedTuple):
    """Holds what functions of single tokens, such as the SAE's encoder, gave for a window's first tokens."""

    length: int
    by_function: dict[object, Any]


class KvCache:
    """Holds what was computed for one stream's latest window. Only the model's thread uses it."""

    def __init__(self) -> None:
        self.tables: tuple[Tensor, Tensor] | None = None  # the reader allocates and fills them
        self._tokens: Tokens = ()
        self._outputs = Outputs(0, {})

    def rewind(self, window: Window) -> int:
        """Return how many of the window's tokens are known, BOS included, and forget any others.

        A window that has not grown is read anew, so the retry of a failed pass inherits nothing from it.
        """
        known = len(self._tokens)
        if known >= len(window.tokens) or window.tokens[:known] != self._tokens:
            self._tokens, self._outputs = (), Outputs(0, {})
        return len(self._tokens) or 1

    def advance(self, window: Window) -> tuple[Outputs, Outputs]:
        """Record that the window was read. Return the earlier outputs, and the place for the new ones."""
        earlier, self._outputs = self._outputs, Outputs(len(window.tokens) - 1, {})
        self._tokens = window.tokens
        return earlier, self._outputs


class KvCaches:
    """Hands out caches, and tells a pass which window has one. A cache is freed when its stream drops it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open: WeakSet[KvCache] = WeakSet()
        self._lent: dict[Window, KvCache] = {}

    def open(self) -> KvCache | None:
        """Return an empty cache, or None if too many are open."""
        if len(self._open) >= self._limit:
            return None
        self._open.add(cache := KvCache())
        return cache

    def of(self, windows: Sequence[Window]) -> dict[int, KvCache]:
        """Return the caches that are lent for these windows, by the window's index."""
        if not self._lent:
            return {}
        places = {self._lent.get(window): index for index, window in enumerate(windows)}
        return {index: cache for cache, index in places.items() if cache}

    @contextmanager
    def lend(self, cache: KvCache | None, window: Window) -> Iterator[None]:
        """Let any pass that reads `window` meanwhile use `cache`."""
        if cache:
            self._lent[window] = cache
        try:
            yield
        finally:
            self._lent.pop(window, None)
