"""How a chunk is scored for a query. The weights were chosen on the benchmark's `tune` questions."""

import heapq
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.grounding.embedder import Embedder
from monitor.grounding.options import MPNET

_ROUNDING = 2e-3  # two estimates from half precision, with scores then rounded, differ by less than this
_MPNET_WEIGHTS = "78c0197b6159d926"  # its fingerprint, by which a copy in a folder is known
_FLOOR_GROWTH = 0.025  # for each tenfold growth of the index, in which more chunks come close by chance


class Ranking(NamedTuple):
    """The weights that suit one embedder, since each spreads its cosines differently."""

    keywords: float
    opens: float
    floor: float | None  # in an index of one chunk, the least cosine of one that bears on a query
    thesaurus: bool

    def prior(self, text: str, metadata: Mapping[str, Any]) -> float:
        """Return the part of a chunk's score that does not depend on the query."""
        # A rule opens its section, and lies under fewer headings than the many comments and examples on it.
        rule = self.opens * metadata["opens"] - 0.025 * metadata["headings"].count(" > ")
        # A stub such as "[Reserved]" is matched on its headings alone, and settles nothing.
        stub = max(0, 1 - len(text) / 200)
        return float(rule - 0.1 * stub)

    def score(self, cosine: float, keywords: float, prior: float) -> float:
        """Combine a chunk's cosine, keyword score and prior into a score of at most 1."""
        return (cosine + self.keywords * keywords + prior) / (1 + self.keywords + self.opens)

    def floor_among(self, chunks: int) -> float:
        return -1 if self.floor is None else self.floor + _FLOOR_GROWTH * math.log10(max(chunks, 1))


FOR_MPNET = Ranking(keywords=0.1, opens=0.03, floor=0.27, thesaurus=True)
FOR_OTHERS = Ranking(keywords=0.15, opens=0.06, floor=None, thesaurus=False)  # chosen with MiniLM


def ranking_for(embedder: Embedder) -> Ranking:
    return FOR_MPNET if embedder.name == MPNET or embedder.fingerprint == _MPNET_WEIGHTS else FOR_OTHERS


class Shortlister:
    """Estimates scores from a half-precision copy of the vectors, since reading from Chroma is slow."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self._chunks: dict[str, tuple[NDArray[np.float16], float]] = {}

    def add(self, chunk_id: str, embedding: NDArray[Any], prior: float) -> None:
        self._chunks[chunk_id] = embedding.astype(np.float16), prior

    def shortlist(
        self, vector: NDArray[np.float32], matches: Mapping[str, float], nearest: Iterable[str], count: int
    ) -> dict[str, float]:
        """Keep the keyword scores of only those chunks that can be among the `count` best.

        A server may be in the middle of an update. So an unknown chunk is kept, and only the chunks in
        `nearest`, which Chroma has just named, can push another out.
        """
        known = {each: self._chunks[each] for each in matches if each in self._chunks}
        cosines = np.array([embedding for embedding, _ in known.values()]).reshape(-1, len(vector)) @ vector
        estimates = {
            each: self._ranking.score(cosine, matches[each], known[each][1])
            for each, cosine in zip(known, cosines.tolist(), strict=True)
        }
        best = heapq.nlargest(count, (estimates[each] for each in nearest if each in known))
        cut = best[-1] - _ROUNDING if len(best) == count else -math.inf
        return {each: keywords for each, keywords in matches.items() if estimates.get(each, cut) >= cut}
