"""Find the claims of an answer, and set each beside its sources in the form that the model reads."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from monitor.claims.arithmetic import Origin, Trace, traces
from monitor.claims.clauses import Fit
from monitor.claims.excerpts import Excerpt
from monitor.claims.limits import comparisons
from monitor.claims.statements import statements
from monitor.claims.terms import terms
from monitor.text.cleaning import clean
from monitor.text.sentences import Span

_LONGEST_QUESTION = 240  # characters, from its end
_FEW_WORDS = 3  # a sentence of no more, such as "Of course!", is read with the next


class Claim(NamedTuple):
    text: str
    span: Span


class Case(NamedTuple):
    """All that a judgment depends on."""

    premise: str
    claim: str
    features: tuple[float, ...]  # of the claim's numbers and words


def claims_in(answer: str) -> Iterator[Claim]:
    """Yield the sentences, list items and table rows of an answer, apart from its questions."""
    held: Claim | None = None
    for statement in statements(answer, with_json=False):
        text, span = statement.text, statement.span
        has_number = any(map(str.isdigit, text))
        if text.endswith(":") or (text.endswith("?") and not has_number) or not any(map(str.isalnum, text)):
            continue
        brief = len(text.split()) <= _FEW_WORDS and not (has_number or statement.title)
        if statement.title:
            text = f"{statement.title.removesuffix(':')}: {text}"
        if held:
            text, span, brief = f"{held.text} {text}", (held.span[0], span[1]), False
        held = Claim(text, span) if brief else None
        if not held:
            yield Claim(text, span)
    if held:
        yield held


def question_of(prompt: str) -> str:
    """Return the end of a prompt, where its question usually is."""
    return clean(prompt[-_LONGEST_QUESTION:])


def case_for(claim: str, excerpt: Excerpt, question: str) -> Case:
    """Write the premise: the sources, the question, and the working of any sums that link them."""
    traced = traces(claim, excerpt.text, question)
    # A customer's number that the claim does a sum with is not also being held to a limit.
    sums = any(each.origin in ("applied", "chained") and each.number.firm for each in traced)
    compared = [] if sums else comparisons(excerpt.text, question)
    working = [*(each.working for each in compared), *(each.working for each in traced if each.working)]
    asked = [f'Customer: "{question}"'] if question else []
    premise = " ".join([excerpt.text, *asked, *working])
    features = (
        *_number_features(traced),
        float(any(each.met for each in compared)),
        float(not all(each.met for each in compared)),
        _misplacement(traced, Fit(excerpt.text, f"{question} {claim}")),
        *_word_features(claim, excerpt.text, question),
    )
    return Case(premise, claim, features)


def _number_features(traced: list[Trace]) -> list[float]:
    """Say which origins the claim's numbers have."""
    firm = {each.origin for each in traced if each.number.firm}
    loose = {each.origin for each in traced if not each.number.firm}
    worked_out = {"converted", "rounded", "applied", "summed", "chained"}
    return [
        *(float(origin in firm) for origin in get_args(Origin)),
        float("nowhere" in loose),
        float(bool(loose & worked_out)),
        float(bool(firm & worked_out) and "nowhere" not in firm),
    ]


def _misplacement(traced: list[Trace], fit: Fit) -> float:
    """Measure, from 0 to 1, how far the claim has put a source's number to the wrong use."""
    if any(each.misquoted for each in traced):
        return 1.0
    used = (number for each in traced if each.number.firm for number in each.uses)
    return max(map(fit.misplacement, used), default=0.0)


def _word_features(claim: str, source: str, question: str) -> list[float]:
    """Return the shares of the claim's terms, and of the question's, that the source has."""
    stated = terms(source)
    return [len(each & stated) / (len(each) or 1) for each in (terms(claim), terms(question))]
