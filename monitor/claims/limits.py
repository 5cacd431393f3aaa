"""Hold the customer's numbers against the source's minimums and maximums, which an NLI model does badly."""

import math
import re
from typing import Literal, NamedTuple

from monitor.claims.terms import terms
from monitor.text.quantities import Quantity, quantities

Bound = Literal["minimum", "maximum"]

_REACH = 40  # characters before a number, in which a word can make it a limit
_MOST_ASKED = 3
_FAR = math.log(20)  # a limit that is this many times larger or smaller is about something else
_OUTCOMES = {
    ("minimum", True): "enough and it qualifies",
    ("minimum", False): "not enough and it does not qualify",
    ("maximum", True): "within the limit and it qualifies",
    ("maximum", False): "over the limit and it does not qualify",
}
_BEFORE = re.compile(
    r"""\b(?:
      (?P<maximum> no[t ]+more[ ]than | up[ ]to | at[ ]most | max\w* | limit\w* | cap(?:s|ped)? | within
        | under | below | (?:less|fewer)[ ]than | hasta | máx\w* | límite | tope | plazo | menos[ ]de )
    | at[ ]least | min(?:imum)? | requir\w* | needs? | more[ ]than | over | above | exceed\w* | starts?[ ]at
    | after | from | al[ ]menos | mínim\w* | más[ ]de | desde | partir[ ]de | exige
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_AFTER = re.compile(
    r"""[ ](?:\w+[ ])?(?:
      (?P<maximum> (?:or|and)[ ](?:less|fewer|under|younger|below) | o[ ]menos | max | limit )
    | (?:or|and)[ ](?:more|older|above|over|higher|up) | o[ ]más | minimum
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_RANGE = re.compile(r" (?:to|through|a) |[-–]")
_CLAUSE_END = re.compile(r"[.;,] ")


class Comparison(NamedTuple):
    """A number of the customer's, beside the limit that it is most likely held to."""

    own: Quantity
    limit: Quantity
    bound: Bound

    @property
    def met(self) -> bool:
        return (self.own.amount > self.limit.amount) == (self.bound == "minimum")

    @property
    def working(self) -> str:
        """Return a sentence that says how the two compare, and what follows."""
        side = "more" if self.own.amount > self.limit.amount else "less"
        return (
            f"{self.own.text} is {side} than {self.limit.text}, so it is {_OUTCOMES[self.bound, self.met]}."
        )


def comparisons(source: str, question: str) -> list[Comparison]:
    """Compare each of the customer's numbers with a limit of its kind, from the sentence that fits best."""
    asked = [each for each in quantities(question) if each.firm and each.kind != "date" and each.amount > 0]
    if not asked:
        return []
    words, limits, stated = terms(question), [], set()
    for sentence in source.split(". "):
        numbers = [each for each in quantities(sentence) if each.kind != "date" and each.amount > 0]
        stated |= {(each.kind, each.amount) for each in numbers}
        fit = len(words & terms(sentence))
        limits += [(fit, *each) for each in zip(numbers, _bounds(sentence, numbers), strict=True)]
    found = []
    for own in (each for each in asked[-_MOST_ASKED:] if (each.kind, each.amount) not in stated):
        alike = [
            ((fit, -distance), Comparison(own, limit, bound))
            for fit, limit, bound in limits
            if bound
            and limit.kind == own.kind
            and (distance := abs(math.log(limit.amount / own.amount))) < _FAR
        ]
        found += [max(alike, key=lambda each: each[0])[1]] if alike else []
    return found


def _bounds(source: str, stated: list[Quantity]) -> list[Bound | None]:
    """Say of each number whether the words around it make it a minimum or a maximum."""
    bounds: list[Bound | None] = []
    for before, number in zip([None, *stated], stated, strict=False):
        start, end = number.span
        previous = before.span[1] if before else 0
        if before and _RANGE.fullmatch(source, previous, start):
            bounds[-1:] = ["minimum", "maximum"]
            continue
        clause = _CLAUSE_END.split(source[max(previous, start - _REACH) : start])[-1]
        cue = _AFTER.match(source, end) or next(reversed(list(_BEFORE.finditer(clause))), None)
        bounds.append(None if cue is None else "maximum" if cue["maximum"] else "minimum")
    return bounds
