"""Add to a query the legal terms for its everyday words, such as "adverse action" for "turned down"."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from monitor.schema.extras import needs_extra

with needs_extra("retrieval"):
    import Stemmer

ENTRIES = Path(__file__).parent.parent / "data/thesaurus.txt"
_WORD = re.compile(r"[\w']+")


class Thesaurus:
    """Holds only the terms that `in_use` finds in the index, since any other would lead a search astray."""

    def __init__(self, in_use: Callable[[str], bool]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._terms: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for line in ENTRIES.read_text("utf-8").splitlines():
            term, _, phrases = line.partition(": ")
            if not line.startswith("#") and in_use(term):
                for phrase in phrases.split(", "):
                    self._terms[self._stems(phrase)].append(term)
        self._longest = max(map(len, self._terms), default=0)

    def expanded(self, query: str) -> str:
        """Return the query, followed by its terms in brackets."""
        stems = self._stems(query)
        phrases = (stems[at : at + n] for at in range(len(stems)) for n in range(1, self._longest + 1))
        terms = dict.fromkeys(term for phrase in phrases for term in self._terms.get(phrase, ()))
        return f"{query} ({', '.join(terms)})" if terms else query

    def _stems(self, text: str) -> tuple[str, ...]:
        return tuple(self._stemmer.stemWords(_WORD.findall(text.lower().replace("’", "'"))))
