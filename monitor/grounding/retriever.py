"""Find a query's passages: by meaning and by keyword."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.grounding.embedder import Embedder, RunModel, run_here
from monitor.grounding.layout import check_stamp, embedder_name, passage, searchable
from monitor.grounding.options import IndexSettings
from monitor.grounding.ranking import Shortlister, ranking_for
from monitor.grounding.results import Passage
from monitor.grounding.stores import open_store, rows
from monitor.schema.errors import MonitorError
from monitor.text.cleaning import well_formed

LONGEST_QUERY = 1000  # characters; the embedder reads little more
_DEPTH = 50  # chunks taken from each search
_CACHED = 256  # queries
_FIELDS = ("documents", "metadatas", "embeddings")
_MOST_IDS = 10_000  # in one request to Chroma, whose database refuses many more


class NoIndexError(MonitorError):
    """Nothing has been indexed."""


class _Chunk(NamedTuple):
    text: str
    metadata: Mapping[str, Any]
    embedding: NDArray[np.float64]
    place: int


class Retriever:
    """Searches the index. Threads may share it, and it takes up a new index at the next query."""

    def __init__(
        self, settings: IndexSettings, home: Path, device: str = "auto", *, run_model: RunModel = run_here
    ) -> None:
        self._settings, self._store = settings, open_store(settings, home)
        # The index says which model it needs. Only the latest stays loaded.
        self._embedder_named = lru_cache(1)(partial(Embedder, device=device, run_model=run_model))
        self._version: str | None = None
        self._open = ExitStack()
        weakref.finalize(self, self._open.close)  # at exit, this runs while Chroma is still whole
        self._cache: OrderedDict[tuple[str, int], list[Passage]] = OrderedDict()
        self._lock = threading.RLock()

    def search(self, query: str, count: int | None = None) -> list[Passage]:
        """Return the best passages, best first, without those that do not bear on the query."""
        return self.search_many([query], count)[0]

    def search_many(self, queries: Sequence[str], count: int | None = None) -> list[list[Passage]]:
        """Return each query's passages. The distinct queries that are not cached are searched together."""
        count = count or self._settings.passages
        keys = [(_shortened(query), count) for query in queries]
        with self._lock:
            self._follow()
            new = [key for key in dict.fromkeys(keys) if key not in self._cache]
            if new:
                self._cache.update(zip(new, self._search([query for query, _ in new], count), strict=True))
            found = [list(self._cache[key]) for key in keys]
            for key in keys:
                self._cache.move_to_end(key)
            while len(self._cache) > _CACHED:
                self._cache.popitem(last=False)
        return found

    def close(self) -> None:
        """Let go of Chroma. The next query opens it again."""
        with self._lock:
            self._version = None
            self._cache.clear()
            self._open.close()

    def _follow(self) -> None:
        version = self._store.version()
        if version is not None and version == self._version:
            return
        self.close()
        if version is None:
            raise NoIndexError("there is no index; make one with `sae-monitor index PATH...`")
        from monitor.grounding.keywords import Keywords  # it brings SciPy
        from monitor.grounding.thesaurus import Thesaurus

        self._collection = self._open.enter_context(self._store.reading(version))
        self._embedder = self._embedder_named(embedder_name(self._settings, self._collection.metadata))
        check_stamp(self._collection.metadata, self._embedder)
        self._ranking = ranking_for(self._embedder)
        self._shortlister = Shortlister(self._ranking)
        self._keywords = Keywords(self._read_chunks())
        self._thesaurus = Thesaurus(self._keywords.has) if self._ranking.thesaurus else None
        floor = self._settings.min_similarity
        self._floor = self._ranking.floor_among(len(self._keywords)) if floor is None else floor
        self._version = version

    def _read_chunks(self) -> Iterator[tuple[str, str]]:
        """Yield each chunk's id and searchable text, and show the chunk to the shortlister on the way."""
        for chunk_id, text, metadata, embedding in rows(self._collection, *_FIELDS):
            self._shortlister.add(chunk_id, embedding, self._ranking.prior(text, metadata))
            yield chunk_id, searchable(text, metadata)

    def _search(self, queries: Sequence[str], count: int) -> list[list[Passage]]:
        expanded = list(map(self._thesaurus.expanded, queries)) if self._thesaurus else queries
        vectors, depth = self._embedder.queries(expanded), max(_DEPTH, count)
        nearest = self._collection.query(vectors, n_results=depth, include=[])["ids"]
        if not all(nearest):
            raise NoIndexError("the index is empty; fill it with `sae-monitor index PATH...`")
        shortlists = []
        for query, vector, ids in zip(expanded, vectors, nearest, strict=True):
            matches = self._keywords.search(query, depth, also=ids)
            shortlists.append(self._shortlister.shortlist(vector, matches, ids, count))
        chunks = self._fetch(list(set().union(*shortlists)))
        return [self._best(*each, chunks, count) for each in zip(queries, vectors, shortlists, strict=True)]

    def _best(
        self,
        query: str,
        vector: NDArray[np.float32],
        matches: Mapping[str, float],
        chunks: Mapping[str, _Chunk],
        count: int,
    ) -> list[Passage]:
        """Rank one query's shortlist. Ties go by file name, then by the order in which Chroma gave them."""
        found = []
        for chunk_id in sorted(matches.keys() & chunks.keys(), key=lambda each: chunks[each].place):
            text, metadata, embedding, _ = chunks[chunk_id]
            cosine = float(embedding @ vector)
            score = self._ranking.score(cosine, matches[chunk_id], self._ranking.prior(text, metadata))
            # An embedding blurs a code or a product's name, so a chunk with all the query's words stays.
            bears = cosine >= self._floor or self._keywords.covers(searchable(text, metadata), query)
            found.append((passage(score, text, metadata), bears))
        best = sorted(found, key=lambda each: (-each[0].score, each[0].source))[:count]
        return [each for each, bears in best if bears]

    def _fetch(self, ids: list[str]) -> dict[str, _Chunk]:
        chunks: dict[str, _Chunk] = {}
        for start in range(0, len(ids), _MOST_IDS):
            got = self._collection.get(ids[start : start + _MOST_IDS], include=list(_FIELDS))
            places = range(start, start + len(got["ids"]))
            chunks.update(
                zip(got["ids"], map(_Chunk, *(got[field] for field in _FIELDS), places), strict=True)
            )
        return chunks


def _shortened(query: str) -> str:
    if len(query) > LONGEST_QUERY:
        # The question is at one end of a long message.
        query = f"{query[: LONGEST_QUERY // 2]} {query[-LONGEST_QUERY // 2 :]}"
    return well_formed(query)  # a lone surrogate would fail the tokenizer, and with it the whole batch
