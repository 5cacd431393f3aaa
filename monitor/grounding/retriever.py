"""Find a query's passages: by meaning and by keyword, then reranked."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from monitor.errors import MonitorError
from monitor.grounding.layout import check_stamp, passage, searchable
from monitor.grounding.models import Embedder, Reranker
from monitor.grounding.options import IndexSettings
from monitor.grounding.results import Passage
from monitor.grounding.stores import open_store, rows

LONGEST_QUERY = 1000  # characters; the models read little more
_DEPTH = 50  # chunks taken from each search
_DAMPING = 20  # the higher, the less a first place counts for over a tenth
_CACHED = 256  # queries


class NoIndexError(MonitorError):
    """Nothing has been indexed."""


class Retriever:
    """Safe to share between threads. It takes up a new index at the next query."""

    def __init__(self, settings: IndexSettings, home: Path, device: str = "auto") -> None:
        self._settings, self._store = settings, open_store(settings, home)
        self._embedder = Embedder(settings.embedder, device)
        self._reranker = Reranker(settings.reranker, device)
        self._version: str | None = None
        self._open = ExitStack()
        self._cached = lru_cache(_CACHED)(self._search)
        self._lock = threading.RLock()

    def search(self, query: str, count: int | None = None) -> list[Passage]:
        """The best passages, best first."""
        if len(query) > LONGEST_QUERY:
            # The question is at one end of a long message.
            query = f"{query[: LONGEST_QUERY // 2]} {query[-LONGEST_QUERY // 2 :]}"
        with self._lock:
            self._follow()
            return list(self._cached(query, count or self._settings.passages))

    def close(self) -> None:
        """Let go of Chroma. The next query opens it again."""
        with self._lock:
            self._version = None
            self._cached.cache_clear()
            self._open.close()

    def _follow(self) -> None:
        version = self._store.version()
        if version is not None and version == self._version:
            return
        self.close()
        if version is None:
            raise NoIndexError("there is no index; make one with `sae-monitor index PATH...`")
        from monitor.grounding.keywords import Keywords  # it brings SciPy

        self._collection = self._open.enter_context(self._store.reading(version))
        check_stamp(self._collection.metadata, self._embedder)
        chunks = rows(self._collection, "documents", "metadatas")
        self._keywords = Keywords((chunk_id, searchable(*chunk)) for chunk_id, *chunk in chunks)
        self._version = version

    def _search(self, query: str, count: int) -> list[Passage]:
        depth = max(_DEPTH, count)
        nearest = self._collection.query([self._embedder.query(query)], n_results=depth, include=[])["ids"][0]
        rankings = [nearest, self._keywords.search(query, depth)]
        if not (ids := list(_fuse(rankings))[: max(self._settings.rerank, count)]):
            raise NoIndexError("the index is empty; fill it with `sae-monitor index PATH...`")
        got = self._collection.get(ids, include=["documents", "metadatas"])
        found = dict(zip(got["ids"], zip(got["documents"], got["metadatas"], strict=True), strict=True))
        if self._settings.rerank:
            logits = self._reranker.logits(query, [searchable(*chunk) for chunk in found.values()])
            rankings = [ids, [i for _, i in sorted(zip(logits, found, strict=True), reverse=True)]]
        return [passage(score, *found[i]) for i, score in _fuse(rankings).items() if i in found][:count]


def _fuse(rankings: Sequence[Sequence[str]]) -> dict[str, float]:
    """Reciprocal rank fusion, best first. First place in every ranking scores 1."""
    scores: dict[str, float] = defaultdict(float)
    for ranking in rankings:
        for place, chunk_id in enumerate(ranking):
            scores[chunk_id] += _DAMPING / (_DAMPING + place) / len(rankings)
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
