"""Numbers that are private by their length or shape alone, however they are split."""

import re
from collections.abc import Iterator

from stdnum import luhn

from monitor.text.masking.harmless import YEAR, without_measures
from monitor.text.masking.plain import Plain, Span
from monitor.text.masking.words import DIGIT_WORD, NUMBER_WORD, START
from monitor.text.screening import Screened

_FEWEST_DIGITS = 7  # a local phone number
_CARD = re.compile(r"(?:2[2-7]|[3-6]\d)\d{11,17}")

IBAN = re.compile(r"\b[A-Z]{2}\d\d(?:[ -]?[A-Z\d]{4}){2,7}(?:[ -]?[A-Z\d]{1,3})?\b")
_RUN = re.compile(r"\d(?:(?:[ \t]{2,12}+|[\s.()/_*·•∙⋅‧・~-]){0,3}+\d)++")
_SPOKEN = Screened(
    re.compile(rf"{START}{DIGIT_WORD}(?:[\s,.-]{{1,3}}{NUMBER_WORD}){{{_FEWEST_DIGITS - 1},}}+")
)
# What is left of a number that somebody else has masked, as in XXX-XX-6789.
_REMAINDER = Screened(re.compile(r"(?=[x*•#])(?<![a-z*•#])(?:[x*•]{3}[x*• -]{0,16}|###-##-)(\d{4})(?![\w*])"))

# Any other separator also parts the items of a list, so there the digits must be grouped as in a card, a
# social security number or a phone number, or else pass a card's check.
_GAP = r"(?:[^\w$€£]{1,12}+|[x_]|,? (?:dash|then|and|guion|luego|y) )"
_GROUPED = Screened(
    re.compile(
        rf"(?=\d)(?<!\d)(?:\d{{4}}(?:(?:{_GAP}\d{{4}}){{3,}}+|{_GAP}\d{{6}}{_GAP}\d{{4,5}})"
        rf"|\d{{3}}({_GAP})\d{{2,3}}\1\d{{4}})(?!\d)"
    )
)
SERIES = re.compile(rf"(?:(?:{YEAR}|\d+00)(?:\D+|$))++")
_EVENLY_SPLIT = re.compile(rf"(?=\d)(?<!\d)(?<!\d\.)\d++(?:({_GAP})\d++(?:\1\d++)*+)?")
_IBANS, _ENOUGH_DIGITS = Screened(IBAN), Screened(re.compile(rf"(?:\d\D*){{{_FEWEST_DIGITS}}}"))


def long_numbers(plain: Plain) -> Iterator[Span]:
    """Find card, account, social security and phone numbers that need no label."""
    yield from (match.span() for match in _IBANS.finditer(plain.text))
    yield from (match.span() for match in _SPOKEN.finditer(plain.lower))
    yield from (match.span(1) for match in _REMAINDER.finditer(plain.suspect))
    yield from (match.span() for match in _GROUPED.finditer(plain.lower) if not SERIES.fullmatch(match[0]))
    if not _ENOUGH_DIGITS.may_match(plain.suspect):
        return
    yield from (match.span() for match in _EVENLY_SPLIT.finditer(plain.suspect) if is_card(match[0]))
    for match in _RUN.finditer(without_measures(plain.suspect)):
        if sum(map(str.isdigit, match[0])) >= _FEWEST_DIGITS:
            yield match.span()


def is_card(number: str) -> bool:
    """Tell whether a number's digits have a payment card's length, first digits and check digit."""
    digits = "".join(filter(str.isdigit, number))
    return bool(_CARD.fullmatch(digits) and luhn.is_valid(digits))
