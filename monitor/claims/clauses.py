"""Say how well the clause that holds each number of a source fits an exchange."""

import re
from collections import Counter

from monitor.claims.terms import is_number, terms
from monitor.text.quantities import Quantity, quantities

_CLAUSE_END = re.compile(r"[.;] ")


class Fit:
    """A clause's fit is the words that it shares with the exchange. Rarer words count for more."""

    def __init__(self, source: str, exchange: str) -> None:
        clauses = [(terms(each), list(quantities(each))) for each in _CLAUSE_END.split(source)]
        words = {term for term in terms(exchange) if not is_number(term)}
        spread = Counter(term for stated, _ in clauses for term in stated & words)
        self._fits = [
            (sum(1 / spread[term] for term in sorted(stated & words)), number)
            for stated, numbers in clauses
            for number in numbers
        ]

    def misplacement(self, used: Quantity) -> float:
        """Measure how much better another number's clause fits than this one's.

        It is near 1 for the right kind of number taken from the wrong product, and 0 for the best fit.
        """
        best = max((fit for fit, each in self._fits if each.kind == used.kind), default=0)
        own = max((fit for fit, each in self._fits if each.amount == used.amount), default=best)
        return max(0.0, (best - own) / (best + 0.5))
