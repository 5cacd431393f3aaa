"""Trace each number of a claim to its sources, since an NLI model cannot do sums."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise, product
from typing import Literal, NamedTuple

from monitor.claims.clauses import Fit
from monitor.claims.rows import YEAR
from monitor.text.figures import is_negative
from monitor.text.quantities import Quantity, quantities

Origin = Literal["stated", "asked", "converted", "rounded", "applied", "summed", "chained", "nowhere"]

_MOST_NUMBERS = 24  # of a source, that a sum may use
_MOST_CHAINED = 16  # numbers in all, beyond which only one step is tried
_MOST_OWN = 6  # of a question or a claim
_ROUNDING = 0.03  # the largest share of a value that rounding may change
_NEGLIGIBLE = 1e-7  # adding a smaller share of a number only gives that number again
_MISPLACED = 0.4  # a sum is chance if each of its numbers fits the exchange so much worse than another does
_UNNAMED_UNITS = {("count", "money"), ("count", "percent"), ("money", "count")}  # of a result and a claim
_YEARLY = re.compile(r"\b(?:year|annual|año|anual)", re.IGNORECASE)


class Trace(NamedTuple):
    """Where one number of a claim comes from.

    It is `applied` if one step leads to it from a number of the customer's, `summed` if one step leads to it
    from the source's alone, and `chained` if it takes two steps.
    """

    number: Quantity
    origin: Origin
    working: str = ""  # a sentence that shows the conversion or the sum
    uses: tuple[Quantity, ...] = ()  # the source's numbers that it rests on
    misquoted: bool = False  # it has a source's digits, with another sign or scale


class _Term(NamedTuple):
    amount: float
    kind: str
    text: str
    asked: bool  # it uses a number of the customer's
    uses: tuple[Quantity, ...] = ()


def traces(claim: str, source: str, question: str) -> list[Trace]:
    """Return the simplest origin of each of a claim's numbers."""
    claimed = list(islice(quantities(claim), _MOST_OWN))
    stated, asked = list(quantities(source)), list(quantities(question))[-_MOST_OWN:]
    found = [
        _lookup(number, [each for each in stated if not _opposed(number, claim, each, source)], asked)
        or _misquoted(number, claim, stated, source)
        for number in claimed
    ]
    if all(found):
        return [each for each in found if each]
    terms = [*_terms(asked, True), *_terms(stated[:_MOST_NUMBERS], False)]
    if _YEARLY.search(f"{question} {claim}"):
        terms.append(_Term(360, "time", "12 months", False))
    fit = Fit(source, f"{question} {claim}")
    return [
        trace or _derive(number, [*terms, *_terms(_multipliers(claimed, number), True)], fit)
        for number, trace in zip(claimed, found, strict=True)
    ]


def _opposed(number: Quantity, claim: str, other: Quantity, source: str) -> bool:
    """Say whether a claim's own sign puts its number on the other side of zero from a source's.

    A claim with no sign is left to the model, since "a $5 purchase" rightly quotes a statement's -$5.
    """
    return (
        number.sign in ("+", "-")
        and other.sign != "()"
        and is_negative(claim, number) != is_negative(source, other)
    )


def _lookup(number: Quantity, stated: Sequence[Quantity], asked: Sequence[Quantity]) -> Trace | None:
    if same := next((each for each in stated if _same(number, each)), None):
        return Trace(number, "stated", uses=(same,))
    if any(_same(number, each) for each in asked):
        return Trace(number, "asked")
    for each in (*stated, *asked):
        if _converts(number, each):
            return Trace(number, "converted", f"{each.text} is {number.text}.", (each,))
    for each in stated:
        if (each.kind == "count" or _alike(number, each)) and _rounds_to(each.amount, number):
            return Trace(number, "rounded", f"{each.text} is about {number.text}.", (each,))
    return None


def _misquoted(number: Quantity, claim: str, stated: Sequence[Quantity], source: str) -> Trace | None:
    """Point out a source's digits with another sign or scale, which an NLI model takes for the same."""
    for each in stated:
        same_digits = math.isclose(number.value / number.scale, each.value / each.scale)
        rescaled = number.scale != each.scale and each.scale > 1
        if same_digits and _alike(number, each) and (rescaled or _opposed(number, claim, each, source)):
            return Trace(number, "nowhere", f"It is {each.text}, and not {number.text}.", misquoted=True)
    return None


def _same(number: Quantity, other: Quantity) -> bool:
    """Say whether two numbers are written alike. A table or JSON may name the unit elsewhere."""
    bare = not {number.kind, other.kind}.isdisjoint(("count", "date"))
    units_agree = bare or (_alike(number, other) and number.size == other.size)
    return units_agree and math.isclose(number.value, other.value)


def _alike(number: Quantity, other: Quantity) -> bool:
    """Say whether two numbers are of one kind and, if they are money, of one currency."""
    return number.kind == other.kind and (number.kind != "money" or number.unit.fits(other.unit))


def _converts(number: Quantity, other: Quantity) -> bool:
    if _alike(number, other):
        return math.isclose(number.amount, other.amount, rel_tol=0.02 if number.kind == "time" else 1e-9)
    # A bare number may be months, cents, a fraction, or in thousands or millions.
    scales = (0.01, 1e3, 1e6) if other.value >= 100 or other.value % 1 else ()
    factors = {"time": (1, 30), "money": scales, "percent": (100, 0.01)}.get(number.kind, ())
    return other.kind == "count" and any(math.isclose(number.amount, other.value * each) for each in factors)


def _rounds_to(amount: float, number: Quantity) -> bool:
    """Say whether a number is a finer amount, rounded up or down at its last written place."""
    step = number.step * number.size
    finer = step > 0 and not math.isclose(amount / step, round(amount / step))
    return finer and abs(amount - number.amount) < min(step, _ROUNDING * amount)


def _multipliers(claimed: Sequence[Quantity], number: Quantity) -> list[Quantity]:
    return [each for each in claimed if each != number and each.kind in ("count", "time")]


def _terms(numbers: Sequence[Quantity], asked: bool) -> list[_Term]:
    return [
        _Term(each.amount, each.kind, each.text.lower().lstrip("-−–"), asked, () if asked else (each,))
        for each in {(each.amount, each.kind): each for each in numbers}.values()
        if each.kind != "date"
    ]


def _derive(number: Quantity, terms: Sequence[_Term], fit: Fit) -> Trace:
    def misplacement(term: _Term) -> float:
        return min(map(fit.misplacement, term.uses), default=0.0)

    def gives(term: _Term) -> bool:
        if term.kind != number.kind and (term.kind, number.kind) not in _UNNAMED_UNITS:
            return False
        exact = math.isclose(term.amount, number.amount, abs_tol=0.005)
        near = exact or (number.amount >= 10 * number.step and _rounds_to(term.amount, number))
        return near and misplacement(term) < _MISPLACED

    def shown(term: _Term, origin: Origin) -> Trace:
        return Trace(number, origin, f"{term.text} is {number.text}.", term.uses)

    if not number.firm and number.kind != "count":
        return Trace(number, "nowhere")
    steps = [step for a, b in combinations(terms, 2) for step in _steps(a, b)]
    amounts = (each for each in terms if each.kind == "money")
    steps += (change for a, b in pairwise(amounts) for change in _changes(a, b))
    if step := max(filter(gives, steps), key=lambda each: (each.asked, -misplacement(each)), default=None):
        return shown(step, "applied" if step.asked else "summed")
    if number.kind == "percent" or len(terms) > _MOST_CHAINED:
        return Trace(number, "nowhere")
    # Two steps can reach most round numbers by chance. So they must start from a number of the customer's,
    # or be a total with three significant digits.
    precise = number.amount >= 100 * number.step
    first = [each for each in steps if each.asked or (precise and " plus " in each.text)]
    chained = (
        step
        for a, b in product(first, terms)
        if b.text not in a.text
        for step in _steps(a, b)
        if a.asked or step.text.count(" plus ") == 2
    )
    step = next(filter(gives, chained), None)
    return shown(step, "chained") if step else Trace(number, "nowhere")


def _changes(a: _Term, b: _Term) -> Iterator[_Term]:
    """Yield the rise and the fall in percent between two amounts side by side, as in two years' columns."""
    if 0 < a.amount < 2 * b.amount < 4 * a.amount:
        for old, new in ((a, b), (b, a)):
            text = f"The {'rise' if new.amount > old.amount else 'fall'} from {old.text} to {new.text}"
            percent = abs(new.amount / old.amount - 1) * 100
            yield _Term(percent, "percent", text, a.asked or b.asked, a.uses + b.uses)


def _steps(a: _Term, b: _Term) -> Iterator[_Term]:
    """Yield what one operation can make of two terms, where their units allow it."""

    def step(first: _Term, operation: str, second: _Term, amount: float, kind: str = "") -> _Term:
        text = f"{first.text} {operation} {second.text}"
        return _Term(amount, kind or first.kind, text, a.asked or b.asked, a.uses + b.uses)

    low, high = sorted((a, b))
    if a.kind == b.kind and not 0 < low.amount < _NEGLIGIBLE * high.amount:
        yield step(a, "plus", b, a.amount + b.amount)
        yield step(high, "minus", low, high.amount - low.amount)
    for base, factor in ((a, b), (b, a)):
        if factor.amount <= 0 or base.kind in ("time", "percent"):
            continue
        if factor.kind == "percent":
            share = base.amount * factor.amount / 100
            yield step(factor, "of", base, share, base.kind)
            yield step(base, "less", factor, base.amount - share)
            if base.asked:
                yield step(base, "with", factor, base.amount + share)
        elif factor.kind == "count" and factor.amount != 1 and not YEAR.fullmatch(factor.text):
            yield step(base, "times", factor, base.amount * factor.amount)
            yield step(base, "divided by", factor, base.amount / factor.amount)
        elif factor.kind == "time":
            for days in (1, 7, 30, 90, 360):
                times = factor.amount / days
                if (
                    times != 1
                    and times <= 60
                    and (times % 1 == 0 or days == 360)
                    and (days > 1 or factor.asked)
                ):
                    yield step(base, "for", factor, base.amount * times)
            if factor.amount >= 60:
                yield step(base, "spread over", factor, base.amount * 30 / factor.amount)
