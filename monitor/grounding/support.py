"""List the figures of an answer that the passages do not state."""

from collections.abc import Sequence
from functools import lru_cache

from monitor.grounding.results import Passage
from monitor.text.figures import agree, figures, is_negative
from monitor.text.masking import mask
from monitor.text.quantities import Quantity
from monitor.text.tables import with_units

MOST = 100  # figures listed, so that a trigger fits in a Kafka message


def unsupported_figures(answer: str, passages: Sequence[Passage]) -> list[str]:
    """List the figures that no passage states, masked and once each. Size, unit and sign are compared."""
    best = max((passage.score for passage in passages), default=0)
    # In a small index the last passages are on other subjects, and share a figure only by chance.
    near = (each for each in passages if each.score >= min(best, best / 2))
    stated = [pair for each in near for pair in _stated(f"{each.section}\n{each.text}")]
    listed: dict[str, None] = {}
    seen = set()
    for figure in figures(answer):
        negative = is_negative(answer, figure)
        if (key := (figure._replace(span=(0, 0)), negative)) in seen:
            continue
        seen.add(key)
        if not any(agree(figure, each) and _same_side(figure, negative, each, low) for each, low in stated):
            listed[" ".join(mask(answer, *figure.span).replace("*", "").split())] = None
            if len(listed) == MOST:
                break
    return list(listed)


def _same_side(figure: Quantity, negative: bool, source: Quantity, source_negative: bool) -> bool:
    """Say whether two figures can lie on one side of zero. Only a written sign rules that out."""
    signs = {figure.sign, source.sign}
    return negative == source_negative or "()" in signs or signs == {""}


@lru_cache(2048)  # the same passages come back for many answers
def _stated(text: str) -> tuple[tuple[Quantity, bool], ...]:
    """Return a passage's figures, and whether each is negative. A bare cell may be a count after all."""
    full = with_units(text)
    found = [(each, is_negative(full, each)) for each in figures(full)]
    counts = [
        (each, is_negative(text, each)) for each in figures(text) if each.kind == "count" and full != text
    ]
    return (*found, *counts)
