"""BM25 search, which finds the form numbers and terms of art that an embedding blurs."""

import re
from collections.abc import Iterable

from monitor.schema.extras import needs_extra

with needs_extra("retrieval"):
    import bm25s
    import Stemmer
    from bm25s.stopwords import STOPWORDS_EN_PLUS

_WORD = re.compile(r"\d+(?:[.,]\d+)+|\d+-[a-z]\b|\w\w+")  # "8-K" and "1026.13" stay whole
_COMMON = frozenset(STOPWORDS_EN_PLUS)


class Keywords:
    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        """From each chunk's id and text. The texts are not kept."""
        self._stemmer = Stemmer.Stemmer("english")
        self._ids: list[str] = []
        self._numbers: dict[str, int] = {}
        tokens = []
        for chunk_id, text in texts:
            self._ids.append(chunk_id)
            tokens.append([self._numbers.setdefault(stem, len(self._numbers)) for stem in self._stems(text)])
        self._places = {chunk_id: place for place, chunk_id in enumerate(self._ids)}
        self._bm25 = bm25s.BM25()
        if self._numbers:
            self._bm25.index((tokens, dict(self._numbers)), show_progress=False)

    def search(self, query: str, count: int, also: Iterable[str]) -> dict[str, float]:
        """By id, the scores of the `count` best chunks and of those in `also`. The best scores 1."""
        found = dict.fromkeys(also, 0.0)
        if tokens := [self._numbers[stem] for stem in self._stems(query) if stem in self._numbers]:
            scores = self._bm25.get_scores(tokens)
            best = (-scores).argsort(kind="stable")[:count]
            for place in (*best, *(self._places[each] for each in found if each in self._places)):
                found[self._ids[place]] = float(scores[place] / scores[best[0]])
        return found

    def has(self, words: str) -> bool:
        """Say whether each of these words is in some chunk."""
        return all(stem in self._numbers for stem in self._stems(words))

    def covers(self, text: str, query: str) -> bool:
        """Say whether a text has every one of a query's keywords."""
        wanted = set(self._stems(query))
        return bool(wanted) and wanted <= set(self._stems(text))

    def __len__(self) -> int:
        return len(self._ids)

    def _stems(self, text: str) -> list[str]:
        return list(self._stemmer.stemWords([w for w in _WORD.findall(text.lower()) if w not in _COMMON]))
